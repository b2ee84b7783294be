//! The heads of kernels, functions and prototypes.

use super::lexer::Kind;
use super::scope::Entity;
use super::{Abandoned, Bodies, Parsed, Parser};
use crate::PtxBugClass::{Declaration, Duplicate, Limit};
use crate::finding::quoted;
use crate::ir::{Function, FunctionId, Linkage, Parameter, Role, Span};
use crate::limits::MAX_NAME_BYTES;
use crate::validate::{parameter_key, stray_result};

/// Directives of one kernel that exclude each other.
const CONFLICTS: [(&str, &str); 2] =
    [("maxntid", "reqntid"), ("maxclusterrank", "reqnctapercluster")];

impl<'a> Parser<'a> {
    /// Runs `read` with a new function as the current one, in a scope of its own.
    fn in_function<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> (FunctionId, Function, Parsed<T>) {
        let id = FunctionId(self.module.functions.len() as u32);
        self.module.functions.push(Function::default());
        let outer = (
            std::mem::take(&mut self.function),
            self.function_id.replace(id),
            std::mem::replace(&mut self.next_register, self.module_registers),
            std::mem::take(&mut self.mentioned),
        );
        let depth = self.scopes.depth();
        self.scopes.open();
        let first_variable = self.module.variables.len() as u32;
        let result = read(self);
        self.function.variables = first_variable..self.module.variables.len() as u32;
        while self.scopes.depth() > depth {
            self.scopes.close();
        }
        let function = std::mem::take(&mut self.function);
        (self.function, self.function_id, self.next_register, self.mentioned) = outer;
        (id, function, result)
    }

    /// `.entry` or `.func`. Only one at the top level may have a body.
    pub(super) fn function(&mut self, linkage: Linkage) -> Parsed {
        let is_kernel = self.word() == "entry";
        let is_nested = self.function_id.is_some();
        self.advance();
        self.attributes()?;
        let (new, function, id) = self.in_function(|parser| {
            (parser.function.is_kernel, parser.function.linkage) = (is_kernel, linkage);
            let name = parser.head()?;
            parser.function.is_defined = !is_nested && parser.at(b'{');
            let id = parser.register_function(name);
            if parser.function.is_defined {
                parser.body_in_spare_lists();
            } else if !parser.eat(b';')
                && (is_kernel
                    || !(parser.starts_top_level_statement()
                        || parser.starts_declaration()
                        || parser.ended_with_semicolon()
                        || parser.token.kind == Kind::End))
            {
                return Err(parser.unknown_directive("`{` or `;`"));
            }
            Ok(id)
        });
        let id = id?;
        if id != new && function.is_defined {
            // Calls refer to the first declaration, and the body's variables to the definition.
            let earlier = &mut self.module.functions[id.0 as usize];
            earlier.alias = Some(new);
        }
        self.module.functions[new.0 as usize] = function;
        Ok(())
    }

    fn body_in_spare_lists(&mut self) {
        macro_rules! lending {
            ($($list:ident),*) => {
                $(self.function.$list = std::mem::take(&mut self.spare.$list);)*
                self.body();
                if self.errors.is_empty() && self.function.is_kernel {
                    self.errors.extend(stray_result(&self.module, &self.function, self.function_id));
                }
                $(
                    self.spare.$list = std::mem::take(&mut self.function.$list);
                    if self.bodies == Bodies::Keep {
                        self.function.$list = self.spare.$list.to_vec();
                    }
                    self.spare.$list.clear();
                )*
            };
        }
        lending!(instructions, operands, members, labels, debug_locs);
    }

    /// A `.pragma` brings its own semicolon.
    fn ended_with_semicolon(&self) -> bool {
        self.source[..self.previous_end as usize].ends_with(';')
    }

