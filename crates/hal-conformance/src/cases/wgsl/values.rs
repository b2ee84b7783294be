//! Variables, composite values, pointers and names.

use super::{exactly, puts};
use crate::check::Checked;
use crate::context::Context;

cases! {
    variables_start_as_zero;
    private_variables_have_their_initial_values;
    private_variables_belong_to_one_thread;
    vectors_are_built_and_swizzled;
    vectors_and_matrices_take_any_index;
    constant_tables_take_any_index;
    array_values_take_any_index;
    structs_and_arrays_nest;
    composites_are_copied_whole;
    large_values_are_copied_too;
    large_values_pass_through_functions;
    pointers_reach_the_callers_variables;
    pointers_reach_into_composites;
    pointers_are_passed_on;
    names_may_be_keywords_elsewhere;
    names_may_be_any_letters;
    names_are_shadowed;
    one_module_has_several_kernels;
}

fn variables_start_as_zero(cx: &Context) -> Checked {
    let declarations = "
        struct Mixed { flag: bool, matrix: mat2x2f, list: array<i32, 40> }
        var<private> outer: Mixed;
        fn dirty() -> u32 { var junk: array<u32, 64>; for (var k = 0u; k < 64; k++) { junk[k] = ~k; } return junk[u(0)]; }
        fn clean() -> u32 { var inner: Mixed; return u32(inner.flag) + u32(inner.matrix[u(1)].y) + u32(inner.list[u(39)]); }";
    puts(
        cx,
        declarations,
        "put(dirty()); put(clean()); put(u32(outer.list[u(3)]) + u32(outer.flag)); put(u32(Mixed().list[u(9)]));",
        &[u32::MAX, 0, 0, 0],
    )
}

fn private_variables_have_their_initial_values(cx: &Context) -> Checked {
    let declarations = "
        override START = 4u;
        struct Pair { a: u32, b: vec2u }
        var<private> count = START + 1;
        var<private> pairs = array(Pair(1, vec2(2, 3)), Pair(4, vec2(5, 6)));
        fn bump() { count++; pairs[u(1)].b.x += count; }";
    puts(
        cx,
        declarations,
        "bump(); bump(); put(count); put(pairs[1].b.x); put(pairs[u(0)].b.y);",
        &[7, 18, 3],
    )
}

fn private_variables_belong_to_one_thread(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         var<private> mine = 100u;
         fn add(n: u32) { mine += n; }
         @compute @workgroup_size(16) fn main(@builtin(global_invocation_id) id: vec3u) { add(id.x); workgroupBarrier(); add(id.x); out[id.x] = mine; }",
    )?;
    let out = cx.zeros(48)?;
    cx.queue.launch(&kernel, hal_core::Grid::threads(48), &out)?;
    cx.expect(&out, &(0..48).map(|thread| 100 + 2 * thread).collect::<Vec<_>>())
}

fn vectors_are_built_and_swizzled(cx: &Context) -> Checked {
    exactly(
        cx,
        "",
        &[
            ("vec4(u(1), vec2(2u, u(3)), 4).wzxx", &[4, 3, 1, 1]),
            ("vec4(vec3(i(7)), -1).abg", &[-1, 7, 7]),
            ("vec3u() + vec3(vec2(u(5), 6).yx, 7)", &[6, 5, 7]),
        ],
    )
}

fn vectors_and_matrices_take_any_index(cx: &Context) -> Checked {
    let body = "
        let fixed = vec4(u(1), 2, 3, 4); put(fixed[u(2)]);
        var changing = fixed; changing[i(1)] = 9; put(changing[u(1)]); put(changing.x);
        let matrix = mat3x2(f(1), 2, 3, 4, 5, 6); put(u32(matrix[u(2)][u(0)]));
        var other = matrix; other[u(1)] = vec2(7, 8); other[u(0)][u(1)] = 20; put(u32(other[1].y + other[0].y + other[2].y));";
    puts(cx, "", body, &[3, 9, 1, 5, 34])
}

