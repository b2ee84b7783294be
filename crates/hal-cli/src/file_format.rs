//! What a file's name or its first bytes say that it holds.

use std::path::Path;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFormat {
    Npy,
    Npz,
    Png,
    /// Numbers as text, with the delimiter that they are written with.
    Table(u8),
    Raw,
    /// Neither read nor written as data. The words name it in a message.
    Other(&'static str),
}

const EXTENSIONS: &[(&str, FileFormat)] = &[
    ("npy", FileFormat::Npy),
    ("npz", FileFormat::Npz),
    ("png", FileFormat::Png),
    ("csv", FileFormat::Table(b',')),
    ("tsv tab", FileFormat::Table(b'\t')),
    ("txt", FileFormat::Table(b' ')),
    ("bin raw", FileFormat::Raw),
    ("json jsonl ndjson", FileFormat::Other("JSON")),
    ("xml html htm svg yaml yml toml md pdf doc docx", FileFormat::Other("a document")),
    ("xls xlsx xlsm xlsb ods numbers", FileFormat::Other("a spreadsheet")),
    ("jpg jpeg", FileFormat::Other("a JPEG picture")),
    (
        "gif bmp tif tiff webp avif heic jxl exr hdr tga qoi ico pbm pgm ppm pnm pfm dds ktx ktx2",
        FileFormat::Other("a picture"),
    ),
    ("wav flac mp3 ogg aiff mp4 mkv mov avi webm", FileFormat::Other("sound or video")),
    ("gz tgz bz2 xz zst lz4 zip 7z rar tar", FileFormat::Other("compressed, or an archive")),
    ("pkl pickle joblib", FileFormat::Other("a Python pickle")),
    ("safetensors pt pth ckpt onnx gguf", FileFormat::Other("a model's tensors")),
    (
        "h5 hdf5 hdf nc mat mtx fits nii parquet arrow feather sqlite rds",
        FileFormat::Other("a data set"),
    ),
    ("ply obj stl gltf glb", FileFormat::Other("a mesh")),
    ("wgsl wesl spv cl ptx cubin cu hip hsaco", FileFormat::Other("a kernel")),
];

/// Only signatures that raw numbers would hardly ever begin with.
const SIGNATURES: &[(&[u8], FileFormat)] = &[
    (b"\x93NUMPY", FileFormat::Npy),
    (b"PK\x03\x04", FileFormat::Npz),
    (b"PK\x05\x06", FileFormat::Npz),
    (b"\x89PNG\r\n\x1a\n", FileFormat::Png),
    (b"\xff\xd8\xff\xe0", FileFormat::Other("a JPEG picture")),
    (b"\xff\xd8\xff\xe1", FileFormat::Other("a JPEG picture")),
    (b"\xff\xd8\xff\xdb", FileFormat::Other("a JPEG picture")),
    (b"GIF8", FileFormat::Other("a GIF picture")),
    (b"II*\0\x08\0\0\0", FileFormat::Other("a TIFF picture")),
    (b"MM\0*", FileFormat::Other("a TIFF picture")),
    (b"v/1\x01", FileFormat::Other("an OpenEXR picture")),
    (b"RIFF", FileFormat::Other("WAV, WebP or AVI")),
    (b"%PDF-", FileFormat::Other("a document")),
    (b"\xd0\xcf\x11\xe0", FileFormat::Other("a spreadsheet or a document")),
    (b"\x1f\x8b\x08\0", FileFormat::Other("compressed with gzip")),
    (b"\x1f\x8b\x08\x08", FileFormat::Other("compressed with gzip")),
    (b"BZh9", FileFormat::Other("compressed with bzip2")),
    (b"\xfd7zXZ\0", FileFormat::Other("compressed with xz")),
    (b"\x28\xb5\x2f\xfd", FileFormat::Other("compressed with zstd")),
    (b"7z\xbc\xaf\x27\x1c", FileFormat::Other("a 7z archive")),
    (b"\x89HDF\r\n\x1a\n", FileFormat::Other("HDF5")),
    (b"MATLAB ", FileFormat::Other("a MATLAB file")),
    (b"PAR1", FileFormat::Other("Parquet")),
    (b"ARROW1", FileFormat::Other("Arrow")),
    (b"SQLite format", FileFormat::Other("an SQLite database")),
    (b"GGUF", FileFormat::Other("a model's tensors")),
];

impl FileFormat {
    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        let known = EXTENSIONS.iter().find(|(extensions, _)| has_extension(path, extensions));
        known.map(|&(_, format)| format)
    }

    pub(crate) fn of_contents(bytes: &[u8]) -> Option<Self> {
        match bytes {
            // A protocol's number, and at the end the instruction to stop.
            [0x80, 2 | 3, b'c' | b']' | b'}' | b'(', .., b'.'] | [0x80, 4 | 5, 0x95, .., b'.'] => {
                Some(Self::Other("a Python pickle"))
            }
            // The length of a JSON header, and its start.
            [_, _, _, _, 0, 0, 0, 0, b'{', b'"', b' '..=b'~', b' '..=b'~', ..] => {
                Some(Self::Other("safetensors"))
            }
            _ => SIGNATURES
                .iter()
                .find(|(signature, _)| bytes.starts_with(signature))
                .map(|&(_, format)| format),
        }
    }
}

/// `extensions` has spaces between them.
fn has_extension(path: &Path, extensions: &str) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
}

/// Refuses a name that promises something other than `contents`, which these extensions suit.
pub(crate) fn check_extension(path: &Path, contents: &str, extensions: &str) -> Result<()> {
    if FileFormat::of_name(path).is_none() || has_extension(path, extensions) {
        return Ok(());
    }
    let usual = extensions.split(' ').next().unwrap_or_default();
    Err(Failure::file(
        path,
        format_args!(
            "it would hold {contents}, which its extension does not say; name it .{usual}"
        ),
    ))
}
