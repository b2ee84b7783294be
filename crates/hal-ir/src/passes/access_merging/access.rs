//! A load or a store in the form in which neighbours can be told.

use foldhash::HashMap;

use crate::compute::Compute;
use crate::ir::{Address, Op, Statement, Term, Type, Value};

/// A constant from here on is left in its sum.
const MAX_ADDEND: u64 = 1 << 16;
/// How far an index or a guard is followed back.
const MAX_DEPTH: u32 = 8;

/// How the values so far are computed.
pub(super) type Definitions = HashMap<Value, (Op, Vec<Value>)>;

/// A `u32` as a value plus a constant. The sum may wrap.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sum {
    pub(super) root: Value,
    pub(super) addend: u32,
}

impl Sum {
    fn of(definitions: &Definitions, value: Value) -> Self {
        let mut sum = Self { root: value, addend: 0 };
        for _ in 0..MAX_DEPTH {
            let Some((Op::Add, operands)) = definitions.get(&sum.root) else { break };
            let Some(position) =
                operands.iter().position(|it| it.bits().is_some_and(|it| it < MAX_ADDEND))
            else {
                break;
            };
            sum.addend += operands[position].bits().unwrap_or(0) as u32;
            sum.root = operands[1 - position];
        }
        sum
    }

    pub(super) fn value(self, code: &mut impl Compute) -> Value {
        code.add(self.root, Value::uint(self.addend))
    }
}

/// One part of a guard.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Check {
    Below { index: Sum, length: Value },
    Other(Value),
}

impl Check {
    fn collect(definitions: &Definitions, guard: Value, depth: u32, checks: &mut Vec<Self>) {
        match definitions.get(&guard).map(|(op, operands)| (*op, &operands[..])) {
            Some((Op::And, both)) if depth > 0 => {
                both.iter().for_each(|&part| Self::collect(definitions, part, depth - 1, checks));
            }
            Some((Op::Less, &[index, length])) if index.ty == crate::ir::Scalar::U32 => {
                checks.push(Self::Below { index: Sum::of(definitions, index), length });
            }
            _ => checks.push(Self::Other(guard)),
        }
    }

    /// The values that it is computed from.
    pub(super) fn inputs(self) -> [Value; 2] {
        match self {
            Self::Below { index, length } => [index.root, length],
            Self::Other(guard) => [guard; 2],
        }
    }

    /// Whether all of some checks hold.
    pub(super) fn all(code: &mut impl Compute, checks: &[Self]) -> Value {
        checks.iter().fold(Value::bool(true), |all, check| {
            let holds = match *check {
                Self::Below { index, length } => {
                    let index = index.value(code);
                    code.less(index, length)
                }
                Self::Other(guard) => guard,
            };
            code.and(all, holds)
        })
    }
}

#[derive(Clone)]
pub(super) struct Access {
    /// Its position in its block.
    pub(super) position: usize,
    pub(super) is_store: bool,
    /// What it loads or stores.
    pub(super) value: Value,
    pub(super) address: Address,
    /// The index of each term.
    pub(super) indices: Vec<Sum>,
    pub(super) checks: Vec<Check>,
}

impl Access {
    pub(super) fn of(
        definitions: &Definitions,
        position: usize,
        statement: &Statement,
    ) -> Option<Self> {
        let (is_store, value, address) = match statement {
            Statement::Load { result, address } => (false, *result, address),
            Statement::Store { address, value } => (true, *value, address),
            _ => return None,
        };
        let indices = address.terms.iter().map(|term| Sum::of(definitions, term.index)).collect();
        let mut checks = Vec::new();
        if let Some(guard) = address.guard {
            Check::collect(definitions, guard, MAX_DEPTH, &mut checks);
        }
        Some(Self { position, is_store, value, address: address.clone(), indices, checks })
    }

    pub(super) fn ty(&self) -> Type {
        self.value.ty
    }

    /// Its address without what is constant. Accesses that share this are a known distance apart.
    pub(super) fn base(&self) -> Vec<Term> {
        let terms = self.address.terms.iter().zip(&self.indices);
        terms.map(|(term, index)| Term { index: index.root, ..*term }).collect()
    }

    /// Its bytes from that base, if no index wraps.
    pub(super) fn start(&self) -> u64 {
        let terms = self.address.terms.iter().zip(&self.indices);
        self.address.offset
            + terms.map(|(term, index)| term.stride * u64::from(index.addend)).sum::<u64>()
    }

    pub(super) fn end(&self) -> u64 {
        self.start() + self.ty().bytes()
    }

    /// Its address with no guard, computed anew.
    pub(super) fn place(&self, code: &mut impl Compute) -> Address {
        let mut address = Address { guard: None, ..self.address.clone() };
        for (term, index) in address.terms.iter_mut().zip(&self.indices) {
            term.index = index.value(code);
        }
        address
    }
}