fn constant_tables_take_any_index(cx: &Context) -> Checked {
    let squares: Vec<_> = (0..300).map(|number: u32| format!("{}u", number * number)).collect();
    let declarations = format!(
        "struct Entry {{ key: u32, on: bool, weights: array<f32, 2> }}
         const SQUARES = array({});
         const ENTRIES = array(Entry(1, false, array(2, 3)), Entry(4, true, array(5, 6)));
         const GRID = array(array(1u, 2, 3), array(4u, 5, 6));
         const ONE = array(8u);",
        squares.join(", ")
    );
    let body = "put(SQUARES[u(299)]); put(SQUARES[u(7)]); put(u32(ENTRIES[u(1)].weights[u(0)])); put(u32(ENTRIES[u(1)].on)); put(GRID[u(1)][u(2)]); put(GRID[0][u(1)]); put(ONE[u(0)]);";
    puts(cx, &declarations, body, &[89_401, 49, 5, 1, 6, 2, 8])
}

fn array_values_take_any_index(cx: &Context) -> Checked {
    let declarations = "fn made(n: u32) -> array<vec2u, 3> { return array(vec2(n), vec2(n + 1), vec2(n + 2, 0)); }";
    puts(
        cx,
        declarations,
        "for (var k = 0u; k < 3; k++) { put(made(u(10 * k))[k].x); } put(array(u(5), 6)[u(1)]);",
        &[0, 11, 22, 6],
    )
}

const NESTED: &str = "
    struct Leaf { id: u32, flags: array<bool, 2>, at: vec3f }
    struct Branch { count: i32, leaves: array<Leaf, 3> }";

fn structs_and_arrays_nest(cx: &Context) -> Checked {
    let body = "
        var tree: array<Branch, 2>;
        for (var k = 0u; k < 6; k++) { tree[k / 3].leaves[k % 3] = Leaf(k, array(k == 4, true), vec3(f32(k), 0, f32(10 * k))); }
        tree[u(1)].count = -1;
        put(tree[u(1)].leaves[u(2)].id); put(u32(tree[u(1)].leaves[1].flags[u(0)])); put(u32(tree[0].leaves[u(2)].at[u(2)])); put(u32(tree[0].count));";
    puts(cx, NESTED, body, &[5, 1, 20, 0])
}

fn composites_are_copied_whole(cx: &Context) -> Checked {
    let body = "
        var a: Branch; a.leaves[u(2)].id = 5;
        var b = a; let c = a;
        a.leaves[2].id = 6; b.leaves[0] = a.leaves[u(2)];
        put(b.leaves[2].id); put(b.leaves[0].id); put(c.leaves[u(2)].id);";
    puts(cx, NESTED, body, &[5, 6, 5])
}

fn large_values_are_copied_too(cx: &Context) -> Checked {
    let declarations = "struct Big { tag: u32, data: array<vec2u, 200> }";
    let body = "
        var a: Big; for (var k = 0u; k < 200; k++) { a.data[k] = vec2(k, 2 * k); }
        let snapshot = a; var b = Big(u(3), a.data);
        a = Big(); b.data[u(199)].x = 1;
        put(snapshot.data[u(199)].x); put(b.data[u(199)].y); put(b.tag); put(a.data[u(199)].y);";
    puts(cx, declarations, body, &[199, 398, 3, 0])
}

fn large_values_pass_through_functions(cx: &Context) -> Checked {
    let declarations = "
        alias Row = array<u32, 100>;
        fn ramp(step: u32) -> Row { var row: Row; for (var k = 0u; k < 100; k++) { row[k] = k * step; } return row; }
        fn both(a: Row, b: Row, at: u32) -> u32 { return 1000 * a[at] + b[at]; }";
    puts(
        cx,
        declarations,
        "put(both(ramp(u(1)), ramp(u(2)), u(99))); put(both(Row(), ramp(3), u(5)));",
        &[99_198, 15],
    )
}

fn pointers_reach_the_callers_variables(cx: &Context) -> Checked {
    let declarations = "
        var<private> outer = 5u;
        fn swap(a: ptr<function, u32>, b: ptr<function, u32>) { let kept = *a; *a = *b; *b = kept; }
        fn double(p: ptr<private, u32>) { *p *= 2; }";
    puts(
        cx,
        declarations,
        "var x = u(1); var y = 2u; var z = 3u; swap(&x, &y); swap(&y, &z); double(&outer); put(x); put(y); put(z); put(outer);",
        &[2, 3, 1, 10],
    )
}

