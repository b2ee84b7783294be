//! The video instructions, which compute on parts of words.

use super::{LaneLoop, lanewise};
use crate::ir::{Form, Modifier, Selector};

type Operation = fn(i128, i128) -> i128;

/// Part `index` of `word`, of so many bits.
fn part(word: u64, index: u32, bits: u32, is_signed: bool) -> i128 {
    let value = i128::from(word >> (index * bits % 64) & ((1 << bits) - 1));
    if is_signed && value >> (bits - 1) != 0 { value - (1 << bits) } else { value }
}

fn clamped(value: i128, bits: u32, is_signed: bool) -> i128 {
    let least = if is_signed { -1 << (bits - 1) } else { 0 };
    value.clamp(least, least + (1 << bits) - 1)
}

fn merged(into: u64, value: i128, index: u32, bits: u32) -> u64 {
    let (mask, shift) = ((1 << bits) - 1, index * bits % 32);
    into & !(mask << shift) | (value as u64 & mask) << shift
}

fn operation(name: &str, form: &Form) -> Option<Operation> {
    use Modifier::*;
    Some(match (name, form.which(&[Clamp, Eq, Ne, Lt, Le, Gt, Ge])) {
        ("vadd", _) => |a, b| a + b,
        ("vsub", _) => |a, b| a - b,
        ("vavrg", _) => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        ("vabsdiff", _) => |a, b| (a - b).abs(),
        ("vmin", _) => i128::min,
        ("vmax", _) => i128::max,
        ("vshl", Some(_)) => |a, b| a << b.min(32),
        ("vshl", None) => |a, b| a << (b & 31),
        ("vshr", Some(_)) => |a, b| a >> b.min(32),
        ("vshr", None) => |a, b| a >> (b & 31),
        ("vset", Some(Eq)) => |a, b| (a == b).into(),
        ("vset", Some(Ne)) => |a, b| (a != b).into(),
        ("vset", Some(Lt)) => |a, b| (a < b).into(),
        ("vset", Some(Le)) => |a, b| (a <= b).into(),
        ("vset", Some(Gt)) => |a, b| (a > b).into(),
        ("vset", Some(Ge)) => |a, b| (a >= b).into(),
        _ => return None,
    })
}

/// What a video instruction computes, given the selectors of its destination and its sources.
pub fn computation<L: LaneLoop>(form: &Form, [d, a, b, c]: [Selector; 4]) -> Option<L> {
    let name = form.mnemonic.split('.').next()?;
    let [to_signed, a_signed, b_signed] = match form.types[..] {
        [d, a, b] => [d, a, b].map(|ty| ty.is_signed()),
        [a, b] => [false, a.is_signed(), b.is_signed()],
        _ => return None,
    };
    let saturates = form.has(Modifier::Sat);
    let second = form.which(&[Modifier::Add, Modifier::Min, Modifier::Max]);
    if let Some(stem) = name.strip_suffix(['2', '4']) {
        let (operate, count) = (operation(stem, form)?, if name.ends_with('2') { 2 } else { 4 });
        let bits = 32 / count;
        return Some(lanewise(move |[first, other, into, _]| {
            let both = other << 32 | first & 0xffff_ffff;
            let is_written = |&index: &u32| d.count == 0 || d.parts().any(|part| part == index);
            (0..count).filter(is_written).fold(into, |all, index| {
                let pick = |of: Selector, usual| of.parts().nth(index as usize).unwrap_or(usual);
                let value = operate(
                    part(both, pick(a, index), bits, a_signed),
                    part(both, pick(b, count + index), bits, b_signed),
                );
                match second {
                    Some(_) => all.wrapping_add(value as u64),
                    None if saturates => merged(all, clamped(value, bits, to_signed), index, bits),
                    None => merged(all, value, index, bits),
                }
            })
        }));
    }
    let place = |of: Selector| of.parts().next().map_or((0, 32), |index| (index, of.bits.into()));
    let read = move |word: u64, of: Selector, is_signed: bool| {
        let value = part(word, place(of).0, place(of).1, is_signed);
        if of.is_negated { -value } else { value }
    };
    if name == "vmad" {
        let has = |word: &str| form.mnemonic.split('.').any(|modifier| modifier == word);
        let (one, shift) =
            (i128::from(has("po")), 7 * u32::from(has("shr7")) + 15 * u32::from(has("shr15")));
        let is_product_signed = a_signed || b_signed || a.is_negated != b.is_negated;
        return Some(lanewise(move |[first, other, addend, _]| {
            let product = read(first, a, a_signed) * read(other, b, b_signed);
            let value = (product + read(addend, c, is_product_signed) + one) >> shift;
            let is_signed = is_product_signed || c.is_negated;
            (if saturates { clamped(value, 32, is_signed) } else { value }) as u64
        }));
    }
    let (operate, (index, bits)) = (operation(name, form)?, place(d));
    Some(lanewise(move |[first, other, third, _]| {
        let value = operate(read(first, a, a_signed), read(other, b, b_signed));
        let value = if saturates { clamped(value, bits, to_signed) } else { value };
        let c = part(third, 0, 32, to_signed);
        match second {
            Some(Modifier::Add) => (value + c) as u64,
            Some(Modifier::Min) => value.min(c) as u64,
            Some(_) => value.max(c) as u64,
            None => merged(third, value, index, bits),
        }
    }))
}
