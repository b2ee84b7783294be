//! NumPy's `.npz` files: ZIP archives of `.npy` files.

use std::io::{self, Cursor, Read, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, npy};

/// What NumPy calls an array that was saved with no name.
pub(super) const DEFAULT_NAME: &str = "arr_0";

fn damaged(error: impl Into<ZipError>) -> String {
    format!("it is not a whole .npz file: {}", error.into())
}

/// The names of the arrays in an archive.
fn names(archive: &ZipArchive<Cursor<&[u8]>>) -> Vec<String> {
    let members = archive.file_names().flatten();
    members.filter_map(|member| Some(member.strip_suffix(".npy")?.to_owned())).collect()
}

/// One array of an archive.
pub(super) struct Member {
    pub(super) name: String,
    pub(super) array: Array,
    pub(super) data: Vec<u8>,
}

/// The array with this name, or else the only one.
pub(super) fn decode(file: &[u8], name: Option<&str>) -> Result<Member, String> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
    let names = names(&archive);
    let all = names.join(", ");
    let name = match (name, &names[..]) {
        (_, []) => {
            return Err("it is a ZIP archive with no NumPy array in it, as a spreadsheet or a \
                        checkpoint is; save the numbers as .npy or .csv, or put raw: before the \
                        name to pass the file's bytes"
                .to_owned());
        }
        (Some(name), _) if names.iter().any(|known| known == name) => name,
        (Some(name), _) => return Err(format!("it has no array `{name}`; it has: {all}")),
        (None, [only]) => only,
        (None, _) => return Err(format!("choose an array with FILE:NAME; it has: {all}")),
    };
    let member = archive.by_name(&format!("{name}.npy")).map_err(damaged)?;
    // A small archive can unpack to any size, so memory is asked for first, and no more is read.
    let size = member.size();
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size.try_into().unwrap_or(usize::MAX))
        .map_err(|_| format!("its array `{name}` of {size} bytes does not fit in memory"))?;
    member.take(size.saturating_add(1)).read_to_end(&mut bytes).map_err(damaged)?;
    let (array, data) =
        npy::decode(bytes).map_err(|problem| format!("array `{name}`: {problem}"))?;
    Ok(Member { name: name.to_owned(), array, data })
}

/// An archive with the array, and with everything else that an `earlier` one has.
pub(super) fn write(
    name: &str,
    array: &Array,
    data: &[u8],
    earlier: Option<&[u8]>,
    file: &mut dyn Write,
) -> io::Result<()> {
    let member = format!("{name}.npy");
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    if let Some(earlier) = earlier {
        let mut earlier = ZipArchive::new(Cursor::new(earlier))?;
        for index in 0..earlier.len() {
            let other = earlier.by_index_raw(index)?;
            if other.name()? != member {
                writer.raw_copy_file(other)?;
            }
        }
    }
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .large_file(data.len() >= 1 << 31);
    writer.start_file(member, options)?;
    npy::write(array, data, &mut writer)?;
    file.write_all(writer.finish()?.get_ref())
}

#[cfg(test)]
mod tests {
    use hal_core::Scalar;
    use hal_test_support::{Tally, damage, seeds};

    use super::*;

    #[test]
    fn a_damaged_archive_gives_an_error_or_the_same_data() {
        let mut whole = Vec::new();
        write("a", &Array::new(Scalar::U16, vec![3]).unwrap(), b"abcdef", None, &mut whole)
            .unwrap();
        assert_eq!(decode(&whole, None).unwrap().name, "a");
        let mut tally = Tally::default();
        for seed in seeds(0..2000) {
            let decoded = decode(&damage(&whole, &mut fastrand::Rng::with_seed(seed)), None);
            tally.record(decoded.is_ok());
            if let Ok(member) = decoded {
                assert_eq!(member.data, b"abcdef", "seed {seed}");
            }
        }
        tally.assert_at_least_percent(3.0);
    }
}
