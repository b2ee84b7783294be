//! Bad input gets an error that names its cause, and the device stays usable.

use hal_core::ErrorKind::{InvalidArgument, InvalidProgram, ResourceLimit, Unsupported};
use hal_core::{Code, Features, Format, Grid};

use crate::check::{Checked, equal, refused};
use crate::context::Context;

cases! {
    an_oversized_allocation_names_its_limit;
    a_length_that_overflows_is_refused;
    buffers_of_another_device_are_refused;
    other_objects_of_another_device_are_refused;
    a_syntax_error_shows_its_place;
    a_type_error_shows_its_place;
    an_unknown_kernel_lists_the_others;
    an_oversized_block_is_refused;
    too_much_workgroup_memory_is_refused;
    an_oversized_immediate_is_refused;
    huge_private_arrays_are_refused;
    a_divergent_barrier_is_refused;
    features_work_only_if_advertised;
    a_format_loads_only_if_advertised;
    an_oversized_program_is_refused;
}

fn an_oversized_allocation_names_its_limit(cx: &Context) -> Checked {
    let max_bytes = cx.device.info().limits.max_buffer_bytes;
    let error = cx.device.zeros::<u8>(max_bytes as usize + 1).err();
    let detail = error
        .as_ref()
        .map(|error| (error.kind(), error.detail().backend, error.detail().operation));
    equal(detail, Some((ResourceLimit, Some(cx.device.adapter().backend()), Some("allocate"))))?;
    let limit = error
        .and_then(|error| error.detail().limit.clone())
        .map(|limit| (limit.name, limit.requested, limit.allowed));
    equal(limit, Some(("max_buffer_bytes", max_bytes + 1, max_bytes)))?;
    cx.still_works()
}

fn a_length_that_overflows_is_refused(cx: &Context) -> Checked {
    refused(cx.device.zeros::<[u64; 4]>(usize::MAX / 32 + 2), ResourceLimit, "max_buffer_bytes")?;
    refused(cx.device.zeros::<u8>(usize::MAX), ResourceLimit, "max_buffer_bytes")
}

fn buffers_of_another_device_are_refused(cx: &Context) -> Checked {
    let ours = cx.counting(1)?;
    let theirs = cx.reopened()?.counting(1)?;
    let cause = "belongs to another device";
    refused(cx.add(&cx.queue, &ours, &theirs, &ours), InvalidArgument, cause)?;
    refused(cx.add(&cx.queue, &ours, &theirs.slice(..0)?, &ours), InvalidArgument, cause)?;
    refused(cx.queue.copy(&theirs, &ours), InvalidArgument, cause)?;
    refused(cx.queue.write(&theirs, &[5]), InvalidArgument, cause)?;
    refused(cx.queue.read(&theirs), InvalidArgument, cause)?;
    refused(cx.device.recorder().fill(&theirs, 5), InvalidArgument, cause)?;
    cx.expect(&ours, &[1])
}

fn other_objects_of_another_device_are_refused(cx: &Context) -> Checked {
    let other = cx.reopened()?;
    refused(
        other.affine(&cx.queue, &cx.zeros(1)?, 1, 1),
        InvalidArgument,
        "kernel belongs to another device",
    )?;
    refused(
        cx.queue.wait_for(&other.queue.event()?),
        InvalidArgument,
        "event belongs to another device",
    )?;
    refused(
        cx.queue.replay(&other.device.recorder().finish()?),
        InvalidArgument,
        "recording belongs to another device",
    )
}

fn a_syntax_error_shows_its_place(cx: &Context) -> Checked {
    let module = || {
        hal_wgsl::Module::parse(
            "broken.wgsl",
            "@compute @workgroup_size(1)\nfn main() {\n  let x = 1 +;\n}",
        )
    };
    refused(module(), InvalidProgram, "broken.wgsl:3:14")?;
    refused(module(), InvalidProgram, "let x = 1 +;")?;
    cx.still_works()
}

fn a_type_error_shows_its_place(cx: &Context) -> Checked {
    let source = "@group(0) @binding(0) var<storage> x: u32;\n@compute @workgroup_size(1) fn main() {\n  x = 1;\n}";
    refused(cx.kernel(source), InvalidProgram, "<wgsl>:3:3")
}

