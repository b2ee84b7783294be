//! Operands.

use smallvec::SmallVec;

use super::lexer::Kind;
use super::scope::Entity;
use super::{Abandoned, Parsed, Parser};
use crate::PtxBugClass::{InvalidSyntax, Operand as BadOperand, Undeclared};
use crate::finding::quoted;
use crate::ir::{
    Base, Constant, List, Operand, Register, Selector, Space, Span, Special, Symbol, Type,
    VariableId,
};

/// The index of `.x`, `.y`, `.z` or `.w`, by either of its names.
fn component(word: &str) -> Option<u32> {
    let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|name| *name == word)?;
    Some(index as u32 % 4)
}

impl<'a> Parser<'a> {
    fn list_of(&mut self, members: impl IntoIterator<Item = Operand>) -> List {
        let start = self.function.members.len();
        self.function.members.extend(members);
        List { start: start as u32, len: (self.function.members.len() - start) as u32 }
    }

    /// Reads a scalar register of a numbered range, if that is all of the next operand. Most are.
    #[inline]
    pub(super) fn plain_register(&mut self) -> Option<Register> {
        if self.token.kind != Kind::Name || !self.lexer.is_at_separator() {
            return None;
        }
        let register = self.scopes.find_recent(self.text())?;
        self.advance();
        Some(register)
    }

