//! Where each part of a type lies in a buffer, a uniform and an immediate.

use hal_core::{Arg, Grid, bytemuck};

use crate::check::{Checked, equal, same};
use crate::context::Context;

cases! {
    a_scalar_fits_after_a_vec3;
    arrays_of_vec3_have_a_stride_of_four;
    matrices_are_padded_columns;
    align_and_size_move_members;
    align_reaches_through_a_nested_struct;
    attributes_may_be_expressions;
    arrays_of_structs;
    small_strides_in_a_uniform;
    a_runtime_array_follows_its_header;
    array_length_rounds_down;
    a_store_leaves_the_padding;
    one_component_is_stored_alone;
    whole_structs_move_between_buffers;
}

/// In each address space, passes words that hold their own index as a `Data` of `words` words, and
/// checks which word each place reads. `k` is a 1 that the compiler cannot see.
#[track_caller]
fn places(cx: &Context, declarations: &str, words: usize, expected: &[(&str, u32)]) -> Checked {
    let data: Vec<_> = (0..words as u32).map(|index| (index as f32).to_bits()).collect();
    let word = |place| format!("u32(bitcast<f32>(data{place}))");
    let reads: String = expected
        .iter()
        .enumerate()
        .map(|(index, (place, _))| format!("out[{index}] = {};", word(place)))
        .collect();
    let buffer = cx.device.upload(&data)?.as_bytes();
    let by_value = Arg::bytes(bytemuck::cast_slice(&data));
    for (space, arg) in [
        ("@group(0) @binding(1) var<storage>", Arg::buffer(&buffer)),
        ("@group(0) @binding(1) var<uniform>", by_value),
        ("var<immediate>", by_value),
    ] {
        // An immediate may have no array in it.
        if space == "var<immediate>" && declarations.contains("array") {
            continue;
        }
        let kernel = cx.kernel(&format!(
            "{declarations} {space} data: Data;
             @group(0) @binding(0) var<storage, read_write> out: array<u32>;
             @compute @workgroup_size(1) fn main() {{ let k = out[0]; {reads} }}"
        ))?;
        equal((space, kernel.signature().params[1].bytes), (space, Some(4 * words as u64)))?;
        let out = cx.device.upload(&vec![1u32; expected.len()])?;
        cx.queue.launch(&kernel, Grid::groups(1), (&out, arg))?;
        let found: Vec<_> = expected
            .iter()
            .zip(cx.queue.read(&out)?)
            .map(|(&(place, _), word)| (space, place, word))
            .collect();
        same(
            &found,
            &expected.iter().map(|&(place, word)| (space, place, word)).collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}

fn a_scalar_fits_after_a_vec3(cx: &Context) -> Checked {
    let data = "struct Data { a: u32, b: vec3f, c: i32, d: vec2f, e: vec3u }";
    places(
        cx,
        data,
        16,
        &[(".a", 0), (".b.x", 4), (".b.z", 6), (".c", 7), (".d.y", 9), (".e.z", 14)],
    )
}

fn arrays_of_vec3_have_a_stride_of_four(cx: &Context) -> Checked {
    places(
        cx,
        "alias Data = array<vec3f, 3>;",
        12,
        &[("[0].z", 2), ("[k].x", 4), ("[2 * k][k]", 9)],
    )
}

fn matrices_are_padded_columns(cx: &Context) -> Checked {
    let data = "struct Data { a: f32, small: mat3x2f, tall: mat2x3f, square: mat2x2f, b: f32 }";
    places(
        cx,
        data,
        24,
        &[
            (".small[k].x", 4),
            (".small[2].y", 7),
            (".tall[k][k + 1]", 14),
            (".square[1][0]", 18),
            (".b", 20),
        ],
    )
}

fn align_and_size_move_members(cx: &Context) -> Checked {
    let data = "struct Data { @size(12) a: u32, b: u32, @align(32) @size(8) c: f32, d: u32 }";
    places(cx, data, 16, &[(".b", 3), (".c", 8), (".d", 10)])
}

fn align_reaches_through_a_nested_struct(cx: &Context) -> Checked {
    let data = "struct Inner { @align(16) x: u32 } struct Data { a: u32, inner: Inner, b: u32, list: array<Inner, 2> }";
    places(cx, data, 20, &[(".inner.x", 4), (".b", 8), (".list[k].x", 16)])
}

fn attributes_may_be_expressions(cx: &Context) -> Checked {
    let data = "const WORD = 4; struct Inner { @ align( (2 * WORD) /* ) */ , ) x: u32, @size(WORD * 3) y: u32 } struct Data { a: u32, inner: Inner, b: u32 }";
    places(cx, data, 8, &[(".inner.y", 3), (".b", 6)])
}

fn arrays_of_structs(cx: &Context) -> Checked {
    let data = "struct Item { at: vec2f, id: u32, list: array<vec4i, 2> } struct Data { items: array<Item, 2>, end: u32 }";
    places(
        cx,
        data,
        28,
        &[(".items[k].id", 14), (".items[k].list[k].z", 22), (".items[0].at[k]", 1), (".end", 24)],
    )
}

fn small_strides_in_a_uniform(cx: &Context) -> Checked {
    places(
        cx,
        "struct Data { a: u32, list: array<f32, 5>, pairs: array<vec2u, 2> }",
        10,
        &[(".list[k + 3]", 5), (".list[k]", 2), (".pairs[k].y", 9)],
    )
}

fn a_runtime_array_follows_its_header(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct List { count: u32, items: array<vec3u> }
         @group(0) @binding(0) var<storage, read_write> list: List;
         @compute @workgroup_size(1) fn main() { let items = &list.items; list.count = arrayLength(items); items[1].y = items[0].z; }",
    )?;
    let list = cx.counting(12)?;
    cx.queue.launch(&kernel, Grid::groups(1), &list)?;
    cx.expect(&list, &[2, 2, 3, 4, 5, 6, 7, 8, 9, 7, 11, 12])
}

fn array_length_rounds_down(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Triple { a: u32, b: f32, c: u32 }
         struct List { count: vec4u, items: array<Triple> }
         @group(0) @binding(0) var<storage> words: array<u32>;
         @group(0) @binding(1) var<storage> rows: array<vec4f>;
         @group(0) @binding(2) var<storage> list: List;
         @group(0) @binding(3) var<storage, read_write> out: vec3u;
         @compute @workgroup_size(1) fn main() {
             // Vulkan's validation layer takes a binding that is only measured for one that is written.
             let zero = words[0] + u32(rows[0].x) + list.count.x;
             out = vec3(arrayLength(&words), arrayLength(&rows), arrayLength(&list.items)) + zero;
         }",
    )?;
    let bytes = cx.device.zeros::<u8>(1000)?;
    let out = cx.zeros(3)?;
    [0, 1, 3, 15, 17, 47, 1000].into_iter().try_for_each(|len| {
        let view = bytes.slice(..len)?;
        cx.queue.launch(
            &kernel,
            Grid::groups(1),
            (&view, &view, &bytes.slice(..len.max(16))?, &out),
        )?;
        cx.expect(&out, &[len / 4, len / 16, len.saturating_sub(16) / 12].map(|count| count as u32))
    })
}

