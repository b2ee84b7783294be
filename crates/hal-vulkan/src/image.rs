//! Images, and the commands on them. Once cleared, an image stays in the general layout.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, ImageLayout, PipelineStageFlags as Stage};
use hal_core::driver::{self, Command, ImageBox, Rows, downcast};
use hal_core::{ImageDesc, ImageFormat, ImageKind, ReadMode, Result, Scalar};

use crate::context::Context;
use crate::convert::{Checked, unsupported};
use crate::heap::Chunk;
use crate::limits;
use crate::memory::{Heaps, Place};

/// Vulkan has the read mode in the format.
pub(crate) fn native_format(format: ImageFormat, mode: ReadMode) -> vk::Format {
    use vk::Format as F;
    let by_channels = match (format.scalar(), mode == ReadMode::NormalizedFloat) {
        (Scalar::U8, true) => [F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8A8_UNORM],
        (Scalar::I8, true) => [F::R8_SNORM, F::R8G8_SNORM, F::R8G8B8A8_SNORM],
        (Scalar::U16, true) => [F::R16_UNORM, F::R16G16_UNORM, F::R16G16B16A16_UNORM],
        (Scalar::I16, true) => [F::R16_SNORM, F::R16G16_SNORM, F::R16G16B16A16_SNORM],
        (Scalar::U8, _) => [F::R8_UINT, F::R8G8_UINT, F::R8G8B8A8_UINT],
        (Scalar::I8, _) => [F::R8_SINT, F::R8G8_SINT, F::R8G8B8A8_SINT],
        (Scalar::U16, _) => [F::R16_UINT, F::R16G16_UINT, F::R16G16B16A16_UINT],
        (Scalar::I16, _) => [F::R16_SINT, F::R16G16_SINT, F::R16G16B16A16_SINT],
        (Scalar::U32, _) => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT],
        (Scalar::I32, _) => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT],
        (Scalar::F16, _) => [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16A16_SFLOAT],
        _ => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT],
    };
    by_channels[format.channels() as usize / 2]
}

pub(crate) struct VulkanImage {
    pub(crate) raw: vk::Image,
    pub(crate) desc: ImageDesc,
    memory: Option<Chunk>,
    pub(crate) context: Arc<Context>,
}

impl VulkanImage {
    pub(crate) fn new(context: &Arc<Context>, heaps: &Heaps, desc: &ImageDesc) -> Result<Self> {
        use vk::ImageUsageFlags as Usage;
        let mut formats = [ReadMode::ElementType, ReadMode::floats_of(desc.format)]
            .map(|mode| native_format(desc.format, mode))
            .to_vec();
        formats.dedup();
        if desc.format == ImageFormat::RGBA_U8 {
            formats.push(vk::Format::R8G8B8A8_SRGB);
        }
        // With the list, a driver can still compress an image whose format changes.
        let mut list = vk::ImageFormatListCreateInfo::default().view_formats(&formats);
        let (extent, layers) = extent_and_layers(desc.kind, desc.size);
        let storage = if desc.storage { Usage::STORAGE } else { Usage::empty() };
        let mut info = vk::ImageCreateInfo::default()
            .image_type(
                [vk::ImageType::TYPE_1D, vk::ImageType::TYPE_2D, vk::ImageType::TYPE_3D]
                    [desc.kind.axes() - 1],
            )
            .format(formats[0])
            .extent(extent)
            .mip_levels(desc.levels)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED | storage);
        if formats.len() > 1 {
            info = info.flags(vk::ImageCreateFlags::MUTABLE_FORMAT).push_next(&mut list);
        }
        check_support(context, desc, &info)?;
        // SAFETY: the device has said that it takes this image. The memory is of an allowed type, and
        // the range is aligned and within its chunk. On failure, dropping `image` cleans up.
        unsafe {
            let raw = context.create_image(&info, None).checked("vkCreateImage")?;
            let mut image = Self { raw, desc: *desc, memory: None, context: context.clone() };
            let needs = context.get_image_memory_requirements(raw);
            let chunk = image.memory.insert(heaps.allocate_image(context, &needs)?);
            let offset = chunk.offset.next_multiple_of(needs.alignment);
            context
                .bind_image_memory(raw, chunk.block.memory, offset)
                .checked("vkBindImageMemory")?;
            Ok(image)
        }
    }
}

/// Creating an image that the device does not take is undefined behaviour, not an error.
fn check_support(
    context: &Context,
    desc: &ImageDesc,
    info: &vk::ImageCreateInfo<'_>,
) -> Result<()> {
    let physical = &context.physical;
    // SAFETY: the device belongs to the instance, and the usage is not empty.
    let answer = unsafe {
        physical.instance.raw.get_physical_device_image_format_properties(
            physical.raw,
            info.format,
            info.image_type,
            info.tiling,
            info.usage,
            info.flags,
        )
    };
    let storage = if desc.storage { " for storage" } else { "" };
    let lacking =
        || unsupported(format!("the device has no {desc} and the size {:?}{storage}", desc.size));
    let max = match answer {
        Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) => return Err(lacking()),
        answer => answer.checked("vkGetPhysicalDeviceImageFormatProperties")?,
    };
    let sides = |extent: vk::Extent3D, levels, layers| {
        [extent.width, extent.height, extent.depth, levels, layers]
    };
    let asked = sides(info.extent, info.mip_levels, info.array_layers);
    if asked
        .iter()
        .zip(sides(max.max_extent, max.max_mip_levels, max.max_array_layers))
        .any(|(&it, max)| it > max)
    {
        return Err(lacking());
    }
    let allowed = max.max_resource_size.min(physical.max_allocation_bytes);
    limits::check("the image's size in bytes", "maxResourceSize", desc.bytes(), allowed)
}

