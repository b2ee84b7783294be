//! What a code object says of its kernels, as LLVM's AMDGPU user guide describes it.

use hal_core::{BackendError, Code, KernelLimits, Param, ParamKind, Result, Signature};
use hal_streams::{Prototype, elf};
use object::LittleEndian;
use object::read::elf::SectionHeader;
use serde::Deserialize;

use crate::target::fit;

const MACHINE: u16 = object::elf::EM_AMDGPU;
const METADATA_NOTE: u32 = 32;
/// What `hipcc --genco` puts around a code object for each architecture.
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const TRIPLE: &str = "amdgcn-amd-amdhsa--";

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u64,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    block: Option<[u32; 3]>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".name", default)]
    name: String,
    #[serde(rename = ".size")]
    bytes: u64,
    #[serde(rename = ".value_kind")]
    kind: String,
}

fn damaged(code: &Code, why: impl std::fmt::Display) -> BackendError {
    let message = format!("{} is not a whole code object: {why}", code.name);
    BackendError::invalid_program(message, "build it with `hipcc --genco --no-offload-compress`")
}

fn for_another_device(code: &Code, targets: &str, device: &str) -> BackendError {
    let message = format!("{} is for {targets}, and the device is {device}", code.name);
    BackendError::invalid_program(message, format_args!("build it with `--offload-arch={device}`"))
}

/// The code itself, or if it is a bundle, its part for the device.
pub(crate) fn unbundled(code: &Code, device: &str) -> Result<Code> {
    if code.bytes.starts_with(COMPRESSED_BUNDLE) {
        return Err(damaged(code, "it is compressed"));
    }
    if !code.bytes.starts_with(BUNDLE) {
        return Ok(code.clone());
    }
    let parts =
        bundled_parts(&code.bytes).ok_or_else(|| damaged(code, "the bundle is cut short"))?;
    let usable = parts.iter().filter_map(|&(target, bytes)| Some((fit(target, device)?, bytes)));
    match usable.min_by_key(|&(fit, _)| fit) {
        Some((_, bytes)) => Ok(Code::new(code.format, bytes).named(&code.name)),
        None => {
            let targets: Vec<_> = parts.iter().map(|(target, _)| *target).collect();
            Err(for_another_device(code, &targets.join(", "), device))
        }
    }
}

/// After a count, each part has an offset, a size, and an id with its length first.
fn bundled_parts(bundle: &[u8]) -> Option<Vec<(&str, &[u8])>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        usize::try_from(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)).ok()
    }

    let rest = &mut &bundle[BUNDLE.len()..];
    let mut parts = Vec::new();
    for _ in 0..number(rest)? {
        let [offset, size, id_bytes] = [number(rest)?, number(rest)?, number(rest)?];
        let id = str::from_utf8(rest.split_off(..id_bytes)?).ok()?;
        if let Some((_, target)) = id.split_once(TRIPLE) {
            parts.push((target, bundle.get(offset..)?.get(..size)?));
        }
    }
    Some(parts)
}

fn metadata(code: &Code) -> Result<Metadata> {
    let file = elf(&code.bytes, MACHINE).map_err(|why| damaged(code, why))?;
    for section in file.elf_section_table().iter() {
        let notes =
            section.notes(LittleEndian, &code.bytes[..]).map_err(|why| damaged(code, why))?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(|why| damaged(code, why))?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == METADATA_NOTE {
                let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                reader.set_max_depth(16);
                return Metadata::deserialize(&mut reader).map_err(|why| damaged(code, why));
            }
        }
    }
    Err(damaged(code, "it has no metadata of version 3 or later"))
}

/// The kernels of a code object that is for the device.
pub(crate) fn kernels(code: &Code, device: &str) -> Result<Vec<Prototype>> {
    let Metadata { kernels, target } = metadata(code)?;
    let target = target.as_deref().and_then(|target| target.strip_prefix(TRIPLE));
    match target.filter(|target| fit(target, device).is_none()) {
        Some(target) => Err(for_another_device(code, target, device)),
        None => Ok(kernels.into_iter().map(prototype).collect()),
    }
}

fn prototype(kernel: Kernel) -> Prototype {
    let param = |Argument { name, bytes, kind }| match &*kind {
        "global_buffer" => Param::new(name, ParamKind::Buffer),
        _ => {
            let mut param = Param::new(name, ParamKind::Value);
            param.bytes = Some(bytes);
            param
        }
    };
    // The runtime fills the hidden ones.
    let given =
        kernel.arguments.into_iter().filter(|argument| !argument.kind.starts_with("hidden_"));
    let block = kernel.block.filter(|block| !block.contains(&0));
    Prototype {
        name: kernel.name,
        signature: Signature::new(given.map(param).collect()),
        limits: KernelLimits::new(block, kernel.max_threads, kernel.shared_bytes),
    }
}

#[cfg(test)]
mod tests {
    use hal_core::Format;
    use hal_test_support::{Tally, damage, found, seeds};

    use super::*;

    const SOURCE: &str = r#"
        struct Three { float x, y, z; };
        extern "C" __global__ void __launch_bounds__(96) mixed(char a, const int* b, Three c, long long d) {
            __shared__ volatile int room[10];
            room[threadIdx.x] = blockDim.x;
        }"#;

