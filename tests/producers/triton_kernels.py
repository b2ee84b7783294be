"""Matrix products and attention in Triton. The compiler chooses the instructions and the pipeline."""

import triton
import triton.language as tl


@triton.jit
def matmul_by_pointers(
    a, b, c, m, n, k,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    B_BY_COLUMNS: tl.constexpr, SUM: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)[None, :]
    total = tl.zeros((TILE_M, TILE_N), SUM)
    for start in range(0, k, TILE_K):
        across = start + tl.arange(0, TILE_K)[None, :]
        down = start + tl.arange(0, TILE_K)[:, None]
        b_offsets = columns * k + down if B_BY_COLUMNS else down * n + columns
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0.0)
        right = tl.load(b + b_offsets, (down < k) & (columns < n), 0.0)
        total = tl.dot(left, right, total, out_dtype=SUM)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def matmul_by_host_maps(
    a, b, c, k,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    B_BY_COLUMNS: tl.constexpr, SUM: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0) * TILE_M
    column = tl.program_id(1) * TILE_N
    total = tl.zeros((TILE_M, TILE_N), SUM)
    for start in range(0, k, TILE_K):
        right = b.load([column, start]).T if B_BY_COLUMNS else b.load([start, column])
        total = tl.dot(a.load([row, start]), right, total, out_dtype=SUM)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def matmul_by_own_maps(
    a, b, c, m, n, k,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    B_BY_COLUMNS: tl.constexpr, SUM: tl.constexpr,
):  # fmt: skip
    a_map = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE_M, TILE_K])
    if B_BY_COLUMNS:
        b_map = tl.make_tensor_descriptor(b, [n, k], [k, 1], [TILE_N, TILE_K])
    else:
        b_map = tl.make_tensor_descriptor(b, [k, n], [n, 1], [TILE_K, TILE_N])
    c_map = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE_M, TILE_N])
    matmul_by_host_maps(a_map, b_map, c_map, k, TILE_M, TILE_N, TILE_K, B_BY_COLUMNS, SUM)


@triton.jit
def attend(queries, keys, values, is_visible, peak, mass, total, HEAD: tl.constexpr):
    """Adds one tile of keys to a softmax that is computed as it goes."""
    scores = tl.where(is_visible, tl.dot(queries, keys.T) / HEAD**0.5, -float("inf"))
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp(scores - new_peak[:, None])
    decay = tl.exp(peak - new_peak)
    total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
    return new_peak, mass * decay + tl.sum(weights, 1), total


@triton.jit
def attention(
    q, k, v, o, length,
    ROWS: tl.constexpr, KEYS: tl.constexpr, HEAD: tl.constexpr,
    IS_CAUSAL: tl.constexpr, BY_MAPS: tl.constexpr,
):  # fmt: skip
    first_row = tl.program_id(0) * ROWS
    rows = first_row + tl.arange(0, ROWS)[:, None]
    features = tl.arange(0, HEAD)[None, :]
    if BY_MAPS:
        k_map = tl.make_tensor_descriptor(k, [length, HEAD], [HEAD, 1], [KEYS, HEAD])
        v_map = tl.make_tensor_descriptor(v, [length, HEAD], [HEAD, 1], [KEYS, HEAD])
    queries = tl.load(q + rows * HEAD + features, rows < length, 0.0)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    mass = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, HEAD), tl.float32)
    end = tl.minimum(length, first_row + ROWS) if IS_CAUSAL else length
    for start in range(0, end, KEYS):
        places = start + tl.arange(0, KEYS)
        if BY_MAPS:
            keys = k_map.load([start, 0])
            values = v_map.load([start, 0])
        else:
            offsets = places[:, None] * HEAD + features
            keys = tl.load(k + offsets, places[:, None] < length, 0.0)
            values = tl.load(v + offsets, places[:, None] < length, 0.0)
        is_visible = places[None, :] < length
        if IS_CAUSAL:
            is_visible = is_visible & (places[None, :] <= rows)
        peak, mass, total = attend(queries, keys, values, is_visible, peak, mass, total, HEAD)
    tl.store(o + rows * HEAD + features, total / mass[:, None], rows < length)
