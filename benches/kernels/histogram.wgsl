// Counts bytes in the group's own bins, and then adds those to the result.

@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>>;
var<immediate> n: u32;

var<workgroup> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn histogram(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    for (var i = id.x; i < n; i += groups.x * 256) {
        let word = words[i];
        atomicAdd(&bins[word & 255], 1);
        atomicAdd(&bins[(word >> 8) & 255], 1);
        atomicAdd(&bins[(word >> 16) & 255], 1);
        atomicAdd(&bins[word >> 24], 1);
    }
    workgroupBarrier();
    atomicAdd(&counts[thread], atomicLoad(&bins[thread]));
}
