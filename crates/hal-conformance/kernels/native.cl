#ifndef FACTOR
#define FACTOR 2
#endif

typedef struct { uint add; float scale; ulong wide; } Settings;

kernel void affine(global const uint *numbers, global uint *results, uint addend) {
    results[get_global_id(0)] = numbers[get_global_id(0)] * (FACTOR) + addend;
}

kernel void reverse(global uint *numbers, local uint *scratch) {
    scratch[get_local_id(0)] = numbers[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    numbers[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void values(global uint *results, Settings settings, uchar narrow, uint3 triple, constant uint *table) {
    results[0] = settings.add + (uint)settings.scale + (uint)(settings.wide >> 32);
    results[1] = narrow + triple.z + table[1];
}

kernel __attribute__((reqd_work_group_size(2, 3, 1))) void fixed(global uint *results) {
    results[get_global_id(1) * get_global_size(0) + get_global_id(0)] = get_local_id(1);
}

kernel void is_null(global uint *results, global uint *maybe) {
    results[0] = maybe == 0;
}
