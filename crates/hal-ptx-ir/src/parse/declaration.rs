//! Declarations of registers, variables and parameters.

use smallvec::SmallVec;

use super::lexer::TokenKind;
use super::scope::Entity;
use super::specifiers::Specifiers;
use super::{Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{
    Initializer, Linkage, Parameter, Register, RegisterNames, Role, Space, Span, Symbol, Variable,
    VariableId,
};
use crate::limits::{MAX_NESTING, MAX_NUMBERED_VARIABLES};
use crate::report::PtxBugClass::{Declaration, Duplicate, InvalidSyntax, Limit};

/// An array's lengths, outermost first. The first is 0 if it is not given.
type Dimensions = SmallVec<[u64; 2]>;

/// One `name` or `name<count>` of a declaration.
#[derive(Clone, Copy)]
struct Declarator<'a> {
    name: &'a str,
    span: Span,
    count: Option<u32>,
}

impl<'a> Parser<'a> {
    pub(super) fn starts_declaration(&self) -> bool {
        matches!(
            self.keyword(),
            "reg" | "global" | "const" | "shared" | "local" | "param" | "tex" | "align"
        )
    }

    pub(super) fn declaration(&mut self, linkage: Linkage) -> Parsed {
        let specifiers = match self.specifiers(linkage, Role::Plain) {
            Ok(specifiers) => specifiers,
            Err(abandoned) => {
                self.declare_rest_of_line_invalid();
                return Err(abandoned);
            }
        };
        self.comma_separated(|parser| parser.declarator(specifiers).map(drop))?;
        self.expect(b';')
    }

    pub(super) fn parameter(&mut self, role: Role) -> Parsed<Parameter> {
        if !self.starts_declaration() {
            return Err(self.expected("`.param`"));
        }
        let specifiers = self.specifiers(Linkage::Internal, role)?;
        self.declarator(specifiers)
    }

    /// Declares `name`, or `name<count>`, and reports it if the scope has it already.
    pub(super) fn declare(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        span: Span,
        entity: Entity,
    ) {
        // The parameters of a prototype are all called `_`.
        if name != "_" && self.scopes.declare(name, count, entity).is_err() {
            let message = format!("{} is already declared in this scope", quoted(name));
            self.error(Duplicate, span, message);
        }
    }

    /// Adds a symbol to the current function's [`references`](crate::ir::Function::references).
    pub(super) fn add_reference(&mut self, symbol: Symbol) {
        if self.function_id.is_some() && self.referenced.insert(symbol) {
            self.function.references.push(symbol);
        }
    }

    /// Counts the variables or labels of one `name<count>`. Each takes memory, so without a limit a
    /// short file could take any amount.
    pub(super) fn count_numbered_names(&mut self, count: u32, span: Span) -> Parsed {
        self.numbered_name_count = self.numbered_name_count.saturating_add(count);
        if count > 0 && self.numbered_name_count > MAX_NUMBERED_VARIABLES {
            let message = format!(
                "`<N>` may make at most {MAX_NUMBERED_VARIABLES} names that are not registers"
            );
            return Err(self.error(Limit, span, message));
        }
        Ok(())
    }

    /// Declares the names of a malformed declaration, so that each use is not one more error.
    fn declare_rest_of_line_invalid(&mut self) {
        while !self.at_end() && !self.at(b';') && !self.is_first_on_line() {
            let token = self.advance();
            if token.kind == TokenKind::Identifier {
                let count = self.at(b'<').then_some(u32::MAX);
                self.scopes.declare_invalid(self.slice(token.span), count);
            }
        }
    }

    /// Reads and declares one name. The result is what it would be as a parameter.
    fn declarator(&mut self, specifiers: Specifiers) -> Parsed<Parameter> {
        let (name, span) = self.identifier()?;
        let mut declarator = Declarator { name, span, count: None };
        if specifiers.role == Role::Plain {
            if name == "_" {
                return Err(self.error(InvalidSyntax, span, "`_` is not a name"));
            }
            if self.eat(b'<') {
                declarator.count = Some(self.saturated_integer_literal()?);
                self.expect(b'>')?;
            }
        }
        Ok(match specifiers.space {
            Some(space) => Parameter::Variable(self.variable(specifiers, space, declarator)?),
            None => {
                Parameter::Registers(self.registers(specifiers, declarator)?, specifiers.vector)
            }
        })
    }

