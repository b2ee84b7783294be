"""A kernel from another producer, with its launch and the result that NumPy gives."""

from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
}

# These allow for the rounding of a result to its type, and of the sums before that.
TOLERANCES = {"f16": 1e-3, "bf16": 8e-3, "f32": 2e-6, "f64": 1e-14, "i32": 0.0}

PTX_FILE = "kernel.ptx"
RESULT_FILE = "result.bin"


@dataclass
class Case:
    """Its files are in `folder`, and its arguments name them from there."""

    folder: Path
    # The options and arguments of `hal run`.
    launch: list[str]
    expected: np.ndarray
    result_type: str
    # The largest error, as a share of the largest expected magnitude.
    tolerance: float
    # What `hal check` must be told, because the PTX does not say it.
    geometry: list[str] = field(default_factory=list)

    def error(self) -> float:
        """How far the saved result is from the expected one, in the unit of `tolerance`."""
        result = np.fromfile(self.folder / RESULT_FILE, DTYPES[self.result_type])
        difference = result.astype(np.float64).reshape(self.expected.shape) - self.expected
        return float(np.abs(difference).max() / np.abs(self.expected).max())


def accumulator_type(element: str) -> str:
    return {"i8": "i32", "u8": "i32", "f64": "f64"}.get(element, "f32")


def random_matrix(rng: np.random.Generator, element: str, rows: int, columns: int) -> np.ndarray:
    """Every bit of the type is in use, so that a misplaced one shows."""
    dtype = DTYPES[element]
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, (rows, columns), dtype, endpoint=True)
    matrix = rng.standard_normal((rows, columns)).astype(dtype)
    if element == "tf32":
        # Producers round to tf32 in different ways, which agree on numbers that it holds exactly.
        matrix.view(np.uint32)[...] &= 0xFFFFE000
    return matrix


def input_argument(folder: Path, name: str, matrix: np.ndarray) -> str:
    """Saves a matrix by rows."""
    (folder / f"{name}.bin").write_bytes(matrix.tobytes())
    return f"in={name}.bin"


def output_argument(expected: np.ndarray, result_type: str) -> str:
    return f"out=u8:{expected.size * np.dtype(DTYPES[result_type]).itemsize}:{RESULT_FILE}"


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.astype(np.float64) @ b.astype(np.float64)


def attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, is_causal: bool) -> np.ndarray:
    scores = product(q, k.T) / np.sqrt(q.shape[1])
    if is_causal:
        scores[np.triu_indices_from(scores, 1)] = -np.inf
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return product(weights / weights.sum(axis=1, keepdims=True), v)
