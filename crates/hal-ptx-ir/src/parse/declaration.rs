//! Declarations of registers, variables and parameters.

use smallvec::SmallVec;

use super::lexer::Kind;
use super::scope::Entity;
use super::{Parsed, Parser};
use crate::PtxBugClass::{Declaration, Duplicate, InvalidSyntax, Limit};
use crate::finding::quoted;
use crate::ir::{
    Class, Initializer, Linkage, Parameter, RegisterNames, Role, Space, Span, Symbol, Type,
    Variable, VariableId, Version,
};
use crate::limits::MAX_NESTING;

/// What comes before the names in a declaration.
#[derive(Clone, Copy)]
struct Specifiers {
    /// `None` for `.reg`.
    space: Option<Space>,
    linkage: Linkage,
    role: Role,
    ty: Type,
    vector: u32,
    align: Option<u64>,
    points_to: Option<Space>,
}

/// An array's lengths, outermost first. The first is 0 if it is not given.
pub(super) type Dimensions = SmallVec<[u64; 2]>;

impl<'a> Parser<'a> {
    pub(super) fn starts_declaration(&self) -> bool {
        matches!(
            self.word(),
            "reg" | "global" | "const" | "shared" | "local" | "param" | "tex" | "align"
        )
    }

    pub(super) fn declaration(&mut self, linkage: Linkage) -> Parsed {
        let specifiers =
            self.specifiers(linkage, Role::Plain).inspect_err(|_| self.declare_broken())?;
        self.separated(|parser| parser.declarator(specifiers).map(drop))?;
        self.expect(b';')
    }

    pub(super) fn parameter(&mut self, role: Role) -> Parsed<Parameter> {
        if !self.starts_declaration() {
            return Err(self.expected("`.param`"));
        }
        let specifiers = self.specifiers(Linkage::Internal, role)?;
        self.declarator(specifiers)
    }

    /// Declares the names on the rest of the line, so that each use is not one more error.
    fn declare_broken(&mut self) {
        while self.token.kind != Kind::End && !self.at(b';') && !self.is_first_on_line() {
            let token = self.advance();
            if token.kind == Kind::Name {
                let count = self.at(b'<').then_some(u32::MAX);
                let _ = self.scopes.declare(self.slice(token.span), count, Entity::Broken);
            }
        }
    }

    fn alignment(&mut self) -> Parsed<Option<u64>> {
        if !self.eat_word("align") {
            return Ok(None);
        }
        let span = self.token.span;
        let align = self.natural()?;
        if !align.is_power_of_two() {
            self.error(Declaration, span, "an alignment is a power of two");
        }
        Ok(Some(align.max(1)))
    }

    /// `.attribute(.managed)`, or `.attribute(.unified(1, 2))`.
    pub(super) fn attributes(&mut self) -> Parsed {
        if !self.eat_word("attribute") {
            return Ok(());
        }
        self.expect(b'(')?;
        self.separated(|parser| match parser.word() {
            "managed" => {
                parser.require("4.0/30");
                parser.advance();
                Ok(())
            }
            "unified" => {
                parser.require("8.0/90");
                parser.advance();
                parser.expect(b'(')?;
                parser.separated(|parser| parser.natural().map(drop))?;
                parser.expect(b')')
            }
            _ => Err(parser.expected("`.managed` or `.unified`")),
        })?;
        self.expect(b')')
    }