    /// Declares the registers of one declarator, and gives the first.
    fn registers(
        &mut self,
        specifiers: Specifiers,
        declarator: Declarator<'a>,
    ) -> Parsed<Register> {
        let Declarator { name, span, count } = declarator;
        let id_count = u64::from(count.unwrap_or(1)) * u64::from(specifiers.vector);
        let first = Register { id: self.allocate_register_ids(id_count, span)?, ty: specifiers.ty };
        self.function.registers.push(RegisterNames {
            first: first.id,
            name: name.to_owned(),
            is_numbered: count.is_some(),
        });
        self.declare(name, count, span, Entity::Registers(first, specifiers.vector));
        if self.at(b'[') || self.at(b'=') {
            let message = "a register is not an array, and has no initial value";
            return Err(self.error(Declaration, span, message));
        }
        Ok(first)
    }

    /// Reserves `count` consecutive ids, and gives the first.
    fn allocate_register_ids(&mut self, count: u64, span: Span) -> Parsed<u32> {
        let next = if self.function_id.is_some() {
            &mut self.next_register
        } else {
            &mut self.module_register_count
        };
        let first = *next;
        let Ok(end) = u32::try_from(count.saturating_add(first.into())) else {
            return Err(self.error(
                Limit,
                span,
                "a function may declare fewer than 2^32 registers",
            ));
        };
        *next = end;
        Ok(first)
    }

    /// Reads the dimensions and the initializer that follow a variable's name, and declares it.
    fn variable(
        &mut self,
        specifiers: Specifiers,
        space: Space,
        declarator: Declarator<'a>,
    ) -> Parsed<VariableId> {
        let Specifiers { linkage, role, ty, vector, align, points_to, .. } = specifiers;
        let Declarator { name, span, count } = declarator;
        self.count_numbered_names(count.unwrap_or(0), span)?;
        let dimensions = if count.is_some() { Dimensions::new() } else { self.dimensions(role)? };
        let element_bytes = u64::from(ty.bytes() * vector);
        let Some(bytes) = dimensions.iter().copied().try_fold(element_bytes, u64::checked_mul)
        else {
            return Err(self.error(Limit, span, "this array has 2^64 bytes or more"));
        };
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
            align: align.unwrap_or(1).max(element_bytes),
            points_to,
            initializer: Initializer::default(),
        };
        let id = self.add_variable(variable, declarator);
        if self.at(b'=') && role == Role::Plain && count.is_none() {
            self.initializer(id, &dimensions)?;
        }
        // An initializer, or an earlier declaration, may have given the length by now.
        let variable = self.module.variable(id);
        if variable.bytes.is_none() {
            if role == Role::Input {
                self.require_at(span, "6.0/30");
            } else if variable.linkage != Linkage::Extern {
                let message = format!("{} needs a length, as it is not `.extern`", quoted(name));
                self.error(Declaration, span, message);
            }
        }
        if space == Space::Shared {
            self.add_reference(Symbol::Variable(id));
        }
        Ok(id)
    }

    /// Reads `[4][8]`, if that follows. A parameter has at most one dimension.
    fn dimensions(&mut self, role: Role) -> Parsed<Dimensions> {
        let mut dimensions = Dimensions::new();
        while (dimensions.is_empty() || role == Role::Plain) && self.eat(b'[') {
            if dimensions.len() == MAX_NESTING {
                return Err(self.too_deep());
            }
            let is_omitted = dimensions.is_empty() && self.at(b']');
            dimensions.push(if is_omitted { 0 } else { self.integer_literal()? });
            self.expect(b']')?;
        }
        Ok(dimensions)
    }

    /// Declares a variable, unless it is one that an earlier declaration links to.
    fn add_variable(&mut self, variable: Variable, declarator: Declarator<'a>) -> VariableId {
        let Declarator { name, span, count } = declarator;
        if let Some(Entity::Variable(id)) = self.scopes.find(name) {
            let earlier = &mut self.module.variables[id.0 as usize];
            let are_linked = earlier.linkage != Linkage::Internal
                && variable.linkage != Linkage::Internal
                && earlier.space == variable.space
                && earlier.ty == variable.ty;
            if are_linked && variable.linkage == Linkage::Extern {
                return id;
            }
            if are_linked && earlier.linkage == Linkage::Extern {
                *earlier = variable;
                return id;
            }
        }
        let id = VariableId(self.module.variables.len() as u32);
        self.declare(name, count, span, Entity::Variable(id));
        if let Some(count) = count {
            // Even `name<0>` makes one variable, so that its id is valid.
            for index in 0..count.max(1) {
                let name = format!("{name:.64}{index}");
                self.module.variables.push(Variable { name, ..variable.clone() });
            }
        } else {
            self.module.variables.push(variable);
        }
        id
    }
}
