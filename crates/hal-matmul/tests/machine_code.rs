//! What `ptxas` makes of the tuned variants, and what the embedded device counts of them.

#[path = "../build/link.rs"]
#[allow(dead_code, reason = "the build script uses the rest")]
mod link;
#[path = "../src/table.rs"]
#[allow(dead_code, reason = "the library uses the rest")]
mod table;

use hal_core::{Backends, Result};
use hal_matmul::half::f16;
use hal_matmul::{Choice, Matmul, Matrix};
use hal_ptx_sim::{SimOptions, take_profiles};
use hal_tests::machine_code::{count, disassemble};

const VARIANTS: [(&str, u32, &str); 3] =
    [("hopper", 90, "sm_90a"), ("hopper-square", 90, "sm_90a"), ("ampere", 80, "sm_80")];

#[test]
fn no_variant_spills_and_a_warpgroups_product_runs_during_the_copies() -> Result<()> {
    let module = link::TYPES[0].link(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/units.wgsl"))?;
    for (name, architecture, machine) in VARIANTS {
        let device =
            Backends::new().with(SimOptions::new().architecture(architecture)).open("sim")?;
        let variant = table::LARGE.iter().find(|it| it.name == name).unwrap();
        let code = module.to_code(
            &device.description().target,
            &["product"],
            &variant.sizes.options(2)[3],
        )?;
        let Some(instructions) = disassemble(&code.bytes, machine) else { return Ok(()) };
        assert_eq!(count(&instructions, "STL") + count(&instructions, "LDL"), 0, "{name} spills");
        if architecture == 90 {
            let last =
                |opcode: &str| instructions.iter().rposition(|it| it.contains(opcode)).unwrap();
            assert_eq!(count(&instructions, "WARPGROUP.DEPBAR"), 1, "{name} is serialized");
            assert!(
                count(&instructions[last("HGMMA")..last("WARPGROUP.DEPBAR")], "LDGSTS") >= 12,
                "{name}"
            );
        }
    }
    Ok(())
}

#[test]
fn no_variant_has_a_bank_conflict_or_wastes_a_sector() -> Result<()> {
    const SIDE: usize = 256;
    for (name, architecture, _) in VARIANTS {
        let device = Backends::new()
            .with(SimOptions::new().profile().architecture(architecture))
            .open("sim")?;
        let matmul = Matmul::<f16>::with_choice(&device, Choice::Named(name))?;
        let square = Matrix::new(&device.zeros(SIDE * SIDE)?, [SIDE; 2]);
        let c = Matrix::new(&device.zeros::<f32>(SIDE * SIDE)?, [SIDE; 2]);
        take_profiles(&device)?;
        for [a, b] in [[0, 0], [0, 1], [1, 0], [1, 1]]
            .map(|it| it.map(|it| [square.clone(), square.transposed()][it].clone()))
        {
            matmul.multiply(&device.queue(), &a, &b, &c)?;
        }
        device.wait()?;
        let profiles = take_profiles(&device)?;
        assert!(!profiles.is_empty());
        for counts in profiles.iter().map(|profile| profile.total) {
            assert_eq!(counts.shared.bank_conflicts, 0, "{name}");
            assert_eq!(counts.global().bytes, 32 * counts.global().sectors, "{name}");
        }
    }
    Ok(())
}
