// The running sums within each 1,024 numbers. A thread has four, and the group scans their totals.

@group(0) @binding(0) var<storage> numbers: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> sums: array<vec4u>;
var<immediate> n: u32;

var<workgroup> totals: array<u32, 256>;

@compute @workgroup_size(256)
fn scan(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    var own = vec4u();
    if id.x < n {
        own = numbers[id.x];
    }
    own.y += own.x;
    own.z += own.y;
    own.w += own.z;
    var total = own.w;
    for (var step = 1u; step < 256; step <<= 1) {
        totals[thread] = total;
        workgroupBarrier();
        if thread >= step {
            total += totals[thread - step];
        }
        workgroupBarrier();
    }
    if id.x < n {
        sums[id.x] = own + (total - own.w);
    }
}