    fn bundle(parts: &[(&str, &[u8])]) -> Code {
        let number = |value: usize| (value as u64).to_le_bytes();
        let mut head = [BUNDLE, &number(parts.len())].concat();
        let mut body = Vec::<u8>::new();
        for (id, bytes) in parts {
            head.extend([4096 + body.len(), bytes.len(), id.len()].map(number).concat());
            head.extend(id.bytes());
            body.extend(*bytes);
        }
        head.resize(4096, 0);
        Code::new(Format::HsaCodeObject, [head, body].concat())
    }

    #[test]
    fn a_code_object_gives_its_kernels_on_its_own_device_alone() -> Result<()> {
        let Some(_) = found("hiprtc", crate::hiprtc::compiler()) else { return Ok(()) };
        for (target, device) in [("gfx90a", "gfx90a:sramecc+:xnack-"), ("gfx1100", "gfx1100")] {
            // SAFETY: both architectures exist.
            let code = unsafe { crate::compile(&Code::new(Format::HipCpp, SOURCE), target) }?;
            let found = kernels(&code, device)?.remove(0);
            let signature = "(value [1 bytes], buffer, value [12 bytes], value [8 bytes])";
            assert_eq!((&*found.name, &*found.signature.to_string()), ("mixed", signature));
            assert_eq!(found.limits, KernelLimits::new(None, 96, 40));
            assert!(
                kernels(&code, "gfx942").is_err_and(|error| error.to_string().contains(target))
            );
            for length in (0..code.bytes.len()).step_by(7) {
                assert!(kernels(&Code::new(code.format, &code.bytes[..length]), device).is_err());
            }
        }
        Ok(())
    }

    #[test]
    fn damaged_code_objects_and_bundles_give_kernels_or_an_error() -> Result<()> {
        let Some(_) = found("hiprtc", crate::hiprtc::compiler()) else { return Ok(()) };
        // SAFETY: the architecture exists.
        let code = unsafe { crate::compile(&Code::new(Format::HipCpp, SOURCE), "gfx1100") }?;
        let both = [bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx1100", &code.bytes)]), code];
        let mut tally = Tally::default();
        let mut refusals = 0;
        for seed in seeds(0..20_000) {
            let bytes = damage(&both[seed as usize % 2].bytes, &mut fastrand::Rng::with_seed(seed));
            let kernels = unbundled(&Code::new(Format::HsaCodeObject, bytes), "gfx1100")
                .and_then(|it| kernels(&it, "gfx1100"));
            refusals += usize::from(kernels.is_err());
            tally.record(kernels.is_ok_and(|kernels| !kernels.is_empty()));
        }
        assert!(refusals > 0);
        tally.assert_at_least_percent(15.0);
        Ok(())
    }

    #[test]
    fn a_bundle_gives_the_generic_part_that_covers_the_device() -> Result<()> {
        let code = bundle(&[
            ("hipv4-amdgcn-amd-amdhsa--gfx9-generic:xnack+", b"9, on"),
            ("hipv4-amdgcn-amd-amdhsa--gfx9-generic:xnack-", b"9, off"),
            ("hipv4-amdgcn-amd-amdhsa--gfx9-4-generic", b"9.4"),
            ("hipv4-amdgcn-amd-amdhsa--gfx10-1-generic", b"10.1"),
            ("hipv4-amdgcn-amd-amdhsa--gfx10-3-generic", b"10.3"),
            ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", b"11"),
            ("hipv4-amdgcn-amd-amdhsa--gfx12-generic", b"12"),
            ("hipv4-amdgcn-amd-amdhsa--gfx1101", b"exact"),
        ]);
        for (device, part) in [
            ("gfx906:sramecc+:xnack-", "9, off"),
            ("gfx90c:xnack+", "9, on"),
            ("gfx942:sramecc+:xnack-", "9.4"),
            ("gfx950:sramecc+:xnack-", "9.4"),
            ("gfx1012:xnack-", "10.1"),
            ("gfx1036", "10.3"),
            ("gfx1100", "11"),
            ("gfx1101", "exact"),
            ("gfx1151", "11"),
            ("gfx1201", "12"),
        ] {
            assert_eq!(unbundled(&code, device)?.bytes, part.as_bytes(), "{device}");
        }
        for device in ["gfx803", "gfx908:xnack-", "gfx90a:sramecc+:xnack-", "gfx1250"] {
            let advice = format!("--offload-arch={device}");
            assert!(unbundled(&code, device).is_err_and(|it| it.to_string().contains(&advice)));
        }
        Ok(())
    }

    #[test]
    fn a_bundle_gives_the_part_for_the_device() -> Result<()> {
        let code = bundle(&[
            ("host-x86_64-unknown-linux--", b""),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", b"on"),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", b"off"),
            ("hipv4-amdgcn-amd-amdhsa--gfx1100", b"rdna"),
        ]);
        assert_eq!(unbundled(&code, "gfx90a:sramecc+:xnack-")?.bytes, b"off");
        assert_eq!(unbundled(&code, "gfx1100")?.bytes, b"rdna");
        assert!(
            unbundled(&code, "gfx110").is_err_and(|error| error.to_string().contains("gfx1100"))
        );
        for length in BUNDLE.len()..code.bytes.len() {
            assert!(unbundled(&Code::new(code.format, &code.bytes[..length]), "gfx1100").is_err());
        }
        Ok(())
    }
}
