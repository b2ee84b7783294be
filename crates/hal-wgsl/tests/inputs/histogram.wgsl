struct Totals { largest: atomic<i32>, weight: f32, bins: array<atomic<u32>> }

@group(0) @binding(0) var<storage> samples: array<vec2i>;
@group(0) @binding(1) var<storage, read_write> totals: Totals;
var<immediate> width: i32;
var<workgroup> bins: array<atomic<u32>, 256>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let sample = samples[id.x];
    atomicAdd(&bins[(sample.x - sample.y) / width], u32(totals.weight));
    atomicMax(&totals.largest, sample.x << thread);
    workgroupBarrier();
    for (var bin = thread; bin < 256; bin += 64) {
        atomicAdd(&totals.bins[bin], atomicLoad(&bins[bin]));
    }
}
