//! Declarations at module scope.

use super::Parser;
use super::ast::AttributeName::{self, *};
use super::ast::{self, Attributes, Declaration, DeclarationKind, Field, Function, Visibility};
use super::attribute::allow_only;
use crate::diagnostic::{Checked, ensure, error, over_limit};
use crate::source::Span;

const MAX_PARAMETERS: usize = 255;

const ON_FUNCTION: &[AttributeName] =
    &[Compute, Vertex, Fragment, WorkgroupSize, MustUse, Diagnostic];
const ON_PARAMETER: &[AttributeName] = &[Builtin, Location, Interpolate, Invariant];
const ON_MEMBER: &[AttributeName] =
    &[Align, Size, Builtin, Location, BlendSrc, Interpolate, Invariant];

impl Parser<'_> {
    pub(super) fn declaration(&mut self) -> Checked<Declaration> {
        let first_path = self.module.paths.len();
        self.filtered(|parser, attributes| {
            if parser.is_at_import() {
                return Err(error(parser.token().span, "imports must come before all else"));
            }
            let visibility = if parser.accept("public") {
                Visibility::Public
            } else if parser.accept("private") {
                Visibility::Private
            } else {
                Visibility::Package
            };
            let (name, kind) = parser.declaration_kind(&attributes)?;
            let paths = first_path..parser.module.paths.len();
            Ok(Declaration { kind, name, attributes, visibility, paths })
        })
    }

    fn declaration_kind(&mut self, attributes: &Attributes) -> Checked<(Span, DeclarationKind)> {
        let keyword = self.peek();
        let allowed = match keyword {
            "fn" => ON_FUNCTION,
            "var" => &[Group, Binding],
            "override" => &[Id],
            "const" | "alias" | "struct" | "const_assert" => &[],
            "enable" | "requires" | "diagnostic" => {
                let message = format!("`{keyword}` must come before all declarations");
                return Err(error(self.token().span, message));
            }
            "let" => {
                let misplaced = error(self.token().span, "`let` can only be used in a function");
                return Err(misplaced.help("use `const`"));
            }
            _ => {
                let keywords = ["fn", "var", "override", "const", "alias", "struct", "import"];
                return Err(self.expected("a declaration").suggest(keyword, keywords));
            }
        };
        allow_only(attributes, allowed, &format!("this `{keyword}`"))?;
        let keyword_span = self.advance();
        let declared = match keyword {
            "fn" => return Ok((self.name()?, DeclarationKind::Function(self.function()?))),
            "struct" => return Ok((self.name()?, DeclarationKind::Struct(self.members()?))),
            "const_assert" => (keyword_span, DeclarationKind::Assertion(self.expression()?)),
            "alias" => {
                let name = self.name()?;
                self.expect("=")?;
                (name, DeclarationKind::Alias(self.templated_name()?))
            }
            _ => {
                let binding = self.binding(keyword)?;
                let kind = match keyword {
                    "var" => DeclarationKind::Var,
                    "override" => DeclarationKind::Override,
                    _ => DeclarationKind::Const,
                };
                (binding.name, kind(binding))
            }
        };
        self.expect(";")?;
        Ok(declared)
    }

    /// Parses what follows a `keyword` that declares a value or a variable.
    pub(super) fn binding(&mut self, keyword: &str) -> Checked<ast::Binding> {
        let template = if keyword == "var" { self.template_list()? } else { Vec::new() };
        let name = self.name()?;
        let ty = self.accept(":").then(|| self.templated_name()).transpose()?;
        if matches!(keyword, "const" | "let") && self.peek() != "=" {
            return Err(self.expected(&format!("`=` and the value of this `{keyword}`")));
        }
        let initializer = self.accept("=").then(|| self.expression()).transpose()?;
        ensure(ty.is_some() || initializer.is_some(), name, "this needs a type or a value")?;
        Ok(ast::Binding { template, name, ty, initializer })
    }

    fn field(&mut self, allowed: &[AttributeName], what: &str) -> Checked<Field> {
        let attributes = self.attributes()?;
        allow_only(&attributes, allowed, what)?;
        let name = self.name()?;
        self.expect(":")?;
        Ok(Field { attributes, name, ty: self.templated_name()? })
    }

    fn members(&mut self) -> Checked<Vec<Field>> {
        self.expect("{")?;
        self.nonempty_list("}", "a member", |parser| parser.field(ON_MEMBER, "a member"))
    }

    fn function(&mut self) -> Checked<Function> {
        self.expect("(")?;
        let parameters = self.list(")", |parser| parser.field(ON_PARAMETER, "a parameter"))?;
        if let Some(surplus) = parameters.get(MAX_PARAMETERS) {
            let message = format!("a function passes the limit of {MAX_PARAMETERS} parameters");
            return Err(over_limit(surplus.name, message));
        }
        let mut result_attributes = Attributes::default();
        let mut result = None;
        if self.accept("->") {
            result_attributes = self.attributes()?;
            allow_only(&result_attributes, ON_PARAMETER, "a result")?;
            result = Some(self.templated_name()?);
        }

        // The parameters share one scope with the statements of the body.
        self.scopes.take_locals();
        let outside = self.scopes.open();
        for parameter in &parameters {
            self.scopes.declare(self.text(parameter.name), parameter.name)?;
        }
        let body = self.braced(Self::statements)?;
        self.scopes.close_to(outside);
        let locals = self.scopes.take_locals();
        Ok(Function { parameters, result, result_attributes, body, locals })
    }
}
