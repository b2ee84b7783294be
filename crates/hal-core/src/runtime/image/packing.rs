//! Mip levels for a device that has none: they lie side by side in one wide image.

use crate::contract::image::{ImageDesc, NativeSampling};

/// The column at which a packed level starts. Kernels work out the same from
/// [`ImageState`](crate::translate::ImageState).
pub(super) fn level_start(desc: &ImageDesc, level: u32) -> u32 {
    let span = 2 * desc.size[0];
    span - (span >> level) + level
}

/// The image that the driver is asked for.
pub(super) fn native_desc(desc: &ImageDesc, native: NativeSampling) -> ImageDesc {
    if !desc.is_packed(native) {
        return *desc;
    }
    let last = desc.levels - 1;
    let width = level_start(desc, last) + desc.level_size(last)[0];
    ImageDesc { size: [width, desc.size[1], desc.size[2]], levels: 1, ..*desc }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::image::ImageFormat;

    #[test]
    fn packed_levels_lie_apart_and_within_the_limit() {
        for (width, height) in (1..70).flat_map(|width| [1, 5, 64, 1000].map(|it| (width, it))) {
            let desc = ImageDesc::new_2d(ImageFormat::R_U8, width, height).mipmapped();
            let end = (0..desc.levels).fold(0, |end, level| {
                assert!(level_start(&desc, level) >= end, "{desc:?}");
                level_start(&desc, level) + desc.level_size(level)[0]
            });
            assert_eq!(native_desc(&desc, NativeSampling::empty()).size[0], end);
            assert!(end <= 2 * width + desc.levels);
        }
    }
}
