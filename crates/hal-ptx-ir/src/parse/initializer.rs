//! The initial values of variables.

use super::lexer::Kind;
use super::scope::Entity;
use super::{Parsed, Parser};
use crate::PtxBugClass::{Declaration, Limit, StateSpace, TypeMismatch};
use crate::ir::{
    Class, Constant, Initializer, Linkage, Space, Span, StoredAddress, Symbol, Type, VariableId,
};

/// The variable being filled.
struct Filling {
    ty: Type,
    vector: u32,
    contents: Initializer,
}

impl Filling {
    #[inline]
    fn put(&mut self, offset: u64, bits: u64) {
        let bytes = &(bits as i64 as i128).to_le_bytes()[..self.ty.bytes() as usize];
        match self.contents.runs.last_mut() {
            Some((start, run)) if *start + run.len() as u64 == offset => {
                bytes.iter().for_each(|&byte| run.push(byte))
            }
            _ => self.contents.runs.push((offset, bytes.to_vec())),
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn initializer(&mut self, id: VariableId, dimensions: &[u64]) -> Parsed {
        let span = self.advance().span;
        let variable = self.module.variable(id);
        let mut filling =
            Filling { ty: variable.ty, vector: variable.vector, contents: Initializer::default() };
        if !matches!(variable.space, Space::Global | Space::Const)
            || variable.linkage == Linkage::Extern
        {
            let message =
                "only `.global` and `.const` variables that are not `.extern` have initial values";
            return Err(self.error(Declaration, span, message));
        }
        if filling.ty.class() == Class::Opaque {
            return self.fields();
        }
        let bytes = self.aggregate(&mut filling, dimensions, 0)?;
        let variable = &mut self.module.variables[id.0 as usize];
        variable.bytes = variable.bytes.or((bytes > 0).then_some(bytes));
        variable.initializer = filling.contents;
        Ok(())
    }

    /// `{ width = 8, filter_mode = nearest }`.
    fn fields(&mut self) -> Parsed {
        self.expect(b'{')?;
        self.separated(|parser| {
            parser.name()?;
            parser.expect(b'=')?;
            if parser.token.kind == Kind::Name {
                parser.name().map(drop)
            } else {
                parser.integer().map(drop)
            }
        })?;
        self.expect(b'}')
    }

    /// Reads an array, a vector or a scalar, and gives the bytes that its items span.
    fn aggregate(&mut self, filling: &mut Filling, dimensions: &[u64], offset: u64) -> Parsed<u64> {
        let scalar_bytes = u64::from(filling.ty.bytes());
        let (length, stride) = match dimensions.split_first() {
            Some((&length, inner)) => {
                let element = scalar_bytes * u64::from(filling.vector);
                (length, inner.iter().fold(element, |bytes, &length| bytes.saturating_mul(length)))
            }
            None if filling.vector > 1 => (filling.vector.into(), scalar_bytes),
            None => return self.scalar(filling, offset).map(|()| scalar_bytes),
        };
        let start = self.token.span;
        self.expect(b'{')?;
        let (mut count, mut next) = (0u64, offset);
        if !self.at(b'}') {
            self.separated(|parser| {
                let at = next;
                count += 1;
                next = next.checked_add(stride).ok_or_else(|| {
                    parser.error(Limit, start, "this array has 2^64 bytes or more")
                })?;
                match dimensions.get(1..) {
                    Some(inner) => parser.aggregate(filling, inner, at).map(drop),
                    None => parser.scalar(filling, at),
                }
            })?;
        }
        self.expect(b'}')?;
        if (length != 0 && count > length) || (dimensions.is_empty() && count < length) {
            self.error(
                Declaration,
                start,
                format!("this has {count} values, for {length} elements"),
            );
        }
        Ok(next - offset)
    }

    #[inline]
    fn scalar(&mut self, filling: &mut Filling, offset: u64) -> Parsed {
        let (start, ty) = (self.token.span, filling.ty);
        let mut value = None;
        if !self.at_symbol_name() {
            value = Some(self.constant()?);
        }
        // `0xff00(x)` is one byte of `x`.
        let mut shift = None;
        if let (Some(Constant::Int(mask)), true) = (value, self.at(b'(')) {
            let bits = mask.trailing_zeros();
            if !bits.is_multiple_of(8) || (mask as u64).checked_shr(bits) != Some(0xff) {
                return Err(self.error(
                    Declaration,
                    start,
                    "a mask picks one whole byte, as `0xff00` does",
                ));
            }
            self.require_at(start, "7.1");
            self.advance();
            shift = Some(bits);
            value = if self.at_symbol_name() {
                None
            } else {
                Some(Constant::Int(self.integer()? >> bits & 0xff))
            };
        }
        let fits = match value {
            Some(value) => {
                filling.put(offset, value.rounded_to(ty).bits());
                match value {
                    Constant::Int(_) => ty.is_integer(),
                    _ => matches!(ty, Type::F32 | Type::F64) || ty.class() == Class::Bits,
                }
            }
            None => {
                let address = self.stored_address(offset, shift.unwrap_or(0))?;
                filling.contents.addresses.push(address);
                ty.is_integer() && (ty.bits() >= 32 || shift.is_some())
            }
        };
        shift.map_or(Ok(()), |_| self.expect(b')'))?;
        if !fits {
            self.error(
                TypeMismatch,
                self.since(start),
                format!("this is not a value of type {ty}"),
            );
        }
        Ok(())
    }

    fn at_symbol_name(&self) -> bool {
        self.token.kind == Kind::Name && self.text() != "WARP_SZ"
    }

    /// `name` or `generic(name)`, and perhaps `+offset`.
    fn stored_address(&mut self, offset: u64, shift: u32) -> Parsed<StoredAddress> {
        let (mut name, mut span) = self.name()?;
        let is_generic = name == "generic" && self.eat(b'(');
        if is_generic {
            (name, span) = self.name()?;
            self.expect(b')')?;
        }
        let symbol = self.addressable(name, span)?;
        let addend = if self.eat(b'+') { self.integer()? } else { 0 };
        Ok(StoredAddress { offset, symbol, addend, is_generic, shift })
    }

    fn addressable(&mut self, name: &'a str, span: Span) -> Parsed<Symbol> {
        match self.scopes.find(name) {
            Some((Entity::Function(id), _)) => Ok(Symbol::Function(id)),
            Some((Entity::Variable(id), _))
                if matches!(self.module.variable(id).space, Space::Global | Space::Const) =>
            {
                Ok(Symbol::Variable(id))
            }
            Some((Entity::Broken, _)) => Err(super::Abandoned),
            Some(_) => Err(self.error(
                StateSpace,
                span,
                "only the address of a function, a `.global` or a `.const` can be an initial value",
            )),
            None => Err(self.undeclared(name, span)),
        }
    }
}
