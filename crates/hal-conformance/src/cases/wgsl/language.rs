//! WGSL's language extensions, and constants that are too large for code.

use hal_core::{Grid, KernelOptions};

use super::puts;
use crate::check::Checked;
use crate::context::Context;

cases! {
    pointers_to_any_address_space_are_passed;
    swizzles_are_assigned;
    buffers_are_viewed_as_any_type;
    linear_indices_count_along_x_first;
    overrides_size_a_functions_arrays;
    large_tables_are_indexed;
    other_stages_do_not_hide_a_kernel;
}

fn pointers_to_any_address_space_are_passed(cx: &Context) -> Checked {
    puts(
        cx,
        "var<workgroup> tile: array<array<u32, 2>, 2>;
         fn bump(row: ptr<workgroup, array<u32, 2>>, at: u32) -> u32 { row[at] += 5; return row[at]; }
         fn count(all: ptr<storage, array<u32>, read_write>) -> u32 { return arrayLength(all); }
         fn read(word: ptr<storage, u32>) -> u32 { return *word + 1; }",
        "put(bump(&tile[u(1)], 0)); put(bump(&tile[u(1)], 0)); put(bump(&tile[u(2)], 0)); put(tile[0][0]);
         put(count(&output)); put(read(&zero));",
        &[5, 10, 0, 0, 7, 1],
    )
}

fn swizzles_are_assigned(cx: &Context) -> Checked {
    puts(
        cx,
        "",
        "var v = vec4(u(1), 2, 3, 4); v.zx = v.xz; v.yw *= 10; v.wzy.yx[u(1)] += 1;
         put(v.x); put(v.y); put(v.z); put(v.w);",
        &[3, 20, 1, 41],
    )
}

fn buffers_are_viewed_as_any_type(cx: &Context) -> Checked {
    puts(
        cx,
        "var<workgroup> bytes: buffer<32>;",
        "*bufferView<vec2f>(&bytes, u(8)) = vec2(1.0, -2.0);
         let words = bufferView<array<u32>>(&bytes, u(4));
         put(words[1]); put(words[2]); put(arrayLength(words)); put(bufferLength(&bytes));
         put(*bufferView<u32>(&bytes, u(32))); put(bufferArrayView<array<u32>>(&bytes, 4, u(8))[2]);",
        &[0x3f80_0000, 0xc000_0000, 7, 32, 0, 0],
    )
}

fn linear_indices_count_along_x_first(cx: &Context) -> Checked {
    let kernel = cx.kernel(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size(2, 1)
         fn main(@builtin(global_invocation_index) thread: u32, @builtin(workgroup_index) group: u32,
                 @builtin(global_invocation_id) id: vec3u) { out[thread] = 100 * group + 10 * id.y + id.x; }",
    )?;
    let out = cx.zeros(8)?;
    cx.queue.launch(&kernel, Grid::groups([2, 2]), &out)?;
    cx.expect(&out, &[0, 1, 102, 103, 210, 211, 312, 313])
}

fn overrides_size_a_functions_arrays(cx: &Context) -> Checked {
    let program = hal_wgsl::compile(
        &cx.device,
        "enable override_sized_arrays;
         override N = 2u;
         @group(0) @binding(0) var<storage, read_write> out: array<u32>;
         fn total(all: array<u32, N>) -> u32 { var sum = 0u; for (var i = 0u; i < 9; i++) { sum += all[i]; } return sum; }
         @compute @workgroup_size(1) fn main() {
             var tile: array<array<u32, N>, N * 2>;
             for (var i = 0u; i < 9; i++) { tile[3][i] = i + 1; }
             out[0] = total(tile[3]);
         }",
    )?;
    let out = cx.zeros(1)?;
    for (size, sum) in [(2, 3), (5, 15)] {
        let kernel = program.kernel_with("main", &KernelOptions::new().set("N", size))?;
        cx.queue.launch(&kernel, Grid::groups(1), &out)?;
        cx.expect(&out, &[sum])?;
    }
    Ok(())
}

fn large_tables_are_indexed(cx: &Context) -> Checked {
    let squares: String = (0..3000).map(|n| format!("{}u,", n * n)).collect();
    let entries: String =
        (0..100).map(|n| format!("Entry({}, vec3({n}, 0, -{n})),", n % 3 == 0)).collect();
    puts(
        cx,
        &format!(
            "const SQUARES = array({squares});
             struct Entry {{ is_set: bool, place: vec3f }}
             const ENTRIES = array({entries});"
        ),
        "put(SQUARES[u(2999)]); put(SQUARES[u(3000)]); put(u32(-ENTRIES[u(98)].place.z));
         put(u32(ENTRIES[u(98)].is_set)); put(u32(ENTRIES[u(99)].is_set));",
        &[2999 * 2999, 0, 98, 0, 1],
    )
}

fn other_stages_do_not_hide_a_kernel(cx: &Context) -> Checked {
    puts(
        cx,
        "@group(1) @binding(0) var picture: texture_cube<f32>;
         @group(1) @binding(1) var linear: sampler;
         fn twice(x: f32) -> f32 { return x * 2; }
         @vertex fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f { return vec4(twice(f32(index))); }
         @fragment fn shade(@location(0) at: vec3f) -> @location(0) vec4f {
             if at.x < 0 { discard; }
             return textureSample(picture, linear, dpdx(at));
         }",
        "put(u32(twice(f(4))));",
        &[8],
    )
}
