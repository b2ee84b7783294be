//! Cutting a large box of texels into pieces of a bounded size.

/// Cuts a box into boxes of whole slices, or else of whole rows, each given by its origin and size.
/// None has more than `max_bytes`, unless one row does.
pub fn bands(
    [width, height, depth]: [u32; 3],
    texel_bytes: u64,
    max_bytes: u64,
) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let row_bytes = (u64::from(width) * texel_bytes).max(1);
    let rows = (max_bytes / row_bytes).clamp(1, u32::MAX.into()) as u32;
    let slices = (rows / height.max(1)).max(1);
    let depth = if width == 0 { 0 } else { depth };
    (0..depth).step_by(slices as usize).flat_map(move |z| {
        let band = move |y| ([0, y, z], [width, rows.min(height - y), slices.min(depth - z)]);
        (0..height).step_by(rows as usize).map(band)
    })
}
