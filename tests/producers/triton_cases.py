"""Compiles the Triton kernels for a GPU that need not be there."""

from dataclasses import dataclass
from itertools import product as combinations
from pathlib import Path
from typing import Literal

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

import case
import triton_kernels as kernels
from case import Case

TRITON_TYPES = {
    "f16": "fp16",
    "bf16": "bf16",
    "tf32": "fp32",
    "f32": "fp32",
    "f64": "fp64",
    "e4m3": "fp8e4nv",
    "e5m2": "fp8e5",
    "i8": "i8",
    "i32": "i32",
}

# A tensor map moves bytes, so one type of each size is enough.
MAP_TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}
SWIZZLE_BYTES = [0, 32, 64, 128]


@dataclass(frozen=True)
class Target:
    sm: int
    stages: int = 3
    warps: int = 4

    def __str__(self) -> str:
        return f"sm{self.sm}-{self.stages}stages-{self.warps}warps"

    def compile(self, kernel, types: list[str], constants: dict, folder: Path) -> CompiledKernel:
        """`types` are those of the parameters before the constants."""
        signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
        # Triton makes wide and asynchronous copies only where it knows this.
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, name in enumerate(types)
            if not name.startswith("tensordesc")
        }
        compiled = triton.compile(
            ASTSource(kernel, signature, constants, aligned),
            GPUTarget("cuda", self.sm, 32),
            {"num_warps": self.warps, "num_stages": self.stages},
        )
        (folder / case.PTX_FILE).write_text(compiled.asm["ptx"])
        return compiled


def launch_of(compiled: CompiledKernel, groups: list[int], arguments: list[str], folder: Path):
    """Triton adds two parameters: scratch memory, where a kernel makes its maps, and a profiler's."""
    scratch_bytes = max(16, compiled.metadata.global_scratch_size * int(np.prod(groups)))
    scratch = case.input_argument(folder, "scratch", np.zeros(scratch_bytes, np.uint8))
    options = [f"--groups={','.join(map(str, groups))}", f"--shared={compiled.metadata.shared}"]
    return [*options, *arguments, scratch, scratch]


def map_arguments(layout: dict, shape: tuple[int, int], buffer: str) -> list[str]:
    """Triton passes a descriptor as its map, its sizes and its strides."""
    rows, columns = shape
    box = "x".join(map(str, layout["block_size"]))
    tensor = f"{MAP_TYPES[layout['elem_size']]}:{rows}x{columns}:{box}"
    swizzle = SWIZZLE_BYTES[layout["swizzle"]]
    sizes = [f"i32={rows}", f"i32={columns}", f"i64={columns}", "i64=1"]
    return [f"map={tensor},swizzle={swizzle},{buffer}", *sizes]


@dataclass(frozen=True)
class Matmul:
    target: Target
    element: str
    tile: tuple[int, int, int]
    loads: Literal["pointers", "host-maps", "own-maps"] = "pointers"
    b_by_columns: bool = True

    def __str__(self) -> str:
        tile = "x".join(map(str, self.tile))
        order = "nt" if self.b_by_columns else "nn"
        return f"triton-matmul-{self.target}-{self.element}-{tile}-{self.loads}-{order}"

    def build(self, folder: Path) -> Case:
        tile_m, tile_n, tile_k = self.tile
        # No size is a whole number of tiles, and each stage is used more than once.
        m = tile_m + 16
        n = tile_n + 16
        k = (self.target.stages + 2) * tile_k + 16
        rng = np.random.default_rng(1)
        a = case.random_matrix(rng, self.element, m, k)
        b = case.random_matrix(rng, self.element, k, n)
        expected = case.product(a, b)
        stored_b = b.T if self.b_by_columns else b
        sum_type = case.accumulator_type(self.element)
        # A result of 16 bits leaves through `stmatrix`.
        result_type = self.element if self.element in case.TOLERANCES else sum_type
        buffers = [
            case.input_argument(folder, "a", a),
            case.input_argument(folder, "b", stored_b),
            case.output_argument(expected, result_type),
        ]
        elements = [TRITON_TYPES[name] for name in (self.element, self.element, result_type)]
        constants = {
            "TILE_M": tile_m,
            "TILE_N": tile_n,
            "TILE_K": tile_k,
            "B_BY_COLUMNS": self.b_by_columns,
            "SUM": tl.dtype({"i32": "int32"}.get(sum_type, TRITON_TYPES[sum_type])),
        }
        if self.loads == "host-maps":
            b_tile = (tile_n, tile_k) if self.b_by_columns else (tile_k, tile_n)
            tiles = [(tile_m, tile_k), b_tile, (tile_m, tile_n)]
            types = [f"tensordesc<{name}{list(tile)}>" for name, tile in zip(elements, tiles)]
            kernel = kernels.matmul_by_host_maps
            compiled = self.target.compile(kernel, [*types, "i32"], constants, folder)
            shapes = [a.shape, stored_b.shape, expected.shape]
            maps = map(map_arguments, compiled.metadata.tensordesc_meta, shapes, buffers)
            arguments = [*(part for parts in maps for part in parts), f"i32={k}"]
        else:
            by_pointers = self.loads == "pointers"
            kernel = kernels.matmul_by_pointers if by_pointers else kernels.matmul_by_own_maps
            types = [f"*{name}" for name in elements] + ["i32"] * 3
            compiled = self.target.compile(kernel, types, constants, folder)
            arguments = [*buffers, f"i32={m}", f"i32={n}", f"i32={k}"]
        launch = launch_of(compiled, [2, 2], arguments, folder)
        return Case(folder, launch, expected, result_type, case.TOLERANCES[result_type])


