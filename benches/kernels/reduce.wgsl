// Each thread adds up a strided share of the numbers, and each group then its threads' sums.

@group(0) @binding(0) var<storage> numbers: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<immediate> n: u32;

var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn reduce(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    var sum = 0.0;
    for (var i = id.x; i < n; i += groups.x * 256) {
        sum += numbers[i];
    }
    partial[thread] = sum;
    for (var width = 128u; width > 0; width >>= 1) {
        workgroupBarrier();
        if thread < width {
            partial[thread] += partial[thread + width];
        }
    }
    if thread == 0 {
        sums[group.x] = partial[0];
    }
}
