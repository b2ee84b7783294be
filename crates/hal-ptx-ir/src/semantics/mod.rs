//! What instructions compute, written once for the analyses and for an executor.
//!
//! A value is a `u64`. Above its type's bits it may hold anything, and a predicate is bit 0.

mod convert;
mod float;
mod integer;
mod narrow;
pub mod order;
pub mod video;
mod warp;

pub use warp::{Mask, WARP_SIZE, first_lane, lanes, lanes_where, lanes_with, shuffle_source, vote};

use crate::ir::{Class, Form, Modifier, Opcode, Type};

/// Computes one result for each lane. The sources are as long as the results, and those that the
/// instruction lacks repeat the first.
pub type Lanewise = Box<dyn Fn(&mut [u64], [&[u64]; 4]) + Send + Sync>;

/// A loop over lanes, which the compiler can inline an operation into, and vectorise.
pub trait LaneLoop: 'static {
    fn from_operation(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self;
}

impl LaneLoop for Lanewise {
    fn from_operation(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self {
        Box::new(move |results, [a, b, c, d]| {
            for ((((result, &a), &b), &c), &d) in results.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                *result = operation([a, b, c, d]);
            }
        })
    }
}

fn lanewise<L: LaneLoop>(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> L {
    L::from_operation(operation)
}

/// An instruction that only computes.
pub struct Computation<L = Lanewise> {
    pub result: L,
    /// The second destination of a pair, or else the carry.
    pub second: Option<L>,
}

impl<L> std::fmt::Debug for Computation<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Computation").finish_non_exhaustive()
    }
}

impl<L> Computation<L> {
    fn of(result: L) -> Self {
        Self { result, second: None }
    }
}

/// Whether the carry flag follows the instruction's own sources.
pub fn reads_carry(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc)
}

/// What an instruction computes from scalar sources, if that is all it does and we know how.
pub fn computation<L: LaneLoop>(form: &Form) -> Option<Computation<L>> {
    let is_exotic = |word: &str| matches!(word, "rs" | "pzo" | "oob") || word.starts_with("scaled");
    if form.types.iter().any(|ty| ty.bits() > 64) || form.mnemonic.split('.').any(is_exotic) {
        return None;
    }
    Some(Computation::of(match form.opcode {
        Opcode::Mov => lanewise(|[a, ..]| a),
        Opcode::Selp => lanewise(|[a, b, c, _]| if c & 1 != 0 { a } else { b }),
        Opcode::Slct => {
            let at_least_zero = comparison(form, holds(Modifier::Ge)?)?;
            lanewise(move |[a, b, c, _]| if at_least_zero(c, 0) { a } else { b })
        }
        Opcode::Set | Opcode::Setp => return set(form),
        Opcode::Cvt | Opcode::CvtPack => {
            convert::computation(form).or_else(|| narrow::computation(form))?
        }
        _ if float::elements(form.ty()).is_some() => float::computation(form)?,
        _ => return integer::computation(form),
    }))
}

/// What `atom`, `red` or `redux` makes of the old value and its operands.
pub fn atomic_operation(form: &Form) -> Option<Lanewise> {
    use Modifier::*;
    let ty = form.ty();
    let opcode = match form.which(&[Add, Min, Max, And, Or, Xor, Exch, Cas, Inc, Dec])? {
        Exch => return Some(lanewise(|[_, b, ..]| b)),
        Cas => {
            return Some(lanewise(
                move |[old, b, c, _]| if (old ^ b) & ty.mask() == 0 { c } else { old },
            ));
        }
        Inc => {
            return Some(lanewise(
                |[old, b, ..]| if old as u32 >= b as u32 { 0 } else { old.wrapping_add(1) },
            ));
        }
        Dec => {
            return Some(lanewise(|[old, b, ..]| {
                if old as u32 == 0 || old as u32 > b as u32 { b } else { old - 1 }
            }));
        }
        Add => Opcode::Add,
        Min => Opcode::Min,
        Max => Opcode::Max,
        And => Opcode::And,
        Or => Opcode::Or,
        _ => Opcode::Xor,
    };
    Some(computation::<Lanewise>(&Form { opcode, ..form.clone() })?.result)
}

