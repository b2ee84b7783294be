//! What is safe in the PTX that we write is still so in the machine code that `ptxas` makes of it, and
//! what should be fast is there as the instructions for that.

#![allow(clippy::unwrap_used)]

use std::collections::HashSet;

use hal_core::{Backends, Bundle, Capabilities, Device, KernelOptions, Program, Result};
use hal_ptx_sim::SimOptions;
use hal_tests::machine_code::{count, disassemble};
use hal_tests::wrapper::Wrapper;

const VERSION_1: &[u8] = include_bytes!("data/bundles/mended-v1.hal-bundle");

/// Each machine, and where it has a kernel's parameters in the constant bank.
const MACHINES: [(&str, u32); 3] = [("sm_75", 0x160), ("sm_90", 0x210), ("sm_120", 0x380)];

/// Whether the first buffer's length decides a branch before each store to global memory, or the store's
/// own predicate. It follows that length through the registers, in the order of the code.
fn stores_depend_on_length(instructions: &[String], parameters: u32) -> bool {
    let length = format!("c[0x0][{:#x}]", parameters + 8);
    let mut dependent = HashSet::from([length.as_str()]);
    let mut has_branched = false;
    let mut stores = 0;
    for instruction in instructions {
        let words = instruction.split([' ', ',']).filter(|word| !word.is_empty());
        let mut words = words.map(|word| word.trim_matches(['@', '!', '-', '~'])).peekable();
        let predicate = words.next_if(|_| instruction.starts_with('@'));
        let opcode = words.next().unwrap();
        let operands: Vec<_> = words.map(|word| word.split('.').next().unwrap()).collect();
        let depends = |words: &[&str]| words.iter().any(|word| dependent.contains(word));
        let is_predicated = depends(predicate.as_slice());
        if opcode.starts_with("BRA") || opcode == "EXIT" {
            has_branched |= is_predicated || depends(&operands);
        } else if opcode.starts_with("STG") {
            stores += 1;
            if !has_branched && !is_predicated {
                return false;
            }
        } else if let Some((&result, sources)) = operands.split_first() {
            if depends(sources) {
                dependent.insert(result);
            } else if predicate.is_none() {
                dependent.remove(result);
            }
        }
    }
    assert!(stores > 0, "{instructions:#?}");
    true
}

#[track_caller]
fn assert_checked(ptx: &[u8], expected: bool) {
    for (machine, parameters) in MACHINES {
        let Some(instructions) = disassemble(ptx, machine) else { return };
        let is_checked = stores_depend_on_length(&instructions, parameters);
        let ptx = String::from_utf8_lossy(ptx);
        assert_eq!(is_checked, expected, "{machine}: {instructions:#?}\n{ptx}");
    }
}

/// The PTX that a device is handed for a kernel.
fn loaded(kernel: &str, program: impl FnOnce(&Device) -> Result<Program>) -> Result<Vec<u8>> {
    let mut wrapper = Wrapper::new(SimOptions::new().architecture(75));
    wrapper.describe = |it| it.info.capabilities.remove(Capabilities::EVENT_CANCELLATION);
    let controls = wrapper.controls.clone();
    program(&Backends::new().with(wrapper).open("wrapper")?)?.kernel(kernel)?;
    Ok(controls.translations.lock().unwrap().pop_first().unwrap())
}

fn from_source(body: &str) -> Result<Vec<u8>> {
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
         fn wait_for_room(i: u32) {{ while i >= arrayLength(&out) {{ }} }}
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
             let i = id.x;
             let n = arrayLength(&out);
             {body}
         }}"
    );
    loaded("main", |device| hal_wgsl::compile(device, &source))
}

#[test]
fn a_loop_that_may_not_end_keeps_its_bounds_check() -> Result<()> {
    for body in [
        "loop { if i < n { out[i] = 7; break; } }",
        "if i >= n { loop { if false { break; } } } out[i] = 7;",
        "wait_for_room(i); out[i] = 7;",
        "loop { continuing { break if i < n; } } out[i] = 7;",
        "if i >= n { for (var k = 0u; k != 1; k += 2) { } return; } out[i] = 7;",
        "loop { switch u32(i < n) { case 1: { out[i] = 7; return; } default: { continue; } } }",
        "for (var k = 0u; k < 9; k += id.y) { if i < n { out[i] = 7; break; } }",
        "var k = i; for (; k < id.y; k += id.z) { if i < n { break; } } if k < id.y { out[i] = 7; }",
        "for (var x = 0.0; i >= n; x += 1) { } out[i] = 7;",
    ] {
        assert_checked(&from_source(body)?, true);
    }
    Ok(())
}

