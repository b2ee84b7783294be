//! Finds the operation of a form.

use super::format::elements;
use super::lanewise::{Computation, LaneLoop, Lanewise, lanewise};
use super::{bitwise, compare, convert, float, integer, narrow};
use crate::ir::{Form, Modifier, Opcode, Type};

/// What an instruction computes from scalar sources.
///
/// It is `None` if the instruction does more than compute, or has no semantics here.
pub fn computation<L: LaneLoop>(form: &Form) -> Option<Computation<L>> {
    if !is_modelled(form) {
        return None;
    }
    let ty = form.ty();
    let result = match form.opcode {
        Opcode::Mov => lanewise(|[a, ..]| a),
        Opcode::Selp => lanewise(|[a, b, c, _]| if c & 1 != 0 { a } else { b }),
        Opcode::Slct => compare::slct(form)?,
        Opcode::Set => compare::set(form)?,
        Opcode::Setp => return compare::setp(form),
        Opcode::CvtPack => convert::pack(ty)?,
        Opcode::Cvt => convert::operation(form).or_else(|| narrow::operation(form))?,
        _ if elements(ty).is_some() => float::operation(form)?,
        _ if form.has(Modifier::Cc) || integer::reads_carry(form) => {
            return Some(integer::with_carry(form));
        }
        _ if ty.is_integer() || ty == Type::Pred => {
            integer::operation(form, ty).or_else(|| bitwise::operation(form, ty))?
        }
        _ => integer::packed_operation(form)?,
    };
    Some(Computation::single(result))
}

/// There are no semantics for values of 128 bits, stochastic rounding or scaled conversions.
fn is_modelled(form: &Form) -> bool {
    let is_unmodelled = |component: &str| {
        matches!(component, "rs" | "pzo" | "oob") || component.starts_with("scaled")
    };
    form.types.iter().all(|ty| ty.bits() <= 64) && !form.mnemonic.split('.').any(is_unmodelled)
}

/// What `atom`, `red` or `redux` makes of the old value, which is the first source, and its operands.
pub fn atomic_operation(form: &Form) -> Option<Lanewise> {
    use Modifier::{Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};

    let like = |opcode| Some(computation(&Form { opcode, ..form.clone() })?.result);
    let mask = form.ty().mask();
    match form.which(&[Add, Min, Max, And, Or, Xor, Exch, Cas, Inc, Dec])? {
        Exch => Some(lanewise(|[_, new, ..]| new)),
        Cas => Some(lanewise(
            move |[old, expected, new, _]| {
                if old & mask == expected & mask { new } else { old }
            },
        )),
        Inc => Some(lanewise(
            |[old, bound, ..]| {
                if old as u32 >= bound as u32 { 0 } else { old.wrapping_add(1) }
            },
        )),
        Dec => Some(lanewise(|[old, bound, ..]| {
            if old as u32 == 0 || old as u32 > bound as u32 { bound } else { old - 1 }
        })),
        Add => like(Opcode::Add),
        Min => like(Opcode::Min),
        Max => like(Opcode::Max),
        And => like(Opcode::And),
        Or => like(Opcode::Or),
        _ => like(Opcode::Xor),
    }
}
