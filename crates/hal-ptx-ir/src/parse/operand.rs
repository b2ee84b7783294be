//! Operands.

use smallvec::SmallVec;

use super::lexer::TokenKind;
use super::scope::Entity;
use super::{Abandoned, Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{
    Base, Constant, List, Operand, Register, Selector, Space, Span, Special, Symbol, Type,
    VariableId,
};
use crate::report::PtxBugClass::{InvalidSyntax, Operand as BadOperand, TypeMismatch, Undeclared};

/// The index of a vector's element, by either of its names.
fn vector_element(keyword: &str) -> Option<u32> {
    match keyword {
        "x" | "r" => Some(0),
        "y" | "g" => Some(1),
        "z" | "b" => Some(2),
        "w" | "a" => Some(3),
        _ => None,
    }
}

impl<'a> Parser<'a> {
    /// Reads a scalar register such as `%r12`, if that is the whole operand. Most operands are.
    #[inline]
    pub(super) fn plain_register(&mut self) -> Option<Register> {
        if self.token.kind != TokenKind::Identifier || !self.lexer.is_at_separator() {
            return None;
        }
        let register = self.scopes.find_cached(self.text())?;
        self.advance();
        Some(register)
    }

    /// Reads any operand but a branch's target and a call's lists.
    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        let first = match self.token.kind {
            _ if self.is_symbol(self.token) => self.named_operand()?,
            TokenKind::Punct(b'[') => self.address()?,
            TokenKind::Punct(b'{') => Operand::Vector(self.members(b'}')?),
            _ => self.scalar_operand()?,
        };
        if !self.eat(b'|') {
            return Ok(first);
        }
        let second = self.scalar_operand()?;
        Ok(Operand::Pair(self.add_list([first, second])))
    }

    /// Reads `(a, b)` in a call.
    pub(super) fn arguments(&mut self) -> Parsed<Operand> {
        if self.peek_second().kind == TokenKind::Punct(b')') {
            self.advance();
            self.advance();
            return Ok(Operand::Arguments(List::default()));
        }
        self.members(b')').map(Operand::Arguments)
    }

    /// Reads the `p` of `@p`.
    pub(super) fn predicate(&mut self) -> Parsed<Register> {
        let span = self.token.span;
        if self.token.kind != TokenKind::Identifier {
            return Err(self.expected("a predicate register"));
        }
        match self.named_operand()? {
            Operand::Register(register) if register.ty == Type::Pred => Ok(register),
            _ => Err(self.error(TypeMismatch, span, "a guard is a `.pred` register")),
        }
    }

    /// Reports a name that no scope has.
    pub(super) fn undeclared(&mut self, name: &'a str, span: Span) -> Abandoned {
        let mut message = format!("{} is not declared", quoted(name));
        if let Some((stem, count @ 1..)) = self.scopes.range_with_stem_of(name) {
            message += &format!(": `{stem:.64}<{count}>` ends at `{stem:.64}{}`", count - 1);
        }
        self.scopes.declare_invalid(name, None);
        self.error(Undeclared, span, message)
    }

    /// Stores the members of a list in the function.
    fn add_list(&mut self, members: impl IntoIterator<Item = Operand>) -> List {
        let start = self.function.members.len();
        self.function.members.extend(members);
        List { start: start as u32, len: (self.function.members.len() - start) as u32 }
    }

    /// Reads a list from its opening bracket to `closer`.
    fn members(&mut self, closer: u8) -> Parsed<List> {
        self.advance();
        // A member may add a list of its own, so these are stored only at the end.
        let mut members = SmallVec::<[Operand; 8]>::new();
        self.comma_separated(|parser| {
            members.push(parser.scalar_operand()?);
            Ok(())
        })?;
        self.expect(closer)?;
        Ok(self.add_list(members))
    }

    /// Reads an operand that does not start with a bracket.
    fn scalar_operand(&mut self) -> Parsed<Operand> {
        match self.token.kind {
            _ if self.is_symbol(self.token) => self.named_operand(),
            TokenKind::Punct(sign @ (b'!' | b'-')) if self.is_symbol(self.peek_second()) => {
                self.negated_operand(sign)
            }
            TokenKind::Identifier
            | TokenKind::Number
            | TokenKind::Punct(b'+' | b'-' | b'!' | b'~' | b'(') => {
                self.constant().map(Operand::Constant)
            }
            _ => Err(self.expected("an operand")),
        }
    }

    /// Reads `!p`, or the `-a` of a video instruction.
    fn negated_operand(&mut self, sign: u8) -> Parsed<Operand> {
        let start = self.advance().span;
        let (register, selector) = match (sign, self.named_operand()?) {
            (b'!', Operand::Register(register)) => return Ok(Operand::Not(register)),
            (b'-', Operand::Register(register)) => (register, Selector::default()),
            (b'-', Operand::Selection(register, selector)) => (register, selector),
            _ => {
                let message = "this operand cannot be negated";
                return Err(self.error(BadOperand, self.since(start), message));
            }
        };
        Ok(Operand::Selection(register, Selector { is_negated: true, ..selector }))
    }

    /// Reads an operand that starts with an identifier.
    #[inline]
    fn named_operand(&mut self) -> Parsed<Operand> {
        let name = self.text();
        let span = self.advance().span;
        let entity = if let Some(register) = self.scopes.find_cached(name) {
            Entity::Registers(register, 1)
        } else if let Some(entity) = self.scopes.find(name) {
            entity
        } else {
            return self.predefined(name, span);
        };
        let has_suffix = matches!(self.token.kind, TokenKind::Keyword | TokenKind::Punct(b'+'));
        Ok(match entity {
            Entity::Registers(register, 1) if !has_suffix => Operand::Register(register),
            Entity::Registers(first, length) => self.register_operand(first, length)?,
            Entity::Variable(id) => self.variable_operand(id)?,
            Entity::Function(id) => {
                self.add_reference(Symbol::Function(id));
                Operand::Function(id)
            }
            Entity::Label(id) => Operand::Label(id),
            Entity::JumpTable(id) => Operand::JumpTable(id),
            Entity::Prototype(id) => Operand::Prototype(id),
            Entity::Invalid => return Err(Abandoned),
        })
    }

    /// Reads what follows the name of a register of `length` elements: `+4`, `.x`, `.b0` or nothing.
    fn register_operand(&mut self, first: Register, length: u32) -> Parsed<Operand> {
        if self.eat(b'+') {
            return Ok(Operand::Sum(Base::Register(first), self.integer()?));
        }
        let element = |index: u32| Operand::Register(first.offset_by(index));
        let suffix = self.keyword();
        if suffix.is_empty() || self.is_first_on_line() {
            if length == 1 {
                return Ok(element(0));
            }
            return Ok(Operand::Vector(self.add_list((0..length).map(element))));
        }
        let operand = if length == 1 {
            Selector::parse(suffix).map(|selector| Operand::Selection(first, selector))
        } else {
            // The assembler lets `.z` of a `.v2` register pass.
            vector_element(suffix).map(|index| element(index % length))
        };
        let Some(operand) = operand else {
            let message = format!("this register has no {}", quoted(self.text()));
            return Err(self.error(BadOperand, self.token.span, message));
        };
        self.advance();
        Ok(operand)
    }

    /// Reads what follows the name of a variable: `+4`, `[index]` or nothing.
    fn variable_operand(&mut self, id: VariableId) -> Parsed<Operand> {
        let variable = self.module.variable(id);
        let stride = i64::from(variable.element_bytes());
        let is_array = variable.is_array;
        if matches!(variable.space, Space::Shared | Space::Const) {
            self.add_reference(Symbol::Variable(id));
        }
        if self.eat(b'+') {
            return Ok(Operand::Sum(Base::Variable(id), self.integer()?));
        }
        if !is_array || !self.at(b'[') {
            return Ok(Operand::Variable(id));
        }
        let start = self.advance().span;
        let subscript = self.nested(Self::scalar_operand)?;
        self.expect(b']')?;
        let (index, constant) = match subscript {
            Operand::Constant(Constant::Int(constant)) => (None, constant),
            Operand::Register(register) => (Some(register), 0),
            Operand::Sum(Base::Register(register), constant) => (Some(register), constant),
            _ => {
                let message = "an index is an integer or a register";
                return Err(self.error(BadOperand, self.since(start), message));
            }
        };
        Ok(Operand::Element { array: id, index, offset: constant.wrapping_mul(stride) as i32 })
    }

    /// Resolves a name that no scope declares, which must be `_` or a special register.
    fn predefined(&mut self, name: &'a str, span: Span) -> Parsed<Operand> {
        if name == "_" {
            return Ok(Operand::Sink);
        }
        let Some(special) = Special::from_name(name) else {
            // A name such as `%r99` is a mistake in any version, but `%galaxy` may be a new register.
            let may_be_special =
                name.starts_with('%') && !name.ends_with(|c: char| c.is_ascii_digit());
            if may_be_special && self.tolerate_unknown(span) {
                return Err(Abandoned);
            }
            return Err(self.undeclared(name, span));
        };
        self.require_at(span, special.requirement());
        if !special.is_vector() {
            return Ok(Operand::Special(special, 0));
        }
        if let Some(index) = vector_element(self.keyword()) {
            self.advance();
            return Ok(Operand::Special(special, index as u8));
        }
        let elements = (0..4).map(|index| Operand::Special(special, index));
        Ok(Operand::Vector(self.add_list(elements)))
    }

    /// Reads `[base+offset]`, or a tuple such as `[handle, coordinates]`.
    fn address(&mut self) -> Parsed<Operand> {
        let start = self.advance().span;
        let first = self.scalar_operand()?;
        if self.at(b',') {
            return self.rest_of_tuple(first);
        }
        if self.at(b'-') {
            let message = "a negative offset is written `+-`, as in `[a+-4]`";
            return Err(self.error(InvalidSyntax, self.token.span, message));
        }
        self.expect(b']')?;
        if self.keyword() == "unified" {
            self.require("8.0/90");
            self.advance();
        }
        match first {
            Operand::Register(register) => Ok(Operand::Address(Base::Register(register), 0)),
            Operand::Variable(id) => Ok(Operand::Address(Base::Variable(id), 0)),
            Operand::Sum(base, offset) => Ok(Operand::Address(base, offset)),
            Operand::Constant(Constant::Int(address)) => Ok(Operand::Address(Base::Zero, address)),
            _ => {
                let message = "an address is a register or a variable, and an offset";
                Err(self.error(BadOperand, self.since(start), message))
            }
        }
    }

    fn rest_of_tuple(&mut self, first: Operand) -> Parsed<Operand> {
        let mut members = vec![first];
        while self.eat(b',') {
            if self.at(b'{') {
                members.push(Operand::Vector(self.members(b'}')?));
            } else {
                members.push(self.scalar_operand()?);
            }
        }
        self.expect(b']')?;
        Ok(Operand::Tuple(self.add_list(members)))
    }
}