    fn specifiers(&mut self, linkage: Linkage, role: Role) -> Parsed<Specifiers> {
        let mut align = self.alignment()?;
        let is_legacy_texture = self.word() == "tex";
        let space = match self.word() {
            "reg" => None,
            "tex" => {
                self.require("<1.5");
                Some(Space::Global)
            }
            word @ ("global" | "const" | "shared" | "local" | "param") => Space::from_word(word),
            _ => return Err(self.expected("a state space, such as `.reg` or `.shared`")),
        };
        let space_span = self.advance().span;
        if space == Some(Space::Const) && self.eat(b'[') {
            self.natural()?;
            self.expect(b']')?;
            self.require_at(self.since(space_span), "<2.2");
        }
        self.attributes()?;
        align = self.alignment()?.or(align);
        self.attributes()?;
        let vector = [("v2", 2), ("v4", 4)]
            .into_iter()
            .find(|(word, _)| self.eat_word(word))
            .map_or(1, |(_, n)| n);
        let Some(mut ty) = Type::from_word(self.word()).filter(|ty| ty.class() != Class::Encoded)
        else {
            return Err(self.expected("a type that a declaration may have, such as `.b32`"));
        };
        match ty {
            Type::B128 => self.require("8.3/70"),
            Type::F16x2 => self.require("4.2/53"),
            _ if is_legacy_texture => ty = Type::Texref,
            _ => {}
        }
        self.advance();
        let points_to = self.pointer_attribute(role)?;
        let specifiers = Specifiers { space, linkage, role, ty, vector, align, points_to };
        if let Some(why) = self.misplaced(specifiers) {
            self.error(Declaration, self.since(space_span), why);
        }
        Ok(specifiers)
    }

    fn pointer_attribute(&mut self, role: Role) -> Parsed<Option<Space>> {
        if !matches!(self.word(), "ptr" | "align") {
            return Ok(None);
        }
        if role != Role::KernelInput {
            let message =
                format!("{} may follow the type only in a kernel's parameter", quoted(self.text()));
            return Err(self.error(InvalidSyntax, self.token.span, message));
        }
        let is_pointer = self.eat_word("ptr");
        let named = ["global", "shared", "local", "const", "texref", "samplerref", "surfref"];
        let named = named.into_iter().find(|word| is_pointer && self.eat_word(word));
        self.alignment()?;
        Ok(named.map_or(is_pointer.then_some(Space::Generic), Space::from_word))
    }

