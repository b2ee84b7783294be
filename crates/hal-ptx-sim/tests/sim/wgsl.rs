//! What is particular to WGSL through PTX: its own maths library, lane masks, and source lines.

use hal_core::{Device, Grid, bytemuck::Pod};
use hal_test_support::seeds;

use crate::{both, open};

/// Runs `body` for each element `x` of a buffer, in blocks of `threads`.
fn map<T: Pod>(
    device: &Device,
    head: &str,
    ty: &str,
    body: &str,
    threads: u32,
    data: &[T],
) -> Vec<T> {
    let source = format!(
        "{head} @group(0) @binding(0) var<storage, read_write> data: array<{ty}>;
         @compute @workgroup_size({threads}) fn main(@builtin(global_invocation_id) id: vec3u) {{
             let x = data[id.x]; {body}
         }}"
    );
    let (kernel, buffer) = (
        hal_wgsl::compile(device, &source).unwrap().kernel("main").unwrap(),
        device.upload(data).unwrap(),
    );
    device.queue().launch(&kernel, Grid::threads(data.len()), &buffer).unwrap();
    device.queue().read(&buffer).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

/// The simulator's own `ex2`, `lg2`, `sin` and `cos` are exact, so this measures what is built on them.
#[test]
fn functions_are_accurate_over_their_whole_range() {
    type Case = (&'static str, fn(f64) -> f64, f64, f64);
    // The largest argument, and the error allowed relative to the result.
    let cases: [Case; 14] = [
        ("exp(x)", f64::exp, 80.0, 1e-5),
        ("log(abs(x))", |x| x.abs().ln(), 3e38, 4e-7),
        ("sin(x) + 2", |x| x.sin() + 2.0, 1e5, 3e-7),
        ("tan(x)", f64::tan, 1.5, 5e-7),
        ("atan(x)", f64::atan, 3e38, 4e-7),
        ("atan2(x, -0.5)", |x| x.atan2(-0.5), 3e38, 4e-7),
        ("asin(x)", f64::asin, 1.0, 5e-7),
        ("acos(x)", f64::acos, 1.0, 5e-7),
        ("sinh(x)", f64::sinh, 89.0, 1e-5),
        ("cosh(x)", f64::cosh, 89.0, 1e-5),
        ("tanh(x)", f64::tanh, 3e38, 1e-6),
        ("asinh(x)", f64::asinh, 3e38, 2e-6),
        ("acosh(abs(x) + 1.5)", |x| f64::from(x.abs() as f32 + 1.5).acosh(), 3e38, 1e-6),
        ("atanh(x)", f64::atanh, 0.999, 1e-6),
    ];
    let device = open(false);
    for (expression, exact, largest, error) in cases {
        let sizes =
            (0..2000).map(|step| (largest * 0.93f64.powi(step)) as f32).filter(|&x| x > 1e-30);
        let inputs: Vec<_> = sizes.flat_map(|x| [x, -x]).collect();
        let found = map(&device, "", "f32", &format!("data[id.x] = {expression};"), 64, &inputs);
        for (&x, found) in inputs.iter().zip(found) {
            let expected = exact(x.into());
            assert!(
                (f64::from(found) - expected).abs() <= error * expected.abs(),
                "{expression} at {x} is {found}, not {expected}"
            );
        }
    }
}

#[test]
fn splitting_and_scaling_reach_subnormals() {
    let inputs = [0.0, -1.0, 0.75, f32::MAX, f32::MIN_POSITIVE, -1e-45, 3e-40];
    let body = "let parts = frexp(x);
        data[id.x] = select(9.0, ldexp(parts.fract, i32(parts.exp)), x == 0 || (abs(parts.fract) >= 0.5 && abs(parts.fract) < 1));";
    let device = open(false);
    assert_eq!(map(&device, "", "f32", body, 8, &inputs), inputs);
    let inputs = [0.0, -1.0, f64::MAX, 5e-324, -3e-310];
    assert_eq!(map(&device, "", "f64", body, 8, &inputs), inputs);
}

/// Random control flow, with subgroup operations in it that each lane hashes into `h`.
enum Flow {
    Hash,
    If(u32, Vec<Flow>, Vec<Flow>),
    Loop(Vec<Flow>),
    Switch([Vec<Flow>; 3]),
    Call(Vec<Flow>),
    /// `break`, `continue` or `return`, where a bit of `h` is set.
    Jump(usize, u32),
}

const JUMPS: [&str; 3] = ["break", "continue", "return"];

fn generate(random: &mut fastrand::Rng, depth: u32, may: [bool; 3]) -> Vec<Flow> {
    let one = |random: &mut fastrand::Rng| {
        let kind = random.u32(..if depth == 0 { 3 } else { 8 });
        let jump = random.usize(..3);
        let mut inner = |may| generate(random, depth - 1, may);
        match kind {
            2 if may[jump] => Flow::Jump(jump, random.u32(8..30)),
            3 | 4 => Flow::If(
                depth + 8 * jump as u32,
                inner(may),
                if jump == 0 { Vec::new() } else { inner(may) },
            ),
            5 => Flow::Loop(inner([true; 3])),
            6 => Flow::Switch([0; 3].map(|_| inner([true, may[1], true]))),
            7 => Flow::Call(inner([false, false, true])),
            _ => Flow::Hash,
        }
    };
    (0..random.usize(1..4)).map(|_| one(random)).collect()
}

fn write(block: &[Flow], functions: &mut Vec<String>) -> String {
    let one = |flow: &Flow| {
        match flow {
        Flow::Hash => "h = h * 747796405 + subgroupBallot(true).x + subgroupAdd(h >> 9) * subgroupExclusiveAdd(h) + subgroupBroadcastFirst(h);".into(),
        Flow::If(bit, yes, no) => format!("if ((h >> {bit}) & 1) != 0 {{ {} }} else {{ {} }}", write(yes, functions), write(no, functions)),
        Flow::Loop(body) => format!("for (var i = h >> 30; i > 0; i--) {{ {} }}", write(body, functions)),
        Flow::Switch(cases) => {
            let [a, b, c] = cases.each_ref().map(|case| write(case, functions));
            format!("switch h >> 29 {{ case 0, 5: {{ {a} }} default: {{ {b} }} case 2: {{ {c} }} }}")
        }
        Flow::Call(body) => {
            let body = write(body, functions);
            functions.push(format!("fn f{}() {{ {body} }}", functions.len()));
            format!("f{}();", functions.len() - 1)
        }
        Flow::Jump(jump, bit) => format!("if ((h >> {bit}) & 3) == 0 {{ h += 1; {}; }}", JUMPS[*jump]),
    }
    };
    block.iter().map(one).collect()
}

/// Runs one warp in step. Gives the lanes that go on, and adds the others to `left` by their jump.
fn follow(block: &[Flow], h: &mut [u32], mut mask: u32, left: &mut [u32; 3]) -> u32 {
    for flow in block {
        let lanes = move || (0..32).filter(move |lane| mask >> lane & 1 != 0);
        let those = |h: &[u32], test: &dyn Fn(u32) -> bool| {
            lanes().filter(|&lane| test(h[lane])).map(|lane| 1 << lane).sum::<u32>()
        };
        mask = match flow {
            Flow::Hash => {
                let (old, mut before) = (h.to_vec(), 0u32);
                let total: u32 = lanes().map(|lane| old[lane] >> 9).sum();
                for lane in lanes() {
                    let terms =
                        [mask, total.wrapping_mul(before), old[mask.trailing_zeros() as usize]];
                    h[lane] = terms
                        .into_iter()
                        .fold(old[lane].wrapping_mul(747_796_405), u32::wrapping_add);
                    before = before.wrapping_add(old[lane]);
                }
                mask
            }
            Flow::If(bit, yes, no) => {
                let taken = those(h, &|h| h >> bit & 1 != 0);
                follow(yes, h, taken, left) | follow(no, h, mask & !taken, left)
            }
            Flow::Loop(body) => {
                let (trips, mut inner) =
                    ([0, 1, 2].map(|trip| those(h, &|h| h >> 30 > trip)), [0; 3]);
                trips.iter().for_each(|&going| {
                    _ = follow(body, h, going & !inner[0] & !inner[2], &mut inner)
                });
                left[2] |= inner[2];
                mask & !inner[2]
            }
            Flow::Switch(cases) => {
                let (a, c, mut inner) =
                    (those(h, &|h| matches!(h >> 29, 0 | 5)), those(h, &|h| h >> 29 == 2), [0; 3]);
                cases
                    .iter()
                    .zip([a, mask & !a & !c, c])
                    .for_each(|(case, mask)| _ = follow(case, h, mask, &mut inner));
                (left[1], left[2]) = (left[1] | inner[1], left[2] | inner[2]);
                mask & !inner[1] & !inner[2]
            }
            Flow::Call(body) => {
                follow(body, h, mask, &mut [0; 3]);
                mask
            }
            Flow::Jump(jump, bit) => {
                let leaving = those(h, &|h| h >> bit & 3 == 0);
                lanes()
                    .filter(|lane| leaving >> lane & 1 != 0)
                    .for_each(|lane| h[lane] = h[lane].wrapping_add(1));
                left[*jump] |= leaving;
                mask & !leaving
            }
        };
    }
    mask
}

#[test]
fn a_subgroup_operation_has_just_the_lanes_that_control_flow_brings_to_it() {
    for seed in seeds(0..40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let flow = [Flow::Call(generate(&mut random, 4, [false, false, true])), Flow::Hash];
        let mut functions = Vec::new();
        let body = format!("h = x; {} data[id.x] = h;", write(&flow, &mut functions));
        let head = format!("enable subgroups; var<private> h: u32; {}", functions.concat());
        let threads = [64, 45][seed as usize % 2];
        let inputs: Vec<_> = (0..threads).map(|_| random.u32(..)).collect();
        let mut expected = inputs.clone();
        for warp in expected.chunks_mut(32) {
            follow(&flow, warp, u32::MAX >> (32 - warp.len()), &mut [0; 3]);
        }
        for device in both() {
            assert_eq!(
                map(&device, &head, "u32", &body, threads, &inputs),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn unrolling_changes_no_result() {
    let cases = [
        (
            "for (var i = 0u; i < 4; i++) { for (var k = i; k < 4; k++) { a[k] += i * x; } } r = a[3];",
            18,
        ),
        ("var i = 8; while i > 1 { r += u32(i); i /= 2; } r = r * 10 + u32(i);", 141),
        ("var i = 0u; for (var k = 0; k < 2; k++) { for (; i < 3; i++) { r++; } }", 3),
        ("var i = 0u; if x > 1 { i = 2; } for (; i < 4; i++) { r++; }", 2),
        ("for (var i = 0u; i < 6; i++) { a[i] = i; r += a[i + x - 3]; }", 6),
        ("for (var i = 0u; i < 4; i++) { if i == x { break; } r += 5; }", 15),
        ("for (var i = 0u; i < 4; i++) { skip(&i); r++; }", 2),
        ("for (var i = 0u; i < 4; i++) { if i == 2 { data[0] = r; return; } r += 7; }", 14),
    ];
    let device = open(true);
    for (code, expected) in cases {
        let body = format!("var a: array<u32, 4>; var r = 0u; {code} data[0] = r;");
        assert_eq!(
            map(&device, "fn skip(i: ptr<function, u32>) { *i += 1; }", "u32", &body, 1, &[3u32]),
            [expected],
            "{code}"
        );
    }
}

#[test]
fn a_finding_has_the_lines_and_names_of_the_wgsl() {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        var<workgroup> tile: array<u32, 64>;
        fn mirrored(t: u32) -> u32 { return tile[63 - t]; }
        @compute @workgroup_size(64) fn reverse(@builtin(local_invocation_index) t: u32) {
            tile[t] = t + 1;
            out[t] = mirrored(t);
        }";
    let device = open(true);
    let kernel = hal_wgsl::Module::parse("r.wgsl", source)
        .unwrap()
        .program(&device)
        .kernel("reverse")
        .unwrap();
    device.queue().launch(&kernel, Grid::groups(1), &device.zeros::<u32>(64).unwrap()).unwrap();
    assert_eq!(
        device.wait().unwrap_err().detail().message,
        "kernel `reverse`: shared-race: thread 32 writes offset 128 of `tile` at r.wgsl:5, and thread 31 \
         reads it at r.wgsl:3, with nothing to order them"
    );
}
