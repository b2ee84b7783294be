//! The outer structure of cubins and code objects.

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSegment};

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