impl Drop for VulkanImage {
    fn drop(&mut self) {
        // SAFETY: core keeps an image until the work on it has ended, and its views hold it.
        unsafe { self.context.destroy_image(self.raw, None) };
    }
}

// SAFETY: it is bound to a chunk of its own.
unsafe impl driver::Image for VulkanImage {}

/// Levels from `first` on, with all their layers.
pub(crate) fn levels(first: u32, count: u32) -> vk::ImageSubresourceRange {
    let all = vk::ImageSubresourceRange::default().layer_count(vk::REMAINING_ARRAY_LAYERS);
    all.aspect_mask(vk::ImageAspectFlags::COLOR).base_mip_level(first).level_count(count)
}

fn extent_and_layers(kind: ImageKind, [width, height, third]: [u32; 3]) -> (vk::Extent3D, u32) {
    let (depth, layers) = if kind == ImageKind::D2Array { (1, third) } else { (third, 1) };
    (vk::Extent3D { width, height, depth }, layers)
}

/// A box as Vulkan's copies take it.
struct Texels<'a> {
    image: &'a VulkanImage,
    layers: vk::ImageSubresourceLayers,
    offset: vk::Offset3D,
    extent: vk::Extent3D,
}

impl<'a> Texels<'a> {
    /// # Safety
    ///
    /// The image comes from this backend.
    unsafe fn of(texels: &ImageBox<'a>) -> Self {
        // SAFETY: the caller guarantees the type.
        let image = unsafe { downcast::<VulkanImage>(&**texels.image) };
        let (extent, layer_count) = extent_and_layers(image.desc.kind, texels.size);
        let [x, y, z] = texels.origin;
        let (z, base_array_layer) =
            if image.desc.kind == ImageKind::D2Array { (0, z) } else { (z, 0) };
        let aspect_mask = vk::ImageAspectFlags::COLOR;
        let mip_level = texels.level;
        let layers =
            vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };
        Self {
            image,
            layers,
            offset: vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 },
            extent,
        }
    }

    fn buffer_copy(&self, rows: &Rows<'_>, place: Place) -> [vk::BufferImageCopy; 1] {
        [vk::BufferImageCopy {
            buffer_offset: place.offset,
            buffer_row_length: (rows.row_pitch / self.image.desc.format.bytes()) as u32,
            buffer_image_height: (rows.slice_pitch / rows.row_pitch) as u32,
            image_subresource: self.layers,
            image_offset: self.offset,
            image_extent: self.extent,
        }]
    }
}

/// # Safety
///
/// The buffer is open, and the command is as `driver::Encoder::encode` requires.
pub(crate) unsafe fn encode(
    context: &Context,
    buffer: vk::CommandBuffer,
    command: &Command<'_>,
) -> Result<()> {
    const GENERAL: ImageLayout = ImageLayout::GENERAL;

    // SAFETY: core has checked the command, its objects come from this device, and it clears each
    // image before any other use.
    unsafe {
        match command {
            Command::ClearImage(image) => {
                let image = downcast::<VulkanImage>(&***image).raw;
                let all = levels(0, vk::REMAINING_MIP_LEVELS);
                let barrier = vk::ImageMemoryBarrier::default()
                    .dst_access_mask(Access::TRANSFER_WRITE)
                    .new_layout(GENERAL)
                    .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                    .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                    .image(image)
                    .subresource_range(all);
                let flags = vk::DependencyFlags::empty();
                context.cmd_pipeline_barrier(
                    buffer,
                    Stage::TOP_OF_PIPE,
                    Stage::TRANSFER,
                    flags,
                    &[],
                    &[],
                    &[barrier],
                );
                context.cmd_clear_color_image(
                    buffer,
                    image,
                    GENERAL,
                    &vk::ClearColorValue::default(),
                    &[all],
                );
            }
            Command::CopyToImage(from, to) => {
                let place = Place::of(&from.region);
                let to = Texels::of(to);
                context.cmd_copy_buffer_to_image(
                    buffer,
                    place.buffer,
                    to.image.raw,
                    GENERAL,
                    &to.buffer_copy(from, place),
                );
            }
            Command::CopyFromImage(from, to) => {
                let from = Texels::of(from);
                let place = Place::of(&to.region);
                context.cmd_copy_image_to_buffer(
                    buffer,
                    from.image.raw,
                    GENERAL,
                    place.buffer,
                    &from.buffer_copy(to, place),
                );
            }
            Command::CopyImage(from, to) => {
                let from = Texels::of(from);
                let to = Texels::of(to);
                let copy = vk::ImageCopy {
                    src_subresource: from.layers,
                    src_offset: from.offset,
                    dst_subresource: to.layers,
                    dst_offset: to.offset,
                    extent: to.extent,
                };
                context.cmd_copy_image(
                    buffer,
                    from.image.raw,
                    GENERAL,
                    to.image.raw,
                    GENERAL,
                    &[copy],
                );
            }
            _ => return Err(unsupported(format!("{command:?} is unknown to this backend"))),
        }
    }
    Ok(())
}
