//! `hal devices`, with `clinfo` as the judge of OpenCL's properties.

use std::collections::HashMap;

use hal_test_support::{succeed, tool, without_drivers};
use serde_json::Value;

use crate::{Folder, fail, has};

#[test]
fn no_driver_is_a_reason_and_not_a_failure() {
    let folder = Folder::new();
    let listing: Value =
        serde_json::from_str(&succeed(without_drivers(&mut folder.hal("devices --json")))).unwrap();
    let [only] = &listing["devices"].as_array().unwrap()[..] else { panic!("{listing}") };
    assert_eq!([&only["id"], &only["class"]], ["sim:0", "embedded"]);
    let unavailable = listing["unavailable"].as_array().unwrap();
    let built = [
        ("cuda", cfg!(feature = "cuda")),
        ("hip", cfg!(feature = "hip")),
        ("vulkan", true),
        ("opencl", true),
    ];
    assert_eq!(
        unavailable.iter().map(|entry| &entry["backend"]).collect::<Vec<_>>(),
        built.iter().filter(|it| it.1).map(|it| it.0).collect::<Vec<_>>()
    );
    assert!(unavailable.iter().all(|entry| entry["reason"].as_str().unwrap().contains("install")));
    fail(without_drivers(&mut folder.hal("run matmul.cl --threads 1")), 3, "install");
    fail(without_drivers(&mut folder.hal("conform --device vulkan")), 3, "install");
}

#[test]
fn opencl_details_agree_with_clinfo() {
    let Some(mut clinfo) = tool("clinfo").filter(|_| has("opencl")) else { return };
    let listing: Value =
        serde_json::from_str(&succeed(&mut Folder::new().hal("devices --json"))).unwrap();
    let device = listing["devices"]
        .as_array()
        .unwrap()
        .iter()
        .find(|device| device["id"] == "opencl:0")
        .unwrap();
    let details = &device["details"];
    let raw = succeed(clinfo.arg("--raw"));
    // The first device's lines come first.
    let lines = raw
        .lines()
        .rev()
        .filter_map(|line| line.split_once("/0]"))
        .map(|(_, rest)| rest.split_whitespace().collect::<Vec<_>>());
    let theirs: HashMap<_, _> = lines
        .filter_map(|words| {
            Some((words.first()?.trim_start_matches("CL_DEVICE_"), words[1..].join(" ")))
        })
        .collect();

    // PoCL's global memory and largest allocation follow the free memory, and differ from run to run.
    let pairs = "name NAME, vendor VENDOR, driver_version CL_DRIVER_VERSION, opencl_version VERSION, profile PROFILE,
        extensions EXTENSIONS, available AVAILABLE, compiler_available COMPILER_AVAILABLE, endian_little ENDIAN_LITTLE,
        error_correction_support ERROR_CORRECTION_SUPPORT, address_bits ADDRESS_BITS, max_compute_units MAX_COMPUTE_UNITS,
        max_work_item_dimensions MAX_WORK_ITEM_DIMENSIONS, max_work_item_sizes MAX_WORK_ITEM_SIZES,
        max_work_group_size MAX_WORK_GROUP_SIZE, global_memory_cache_size GLOBAL_MEM_CACHE_SIZE,
        global_memory_cache_line_size GLOBAL_MEM_CACHELINE_SIZE, local_memory_size LOCAL_MEM_SIZE,
        max_constant_buffer_size MAX_CONSTANT_BUFFER_SIZE, max_constant_args MAX_CONSTANT_ARGS,
        max_parameter_size MAX_PARAMETER_SIZE, memory_base_address_alignment MEM_BASE_ADDR_ALIGN,
        min_data_type_alignment_size MIN_DATA_TYPE_ALIGN_SIZE, image_support IMAGE_SUPPORT,
        max_image_2d_width IMAGE2D_MAX_WIDTH, max_image_2d_height IMAGE2D_MAX_HEIGHT, max_image_3d_width IMAGE3D_MAX_WIDTH,
        max_image_3d_height IMAGE3D_MAX_HEIGHT, max_image_3d_depth IMAGE3D_MAX_DEPTH,
        profiling_timer_resolution PROFILING_TIMER_RESOLUTION, host_unified_memory HOST_UNIFIED_MEMORY";
    for (key, query) in pairs.split(',').map(|pair| pair.trim().split_once(' ').unwrap()) {
        let ours = match &details[key] {
            Value::Null => None,
            Value::String(text) => Some(text.split_whitespace().collect::<Vec<_>>().join(" ")),
            Value::Bool(flag) => Some(format!("CL_{flag}").to_uppercase()),
            other => Some(other.to_string().trim_matches(['[', ']']).replace(',', " ")),
        };
        assert_eq!(ours.as_ref(), theirs.get(query), "{key}");
    }
    let number = |key: &str| details[key].as_f64().unwrap();
    for (key, query) in [
        ("global_memory_size", "GLOBAL_MEM_SIZE"),
        ("max_memory_allocation_size", "MAX_MEM_ALLOC_SIZE"),
        ("max_clock_frequency", "MAX_CLOCK_FREQUENCY"),
    ] {
        assert!(
            (0.5..=2.0).contains(&(number(key) / theirs[query].parse::<f64>().unwrap())),
            "{key}"
        );
    }
    assert_eq!(format!("{:#x}", number("vendor_id") as u32), theirs["VENDOR_ID"]);
    assert!(
        theirs["TYPE"].contains(
            &details["type"].as_str().unwrap().rsplit(", ").next().unwrap().to_uppercase()
        )
    );
    assert_eq!(
        details["supports_double_precision"],
        theirs["EXTENSIONS"].split(' ').any(|name| name == "cl_khr_fp64")
    );
    assert_eq!(
        number("memory_base_address_alignment_bytes") * 8.0,
        number("memory_base_address_alignment")
    );
    assert!(
        number("estimated_gflops")
            >= number("max_compute_units") * number("max_clock_frequency") / 1000.0
    );
}
