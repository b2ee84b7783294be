"""Writes the machine code of Triton's usual matrix product: triton_matmul.py FOLDER.

It has the shape that Triton's documentation teaches, and the largest tile that is tuned there. Rows and columns
wrap around, so that only the inner side needs a mask. All pointers and sizes are known to be multiples of 16.
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    along = tl.arange(0, DEPTH)
    left = a + (rows % m)[:, None] * k + along[None, :]
    right = b + along[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(0, tl.cdiv(k, DEPTH)):
        exists = along < k - step * DEPTH
        total = tl.dot(tl.load(left, exists[None, :], 0.0), tl.load(right, exists[:, None], 0.0), total)
        left += DEPTH
        right += DEPTH * n
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16), inside)


def main() -> None:
    types = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "m": "i32", "n": "i32", "k": "i32"}
    tile = {"ROWS": 128, "COLUMNS": 256, "DEPTH": 64}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    source = ASTSource(product, types | dict.fromkeys(tile, "constexpr"), tile, aligned)
    for architecture in (80, 90):
        options = {"num_warps": 8, "num_stages": 3}
        compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), options)
        Path(sys.argv[1], f"triton_sm_{architecture}.cubin").write_bytes(compiled.asm["cubin"])


if __name__ == "__main__":
    main()
