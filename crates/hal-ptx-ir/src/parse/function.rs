//! Kernels, device functions, prototypes and aliases.

use std::mem;

use super::scope::Entity;
use super::{Abandoned, Bodies, Parsed, Parser};
use crate::finding::quoted;
use crate::ir::{Function, FunctionId, Linkage, Parameter, Role};
use crate::limits::MAX_NAME_BYTES;
use crate::report::PtxBugClass::{Declaration, Duplicate, Limit};
use crate::validate;

/// Exchanges the lists that grow with the length of a body.
fn swap_body_lists(a: &mut Function, b: &mut Function) {
    mem::swap(&mut a.instructions, &mut b.instructions);
    mem::swap(&mut a.operands, &mut b.operands);
    mem::swap(&mut a.members, &mut b.members);
    mem::swap(&mut a.labels, &mut b.labels);
    mem::swap(&mut a.debug_locs, &mut b.debug_locs);
}

/// Empties `buffer` but keeps its capacity. Gives a copy of just the right size, if one is wanted.
fn drain_buffer<T: Clone>(buffer: &mut Vec<T>, bodies: Bodies) -> Vec<T> {
    let copy = if bodies == Bodies::Keep { buffer.to_vec() } else { Vec::new() };
    buffer.clear();
    copy
}

impl<'a> Parser<'a> {
    /// Reads `.entry` or `.func`. Only one at module scope may have a body.
    pub(super) fn function(&mut self, linkage: Linkage) -> Parsed {
        let is_kernel = self.keyword() == "entry";
        let may_have_body = self.function_id.is_none();
        self.advance();
        self.attributes()?;
        let id = self.reserve_function();
        let (function, first_declaration) = self.within_function(id, |parser| {
            parser.function.is_kernel = is_kernel;
            parser.function.linkage = linkage;
            let name = parser.function_head()?;
            parser.function.is_defined = may_have_body && parser.at(b'{');
            let first_declaration = parser.declare_function(name, id);
            if parser.function.is_defined {
                parser.function_body(id);
            } else {
                parser.end_of_declaration()?;
            }
            Ok(first_declaration)
        });
        let first_declaration = first_declaration?;
        // Calls refer to the first declaration, while the body's variables refer to the definition.
        if first_declaration != id && function.is_defined {
            self.module.functions[first_declaration.0 as usize].alias = Some(id);
        }
        self.module.functions[id.0 as usize] = function;
        Ok(())
    }

    /// Reads `.callprototype`, which follows a label.
    pub(super) fn call_prototype(&mut self) -> Parsed<FunctionId> {
        self.require("2.1/20");
        self.advance();
        let id = self.reserve_function();
        let (prototype, name) = self.within_function(id, Self::function_head);
        self.module.functions[id.0 as usize] = Function { linkage: Linkage::Extern, ..prototype };
        name?;
        if !self.has_consumed_semicolon() {
            self.expect(b';')?;
        }
        Ok(id)
    }

    /// Reads `.alias new, original;`.
    pub(super) fn alias(&mut self) -> Parsed {
        self.require("6.3/30");
        let start = self.advance().span;
        let alias_id = self.device_function()?;
        self.expect(b',')?;
        let original_id = self.device_function()?;
        let alias = self.module.function(alias_id);
        let is_valid = !alias.is_defined
            && alias.alias.is_none()
            && alias_id != original_id
            && alias.parameter_key == self.module.function(original_id).parameter_key;
        if is_valid {
            self.module.functions[alias_id.0 as usize].alias = Some(original_id);
        } else {
            let message =
                "an alias is only declared, and has the parameters of the function that it names";
            self.error(Declaration, self.since(start), message);
        }
        self.expect(b';')
    }

    /// Reads the name of a `.func` that has been declared.
    pub(super) fn device_function(&mut self) -> Parsed<FunctionId> {
        let (name, span) = self.identifier()?;
        match self.scopes.find(name) {
            Some(Entity::Function(id)) if !self.module.function(id).is_kernel => Ok(id),
            Some(Entity::Invalid) => Err(Abandoned),
            Some(_) => {
                Err(self.error(Declaration, span, format!("{} is not a `.func`", quoted(name))))
            }
            None => Err(self.undeclared(name, span)),
        }
    }

    /// Gives the next function its id, which its variables need before it is complete.
    fn reserve_function(&mut self) -> FunctionId {
        self.module.functions.push(Function::default());
        FunctionId(self.module.functions.len() as u32 - 1)
    }

