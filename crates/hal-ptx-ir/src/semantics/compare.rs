//! Comparisons: `setp`, `set` and `slct`.

use std::cmp::Ordering;

use super::format::elements;
use super::integer::order_key;
use super::lanewise::{Computation, LaneLoop, lanewise};
use crate::ir::{Class, Form, Modifier, Type};

/// A comparison operator, as the set of outcomes for which it holds.
#[derive(Clone, Copy)]
struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
/// One of the operands is a NaN.
const UNORDERED: u8 = 8;

const OPERATORS: [(Modifier, u8); 18] = [
    (Modifier::Eq, EQUAL),
    (Modifier::Ne, LESS | GREATER),
    (Modifier::Lt, LESS),
    (Modifier::Le, LESS | EQUAL),
    (Modifier::Gt, GREATER),
    (Modifier::Ge, GREATER | EQUAL),
    (Modifier::Lo, LESS),
    (Modifier::Ls, LESS | EQUAL),
    (Modifier::Hi, GREATER),
    (Modifier::Hs, GREATER | EQUAL),
    (Modifier::Equ, UNORDERED | EQUAL),
    (Modifier::Neu, UNORDERED | LESS | GREATER),
    (Modifier::Ltu, UNORDERED | LESS),
    (Modifier::Leu, UNORDERED | LESS | EQUAL),
    (Modifier::Gtu, UNORDERED | GREATER),
    (Modifier::Geu, UNORDERED | GREATER | EQUAL),
    (Modifier::Num, LESS | EQUAL | GREATER),
    (Modifier::Nan, UNORDERED),
];

impl Relation {
    fn of(form: &Form) -> Option<Self> {
        let &(_, outcomes) = OPERATORS.iter().find(|(operator, _)| form.has(*operator))?;
        Some(Self(outcomes))
    }

    #[inline]
    fn holds_for(self, order: Option<Ordering>) -> bool {
        let outcome = match order {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        self.0 & outcome != 0
    }
}

/// Compares two values of the form's source type, or the low halves of two packed pairs.
fn comparator(form: &Form, relation: Relation) -> Option<impl Fn(u64, u64) -> bool + Copy + use<>> {
    let ty = form.source_type();
    let format = elements(ty).map(|(format, _)| format);
    if format.is_none() && !ty.is_integer() {
        return None;
    }
    let flushes = form.has(Modifier::Ftz);
    let key = order_key(ty);
    Some(move |a: u64, b: u64| {
        relation.holds_for(match format {
            Some(format) => {
                let value = |bits| format.to_f64(format.flushed(bits, flushes));
                value(a).partial_cmp(&value(b))
            }
            None => Some(key(a).cmp(&key(b))),
        })
    })
}

/// The two truth values of a `set` or a `setp`, each combined with its third operand.
///
/// For a packed pair they are the comparisons of the low and of the high halves. Otherwise they are
/// the comparison and its negation.
fn truth_values(form: &Form) -> Option<impl Fn([u64; 4]) -> [u64; 2] + Copy + use<>> {
    let compare = comparator(form, Relation::of(form)?)?;
    // This has the result in bit `2 * c + comparison`.
    let truth_table: u8 = match form.which(&[Modifier::And, Modifier::Or, Modifier::Xor]) {
        Some(Modifier::And) => 0b1000,
        Some(Modifier::Or) => 0b1110,
        Some(_) => 0b0110,
        None => 0b1010,
    };
    let is_packed = is_packed(form);
    Some(move |[a, b, c, _]: [u64; 4]| {
        let first = compare(a, b);
        let second = if is_packed { compare(a >> 16, b >> 16) } else { !first };
        let combine = |holds: bool| u64::from(truth_table >> (2 * (c & 1) + u64::from(holds))) & 1;
        [combine(first), combine(second)]
    })
}

fn is_packed(form: &Form) -> bool {
    matches!(form.source_type(), Type::F16x2 | Type::Bf16x2)
}

pub(super) fn setp<L: LaneLoop>(form: &Form) -> Option<Computation<L>> {
    let truth_values = truth_values(form)?;
    let result = simple_setp(form).unwrap_or_else(|| lanewise(move |it| truth_values(it)[0]));
    Some(Computation { result, second: Some(lanewise(move |it| truth_values(it)[1])) })
}

/// The usual `setp`, of integers or of `.f32` and with no third operand, in a form that vectorises.
fn simple_setp<L: LaneLoop>(form: &Form) -> Option<L> {
    if form.which(&[Modifier::And, Modifier::Or, Modifier::Xor, Modifier::Ftz]).is_some() {
        return None;
    }
    let Relation(outcomes) = Relation::of(form)?;
    let [if_less, if_equal, if_greater, if_unordered] =
        [LESS, EQUAL, GREATER, UNORDERED].map(|outcome| u64::from(outcomes & outcome != 0));
    let select = move |is_less: bool, is_equal: bool, is_ordered: bool| {
        if is_less {
            if_less
        } else if is_equal {
            if_equal
        } else if is_ordered {
            if_greater
        } else {
            if_unordered
        }
    };
    match form.source_type() {
        Type::F32 => Some(lanewise(move |[a, b, ..]| {
            let a = f32::from_bits(a as u32);
            let b = f32::from_bits(b as u32);
            select(a < b, a == b, a > b)
        })),
        ty if ty.is_integer() => {
            let key = order_key(ty);
            Some(lanewise(move |[a, b, ..]| select(key(a) < key(b), key(a) == key(b), true)))
        }
        _ => None,
    }
}

/// `set` gives 1.0 for truth in a float, and all ones in an integer.
pub(super) fn set<L: LaneLoop>(form: &Form) -> Option<L> {
    let truth_values = truth_values(form)?;
    let is_packed = is_packed(form);
    let truth = match elements(form.ty()) {
        Some((format, _)) => format.nearest(1.0),
        None if form.ty().class() == Class::Encoded => return None,
        None if is_packed => 0xffff,
        None => u64::MAX,
    };
    Some(lanewise(move |sources| {
        let [low, high] = truth_values(sources);
        if is_packed { (low * truth) | ((high * truth) << 16) } else { low * truth }
    }))
}

/// `slct` picks its first source if its third is at least zero, and otherwise its second.
pub(super) fn slct<L: LaneLoop>(form: &Form) -> Option<L> {
    let is_at_least = comparator(form, Relation(GREATER | EQUAL))?;
    Some(lanewise(move |[a, b, c, _]| if is_at_least(c, 0) { a } else { b }))
}
