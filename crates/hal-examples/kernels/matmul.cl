// c = a * b for row-major matrices: a is m by k, and b is k by n. Run n by m threads.

#ifndef TILE
#define TILE 16
#endif

typedef struct { uint m, n, k; } Size;

kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(global const float *a, global const float *b, global float *c, Size size) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const size_t column = get_global_id(0), row = get_global_id(1);
    const size_t x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (size_t start = 0; start < size.k; start += TILE) {
        a_tile[y][x] = row < size.m && start + x < size.k ? a[row * size.k + start + x] : 0.0f;
        b_tile[y][x] = column < size.n && start + y < size.k ? b[(start + y) * size.n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++) {
            sum += a_tile[y][i] * b_tile[i][x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (column < size.n && row < size.m) {
        c[row * size.n + column] = sum;
    }
}