    /// Runs `read` with a new function as the current one, in a scope of its own. Gives that function
    /// as far as it was read.
    fn within_function<T>(
        &mut self,
        id: FunctionId,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> (Function, Parsed<T>) {
        let outer_function = mem::take(&mut self.function);
        let outer_id = self.function_id.replace(id);
        let outer_next_register = mem::replace(&mut self.next_register, self.module_register_count);
        let outer_referenced = mem::take(&mut self.referenced);
        let outer_depth = self.scopes.depth();
        let first_variable = self.module.variables.len() as u32;

        self.scopes.open();
        let result = read(self);
        self.function.variables = first_variable..self.module.variables.len() as u32;

        // A body that is never closed leaves its blocks open.
        while self.scopes.depth() > outer_depth {
            self.scopes.close();
        }
        self.referenced = outer_referenced;
        self.next_register = outer_next_register;
        self.function_id = outer_id;
        (mem::replace(&mut self.function, outer_function), result)
    }

    /// Reads the body into the parser's buffers, and copies it to the function if bodies are kept.
    fn function_body(&mut self, id: FunctionId) {
        swap_body_lists(&mut self.function, &mut self.buffers);
        self.body();
        if self.errors.is_empty()
            && self.function.is_kernel
            && let Some(error) = validate::check_result_loads(&self.module, &self.function, id)
        {
            self.errors.push(error);
        }
        swap_body_lists(&mut self.function, &mut self.buffers);
        self.function.instructions = drain_buffer(&mut self.buffers.instructions, self.bodies);
        self.function.operands = drain_buffer(&mut self.buffers.operands, self.bodies);
        self.function.members = drain_buffer(&mut self.buffers.members, self.bodies);
        self.function.labels = drain_buffer(&mut self.buffers.labels, self.bodies);
        self.function.debug_locs = drain_buffer(&mut self.buffers.debug_locs, self.bodies);
    }

    /// Reads the `;` of a function with no body. The assembler lets a `.func` go without.
    fn end_of_declaration(&mut self) -> Parsed {
        if self.eat(b';') {
            return Ok(());
        }
        let has_ended = self.starts_top_level_statement()
            || self.starts_declaration()
            || self.has_consumed_semicolon()
            || self.at_end();
        if has_ended && !self.function.is_kernel {
            Ok(())
        } else {
            Err(self.unknown_directive("`{` or `;`"))
        }
    }

    /// Whether the last token was a `;`, as it is when a head ends with a `.pragma`.
    fn has_consumed_semicolon(&self) -> bool {
        self.consumed().ends_with(';')
    }

    /// Reads the results, the name, the parameters and the directives. Gives the name.
    fn function_head(&mut self) -> Parsed<&'a str> {
        let is_kernel = self.function.is_kernel;
        if !is_kernel {
            self.function.results = self.parameters(Role::Result)?;
        }
        let (name, span) = self.identifier()?;
        if name.len() > MAX_NAME_BYTES {
            let message = format!("a function's name has at most {MAX_NAME_BYTES} characters");
            return Err(self.error(Limit, span, message));
        }
        self.function.name = name.to_owned();
        self.function.span = span;
        let role = if is_kernel { Role::KernelInput } else { Role::Input };
        self.function.inputs = self.parameters(role)?;
        self.function.parameter_key = validate::parameter_key(&self.module, &self.function);
        if !is_kernel {
            self.check_device_parameters();
        }
        self.function_directives()?;
        Ok(name)
    }

    /// Reads a list of parameters in parentheses, if there is one.
    fn parameters(&mut self, role: Role) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        if self.eat(b'(') && !self.eat(b')') {
            self.comma_separated(|parser| {
                parameters.push(parser.parameter(role)?);
                Ok(())
            })?;
            self.expect(b')')?;
        }
        Ok(parameters)
    }

    fn check_device_parameters(&mut self) {
        let span = self.function.span;
        let results = &self.function.results;
        if results.len() > 1 && results.iter().any(|it| matches!(it, Parameter::Variable(_))) {
            self.error(Declaration, span, "a function with several results returns them in `.reg`");
        }
        let has_no_length = |parameter: &Parameter| match *parameter {
            Parameter::Variable(id) => self.module.variable(id).bytes.is_none(),
            Parameter::Registers(..) => false,
        };
        if self.function.inputs.iter().rev().skip(1).any(has_no_length) {
            self.error(Declaration, span, "only the last parameter may be an array of no length");
        }
    }

    /// Declares the current function, whose id is `id`. Gives the id of its first declaration.
    fn declare_function(&mut self, name: &'a str, id: FunctionId) -> FunctionId {
        let span = self.function.span;
        let first = match self.scopes.declare_function(name, id) {
            None => id,
            Some(Entity::Function(earlier)) => {
                if self.check_redeclaration(earlier) {
                    earlier
                } else {
                    id
                }
            }
            Some(_) => {
                self.error(Duplicate, span, format!("{} is already declared", quoted(name)));
                id
            }
        };
        let is_extern = self.function.linkage == Linkage::Extern
            || self.module.function(first).linkage == Linkage::Extern;
        if self.function.is_defined && is_extern {
            self.error(Declaration, span, "an `.extern` function has no body");
        }
        // The module gets the head now, because the body may call its own function.
        self.module.functions[id.0 as usize] = self.function.clone();
        first
    }

    /// Says whether the current function may be the one that was declared earlier, or reports why not.
    fn check_redeclaration(&mut self, earlier: FunctionId) -> bool {
        let earlier = self.module.function(earlier);
        let current = &self.function;
        let is_alike = (current.linkage == earlier.linkage || current.linkage == Linkage::Internal)
            && current.is_kernel == earlier.is_kernel
            && current.parameter_key == earlier.parameter_key;
        let (class, complaint) = if earlier.is_defined || earlier.alias.is_some() {
            (Duplicate, "is already defined")
        } else if !is_alike {
            (Declaration, "does not match its earlier declaration")
        } else {
            return true;
        };
        self.error(class, current.span, format!("{} {complaint}", quoted(&current.name)));
        false
    }
}
