//! Variables, and which types each address space holds.

use std::sync::Arc;

use super::Checker;
use crate::diagnostic::{Checked, ensure, error};
use crate::source::Span;
use crate::syntax::ast::{self, AttributeName, Attributes};
use crate::tree::{Expression, Stage, Variable};
use crate::types::{Access, AddressSpace, Contents, Type, View};

impl Checker<'_> {
    /// A view of `store` in the address space and with the access mode that are written.
    pub(super) fn view(
        &self,
        space: &ast::Expression,
        access: Option<&ast::Expression>,
        store: Type,
    ) -> Checked<View> {
        let space: AddressSpace = self.enumerant(space, "an address space")?;
        let Some(written) = access else {
            return Ok(View { space, access: space.default_access(), store });
        };
        let access = self.enumerant(written, "an access mode")?;
        ensure(
            space == AddressSpace::Storage,
            written.span,
            "only `storage` takes an access mode",
        )?;
        ensure(access != Access::Write, written.span, "`storage` is `read` or `read_write`")?;
        Ok(View { space, access, store })
    }

    /// Refuses a store type that no pointer into its address space can have.
    pub(super) fn check_pointee(&self, view: &View, span: Span) -> Checked {
        use AddressSpace::*;
        let View { space, access, store } = view;
        let is_buffer = matches!(store, Type::Buffer(_));
        let forbidden = match space {
            Function | Private => {
                return self.require_constructible(store, span, &format!("be in `{space}` memory"));
            }
            Workgroup => Contents::empty(),
            Storage if *access == Access::ReadWrite => Contents::BOOL | Contents::OVERRIDE_SIZE,
            Storage | Uniform => Contents::BOOL | Contents::OVERRIDE_SIZE | Contents::ATOMIC,
            Immediate => Contents::all(),
        };
        let opaque = if is_buffer { Contents::empty() } else { Contents::OPAQUE };
        let tiles = if *space == Workgroup { Contents::empty() } else { Contents::TILE };
        let why = match store.layout().contents & (forbidden | opaque | tiles | Contents::FRAGMENT)
        {
            found if found.is_empty() => return Ok(()),
            found if found.contains(Contents::FRAGMENT) => {
                "it is spread over threads; store it into an array"
            }
            found if found.contains(Contents::TILE) => "tiles live in `workgroup` memory",
            found if found.contains(Contents::OPAQUE) => "it is not data",
            found if found.contains(Contents::BOOL) => {
                "the host has no layout for `bool`; use `u32`"
            }
            found if found.contains(Contents::ATOMIC) => {
                "atomics need `workgroup` or `storage, read_write`"
            }
            found if found.contains(Contents::ARRAY) => "it has an array; use a `uniform`",
            _ => "an override sets its size",
        };
        Err(error(span, format!("`{store}` cannot be in `{space}` memory: {why}")))
    }

    /// The view of a variable, with its initializer. With no template it is in the `default` space.
    pub(super) fn variable_view(
        &mut self,
        binding: &ast::Binding,
        default: AddressSpace,
    ) -> Checked<(Arc<View>, Option<Expression>)> {
        let (store, initializer) = self.typed_initializer(binding)?;
        let view = match &binding.template[..] {
            [] => View { space: default, access: default.default_access(), store },
            [_, _, surplus, ..] => {
                return Err(error(surplus.span, "`var` takes an address space and an access mode"));
            }
            [space, access @ ..] => self.view(space, access.first(), store)?,
        };
        Ok((Arc::new(view), initializer))
    }

    pub(super) fn module_variable(
        &mut self,
        binding: &ast::Binding,
        attributes: &Attributes,
    ) -> Checked<Variable> {
        let name = binding.name;
        let (view, initializer) = self.variable_view(binding, AddressSpace::Uniform)?;
        let View { space, store, .. } = &*view;
        if store.is_handle() {
            ensure(
                binding.template.is_empty(),
                name,
                "a texture or a sampler has no address space",
            )?;
        } else {
            let help = "write `var<private>`, `var<workgroup>`, `var<uniform>` or `var<storage>`";
            if binding.template.is_empty() || *space == AddressSpace::Function {
                return Err(
                    error(name, "this variable needs an address space of the module").help(help)
                );
            }
            let written = binding.ty.as_ref().map_or(name, |ty| ty.span);
            self.check_pointee(&view, written)?;
            let is_sized = *space == AddressSpace::Storage || !store.has(Contents::RUNTIME_SIZE);
            ensure(is_sized, written, "only a `storage` variable can be runtime-sized")?;
        }
        if let Some(value) = &initializer {
            let is_private = *space == AddressSpace::Private;
            ensure(
                is_private,
                value.span,
                "only a `private` variable can have an initializer here",
            )?;
            self.require_stage(value, Stage::Override)?;
        }

        let group = self.attribute_number(attributes, AttributeName::Group)?;
        let number = self.attribute_number(attributes, AttributeName::Binding)?;
        let binding = group.zip(number);
        if matches!(space, AddressSpace::Uniform | AddressSpace::Storage) {
            ensure(binding.is_some(), name, "a resource needs both `@group` and `@binding`")?;
        } else {
            ensure(
                group.or(number).is_none(),
                name,
                "only a resource has `@group` and `@binding`",
            )?;
        }
        Ok(Variable { name, view, binding, initializer })
    }
}