    /// Everything between `.entry`, `.func` or `.callprototype` and the body. Gives the name.
    fn head(&mut self) -> Parsed<&'a str> {
        let is_kernel = self.function.is_kernel;
        if !is_kernel {
            self.function.results = self.parameters(Role::Result)?;
        }
        let (name, span) = self.name()?;
        if name.len() > MAX_NAME_BYTES {
            return Err(self.error(
                Limit,
                span,
                format!("a function's name has at most {MAX_NAME_BYTES} characters"),
            ));
        }
        (self.function.name, self.function.span) = (name.to_owned(), span);
        self.function.inputs =
            self.parameters(if is_kernel { Role::KernelInput } else { Role::Input })?;
        self.function.parameter_key = parameter_key(&self.module, &self.function);
        let is_variable = |parameter: &Parameter| matches!(parameter, Parameter::Variable(_));
        if self.function.results.len() > 1 && self.function.results.iter().any(is_variable) {
            self.error(Declaration, span, "a function with several results returns them in `.reg`");
        }
        let has_no_length = |parameter: &Parameter| matches!(*parameter, Parameter::Variable(id) if self.module.variable(id).bytes.is_none());
        if !is_kernel && self.function.inputs.iter().rev().skip(1).any(has_no_length) {
            self.error(Declaration, span, "only the last parameter may be an array of no length");
        }
        self.directives()?;
        Ok(name)
    }

    fn parameters(&mut self, role: Role) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        if self.eat(b'(') && !self.eat(b')') {
            self.separated(|parser| {
                parser.parameter(role).map(|parameter| parameters.push(parameter))
            })?;
            self.expect(b')')?;
        }
        Ok(parameters)
    }

    fn directives(&mut self) -> Parsed {
        let mut seen = foldhash::HashSet::default();
        loop {
            let (word, span) = (self.word(), self.token.span);
            // How many numbers it takes at most, and what it needs.
            let (numbers, requirement) = match (word, self.function.is_kernel) {
                ("pragma", _) => {
                    self.pragma()?;
                    continue;
                }
                ("language", _) => {
                    self.require("9.3");
                    self.advance();
                    self.separated(|parser| match parser.token.kind {
                        Kind::String => parser.string().map(drop),
                        _ => parser.natural().map(drop),
                    })?;
                    continue;
                }
                ("maxntid", true) => (3, "1.3"),
                ("reqntid", true) => (3, "2.1"),
                ("maxnreg", true) => (1, "1.3"),
                ("minnctapersm", true) => (1, "2.0"),
                ("maxnctapersm", true) => (1, "<2.1"),
                ("reqnctapercluster", true) => (3, "7.8/90"),
                ("maxclusterrank", true) => (1, "7.8/90"),
                ("explicitcluster", true) => (0, "7.8/90"),
                ("blocksareclusters", true) => (0, "9.0/90"),
                ("minperctamemory", true) => (1, "9.4/80"),
                ("noreturn", false) => (0, "6.4/30"),
                ("abi_preserve" | "abi_preserve_control", false) => (1, "9.0/80"),
                _ if !word.is_empty()
                    && !self.starts_top_level_statement()
                    && self.excuse(span) =>
                {
                    (3, "")
                }
                _ => break,
            };
            self.require(requirement);
            self.advance();
            let mut sizes = [1; 3];
            for (index, size) in sizes.iter_mut().enumerate().take(numbers) {
                let is_absent = if index == 0 {
                    requirement.is_empty() && self.token.kind != Kind::Number
                } else {
                    !self.eat(b',')
                };
                if is_absent {
                    break;
                }
                *size = self.natural()?.try_into().unwrap_or(u32::MAX);
            }
            seen.insert(word);
            self.directive(word, self.since(span), sizes, &seen);
        }
        if seen.contains("blocksareclusters")
            && !(seen.contains("reqntid") && seen.contains("reqnctapercluster"))
        {
            self.error(
                Declaration,
                self.function.span,
                "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`",
            );
        }
        Ok(())
    }

    fn directive(
        &mut self,
        word: &str,
        span: Span,
        sizes: [u32; 3],
        seen: &foldhash::HashSet<&str>,
    ) {
        match word {
            "maxntid" => self.function.max_block = Some(sizes),
            "reqntid" => self.function.required_block = Some(sizes),
            "noreturn" if !self.function.results.is_empty() => {
                self.error(Declaration, span, "a function with results cannot be `.noreturn`");
            }
            _ => {}
        }
        if sizes.contains(&0) && matches!(word, "maxntid" | "reqntid" | "maxnreg" | "minnctapersm")
        {
            self.error(Declaration, span, format!("`.{word}` cannot be zero"));
        }
        for (a, b) in CONFLICTS {
            if (word == a || word == b) && seen.contains(a) && seen.contains(b) {
                self.error(
                    Declaration,
                    span,
                    format!("a kernel cannot have both `.{a}` and `.{b}`"),
                );
            }
        }
    }

    /// Declares the current function, and gives the id that calls will use.
    fn register_function(&mut self, name: &'a str) -> FunctionId {
        let id = FunctionId(self.function_id.map_or(0, |id| id.0));
        let head = self.function.clone();
        let span = head.span;
        let mut first = id;
        match self.scopes.declare_function(name, Entity::Function(id)) {
            Ok(()) => {}
            Err(Entity::Function(earlier_id)) => {
                let earlier = self.module.function(earlier_id);
                let keeps_linkage =
                    head.linkage == earlier.linkage || head.linkage == Linkage::Internal;
                if earlier.is_defined || earlier.alias.is_some() {
                    self.error(Duplicate, span, format!("{} is already defined", quoted(name)));
                } else if !keeps_linkage
                    || earlier.is_kernel != head.is_kernel
                    || earlier.parameter_key != head.parameter_key
                {
                    self.error(
                        Declaration,
                        span,
                        format!("{} does not match its earlier declaration", quoted(name)),
                    );
                } else {
                    first = earlier_id;
                }
            }
            Err(_) => {
                self.error(Duplicate, span, format!("{} is already declared", quoted(name)));
            }
        }
        if head.is_defined
            && (head.linkage == Linkage::Extern
                || self.module.function(first).linkage == Linkage::Extern)
        {
            self.error(Declaration, span, "an `.extern` function has no body");
        }
        // A body may call its own function.
        self.module.functions[id.0 as usize] = head;
        first
    }

    /// `.callprototype`, after its label.
    pub(super) fn prototype(&mut self) -> Parsed<FunctionId> {
        self.require("2.1/20");
        self.advance();
        let (id, prototype, name) = self.in_function(Self::head);
        self.module.functions[id.0 as usize] = Function { linkage: Linkage::Extern, ..prototype };
        name?;
        if !self.ended_with_semicolon() {
            self.expect(b';')?;
        }
        Ok(id)
    }

    pub(super) fn device_function(&mut self) -> Parsed<FunctionId> {
        let (name, span) = self.name()?;
        match self.scopes.find(name) {
            Some((Entity::Function(id), _)) if !self.module.function(id).is_kernel => Ok(id),
            Some((Entity::Broken, _)) => Err(Abandoned),
            Some(_) => {
                Err(self.error(Declaration, span, format!("{} is not a `.func`", quoted(name))))
            }
            None => Err(self.undeclared(name, span)),
        }
    }

    pub(super) fn alias(&mut self) -> Parsed {
        self.require("6.3/30");
        let start = self.advance().span;
        let alias = self.device_function()?;
        self.expect(b',')?;
        let original = self.device_function()?;
        let (new, old) = (self.module.function(alias), self.module.function(original));
        if new.is_defined
            || new.alias.is_some()
            || alias == original
            || new.parameter_key != old.parameter_key
        {
            let message =
                "an alias is only declared, and has the parameters of the function that it names";
            self.error(Declaration, self.since(start), message);
        } else {
            self.module.functions[alias.0 as usize].alias = Some(original);
        }
        self.expect(b';')
    }
}