/// A bit for whether it holds when the first is less, equal, greater, or not comparable.
fn holds(operator: Modifier) -> Option<u8> {
    use Modifier::*;
    Some(match operator {
        Lt | Lo => 0b0001,
        Eq => 0b0010,
        Le | Ls => 0b0011,
        Gt | Hi => 0b0100,
        Ne => 0b0101,
        Ge | Hs => 0b0110,
        Num => 0b0111,
        Nan => 0b1000,
        Ltu => 0b1001,
        Equ => 0b1010,
        Leu => 0b1011,
        Gtu => 0b1100,
        Neu => 0b1101,
        Geu => 0b1110,
        _ => return None,
    })
}

/// Compares two values of the source type, or the low halves of two pairs.
fn comparison(form: &Form, holds: u8) -> Option<impl Fn(u64, u64) -> bool + Copy + use<>> {
    let ty = form.source_type();
    let format = float::elements(ty).map(|(format, _)| format);
    let flushes = form.has(Modifier::Ftz);
    let key = integer::order_key(ty);
    (format.is_some() || ty.is_integer()).then_some(move |a: u64, b: u64| {
        let order = match format {
            Some(format) => format
                .widen(format.flushed(a, flushes))
                .partial_cmp(&format.widen(format.flushed(b, flushes))),
            None => Some(key(a).cmp(&key(b))),
        };
        holds >> order.map_or(3, |order| order as i8 + 1) & 1 != 0
    })
}

/// The usual `setp`, in a form that has no branches.
fn plain_test<L: LaneLoop>(form: &Form, holds: u8) -> Option<L> {
    let [less, equal, greater, neither] = [0, 1, 2, 3].map(|bit| u64::from(holds >> bit & 1));
    let pick = move |is_less: bool, is_equal: bool, is_greater: bool| match () {
        () if is_less => less,
        () if is_equal => equal,
        () if is_greater => greater,
        () => neither,
    };
    let modifiers = [Modifier::And, Modifier::Or, Modifier::Xor, Modifier::Ftz];
    match form.which(&modifiers).is_none().then(|| form.source_type())? {
        Type::F32 => Some(lanewise(move |[a, b, ..]| {
            let (a, b) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
            pick(a < b, a == b, a > b)
        })),
        ty if ty.is_integer() => {
            let key = integer::order_key(ty);
            Some(lanewise(move |[a, b, ..]| pick(key(a) < key(b), key(a) == key(b), true)))
        }
        _ => None,
    }
}

fn set<L: LaneLoop>(form: &Form) -> Option<Computation<L>> {
    use Modifier::*;
    let operators =
        [Eq, Ne, Lt, Le, Gt, Ge, Lo, Ls, Hi, Hs, Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan];
    let holds = holds(form.which(&operators)?)?;
    let compare = comparison(form, holds)?;
    // The result for each value of the comparison and the third operand.
    let table: u8 = match form.which(&[And, Or, Xor]) {
        Some(And) => 0b1000,
        Some(Or) => 0b1110,
        Some(_) => 0b0110,
        None => 0b1010,
    };
    let combine =
        move |holds: bool, c: u64| u64::from(table >> (u64::from(holds) | (c & 1) << 1) & 1);
    let is_pair = matches!(form.source_type(), Type::F16x2 | Type::Bf16x2);
    let low = move |[a, b, c, _]: [u64; 4]| combine(compare(a, b), c);
    let high = move |[a, b, c, _]: [u64; 4]| {
        combine(if is_pair { compare(a >> 16, b >> 16) } else { !compare(a, b) }, c)
    };
    if form.opcode == Opcode::Setp {
        let result = plain_test(form, holds).unwrap_or_else(|| lanewise(low));
        return Some(Computation { result, second: Some(lanewise(high)) });
    }
    let truth = match float::elements(form.ty()) {
        Some((format, _)) => format.narrow(1.0),
        None if form.ty().class() == Class::Encoded => return None,
        None if is_pair => 0xffff,
        None => u64::MAX,
    };
    Some(Computation::of(lanewise(move |sources| {
        (low(sources) * truth) | if is_pair { (high(sources) * truth) << 16 } else { 0 }
    })))
}
