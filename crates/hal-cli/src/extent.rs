//! The sizes of a grid or a block, as the command line spells them.

/// Reads `X[,Y[,Z]]`. An axis that is left out has the size 1.
pub(crate) fn extent(text: &str) -> Result<[u64; 3], String> {
    let mut sizes = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        let place = sizes.get_mut(axis).ok_or("there are at most three dimensions")?;
        *place = size.trim().parse().map_err(|_| format!("`{size}` is not a count"))?;
    }
    Ok(sizes)
}