    /// An operand, or `a|b`.
    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        let first = self.single_operand()?;
        if !self.eat(b'|') {
            return Ok(first);
        }
        let second = self.scalar_operand()?;
        Ok(Operand::Pair(self.list_of([first, second])))
    }

    #[inline]
    fn single_operand(&mut self) -> Parsed<Operand> {
        match self.token.kind {
            Kind::Name if self.text() != "WARP_SZ" => self.named_operand(),
            Kind::Symbol(b'[') => self.address(),
            Kind::Symbol(b'{') => self.members(b'}').map(Operand::Vector),
            _ => self.scalar_operand(),
        }
    }

    /// `(a, b)` in a call.
    pub(super) fn arguments(&mut self) -> Parsed<Operand> {
        if self.lexer.clone().next().kind == Kind::Symbol(b')') {
            self.advance();
            self.advance();
            return Ok(Operand::Arguments(List::default()));
        }
        self.members(b')').map(Operand::Arguments)
    }

    fn members(&mut self, closer: u8) -> Parsed<List> {
        self.advance();
        let mut members = SmallVec::<[Operand; 8]>::new();
        self.separated(|parser| parser.scalar_operand().map(|member| members.push(member)))?;
        self.expect(closer)?;
        Ok(self.list_of(members))
    }

    fn scalar_operand(&mut self) -> Parsed<Operand> {
        match self.token.kind {
            Kind::Name if self.text() != "WARP_SZ" => self.named_operand(),
            Kind::Symbol(sign @ (b'!' | b'-')) if self.name_follows() => {
                let start = self.advance().span;
                let negated = |register, parts| {
                    Operand::Selection(register, Selector { is_negated: true, ..parts })
                };
                match (sign, self.named_operand()?) {
                    (b'!', Operand::Register(register)) => Ok(Operand::Not(register)),
                    (b'-', Operand::Register(register)) => {
                        Ok(negated(register, Selector::default()))
                    }
                    (b'-', Operand::Selection(register, parts)) => Ok(negated(register, parts)),
                    _ => Err(self.error(
                        BadOperand,
                        self.since(start),
                        "this operand cannot be negated",
                    )),
                }
            }
            Kind::Name | Kind::Number | Kind::Symbol(b'+' | b'-' | b'!' | b'~' | b'(') => {
                self.constant().map(Operand::Constant)
            }
            _ => Err(self.expected("an operand")),
        }
    }

    fn name_follows(&self) -> bool {
        let next = self.lexer.clone().next();
        next.kind == Kind::Name && self.slice(next.span) != "WARP_SZ"
    }

    #[inline]
    fn named_operand(&mut self) -> Parsed<Operand> {
        let (name, span) = (self.text(), self.advance().span);
        let recent = self.scopes.find_recent(name).map(|register| Entity::Registers(register, 1));
        let Some(meaning) = recent.or_else(|| Some(self.scopes.find(name)?.0)) else {
            return self.predefined(name, span);
        };
        Ok(match meaning {
            Entity::Registers(register, 1)
                if !matches!(self.token.kind, Kind::Word | Kind::Symbol(b'+')) =>
            {
                Operand::Register(register)
            }
            Entity::Registers(first, count) => self.part_of_register(first, count)?,
            Entity::Variable(id) => self.variable_operand(id)?,
            Entity::Function(id) => {
                self.mention(Symbol::Function(id));
                Operand::Function(id)
            }
            Entity::Label(id) => Operand::Label(id),
            Entity::JumpTable(id) => Operand::JumpTable(id),
            Entity::Prototype(id) => Operand::Prototype(id),
            Entity::Broken => return Err(Abandoned),
        })
    }

    fn part_of_register(&mut self, first: Register, count: u32) -> Parsed<Operand> {
        let member = |index: u32| Operand::Register(Register { id: first.id + index, ..first });
        if self.eat(b'+') {
            return Ok(Operand::Sum(Base::Register(first), self.integer()?));
        }
        let word = self.word();
        if word.is_empty() || self.is_first_on_line() {
            return Ok(if count == 1 {
                member(0)
            } else {
                Operand::Vector(self.list_of((0..count).map(member)))
            });
        }
        let operand = match (component(word), Selector::parse(word)) {
            // The assembler lets `.z` of a two-vector pass.
            (Some(index), _) if count > 1 => member(index % count),
            (_, Some(parts)) if count == 1 => Operand::Selection(first, parts),
            _ => {
                return Err(self.error(
                    BadOperand,
                    self.token.span,
                    format!("this register has no {}", quoted(self.text())),
                ));
            }
        };
        self.advance();
        Ok(operand)
    }

    fn variable_operand(&mut self, id: VariableId) -> Parsed<Operand> {
        let variable = self.module.variable(id);
        let stride = i64::from(variable.ty.bytes() * variable.vector);
        let is_array = variable.is_array;
        if matches!(variable.space, Space::Shared | Space::Const) {
            self.mention(Symbol::Variable(id));
        }
        if self.eat(b'+') {
            return Ok(Operand::Sum(Base::Variable(id), self.integer()?));
        }
        if !is_array || !self.at(b'[') {
            return Ok(Operand::Variable(id));
        }
        let start = self.advance().span;
        let index = self.nested(Self::scalar_operand)?;
        self.expect(b']')?;
        match index {
            Operand::Constant(Constant::Int(index)) => Ok(Operand::Element {
                array: id,
                index: None,
                offset: index.wrapping_mul(stride) as i32,
            }),
            Operand::Register(register) => {
                Ok(Operand::Element { array: id, index: Some(register), offset: 0 })
            }
            Operand::Sum(Base::Register(register), index) => Ok(Operand::Element {
                array: id,
                index: Some(register),
                offset: index.wrapping_mul(stride) as i32,
            }),
            _ => Err(self.error(
                BadOperand,
                self.since(start),
                "an index is an integer or a register",
            )),
        }
    }

    /// `_`, a special register, or an error.
    fn predefined(&mut self, name: &'a str, span: Span) -> Parsed<Operand> {
        if name == "_" {
            return Ok(Operand::Sink);
        }
        let Some(special) = Special::from_name(name) else {
            let may_be_special =
                name.starts_with('%') && !name.ends_with(|c: char| c.is_ascii_digit());
            return Err(if may_be_special && self.excuse(span) {
                Abandoned
            } else {
                self.undeclared(name, span)
            });
        };
        self.require_at(span, special.requirement());
        if !special.is_vector() {
            return Ok(Operand::Special(special, 0));
        }
        let Some(index) = component(self.word()) else {
            return Ok(Operand::Vector(
                self.list_of((0..4).map(|index| Operand::Special(special, index))),
            ));
        };
        self.advance();
        Ok(Operand::Special(special, index as u8))
    }

    pub(super) fn undeclared(&mut self, name: &'a str, span: Span) -> Abandoned {
        let hint = match self.scopes.overrun(name) {
            Some((stem, count @ 1..)) => {
                format!(": `{stem:.64}<{count}>` ends at `{stem:.64}{}`", count - 1)
            }
            _ => String::new(),
        };
        // Once is enough.
        let _ = self.scopes.declare(name, None, Entity::Broken);
        self.error(Undeclared, span, format!("{} is not declared{hint}", quoted(name)))
    }

    /// `[base+offset]`, or `[handle, coordinates]`.
    fn address(&mut self) -> Parsed<Operand> {
        let start = self.advance().span;
        let first = self.scalar_operand()?;
        if self.at(b',') {
            let mut members = vec![first];
            while self.eat(b',') {
                let member = if self.at(b'{') {
                    Operand::Vector(self.members(b'}')?)
                } else {
                    self.scalar_operand()?
                };
                members.push(member);
            }
            self.expect(b']')?;
            return Ok(Operand::Tuple(self.list_of(members)));
        }
        if self.at(b'-') {
            return Err(self.error(
                InvalidSyntax,
                self.token.span,
                "a negative offset is written `+-`, as in `[a+-4]`",
            ));
        }
        self.expect(b']')?;
        if self.word() == "unified" {
            self.require("8.0/90");
            self.advance();
        }
        Ok(match first {
            Operand::Register(register) => Operand::Address(Base::Register(register), 0),
            Operand::Variable(id) => Operand::Address(Base::Variable(id), 0),
            Operand::Sum(base, offset) => Operand::Address(base, offset),
            Operand::Constant(Constant::Int(address)) => Operand::Address(Base::Zero, address),
            _ => {
                return Err(self.error(
                    BadOperand,
                    self.since(start),
                    "an address is a register or a variable, and an offset",
                ));
            }
        })
    }

    /// The `p` of `@p`.
    pub(super) fn predicate(&mut self) -> Parsed<Register> {
        let start = self.token.span;
        if self.token.kind != Kind::Name {
            return Err(self.expected("a predicate register"));
        }
        match self.named_operand()? {
            Operand::Register(register) if register.ty == Type::Pred => Ok(register),
            _ => Err(self.error(
                crate::PtxBugClass::TypeMismatch,
                start,
                "a guard is a `.pred` register",
            )),
        }
    }
}