    /// Why this cannot be declared here.
    fn misplaced(&self, specifiers: Specifiers) -> Option<&'static str> {
        let Specifiers { space, linkage, role, ty, vector, .. } = specifiers;
        let at_top = self.function_id.is_none();
        let is_param = space == Some(Space::Param);
        Some(match () {
            () if role == Role::KernelInput && !is_param => "a kernel's parameters are `.param`",
            () if role != Role::Plain && space.is_some() && !is_param => {
                "a function's parameters are `.param` or `.reg`"
            }
            () if at_top && is_param => "`.param` may be declared only in a function",
            () if at_top
                && matches!(space, None | Some(Space::Local))
                && self.module.version >= Version(3, 0) =>
            {
                "`.reg` and `.local` may be declared only in a function"
            }
            () if ty == Type::Pred && (space.is_some() || vector > 1) => {
                "a predicate is a scalar `.reg`"
            }
            () if ty.bits() * vector > 128 => "a vector has at most 128 bits",
            () if is_param && (vector > 1 || ty == Type::F16x2) => {
                "a `.param` cannot have this type: use an array of `.b8`"
            }
            () if ty.class() == Class::Opaque && space != Some(Space::Global) && !is_param => {
                "textures, samplers and surfaces are `.global`, or parameters"
            }
            () if ty == Type::Samplerref && !self.has_independent_samplers => {
                "a `.samplerref` needs `texmode_independent` in `.target`"
            }
            () if linkage == Linkage::Common && space != Some(Space::Global) => {
                "only `.global` variables may be `.common`"
            }
            () => return None,
        })
    }

    fn declarator(&mut self, specifiers: Specifiers) -> Parsed<Parameter> {
        let (name, span) = self.name()?;
        if name == "_" && specifiers.role == Role::Plain {
            return Err(self.error(InvalidSyntax, span, "`_` is not a name"));
        }
        let mut count = None;
        if specifiers.role == Role::Plain && self.eat(b'<') {
            count = Some(u32::try_from(self.natural()?).unwrap_or(u32::MAX));
            self.expect(b'>')?;
        }
        let Some(space) = specifiers.space else {
            let registers = u64::from(count.unwrap_or(1)) * u64::from(specifiers.vector);
            let first = self.allocate(specifiers.ty, registers, span)?;
            self.function.registers.push(RegisterNames {
                first: first.id,
                name: name.to_owned(),
                is_numbered: count.is_some(),
            });
            self.declare(name, count, span, Entity::Registers(first, specifiers.vector));
            if self.at(b'[') || self.at(b'=') {
                return Err(self.error(
                    Declaration,
                    span,
                    "a register is not an array, and has no initial value",
                ));
            }
            return Ok(Parameter::Registers(first, specifiers.vector));
        };
        self.variable(specifiers, space, (name, span), count).map(Parameter::Variable)
    }

    pub(super) fn declare(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        span: Span,
        meaning: Entity,
    ) {
        if name != "_" && self.scopes.declare(name, count, meaning).is_err() {
            self.error(
                Duplicate,
                span,
                format!("{} is already declared in this scope", quoted(name)),
            );
        }
    }

    fn dimensions(&mut self, is_parameter: bool) -> Parsed<Dimensions> {
        let mut dimensions = Dimensions::new();
        while (dimensions.is_empty() || !is_parameter) && self.eat(b'[') {
            if dimensions.len() == MAX_NESTING {
                return Err(self.too_deep());
            }
            dimensions.push(if dimensions.is_empty() && self.at(b']') {
                0
            } else {
                self.natural()?
            });
            self.expect(b']')?;
        }
        Ok(dimensions)
    }

    fn variable(
        &mut self,
        specifiers: Specifiers,
        space: Space,
        (name, span): (&'a str, Span),
        count: Option<u32>,
    ) -> Parsed<VariableId> {
        let Specifiers { linkage, role, ty, vector, points_to, .. } = specifiers;
        self.count_numbered(count.unwrap_or(0), span)?;
        let dimensions =
            if count.is_some() { Dimensions::new() } else { self.dimensions(role != Role::Plain)? };
        let element = u64::from(ty.bytes() * vector);
        let bytes = dimensions.iter().try_fold(element, |bytes, &length| bytes.checked_mul(length));
        let bytes =
            bytes.ok_or_else(|| self.error(Limit, span, "this array has 2^64 bytes or more"))?;
        let variable = Variable {
            name: name.to_owned(),
            span,
            space,
            linkage,
            role,
            owner: self.function_id,
            ty,
            vector,
            is_array: !dimensions.is_empty(),
            bytes: (bytes > 0).then_some(bytes),
            align: specifiers.align.unwrap_or(1).max(element),
            points_to,
            initializer: Initializer::default(),
        };
        let id = self.add_variable(variable, name, count);
        if self.at(b'=') && role == Role::Plain && count.is_none() {
            self.initializer(id, &dimensions)?;
        }
        let variable = self.module.variable(id);
        let lacks_length = variable.bytes.is_none();
        if lacks_length && variable.linkage != Linkage::Extern && role != Role::Input {
            self.error(
                Declaration,
                span,
                format!("{} needs a length, as it is not `.extern`", quoted(name)),
            );
        }
        if lacks_length && role == Role::Input {
            self.require_at(span, "6.0/30");
        }
        if space == Space::Shared {
            self.mention(Symbol::Variable(id));
        }
        Ok(id)
    }

    /// Declares a variable, or completes its earlier `.extern` declaration.
    fn add_variable(
        &mut self,
        variable: Variable,
        name: &'a str,
        count: Option<u32>,
    ) -> VariableId {
        let is_linked = |variable: &Variable| variable.linkage != Linkage::Internal;
        if let (Some((Entity::Variable(id), _)), true) =
            (self.scopes.find(name), is_linked(&variable))
        {
            let earlier = &mut self.module.variables[id.0 as usize];
            let are_alike =
                (earlier.space, earlier.ty) == (variable.space, variable.ty) && is_linked(earlier);
            if are_alike && variable.linkage == Linkage::Extern {
                return id;
            }
            if are_alike && earlier.linkage == Linkage::Extern {
                *earlier = variable;
                return id;
            }
        }
        let id = VariableId(self.module.variables.len() as u32);
        self.declare(name, count, variable.span, Entity::Variable(id));
        match count {
            Some(count) => {
                (self.module.variables).extend((0..count.max(1)).map(|index| Variable {
                    name: format!("{name:.64}{index}"),
                    ..variable.clone()
                }))
            }
            None => self.module.variables.push(variable),
        }
        id
    }

    pub(super) fn mention(&mut self, symbol: Symbol) {
        if self.function_id.is_some() && self.mentioned.insert(symbol) {
            self.function.references.push(symbol);
        }
    }
}
