enable f16;

const STEPS = array(2u, 3, 5);

@group(0) @binding(0) var<uniform> limits: array<f16, 4>;
@group(0) @binding(1) var<storage, read_write> out: vec3u;

fn advance(total: ptr<function, u32>, kind: u32) -> vec2u {
    *total += STEPS[kind];
    return vec2(*total, kind);
}

@compute @workgroup_size(1)
fn main() {
    var totals: array<u32, 3>;
    loop {
        let kind = totals[0] % 4;
        switch kind {
            case 0, 1: { continue; }
            default: { out = vec3(advance(&totals[kind], kind), 1); }
        }
        continuing {
            totals[0] += kind + 1;
            break if f16(totals[0]) > limits[kind];
        }
    }
}
