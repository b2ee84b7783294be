"""Judges the embedded device and the analyzer by kernels that Triton and CUTLASS compile.

Each kernel must give NumPy's result, with the sanitizer and without, and must be fully analysed
with no finding. `cargo xtask producers` installs what this needs, and runs it.
"""

import argparse
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import case
import cutlass_cases
import triton_cases
from case import Case


class Failure(Exception):
    pass


class Hal:
    def __init__(self, program: Path):
        self.program = program.resolve()

    def call(self, kernel: Case, *arguments: str) -> subprocess.CompletedProcess:
        command = [self.program, *arguments]
        return subprocess.run(command, cwd=kernel.folder, capture_output=True, text=True)

    def run(self, kernel: Case, file: str, *options: str) -> subprocess.CompletedProcess:
        (kernel.folder / case.RESULT_FILE).unlink(missing_ok=True)
        return self.call(kernel, "run", file, "--device=sim", *options, *kernel.launch)

    def check(self, kernel: Case, file: str) -> subprocess.CompletedProcess:
        options = ["--strict", "--only=bug", "--require-full-analysis", "--format=json"]
        return self.call(kernel, "check", file, *options, *kernel.geometry)


def findings_of(checked: subprocess.CompletedProcess) -> list[dict]:
    return json.loads(checked.stdout)["files"][0]["findings"]


def judge(hal: Hal, kernel: Case) -> None:
    for options in ([], ["--sanitize", "--strict"]):
        ran = hal.run(kernel, case.PTX_FILE, *options)
        if ran.returncode != 0:
            raise Failure(f"hal run {' '.join(options)}\n{ran.stderr}")
        # This is written so that a NaN fails.
        if not kernel.error() <= kernel.tolerance:
            raise Failure(f"the error is {kernel.error():.2g}, and {kernel.tolerance:.2g} is allowed")
    checked = hal.check(kernel, case.PTX_FILE)
    if checked.returncode != 0 or findings_of(checked):
        raise Failure(f"hal check\n{checked.stdout}{checked.stderr}")


# Each has a kind of wait, what replaces the first of that kind, and the rule that this breaks.
WAITS = [
    (r"mbarrier\.try_wait\S* (\w+),[^;]*;", r"setp.eq.u32 \1, 0, 0;", "async-copy"),
    (r"wgmma\.wait_group\S* [1-9];", "", "async-copy"),
    (r"wgmma\.wait_group\S* 0;", "", "wgmma-wait"),
    (r"cp\.async\.bulk\.wait_group[^;]*;", "", "async-copy"),
    (r"fence\.proxy\.async[^;]*;", "", "proxy-fence"),
]


def judge_without_waits(hal: Hal, kernel: Case) -> None:
    """Removes one wait at a time from a right kernel, which both tools must then report."""
    ptx = (kernel.folder / case.PTX_FILE).read_text()
    for wait, replacement, rule in WAITS:
        faulty, count = re.subn(wait, replacement, ptx, count=1)
        if count == 0:
            raise Failure(f"the kernel has no {wait}")
        (kernel.folder / "faulty.ptx").write_text(faulty)
        findings = findings_of(hal.check(kernel, "faulty.ptx"))
        if not any(it["rule"] == rule and it["severity"] == "error" for it in findings):
            raise Failure(f"without {wait}, hal check gives {json.dumps(findings, indent=1)}")
        ran = hal.run(kernel, "faulty.ptx", "--sanitize")
        if ran.returncode == 0 or f"error[{rule}]" not in ran.stderr:
            raise Failure(f"without {wait}, the sanitizer says\n{ran.stderr}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hal", type=Path, help="the program")
    parser.add_argument("folder", type=Path, help="where each kernel gets a folder for its files")
    parser.add_argument("filter", nargs="?", default="", help="a part of the names to take")
    parser.add_argument("--wide", action="store_true", help="take all types, tiles and stage counts")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_intermixed_args()
    hal = Hal(options.hal)

    def passes(recipe) -> bool:
        folder = options.folder.resolve() / str(recipe)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            kernel = recipe.build(folder)
            judge(hal, kernel)
            if recipe == triton_cases.CONTROL:
                judge_without_waits(hal, kernel)
        except (Failure, subprocess.CalledProcessError) as failure:
            print(f"FAILED {recipe}: {failure}", flush=True)
            return False
        print(f"ok     {recipe}", flush=True)
        return True

    def chosen(cases) -> list:
        return [it for it in (cases.WIDE if options.wide else cases.QUICK) if options.filter in str(it)]

    # Triton compiles inside this process, so only CUTLASS's kernels are built side by side.
    results = [passes(recipe) for recipe in chosen(triton_cases)]
    with ThreadPoolExecutor(options.jobs) as pool:
        results += pool.map(passes, chosen(cutlass_cases))
    print(f"{sum(results)} of {len(results)} kernels pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
