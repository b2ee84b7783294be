//! What comes before the names in a declaration: the state space, the alignment and the type.

use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{Class, Linkage, Role, Space, Type, Version};
use crate::report::PtxBugClass::{Declaration, InvalidSyntax};

/// What all the names in one declaration have in common.
#[derive(Clone, Copy)]
pub(super) struct Specifiers {
    /// The state space, which is `None` for `.reg`.
    pub(super) space: Option<Space>,
    pub(super) linkage: Linkage,
    pub(super) role: Role,
    pub(super) ty: Type,
    /// The N of `.vN`, or 1.
    pub(super) vector: u32,
    pub(super) align: Option<u64>,
    pub(super) points_to: Option<Space>,
}

impl Parser<'_> {
    pub(super) fn specifiers(&mut self, linkage: Linkage, role: Role) -> Parsed<Specifiers> {
        let leading_align = self.alignment()?;
        let space_span = self.token.span;
        // Before PTX 1.5 a texture was declared in a state space of its own.
        let is_legacy_texture = self.keyword() == "tex";
        let space = self.state_space()?;
        self.attributes()?;
        let align = self.alignment()?.or(leading_align);
        self.attributes()?;
        let vector = self.vector_length();
        let ty = self.declared_type(is_legacy_texture)?;
        let points_to = self.pointer_attribute(role)?;
        let specifiers = Specifiers { space, linkage, role, ty, vector, align, points_to };
        if let Some(reason) = self.why_not_allowed(specifiers) {
            self.error(Declaration, self.since(space_span), reason);
        }
        Ok(specifiers)
    }

    /// Reads `.attribute(.managed)` or `.attribute(.unified(1, 2))`, if one follows.
    pub(super) fn attributes(&mut self) -> Parsed {
        if !self.eat_keyword("attribute") {
            return Ok(());
        }
        self.expect(b'(')?;
        self.comma_separated(|parser| match parser.keyword() {
            "managed" => {
                parser.require("4.0/30");
                parser.advance();
                Ok(())
            }
            "unified" => {
                parser.require("8.0/90");
                parser.advance();
                parser.expect(b'(')?;
                parser.comma_separated(|parser| parser.integer_literal().map(drop))?;
                parser.expect(b')')
            }
            _ => Err(parser.expected("`.managed` or `.unified`")),
        })?;
        self.expect(b')')
    }

    /// Reads a state space, which is `None` for `.reg`.
    fn state_space(&mut self) -> Parsed<Option<Space>> {
        let space = match self.keyword() {
            "reg" => None,
            "tex" => {
                self.require("<1.5");
                Some(Space::Global)
            }
            name @ ("global" | "const" | "shared" | "local" | "param") => Space::from_keyword(name),
            _ => return Err(self.expected("a state space, such as `.reg` or `.shared`")),
        };
        let start = self.advance().span;
        // Before PTX 2.2 constant memory had numbered banks, as in `.const[2]`.
        if space == Some(Space::Const) && self.eat(b'[') {
            self.integer_literal()?;
            self.expect(b']')?;
            self.require_at(self.since(start), "<2.2");
        }
        Ok(space)
    }

    /// Reads `.align N`, if that follows.
    fn alignment(&mut self) -> Parsed<Option<u64>> {
        if !self.eat_keyword("align") {
            return Ok(None);
        }
        let span = self.token.span;
        let align = self.integer_literal()?;
        if !align.is_power_of_two() {
            self.error(Declaration, span, "an alignment is a power of two");
        }
        Ok(Some(align.max(1)))
    }

    fn vector_length(&mut self) -> u32 {
        if self.eat_keyword("v2") {
            2
        } else if self.eat_keyword("v4") {
            4
        } else {
            1
        }
    }

    fn declared_type(&mut self, is_legacy_texture: bool) -> Parsed<Type> {
        let ty = Type::from_keyword(self.keyword()).filter(|ty| ty.class() != Class::Encoded);
        let Some(mut ty) = ty else {
            return Err(self.expected("a type that a declaration may have, such as `.b32`"));
        };
        match ty {
            Type::B128 => self.require("8.3/70"),
            Type::F16x2 => self.require("4.2/53"),
            _ if is_legacy_texture => ty = Type::Texref,
            _ => {}
        }
        self.advance();
        Ok(ty)
    }

    /// Reads `.ptr .global .align 16`, in which each part is optional. Gives the state space that
    /// the parameter points into, if it points to memory.
    fn pointer_attribute(&mut self, role: Role) -> Parsed<Option<Space>> {
        if !matches!(self.keyword(), "ptr" | "align") {
            return Ok(None);
        }
        if role != Role::KernelInput {
            let message =
                format!("{} may follow the type only in a kernel's parameter", quoted(self.text()));
            return Err(self.error(InvalidSyntax, self.token.span, message));
        }
        let mut points_to = None;
        if self.eat_keyword("ptr") {
            match self.keyword() {
                name @ ("global" | "shared" | "local" | "const") => {
                    self.advance();
                    points_to = Space::from_keyword(name);
                }
                "texref" | "samplerref" | "surfref" => {
                    self.advance();
                }
                _ => points_to = Some(Space::Generic),
            }
        }
        self.alignment()?;
        Ok(points_to)
    }

    /// Why these specifiers do not go together, or do not go in the current scope.
    fn why_not_allowed(&self, specifiers: Specifiers) -> Option<&'static str> {
        let Specifiers { space, linkage, role, ty, vector, .. } = specifiers;
        let is_at_module_scope = self.function_id.is_none();
        let is_register = space.is_none();
        let is_param = space == Some(Space::Param);
        let is_global = space == Some(Space::Global);
        let is_per_thread = is_register || space == Some(Space::Local);

        if role == Role::KernelInput && !is_param {
            Some("a kernel's parameters are `.param`")
        } else if role != Role::Plain && !is_register && !is_param {
            Some("a function's parameters are `.param` or `.reg`")
        } else if is_at_module_scope && is_param {
            Some("`.param` may be declared only in a function")
        } else if is_at_module_scope && is_per_thread && self.module.version >= Version(3, 0) {
            Some("`.reg` and `.local` may be declared only in a function")
        } else if ty == Type::Pred && (!is_register || vector > 1) {
            Some("a predicate is a scalar `.reg`")
        } else if ty.bits() * vector > 128 {
            Some("a vector has at most 128 bits")
        } else if is_param && (vector > 1 || ty == Type::F16x2) {
            Some("a `.param` cannot have this type: use an array of `.b8`")
        } else if ty.class() == Class::Opaque && !is_global && !is_param {
            Some("textures, samplers and surfaces are `.global`, or parameters")
        } else if ty == Type::Samplerref && !self.has_independent_samplers {
            Some("a `.samplerref` needs `texmode_independent` in `.target`")
        } else if linkage == Linkage::Common && !is_global {
            Some("only `.global` variables may be `.common`")
        } else {
            None
        }
    }
}