fn a_store_leaves_the_padding(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Padded { a: u32, b: vec3u, m: mat2x3f }
         @group(0) @binding(0) var<storage, read_write> padded: Padded;
         @compute @workgroup_size(1) fn main() { padded = Padded(); }",
    )?;
    let padded = cx.counting(16)?;
    cx.queue.launch(&kernel, Grid::groups(1), &padded)?;
    cx.expect(&padded, &[0, 2, 3, 4, 0, 0, 0, 8, 0, 0, 0, 12, 0, 0, 0, 16])
}

/// Each thread writes its own component of one vector.
fn one_component_is_stored_alone(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> rows: array<vec4u>;
         @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) { if i != 2 { rows[i / 4][i % 4] += 10 * i; } }",
    )?;
    let rows = cx.counting(8)?;
    cx.queue.launch(&kernel, Grid::groups(1), &rows)?;
    cx.expect(&rows, &[1, 12, 3, 34, 45, 56, 67, 78])
}

fn whole_structs_move_between_buffers(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "struct Item { id: u32, sign: i32, at: vec2f, many: array<vec4u, 20> }
         @group(0) @binding(0) var<uniform> source: Item;
         @group(0) @binding(1) var<storage, read_write> items: array<Item>;
         var<workgroup> shared_item: Item;
         @compute @workgroup_size(1) fn main() { shared_item = source; items[1] = shared_item; items[0] = items[1]; }",
    )?;
    let item: Vec<_> = (1..=84).map(|number: u32| (number as f32).to_bits()).collect();
    let items = cx.zeros(168)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&cx.device.upload(&item)?, &items))?;
    cx.expect(&items, &item.repeat(2))
}
