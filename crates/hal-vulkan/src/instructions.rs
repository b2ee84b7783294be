//! SPIR-V's binary form: a header, and then instructions whose first word has their length and opcode.

use spirv::{Op, Word};

pub(crate) const HEADER_WORDS: usize = 5;

/// The opcode and the operands of each instruction of a module.
///
/// An instruction with an unknown opcode gives `None`. So does one whose length is zero or passes the
/// end of the module, and nothing follows that.
pub(crate) fn instructions(module: &[Word]) -> impl Iterator<Item = Option<(Op, &[Word])>> {
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let Some([_, operands @ ..]) = rest.split_off(..first as usize >> 16) else {
            rest = &[];
            return Some(None);
        };
        Some(Op::from_u32(first & 0xffff).map(|op| (op, operands)))
    })
}

/// Adds an instruction to the end of a module.
pub(crate) fn write_instruction(module: &mut Vec<Word>, op: Op, operands: &[Word]) {
    module.push((operands.len() as Word + 1) << 16 | op as Word);
    module.extend(operands);
}

pub(crate) fn is_atomic(op: Op) -> bool {
    let range = Op::AtomicLoad as Word..=Op::AtomicXor as Word;
    range.contains(&(op as Word)) || op == Op::AtomicFAddEXT
}

/// A literal string, which ends at its first zero byte.
pub(crate) fn string(words: &[Word]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_read_back_as_written_and_a_wrong_length_ends_them() {
        let mut module = vec![0; HEADER_WORDS];
        write_instruction(&mut module, Op::Store, &[1, 2]);
        module.push(1 << 16 | 0xffff);
        write_instruction(&mut module, Op::Return, &[]);
        let sound = [Some((Op::Store, &[1, 2][..])), None, Some((Op::Return, &[][..]))];
        assert!(instructions(&module).eq(sound));

        for length in [0, 3] {
            let damaged = [&module[..], &[length << 16 | Op::Nop as Word, 1 << 16]].concat();
            assert!(instructions(&damaged).eq(sound.into_iter().chain([None])));
        }
    }
}
