//! The initial values of variables.

use super::lexer::TokenKind;
use super::scope::Entity;
use super::{Abandoned, Parsed, Parser};
use crate::ir::{
    Class, Constant, Initializer, Linkage, Space, Span, StoredAddress, Symbol, Type, VariableId,
};
use crate::report::PtxBugClass::{Declaration, Limit, StateSpace, TypeMismatch};

/// The initializer of one variable, while it is read.
struct Builder {
    /// The type of each scalar.
    ty: Type,
    /// The N of `.vN`, or 1.
    vector: u32,
    initializer: Initializer,
}

impl Builder {
    /// Stores a scalar. Offsets must rise.
    #[inline]
    fn store(&mut self, offset: u64, value: Constant) {
        // A `.b128` is sign-extended from the 64 bits that a constant has.
        let extended = i128::from(value.rounded_to(self.ty).bits() as i64).to_le_bytes();
        let bytes = &extended[..self.ty.bytes() as usize];
        match self.initializer.runs.last_mut() {
            Some((start, run)) if *start + run.len() as u64 == offset => {
                // For a few bytes, this is quicker than the call that copying a slice makes.
                for &byte in bytes {
                    run.push(byte);
                }
            }
            _ => self.initializer.runs.push((offset, bytes.to_vec())),
        }
    }
}

impl<'a> Parser<'a> {
    /// Reads `=` and the value of the variable `id`.
    pub(super) fn initializer(&mut self, id: VariableId, dimensions: &[u64]) -> Parsed {
        let equals = self.advance().span;
        let variable = self.module.variable(id);
        if !matches!(variable.space, Space::Global | Space::Const)
            || variable.linkage == Linkage::Extern
        {
            let message =
                "only `.global` and `.const` variables that are not `.extern` have initial values";
            return Err(self.error(Declaration, equals, message));
        }
        if variable.ty.class() == Class::Opaque {
            return self.opaque_fields();
        }
        let mut builder = Builder {
            ty: variable.ty,
            vector: variable.vector,
            initializer: Initializer::default(),
        };
        let bytes = self.aggregate(&mut builder, dimensions, 0)?;
        let variable = &mut self.module.variables[id.0 as usize];
        if variable.bytes.is_none() && bytes > 0 {
            variable.bytes = Some(bytes);
        }
        variable.initializer = builder.initializer;
        Ok(())
    }

    /// Reads the fields of a texture, a sampler or a surface: `{ width = 8, filter_mode = nearest }`.
    fn opaque_fields(&mut self) -> Parsed {
        self.expect(b'{')?;
        self.comma_separated(|parser| {
            parser.identifier()?;
            parser.expect(b'=')?;
            if parser.token.kind == TokenKind::Identifier {
                parser.identifier().map(drop)
            } else {
                parser.integer().map(drop)
            }
        })?;
        self.expect(b'}')
    }

    /// Reads an array, a vector or a scalar at `offset`, and gives how many bytes its items span.
    fn aggregate(&mut self, builder: &mut Builder, dimensions: &[u64], offset: u64) -> Parsed<u64> {
        let scalar_bytes = u64::from(builder.ty.bytes());
        let (length, stride) = if let Some((&length, inner)) = dimensions.split_first() {
            let element_bytes = scalar_bytes * u64::from(builder.vector);
            (length, inner.iter().copied().fold(element_bytes, u64::saturating_mul))
        } else if builder.vector > 1 {
            (builder.vector.into(), scalar_bytes)
        } else {
            self.initial_scalar(builder, offset)?;
            return Ok(scalar_bytes);
        };
        let opening_brace = self.token.span;
        self.expect(b'{')?;
        let mut count = 0u64;
        let mut end = offset;
        if !self.at(b'}') {
            self.comma_separated(|parser| {
                let item_offset = end;
                count += 1;
                end = end.checked_add(stride).ok_or_else(|| {
                    parser.error(Limit, opening_brace, "this array has 2^64 bytes or more")
                })?;
                match dimensions.get(1..) {
                    Some(inner) => parser.aggregate(builder, inner, item_offset).map(drop),
                    None => parser.initial_scalar(builder, item_offset),
                }
            })?;
        }
        self.expect(b'}')?;
        // An array may be cut short, but a vector may not.
        let has_too_many = length != 0 && count > length;
        let has_too_few = dimensions.is_empty() && count < length;
        if has_too_many || has_too_few {
            let message = format!("this has {count} values, for {length} elements");
            self.error(Declaration, opening_brace, message);
        }
        Ok(end - offset)
    }

