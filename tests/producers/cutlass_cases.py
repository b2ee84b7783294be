"""Compiles the CUTLASS kernels, and asks the host's half of each how it is launched."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import case
from case import Case

SOURCES = Path(__file__).parent / "cutlass"

CPP_TYPES = {
    "f16": "cutlass::half_t",
    "bf16": "cutlass::bfloat16_t",
    "tf32": "cutlass::tfloat32_t",
    "f32": "float",
    "f64": "double",
    "e4m3": "cutlass::float_e4m3_t",
    "e5m2": "cutlass::float_e5m2_t",
    "i8": "int8_t",
    "u8": "uint8_t",
    "i32": "int32_t",
}


def compile_and_ask(source: str, macros: dict, buffers: list[str], folder: Path) -> list[str]:
    """Leaves the kernel's PTX in `folder`, and gives its launch. A build that is current is kept."""
    wheels = Path(os.environ["HAL_CUTLASS"])
    toolkit = wheels / "nvidia/cu13"
    arch = "compute_90a" if source.endswith("sm90") else "compute_80"
    program = folder / "describe"
    inputs = [Path(__file__), SOURCES / f"{source}.cu", *SOURCES.glob("*.cuh")]
    if not program.exists() or program.stat().st_mtime < max(it.stat().st_mtime for it in inputs):
        command = [toolkit / "bin/nvcc", SOURCES / f"{source}.cu", "-o", program, "--keep"]
        command += ["-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "-w"]
        command += [f"-gencode=arch={arch},code={arch}", f"-L{toolkit / 'lib'}"]
        command += [f"-I{wheels / 'cutlass_library/source/include'}", f"-I{folder}"]
        command += [f"-D{name}={value}" for name, value in macros.items()]
        subprocess.run(command, cwd=folder, check=True)
        (folder / f"{source}.ptx").replace(folder / case.PTX_FILE)
    lines = subprocess.check_output([program], cwd=folder, text=True).splitlines()
    return [line.format(*buffers) for line in lines]


def geometry_of(launch: list[str]) -> list[str]:
    return [option for option in launch if option.startswith(("--block=", "--cluster="))]


@dataclass(frozen=True)
class Gemm:
    element: str
    tile: tuple[int, int, int]
    stages: int
    b_by_columns: bool = True

    def describe(self) -> str:
        order = "nt" if self.b_by_columns else "nn"
        return f"{self.element}-{'x'.join(map(str, self.tile))}-{self.stages}stages-{order}"

    def result_type(self) -> str:
        is_short = self.element in ("f16", "bf16")
        return self.element if is_short else case.accumulator_type(self.element)

    def build_from(self, source: str, own_macros: dict, folder: Path) -> Case:
        tile_m, tile_n, tile_k = self.tile
        # No size is a whole number of tiles, and each stage is used more than once.
        m = 2 * tile_m + 16
        n = tile_n + 16
        k = (self.stages + 2) * tile_k + 16
        rng = np.random.default_rng(3)
        a = case.random_matrix(rng, self.element, m, k)
        b = case.random_matrix(rng, self.element, k, n)
        expected = case.product(a, b)
        result_type = self.result_type()
        buffers = [
            case.input_argument(folder, "a", a),
            case.input_argument(folder, "b", b.T if self.b_by_columns else b),
            case.output_argument(expected, result_type),
        ]
        macros = {
            "ELEMENT": CPP_TYPES[self.element],
            "RESULT": CPP_TYPES[result_type],
            "SUM": CPP_TYPES[case.accumulator_type(self.element)],
            "B_LAYOUT": "ColumnMajor" if self.b_by_columns else "RowMajor",
            "STAGES": self.stages,
            **dict(zip(["TILE_M", "TILE_N", "TILE_K"], self.tile)),
            **dict(zip(["SIZE_M", "SIZE_N", "SIZE_K"], [m, n, k])),
            **own_macros,
        }
        launch = compile_and_ask(source, macros, buffers, folder)
        tolerance = case.TOLERANCES[result_type]
        return Case(folder, launch, expected, result_type, tolerance, geometry_of(launch))


@dataclass(frozen=True)
class AmpereGemm(Gemm):
    uses_wmma: bool = False

    def __str__(self) -> str:
        return f"cutlass-gemm-sm80-{self.describe()}{'-wmma' * self.uses_wmma}"

    def build(self, folder: Path) -> Case:
        depth = 32 // np.dtype(case.DTYPES[self.element]).itemsize
        shape = (16, 16, 16) if self.uses_wmma else (8 if self.element == "f64" else 16, 8, depth)
        macros = {
            "UNITS": "OpClassWmmaTensorOp" if self.uses_wmma else "OpClassTensorOp",
            "RESULT_VECTOR": {"f16": 8, "bf16": 8, "f64": 1}.get(self.result_type(), 4),
            **dict(zip(["MMA_M", "MMA_N", "MMA_K"], shape)),
        }
        return self.build_from("gemm_sm80", macros, folder)


# The epilogue that goes with each schedule of the main loop.
EPILOGUES = {
    "Tma": "NoSmemWarpSpecialized",
    "TmaWarpSpecialized": "TmaWarpSpecialized",
    "TmaWarpSpecializedPingpong": "TmaWarpSpecialized",
    "TmaWarpSpecializedCooperative": "TmaWarpSpecializedCooperative",
    "CpAsyncWarpSpecialized": "NoSmemWarpSpecialized",
}


@dataclass(frozen=True)
class HopperGemm(Gemm):
    schedule: str = "TmaWarpSpecialized"
    cluster: tuple[int, int] = (1, 1)

    def __str__(self) -> str:
        cluster = "x".join(map(str, self.cluster))
        return f"cutlass-gemm-sm90-{self.describe()}-{self.schedule}-cluster{cluster}"

    def build(self, folder: Path) -> Case:
        macros = {
            "SCHEDULE": f"Kernel{self.schedule}",
            "EPILOGUE": EPILOGUES[self.schedule],
            **dict(zip(["CLUSTER_M", "CLUSTER_N"], self.cluster)),
        }
        return self.build_from("gemm_sm90", macros, folder)


@dataclass(frozen=True)
class Attention:
    sm: int
    element: str
    rows: int
    keys: int
    head: int
    stages: int

    def __str__(self) -> str:
        tile = f"{self.rows}x{self.keys}x{self.head}"
        return f"cutlass-attention-sm{self.sm}-{self.element}-{tile}-{self.stages}stages"

    def build(self, folder: Path) -> Case:
        length = 384
        rng = np.random.default_rng(4)
        inputs = {name: case.random_matrix(rng, self.element, length, self.head) for name in "qkv"}
        expected = case.attention(*inputs.values(), is_causal=False)
        buffers = [case.input_argument(folder, name, it) for name, it in inputs.items()]
        buffers.append(case.output_argument(expected, self.element))
        macros = {
            "ELEMENT": CPP_TYPES[self.element],
            "ROWS": self.rows,
            "KEYS": self.keys,
            "HEAD": self.head,
            "STAGES": self.stages,
            "LENGTH": length,
        }
        launch = compile_and_ask(f"attention_sm{self.sm}", macros, buffers, folder)
        # The weights are rounded to the element's type too.
        tolerance = 2 * case.TOLERANCES[self.element]
        return Case(folder, launch, expected, self.element, tolerance, geometry_of(launch))


class OtherShapes:
    # CuTe's layout of B for 16×8×32 with 4-bit factors gives two lanes one element, so that is left out.
    INSTRUCTIONS = [
        "SM70_8x8x4_F16F16F16F16_TN",
        "SM70_8x8x4_F32F16F16F32_NT",
        "SM70_8x8x4_F32F16F16F32_NN",
        "SM70_8x8x4_F32F16F16F32_TT",
        "SM80_16x8x8_F16F16F16F16_TN",
        "SM80_16x8x16_F16F16F16F16_TN",
        "SM80_16x8x8_F32BF16BF16F32_TN",
        "SM80_16x8x4_F32TF32TF32F32_TN",
        "SM80_8x8x16_S32S8S8S32_TN",
        "SM80_16x8x16_S32S8S8S32_TN",
        "SM80_8x8x32_S32S4S4S32_TN",
        "SM80_16x8x64_S32S4S4S32_TN",
        "SM89_16x8x32_F32E4M3E5M2F32_TN",
        "SM90_16x8x4_F64F64F64F64_TN",
        "SM90_16x8x8_F64F64F64F64_TN",
        "SM90_16x8x16_F64F64F64F64_TN",
    ]

    def __str__(self) -> str:
        return "cutlass-other-shapes"

    def build(self, folder: Path) -> Case:
        size = 16
        depth = 64
        # Every type holds these exactly, and their sums too.
        a, b = np.random.default_rng(5).integers(-4, 5, (2, size, depth), np.int32)
        expected = np.stack([case.product(a, b.T)] * len(self.INSTRUCTIONS))
        buffers = [
            case.input_argument(folder, "a", a),
            case.input_argument(folder, "b", b),
            case.output_argument(expected, "i32"),
        ]
        (folder / "instructions.txt").write_text(",".join(self.INSTRUCTIONS))
        launch = compile_and_ask("shapes_sm90", {"SIZE": size, "DEPTH": depth}, buffers, folder)
        return Case(folder, launch, expected, "i32", 0.0, geometry_of(launch))


class RakingScan:
    def __str__(self) -> str:
        return "cub-raking-scan"

    def build(self, folder: Path) -> Case:
        threads = 100
        values = np.random.default_rng(6).integers(1, 1000, threads, np.int32)
        expected = np.stack([np.maximum.accumulate(values)] * 2).astype(np.float64)
        buffers = [case.input_argument(folder, "values", values), case.output_argument(expected, "i32")]
        launch = compile_and_ask("raking_scan_sm80", {"THREADS": threads}, buffers, folder)
        return Case(folder, launch, expected, "i32", 0.0, geometry_of(launch))


QUICK = [
    RakingScan(),
    HopperGemm("f16", (128, 128, 64), 3, schedule="TmaWarpSpecializedCooperative", cluster=(2, 1)),
    AmpereGemm("f16", (64, 64, 32), 3, b_by_columns=False),
]

WIDE = [
    *QUICK,
    OtherShapes(),
    AmpereGemm("f16", (128, 128, 32), 2, uses_wmma=True),
    AmpereGemm("bf16", (128, 128, 64), 4),
    AmpereGemm("tf32", (64, 128, 16), 3, b_by_columns=False),
    AmpereGemm("f64", (64, 64, 16), 3),
    AmpereGemm("i8", (128, 128, 64), 5),
    AmpereGemm("u8", (64, 64, 64), 2),
    HopperGemm("f16", (64, 64, 32), 3, schedule="Tma"),
    HopperGemm("f16", (64, 128, 64), 4, False, "TmaWarpSpecializedPingpong", (1, 2)),
    HopperGemm("f16", (128, 64, 64), 3, schedule="CpAsyncWarpSpecialized"),
    HopperGemm("bf16", (128, 256, 64), 3, False, "TmaWarpSpecializedCooperative", (2, 2)),
    HopperGemm("bf16", (64, 64, 16), 6, cluster=(4, 1)),
    HopperGemm("tf32", (64, 64, 32), 3),
    HopperGemm("e4m3", (128, 128, 128), 3, schedule="TmaWarpSpecializedCooperative"),
    HopperGemm("e5m2", (64, 64, 64), 4, schedule="TmaWarpSpecializedPingpong", cluster=(2, 1)),
    HopperGemm("i8", (64, 128, 128), 2),
    Attention(80, "f16", 64, 64, 64, 2),
    Attention(80, "bf16", 128, 32, 128, 3),
    Attention(90, "f16", 64, 64, 64, 2),
    Attention(90, "bf16", 128, 64, 128, 3),
]