@dataclass(frozen=True)
class Attention:
    target: Target
    element: str
    rows: int
    keys: int
    head: int
    is_causal: bool = False
    by_maps: bool = False

    def __str__(self) -> str:
        traits = "-causal" * self.is_causal + "-maps" * self.by_maps
        tile = f"{self.rows}x{self.keys}x{self.head}"
        return f"triton-attention-{self.target}-{self.element}-{tile}{traits}"

    def build(self, folder: Path) -> Case:
        length = (self.target.stages + 1) * self.keys + 16
        rng = np.random.default_rng(2)
        inputs = {name: case.random_matrix(rng, self.element, length, self.head) for name in "qkv"}
        expected = case.attention(*inputs.values(), self.is_causal)
        constants = {
            "ROWS": self.rows,
            "KEYS": self.keys,
            "HEAD": self.head,
            "IS_CAUSAL": self.is_causal,
            "BY_MAPS": self.by_maps,
        }
        types = [f"*{TRITON_TYPES[self.element]}"] * 4 + ["i32"]
        compiled = self.target.compile(kernels.attention, types, constants, folder)
        arguments = [case.input_argument(folder, name, it) for name, it in inputs.items()]
        arguments += [case.output_argument(expected, self.element), f"i32={length}"]
        launch = launch_of(compiled, [triton.cdiv(length, self.rows)], arguments, folder)
        # The weights are rounded to the element's type too.
        return Case(folder, launch, expected, self.element, 2 * case.TOLERANCES[self.element])


# Its waits are removed in turn, to show that the checks can fail.
CONTROL = Matmul(Target(90), "f16", (64, 64, 64), "host-maps")

QUICK = [
    CONTROL,
    Matmul(Target(80), "f16", (64, 64, 32), b_by_columns=False),
    Matmul(Target(80, stages=2), "tf32", (32, 64, 32)),
    Matmul(Target(80), "i8", (64, 32, 64)),
    Matmul(Target(80), "f64", (32, 32, 16)),
    Matmul(Target(89), "e5m2", (64, 64, 64)),
    Matmul(Target(90, stages=4, warps=8), "bf16", (128, 128, 32), b_by_columns=False),
    Matmul(Target(90), "e4m3", (64, 128, 128), "own-maps"),
    Matmul(Target(90, stages=2), "i8", (64, 64, 32), "host-maps"),
    Attention(Target(80, stages=2), "f16", 64, 32, 64, is_causal=True),
    Attention(Target(90, stages=2), "bf16", 64, 64, 64, by_maps=True),
]


def sweep():
    for sm, element in combinations([80, 90], ["f16", "bf16", "tf32", "i8", "e5m2", "f64"]):
        depth = 64 // np.dtype(case.DTYPES[element]).itemsize
        for stages, by_columns in combinations([1, 2, 4], [False, True]):
            yield Matmul(Target(sm, stages), element, (64, 64, max(depth, 16)), "pointers", by_columns)
    for sm, tile in combinations([80, 90], [(16, 16, 16), (128, 32, 16), (128, 256, 64)]):
        yield Matmul(Target(sm, warps=8), "f16", tile)
    for loads, element in combinations(["host-maps", "own-maps"], ["f16", "bf16", "tf32", "e4m3", "i8"]):
        size = np.dtype(case.DTYPES[element]).itemsize
        yield Matmul(Target(90, 2), element, (64, 32, max(32 // size, 16)), loads)
        yield Matmul(Target(90, 5), element, (64, 64, 64 // size), loads, b_by_columns=False)
        yield Matmul(Target(90, 3, 8), element, (128, 128, 128 // size), loads)
    for sm, element, is_causal in combinations([80, 90], ["f16", "bf16"], [False, True]):
        yield Attention(Target(sm, 1), element, 64, 32, 32, is_causal)
        # Through tensor maps, a head of 128 takes more steps than the analyzer follows.
        head = 64 if sm == 90 else 128
        yield Attention(Target(sm, 3, 8), element, 128, 64, head, is_causal, by_maps=sm == 90)


WIDE = list(dict.fromkeys([*QUICK, *sweep()]))