#[test]
fn a_stored_loop_is_mended_as_it_is_loaded() -> Result<()> {
    // As it was stored, the check is lost. That also shows that this test can fail.
    let text = String::from_utf8_lossy(VERSION_1);
    let entry = text.find(".visible .entry endless_").unwrap();
    let start = text[..entry].rfind(".version").unwrap();
    let end = entry + text[entry..].find("\n}\n").unwrap() + 3;
    assert_checked(text[start..end].as_bytes(), false);

    // SAFETY: `Bundler` wrote it.
    let bundle = unsafe { Bundle::from_bytes(VERSION_1) };
    assert_checked(&loaded("endless", |device| bundle.program(device))?, true);
    let ballot = loaded("ballot", |device| bundle.program(device))?;
    assert!(String::from_utf8_lossy(&ballot).contains(".target sm_70\n"));
    Ok(())
}

#[test]
fn only_a_product_within_its_sums_expression_is_fused() -> Result<()> {
    for (body, is_fused) in [
        ("out[i] = bitcast<u32>(f32(i) * f32(n) - 3.0);", true),
        ("let product = f32(i) * f32(n); out[i] = bitcast<u32>(product - 3.0);", false),
    ] {
        let Some(instructions) = disassemble(&from_source(body)?, "sm_90") else { break };
        let has_fma = instructions.iter().any(|instruction| instruction.contains("FFMA"));
        assert_eq!(has_fma, is_fused, "{instructions:#?}");
    }
    Ok(())
}

/// The instructions of a source's only kernel, as it is compiled for a machine such as `sm_90a`.
fn compiled_for(
    machine: &str,
    source: &str,
    options: &KernelOptions,
) -> Result<Option<Vec<String>>> {
    let architecture = machine.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap();
    let backends = Backends::new().with(SimOptions::new().architecture(architecture));
    let module = hal_wgsl::Module::parse("k.wgsl", source)?;
    let code = module.to_code(
        &backends.adapter("sim")?.description().target,
        &[&module.kernel_names()[0]],
        options,
    )?;
    Ok(disassemble(&code.bytes, machine))
}

#[test]
fn the_example_product_has_each_machines_matrix_instructions_and_no_spill() -> Result<()> {
    let source = include_str!("../../../crates/hal-examples/kernels/gemm.wgsl");
    let options = KernelOptions::new().set("TILE", 128).set("DEPTH", 64).set("THREADS", 256);
    for (machine, opcodes) in [
        ("sm_75", ["HMMA.1688", "LDSM", "LDG.E.128"]),
        ("sm_80", ["HMMA.16816", "LDSM", "LDGSTS.E.BYPASS.128"]),
        ("sm_90a", ["HGMMA.64x128x16", "FENCE.VIEW.ASYNC", "LDGSTS.E.BYPASS.128"]),
        ("sm_120", ["HMMA.16816", "LDSM", "LDGSTS.E.BYPASS.128"]),
    ] {
        let Some(instructions) = compiled_for(machine, source, &options)? else { return Ok(()) };
        for opcode in opcodes {
            assert!(count(&instructions, opcode) > 0, "{machine} has no {opcode}");
        }
        for opcode in ["STL", "LDL", "MUFU.RCP", "MEMBAR.ALL.GPU"] {
            assert_eq!(count(&instructions, opcode), 0, "{machine} has {opcode}");
        }
        // A product that `ptxas` serializes has a wait after each of its steps.
        assert!(count(&instructions, "WARPGROUP.DEPBAR") * 4 <= count(&instructions, "HGMMA"));
    }
    Ok(())
}

#[test]
fn neighbours_and_packed_numbers_take_one_instruction() -> Result<()> {
    for (element, body, opcode) in [
        ("vec4f", "y[i] = x[i];", "LDG.E.128"),
        ("f32", "y[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3];", "LDG.E.128"),
        ("u32", "for (var j = 0u; j < 4; j++) { y[4 * i + j] = j; }", "STG.E.128"),
        ("vec4h", "y[i] = x[i];", "LDG.E.64"),
        ("vec2h", "y[i] = x[i] * y[i];", "HMUL2"),
        ("i32", "y[i] += dot4I8Packed(i, u32(x[i]));", "IDP.4A.S8.S8"),
    ] {
        let source = format!(
            "enable f16;
            @group(0) @binding(0) var<storage> x: array<{element}>;
            @group(0) @binding(1) var<storage, read_write> y: array<{element}>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}"
        );
        let Some(instructions) = compiled_for("sm_86", &source, &KernelOptions::new())? else {
            return Ok(());
        };
        assert_eq!(count(&instructions, opcode), 1, "{body}: {instructions:#?}");
    }
    Ok(())
}
