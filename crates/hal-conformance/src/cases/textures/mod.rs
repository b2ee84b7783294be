//! Images and textures. Expected values come from [`oracle`].

pub(super) mod images;
mod judge;
pub(super) mod mipmaps;
pub(super) mod native;
mod oracle;
pub(super) mod rules;
pub(super) mod sampling;
pub(super) mod texels;

use hal_core::{Features, ImageDesc, ImageFormat, ImageKind};

use super::Need;

const TEXTURES: Need = Need::Features(Features::TEXTURES);
const KINDS: [ImageKind; 4] = [ImageKind::D1, ImageKind::D2, ImageKind::D3, ImageKind::D2Array];

/// A small image whose sides all differ, and of which only the height is a power of two.
fn small(format: ImageFormat, kind: ImageKind) -> ImageDesc {
    let size = match kind {
        ImageKind::D1 => [7, 1, 1],
        ImageKind::D2 => [7, 4, 1],
        _ => [7, 4, 3],
    };
    ImageDesc::new(format, kind, size)
}
