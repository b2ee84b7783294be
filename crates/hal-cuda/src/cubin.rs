//! What a cubin says of its kernels.
//!
//! Each has a section `.nv.info.NAME` of records: a format, an attribute, two bytes that are a value
//! or a length, and then that many more. NVIDIA does not document it, so where the driver tells a
//! kernel's parameters, its word replaces this.

use hal_core::{BackendError, Code, KernelLimits, Param, ParamKind, Result, Signature};
use hal_streams::{Prototype, elf};
use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags};

const MACHINE: u16 = 190;
const IS_ENTRY: u8 = 0x10;
const FORMAT_SIZED: u8 = 4;
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const PARAMETER: u8 = 0x17;
/// The form for parameter spaces above 4 KiB.
const LARGE_PARAMETER: u8 = 0x45;

/// The signature of a kernel of which only the sizes of the parameters are known.
pub(crate) fn signature(sizes: Vec<u64>) -> Signature {
    let param = |bytes| {
        let mut param =
            Param::new("", if bytes == 8 { ParamKind::Unknown } else { ParamKind::Value });
        param.bytes = Some(bytes);
        param
    };
    Signature::new(sizes.into_iter().map(param).collect())
}

pub(crate) fn kernels(code: &Code) -> Result<Vec<Prototype>> {
    let damaged = |why: &str| {
        let message = format!("{} is not a whole cubin: {why}", code.name);
        BackendError::invalid_program(message, "build it with `nvcc -cubin`")
    };
    let file = elf(&code.bytes, MACHINE).map_err(|why| damaged(&why))?;
    let sections: std::collections::HashMap<_, _> = file
        .sections()
        .filter_map(|section| {
            Some((section.name().ok()?.strip_prefix(".nv.info.")?, section.data().ok()?))
        })
        .collect();
    let is_kernel = |symbol: &object::read::elf::ElfSymbol64<'_, '_, _>| {
        let is_entry =
            matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other & IS_ENTRY != 0);
        is_entry && symbol.kind() == object::SymbolKind::Text && !symbol.is_undefined()
    };
    let kernels = file.symbols().filter(is_kernel).map(|symbol| {
        let name = symbol.name().ok()?;
        prototype(name, sections.get(name)?)
    });
    kernels.collect::<Option<_>>().ok_or_else(|| damaged("a kernel's description cannot be read"))
}

fn prototype(name: &str, mut records: &[u8]) -> Option<Prototype> {
    let mut parameters = Vec::new();
    let mut limits = KernelLimits::new(None, u32::MAX, 0);
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let length = if format == FORMAT_SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let body;
        (body, records) = rest.split_at_checked(length.into())?;
        let words =
            <&[[u8; 4]; 3]>::try_from(body.as_chunks().0).map(|it| it.map(u32::from_le_bytes));
        match attribute {
            PARAMETER | LARGE_PARAMETER => {
                let [_, place, size] = words.ok()?;
                let bytes = if attribute == PARAMETER { size >> 18 } else { size & 0xffff };
                parameters.push((place & 0xffff, u64::from(bytes)));
            }
            MAX_THREADS => {
                limits.max_block_threads = words.ok()?.into_iter().fold(1, u32::saturating_mul)
            }
            REQUIRED_THREADS => limits.block = Some(words.ok()?),
            _ => {}
        }
    }
    parameters.sort_unstable();
    let sizes = parameters
        .into_iter()
        .zip(0..)
        .map(|((ordinal, bytes), expected)| (ordinal == expected && bytes > 0).then_some(bytes));
    Some(Prototype {
        name: name.to_owned(),
        signature: signature(sizes.collect::<Option<_>>()?),
        limits,
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::{env, fs};

    use hal_core::Format;
    use hal_test_support::{Tally, damage, found, seeds, succeed};

    use super::*;

    const PTX: &str = "
        .version 9.0\n.target sm_75\n.address_size 64
        .func helper() {}
        .entry none() { call helper; }
        .entry mixed(.param .u8 a, .param .u64 b, .param .align 4 .b8 c[12]) .reqntid 3, 2 {}
        .entry large(.param .align 8 .b8 a[20000], .param .f32 b) .maxntid 16, 4 {}";

    #[test]
    fn each_architectures_cubin_gives_its_kernels_and_damage_an_error() -> std::io::Result<()> {
        let Some(ptxas) = found("ptxas", env::var("HAL_PTXAS")) else { return Ok(()) };
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("k.ptx"), PTX)?;
        for machine in ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"] {
            succeed(
                Command::new(&ptxas)
                    .args(["-arch", machine, "-o", "k", "k.ptx"])
                    .current_dir(&folder),
            );
            let bytes = fs::read(folder.path().join("k"))?;
            let read = |bytes: &[u8]| kernels(&Code::new(Format::Cubin, bytes));
            let describe = |it: Prototype| {
                format!(
                    "{}{} {:?} {}",
                    it.name,
                    it.signature,
                    it.limits.block,
                    it.limits.max_block_threads.min(1024)
                )
            };
            let mut found: Vec<_> = read(&bytes).into_iter().flatten().map(describe).collect();
            found.sort();
            let expected = [
                "large(value [20000 bytes], value [4 bytes]) None 64",
                "mixed(value [1 bytes], unknown [8 bytes], value [12 bytes]) Some([3, 2, 1]) 1024",
                "none() None 1024",
            ];
            assert_eq!(found, expected, "{machine}");
            for length in (0..bytes.len()).step_by(41) {
                assert!(read(&bytes[..length]).is_err(), "{machine}, cut to {length} bytes");
            }
            let mut tally = Tally::default();
            let mut refusals = 0;
            for seed in seeds(0..4000) {
                let kernels = read(&damage(&bytes, &mut fastrand::Rng::with_seed(seed)));
                refusals += usize::from(kernels.is_err());
                tally.record(kernels.is_ok_and(|kernels| kernels.len() == expected.len()));
            }
            assert!(refusals > 0);
            tally.assert_at_least_percent(20.0);
        }
        Ok(())
    }
}
