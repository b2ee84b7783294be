//! Version 1's SPIR-V let drivers reassociate floats.

const HEADER_WORDS: usize = 5;
const OP_DECORATE: u32 = 71;
const NO_CONTRACTION: u32 = 42;
/// `OpTypeVoid` to `OpTypeFunction`. The decorations end where the first type is declared.
const TYPES: std::ops::RangeInclusive<u32> = 19..=33;
/// `OpExtInst`, `OpFNegate`, `OpFAdd`, `OpFSub`, `OpFMul` and `OpFDiv`.
const ARITHMETIC: [u32; 6] = [12, 127, 129, 131, 133, 136];

/// Decorates each result of float arithmetic with `NoContraction`.
pub(super) fn forbid_reassociation(bytes: &[u8]) -> Vec<u8> {
    let mut words: Vec<_> =
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut decorations = Vec::new();
    let mut first_type = None;
    let mut position = HEADER_WORDS;
    while let Some(&head) = words.get(position) {
        let opcode = head & 0xffff;
        if TYPES.contains(&opcode) {
            first_type.get_or_insert(position);
        }
        if ARITHMETIC.contains(&opcode)
            && let Some(&result) = words.get(position + 2)
        {
            decorations.extend([3 << 16 | OP_DECORATE, result, NO_CONTRACTION]);
        }
        position += (head as usize >> 16).max(1);
    }
    if let Some(position) = first_type {
        words.splice(position..position, decorations);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