fn an_unknown_kernel_lists_the_others(cx: &Context) -> Checked {
    refused(
        cx.kernel(
            "@compute @workgroup_size(1) fn one() {} @compute @workgroup_size(1) fn two() {}",
        ),
        InvalidArgument,
        "one, two",
    )
}

fn an_oversized_block_is_refused(cx: &Context) -> Checked {
    let limits = cx.device.limits();
    let with_block =
        |block: String| cx.kernel(&format!("@compute @workgroup_size({block}) fn main() {{}}"));
    refused(
        with_block(format!("{}, 2", limits.max_block_threads / 2 + 1)),
        ResourceLimit,
        "max_block",
    )?;
    refused(
        with_block(format!("1, 1, {}", limits.max_block_size[2] + 1)),
        ResourceLimit,
        "max_block",
    )?;
    cx.still_works()
}

fn too_much_workgroup_memory_is_refused(cx: &Context) -> Checked {
    let words = cx.device.limits().max_shared_bytes / 4 + 1;
    let source = format!(
        "var<workgroup> all: array<u32, {words}>; @compute @workgroup_size(1) fn main() {{ all[0] = 1; }}"
    );
    refused(cx.kernel(&source), ResourceLimit, "max_shared_bytes")
}

fn an_oversized_immediate_is_refused(cx: &Context) -> Checked {
    let bytes = cx.device.limits().max_immediate_bytes + 4;
    let source = format!(
        "struct Big {{ @size({bytes}) x: u32 }} var<immediate> big: Big; @compute @workgroup_size(1) fn main() {{ _ = big.x; }}"
    );
    refused(cx.kernel(&source), ResourceLimit, "max_immediate_bytes")
}

fn huge_private_arrays_are_refused(cx: &Context) -> Checked {
    refused(
        cx.kernel(
            "@compute @workgroup_size(1) fn main() { var all: array<u32, 100000000>; all[0] = 1; }",
        ),
        ResourceLimit,
        "limit",
    )
}

fn a_divergent_barrier_is_refused(cx: &Context) -> Checked {
    let source = "@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {\nif id.x > 3 { return; }\nworkgroupBarrier(); }";
    refused(cx.kernel(source), InvalidProgram, "<wgsl>:3:1")
}

fn features_work_only_if_advertised(cx: &Context) -> Checked {
    let uses = [
        (Features::F16, "enable f16;", "f16", "x += 1h;"),
        (Features::F64, "", "f64", "x += 1lf;"),
        (Features::I64, "", "i64", "x += 1li;"),
        (Features::SUBGROUPS, "enable subgroups;", "u32", "x = subgroupAdd(x);"),
        (Features::F32_ATOMIC_ADD, "", "atomic<f32>", "atomicAdd(&x, 1.0);"),
        (Features::I64_ATOMICS, "", "atomic<u64>", "atomicAdd(&x, 1lu);"),
    ];
    uses.into_iter().try_for_each(|(feature, directive, ty, body)| {
        let kernel = cx.kernel(&format!(
            "{directive} @group(0) @binding(0) var<storage, read_write> x: {ty}; @compute @workgroup_size(1) fn main() {{ {body} }}"
        ));
        if cx.device.features().contains(feature) { Ok(cx.queue.launch(&kernel?, Grid::groups(1), &cx.device.zeros::<u8>(8)?)?) } else { refused(kernel, Unsupported, &feature.names().collect::<String>()) }
    })
}

fn a_format_loads_only_if_advertised(cx: &Context) -> Checked {
    let mut lacking = [Format::SpirV, Format::OpenClC, Format::Ptx, Format::HipCpp]
        .into_iter()
        .filter(|format| !cx.device.description().formats.contains(format));
    lacking.try_for_each(|format| {
        // SAFETY: the format is refused, so the driver never sees the code.
        refused(unsafe { cx.device.load(&Code::new(format, "")) }, Unsupported, &format.to_string())
    })
}

fn an_oversized_program_is_refused(cx: &Context) -> Checked {
    let bytes = cx.device.info().limits.max_artifact_bytes.saturating_add(1);
    check!(bytes <= 4 << 30, "a limit of {bytes} bytes of code is not believable");
    // SAFETY: the size is refused, so the driver never sees the code. Nor are its pages touched.
    refused(
        unsafe {
            cx.device
                .load(&Code::new(cx.device.description().target.format, vec![0; bytes as usize]))
        },
        ResourceLimit,
        "max_artifact_bytes",
    )
}
