//! Checks on code that is not compiled here.

use hal_core::{BackendError, Code, ErrorKind, Result};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSegment};

/// Macros and options would be ignored, so they are refused.
pub fn refuse_options(code: &Code) -> Result<()> {
    if code.defines.is_empty() && code.options.is_empty() {
        return Ok(());
    }
    let message = format!("{} takes no macros or compiler options", code.format);
    Err(BackendError::new(ErrorKind::InvalidArgument, message))
}

/// An ELF file for `machine` whose parts all lie within it. Drivers are not told an image's length.
pub fn elf(bytes: &[u8], machine: u16) -> Result<ElfFile64<'_, LittleEndian>, String> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(|error| error.to_string())?;
    if file.elf_header().e_machine(LittleEndian) != machine {
        return Err("it is for another kind of processor".into());
    }
    // Sections for shared memory have a size and a type of the vendor's own, but no bytes.
    let is_whole = |section: object::read::elf::ElfSection64<'_, '_, _>| {
        section.data().is_ok() || section.name().is_ok_and(|name| name.starts_with(".nv.shared"))
    };
    if !file.sections().all(is_whole) || file.segments().any(|segment| segment.data().is_err()) {
        return Err("it is cut short".into());
    }
    Ok(file)
}
