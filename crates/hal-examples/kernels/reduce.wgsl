// Each workgroup adds up its own 2 * BLOCK numbers. Those past the end read as zero.

override BLOCK = 128u;

@group(0) @binding(0) var<storage> numbers: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

var<workgroup> partial: array<f32, BLOCK>;

@compute @workgroup_size(BLOCK)
fn reduce(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * 2 * BLOCK + thread;
    partial[thread] = numbers[first] + numbers[first + BLOCK];
    for (var width = BLOCK / 2; width > 0; width /= 2) {
        workgroupBarrier();
        if thread < width {
            partial[thread] += partial[thread + width];
        }
    }
    if thread == 0 {
        sums[group.x] = partial[0];
    }
}