    /// Reads a constant, an address, or one byte of either.
    #[inline]
    fn initial_scalar(&mut self, builder: &mut Builder, offset: u64) -> Parsed {
        let start = self.token.span;
        let ty = builder.ty;
        let fits = if self.is_symbol(self.token) {
            builder.initializer.addresses.push(self.stored_address(offset, 0)?);
            ty.is_integer() && ty.bits() >= 32
        } else {
            match self.constant()? {
                Constant::Int(mask) if self.at(b'(') => {
                    self.masked_byte(builder, offset, mask as u64, start)?;
                    ty.is_integer()
                }
                integer @ Constant::Int(_) => {
                    builder.store(offset, integer);
                    ty.is_integer()
                }
                float => {
                    builder.store(offset, float);
                    matches!(ty, Type::F32 | Type::F64) || ty.class() == Class::Bits
                }
            }
        };
        if !fits {
            self.error(
                TypeMismatch,
                self.since(start),
                format!("this is not a value of type {ty}"),
            );
        }
        Ok(())
    }

    /// Reads the `(x)` of `0xff00(x)`, which is the byte of `x` that the mask picks.
    fn masked_byte(
        &mut self,
        builder: &mut Builder,
        offset: u64,
        mask: u64,
        mask_span: Span,
    ) -> Parsed {
        let shift = mask.trailing_zeros();
        if !shift.is_multiple_of(8) || mask.checked_shr(shift) != Some(0xff) {
            let message = "a mask picks one whole byte, as `0xff00` does";
            return Err(self.error(Declaration, mask_span, message));
        }
        self.require_at(mask_span, "7.1");
        self.advance();
        if self.is_symbol(self.token) {
            builder.initializer.addresses.push(self.stored_address(offset, shift)?);
        } else {
            builder.store(offset, Constant::Int((self.integer()? >> shift) & 0xff));
        }
        self.expect(b')')
    }

    /// Reads `name` or `generic(name)`, and perhaps `+addend`.
    fn stored_address(&mut self, offset: u64, shift: u32) -> Parsed<StoredAddress> {
        let (mut name, mut span) = self.identifier()?;
        let is_generic = name == "generic" && self.eat(b'(');
        if is_generic {
            (name, span) = self.identifier()?;
            self.expect(b')')?;
        }
        let symbol = self.static_symbol(name, span)?;
        let addend = if self.eat(b'+') { self.integer()? } else { 0 };
        Ok(StoredAddress { offset, symbol, addend, is_generic, shift })
    }

    /// Resolves a name whose address is known when the module is loaded.
    fn static_symbol(&mut self, name: &'a str, span: Span) -> Parsed<Symbol> {
        match self.scopes.find(name) {
            Some(Entity::Function(id)) => Ok(Symbol::Function(id)),
            Some(Entity::Variable(id))
                if matches!(self.module.variable(id).space, Space::Global | Space::Const) =>
            {
                Ok(Symbol::Variable(id))
            }
            Some(Entity::Invalid) => Err(Abandoned),
            Some(_) => Err(self.error(
                StateSpace,
                span,
                "only the address of a function, a `.global` or a `.const` can be an initial value",
            )),
            None => Err(self.undeclared(name, span)),
        }
    }
}
