import package::tools::{Pair, swap as flip};
enable f16, subgroups, debug_printf, override_sized_arrays;
requires swizzle_assignment;
diagnostic(off, subgroup_uniformity);

override N: u32 = 4;
override HALF = N / 2;
const WEIGHTS = array(vec2(0.25, 1), vec2(0.5, 2), vec2(0x1p-2, 3));
const_assert frexp(8.0).exp == 4 && all(transpose(mat2x2(1, 2, 3, 4))[0] == vec2(1, 3));
alias Row = array<f32, N>;
struct Totals { @align(16) count: atomic<u32>, @size(16) sum: atomic<f64>, rest: array<vec2h> }

@group(0) @binding(0) var<storage, read_write> totals: Totals;
@group(0) @binding(1) var<storage, read_write> bytes: buffer;
var<workgroup> tile: array<vec4f, N>;
var<private> pair = Pair(1, 2.5);

fn first(row: ptr<function, Row>, place: ptr<workgroup, vec4f>) -> f32 {
    place.zx += vec2(row[0], (*row)[HALF]);
    return place.wzy[1];
}

@compute @workgroup_size(N, 2)
fn main(@builtin(local_invocation_index) t: u32, @builtin(subgroup_size) size: u32) {
    var row = Row();
    for (var i = 0u; i < N && i != size; i++) { row[i] = WEIGHTS[i].x * f32(t << 1); }
    let words = bufferArrayView<array<vec2u>>(&bytes, 8 * t, 16);
    words[1] = bitcast<vec2u>(exp(f64(first(&row, &tile[t]))));
    switch flip(pair).count {
        case 0, 1: { atomicAdd(&totals.sum, 0.5); }
        default { totals.rest[t].yx = vec2(1h, f16(subgroupAdd(t))); }
    }
    loop {
        if workgroupUniformLoad(&tile[0]).x > 1 { break; }
        continuing { break if size >= 8; }
    }
    debugPrintf("%u: %.2v4f\n", t, tile[t]);
}

@fragment
fn shade(@location(0) @interpolate(flat) at: vec2f) -> @location(0) vec4f { return dpdx(at).xyxy; }