fn pointers_reach_into_composites(cx: &Context) -> Checked {
    let declarations = format!(
        "{NESTED}
         fn mark(leaf: ptr<function, Leaf>, id: u32) {{ leaf.id = id; (*leaf).at[id % 3] = 1; }}
         fn bump(number: ptr<function, u32>) {{ *number += 100; }}"
    );
    let body = "
        var tree: array<Branch, 2>;
        mark(&tree[u(1)].leaves[u(2)], 7); mark(&tree[0].leaves[u(1)], 8); mark(&tree[u(9)].leaves[0], 9); bump(&tree[u(1)].leaves[2].id);
        put(tree[1].leaves[2].id); put(u32(tree[1].leaves[2].at.y)); put(tree[0].leaves[1].id); put(tree[0].leaves[0].id + tree[1].leaves[0].id);";
    puts(cx, &declarations, body, &[107, 1, 8, 0])
}

fn pointers_are_passed_on(cx: &Context) -> Checked {
    let declarations = "
        fn add(p: ptr<function, u32>, n: u32) { *p += n; }
        fn add_each(list: ptr<function, array<u32, 3>>) { var total: u32; for (var k = 0u; k < 3; k++) { add(&list[k], k); add(&total, list[k]); } put(total); }";
    puts(
        cx,
        declarations,
        "var a = array(u(10), 20, 30); var b: array<u32, 3>; add_each(&a); add_each(&b); put(a[2]); put(b[2]);",
        &[63, 3, 32, 2],
    )
}

fn names_may_be_keywords_elsewhere(cx: &Context) -> Checked {
    let declarations = "
        struct kernel { global: u32, int: u32, float4: u32 }
        var<private> local = 1u; var<private> M_PI = 2u; var<workgroup> barrier: u32;
        fn get_local_id(char: u32, uint: kernel) -> u32 { let long = char + uint.int; return long; }
        fn printf() -> u32 { var t1 = 3u; var result0 = 4u; let INFINITY = t1 + result0; return INFINITY; }";
    let body = "let output_length = u(1); let output_ = u(2); let Output = u(3); barrier = local + M_PI;
        put(get_local_id(barrier, kernel(0, 10, 0))); put(printf()); put(output_length + output_ + Output);";
    puts(cx, declarations, body, &[13, 7, 6])
}

fn names_may_be_any_letters(cx: &Context) -> Checked {
    let declarations = "fn größe(π: u32, λ: u32) -> u32 { let 数 = π * 10; var _1 = λ; return 数 + _1; } /* /* */ \" \\ */";
    puts(cx, declarations, "put(größe(u(4), 2));", &[42])
}

fn names_are_shadowed(cx: &Context) -> Checked {
    let declarations = "const x = 1u; fn min(a: u32, b: u32) -> u32 { return a + b; }";
    puts(
        cx,
        declarations,
        "put(x); let x = u(x + 1); { var x = x + 1; { let x = x * 10; put(x); } put(x); } put(min(x, 5));",
        &[1, 30, 3, 7],
    )
}

fn one_module_has_several_kernels(cx: &Context) -> Checked {
    let program = hal_wgsl::compile(
        &cx.device,
        "@group(0) @binding(0) var<storage, read_write> words: array<u32>;
         @group(0) @binding(0) var<storage, read_write> floats: array<f32>;
         fn three() -> u32 { return 3; }
         @compute @workgroup_size(1) fn as_words() { words[0] = three(); }
         @compute @workgroup_size(1) fn as_floats() { floats[1] = f32(three()); }
         @fragment fn not_a_kernel() {}",
    )?;
    crate::check::same(&program.kernel_names(), &["as_words", "as_floats"].map(String::from))?;
    let out = cx.zeros(2)?;
    program.kernel_names().iter().try_for_each(|name| {
        cx.queue.launch(&program.kernel(name)?, hal_core::Grid::groups(1), &out.as_bytes())
    })?;
    cx.expect(&out, &[3, 3f32.to_bits()])
}
