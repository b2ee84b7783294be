//! The operands of `cp.async.bulk` and `cp.reduce.async.bulk`, with a tensor map or without.

use crate::ir::{Base, Form, Function, Operand, Space};

/// The components that change what is copied in a way that has no semantics here.
const UNMODELLED: [&str; 7] =
    ["im2col", "tile::", "cp_mask", "ignore_oob", "override", "cta_group::2", "mbarrier::report"];

/// How much a copy moves.
#[derive(Clone, Copy, Debug)]
pub enum BulkSize<'a> {
    /// This many bytes.
    Bytes(&'a Operand),
    /// The box at these coordinates, with the fastest first. A tensor map takes the place of the global address.
    Box(&'a [Operand]),
}

/// What each operand of a bulk copy is for.
#[derive(Clone, Copy, Debug)]
pub struct BulkOperands<'a> {
    /// The state space and the address that it writes.
    pub to: (Space, Operand),
    /// Those that it reads.
    pub from: (Space, Operand),
    /// How much it moves.
    pub size: BulkSize<'a>,
    /// The `mbarrier` that it signals. Without one it joins a group.
    pub mbarrier: Option<&'a Operand>,
    /// For a multicast, the mask of the blocks that it writes to.
    pub ranks: Option<&'a Operand>,
}

impl<'a> BulkOperands<'a> {
    /// `None` for a kind of copy that has no semantics here.
    pub fn of(form: &Form, function: &'a Function, operands: &'a [Operand]) -> Option<Self> {
        let has_prefix = |prefix: &&str| form.mnemonic.split('.').any(|it| it.starts_with(prefix));
        if UNMODELLED.iter().any(has_prefix) {
            return None;
        }
        let [to, from, rest @ ..] = operands else { return None };
        let mut rest = rest.iter();
        let mut coordinates = None;
        let mut side = |index: usize, operand: &Operand| {
            let Operand::Tuple(list) = *operand else {
                return Some((*form.spaces.get(index)?, *operand));
            };
            let [map, position] = function.list(list) else { return None };
            coordinates = Some(function.scalars(position));
            Some((Space::Generic, as_address(*map)))
        };
        let to = side(0, to)?;
        let from = side(1, from)?;
        let size = match coordinates {
            Some(coordinates) => BulkSize::Box(coordinates),
            None => BulkSize::Bytes(rest.next()?),
        };
        let mbarrier = if form.has_component("bulk_group") { None } else { rest.next() };
        let ranks = rest.next().filter(|_| has_prefix(&"multicast"));
        Some(Self { to, from, size, mbarrier, ranks })
    }
}

/// The map in `[map, coordinates]`, as if it stood in brackets by itself.
fn as_address(operand: Operand) -> Operand {
    match operand {
        Operand::Register(register) => Operand::Address(Base::Register(register), 0),
        Operand::Variable(id) => Operand::Address(Base::Variable(id), 0),
        Operand::Sum(base, offset) => Operand::Address(base, offset),
        _ => operand,
    }
}
