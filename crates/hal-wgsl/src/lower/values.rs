//! Composite values: building, indexing, loading and storing them, whatever their size.

use hal_core::{ErrorKind, Result};
use hal_ir::{BindingKind, Compute, Space, Value};

use super::Lowering;
use super::item::{Item, Pointer};
use super::path::Bounds;
use crate::operation::{MAX_LOOSE_SCALARS, Numbers};
use crate::types::{Contents, Type};

/// CPU drivers keep a thread's variables on a stack, and crash when it overflows.
const MAX_PRIVATE_BYTES: u64 = 128 << 10;

impl Lowering<'_> {
    /// A variable of the open function, with no contents yet.
    pub(super) fn private(&mut self, name: &str, ty: &Type) -> Result<Pointer> {
        self.private_bytes = self.private_bytes.saturating_add(ty.layout().size);
        if self.private_bytes > MAX_PRIVATE_BYTES {
            let message = format!(
                "a thread's variables and copies of large values pass the limit of {MAX_PRIVATE_BYTES} bytes; use a buffer"
            );
            return Err(self.error(ErrorKind::ResourceLimit, &message));
        }
        Ok(self.builder.declare(name, Space::Private, ty))
    }

    /// A variable of the open function, with its first contents.
    pub(super) fn initialized(&mut self, name: &str, ty: &Type, initial: &Item) -> Result<Pointer> {
        let variable = self.private(name, ty)?;
        let is_zeroed = matches!(initial, Item::Zeros(_)) && !ty.has(Contents::FRAGMENT);
        if self.builder.target.limits_loop_trips && is_zeroed {
            self.builder.track_writes(&variable);
        }
        self.store(&variable, initial)?;
        Ok(variable)
    }

    /// A value in memory, where it can be indexed dynamically.
    pub(super) fn spill(&mut self, item: &Item) -> Result<Pointer> {
        Ok(match item {
            Item::Stored(pointer) | Item::Pointer(pointer) => pointer.clone(),
            // A large value has its numbers loose only if it is constant, which saves looking at them all.
            Item::Numbers(numbers)
                if !numbers.ty.has(Contents::FRAGMENT)
                    && (numbers.ty.scalars() > MAX_LOOSE_SCALARS || numbers.is_constant()) =>
            {
                self.table(numbers)
            }
            Item::Numbers(Numbers { ty, .. }) | Item::Zeros(ty) => {
                self.initialized("copy", ty, item)?
            }
            Item::Handle(_) | Item::Nothing => return Err(self.invalid()),
        })
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Item> {
        if pointer.ty.scalars() <= MAX_LOOSE_SCALARS {
            return Ok(Item::Numbers(self.builder.load_numbers(pointer)));
        }
        let copy = self.private("copy", &pointer.ty)?;
        self.builder.copy(&copy, Some(pointer));
        Ok(Item::Stored(copy))
    }

    pub(super) fn store(&mut self, pointer: &Pointer, item: &Item) -> Result<()> {
        match item {
            Item::Zeros(_) => self.builder.copy(pointer, None),
            Item::Numbers(numbers)
                if numbers.ty.scalars() <= MAX_LOOSE_SCALARS
                    || numbers.ty.has(Contents::FRAGMENT) =>
            {
                self.builder.store_numbers(pointer, &numbers.values);
            }
            _ => {
                let source = self.spill(item)?;
                self.builder.copy(pointer, Some(&source));
            }
        }
        Ok(())
    }

    /// The same contents at a place that takes any index, which Vulkan's push constants do not.
    fn indexable(&mut self, pointer: &Pointer) -> Result<Pointer> {
        let binding = self.builder.kernel.memory(pointer.address.memory).binding();
        if binding.is_none_or(|binding| binding.kind != BindingKind::Immediate) {
            return Ok(pointer.clone());
        }
        let copy = self.private("copy", &pointer.ty)?;
        let numbers = self.builder.load_numbers(pointer);
        self.builder.store_numbers(&copy, &numbers.values);
        Ok(copy)
    }

    pub(super) fn compose(&mut self, ty: &Type, components: &[Item]) -> Result<Item> {
        let is_constant =
            |component: &Item| matches!(component, Item::Numbers(it) if it.is_constant());
        if ty.scalars() > MAX_LOOSE_SCALARS && !components.iter().all(is_constant) {
            let copy = self.private("copy", ty)?;
            for (index, component) in (0..).zip(components) {
                let part = self.builder.part(&copy, index);
                self.store(&part, component)?;
            }
            return Ok(Item::Stored(copy));
        }
        self.builder.cost += ty.scalars() / MAX_LOOSE_SCALARS;
        self.visit(self.span)?;
        let mut values = Vec::new();
        for component in components {
            let Item::Numbers(numbers) = component else { return Err(self.invalid()) };
            values.extend(&*numbers.values);
        }
        Ok(Item::Numbers(Numbers::new(ty, values)))
    }

    /// The element of a value or a pointer. Indexing a pointer is no access yet, so that is not reported here.
    pub(super) fn element(&mut self, base: &Item, index: Value) -> Result<Item> {
        let index = self.builder.index(index);
        if let Item::Numbers(Numbers { ty, .. })
        | Item::Zeros(ty)
        | Item::Stored(Pointer { ty, .. }) = base
            && let Some(length) = ty.sequence().and_then(|sequence| sequence.count)
        {
            self.report_index(Bounds { index, length: Value::uint(length) });
        }
        self.access(base, index)
    }

    /// The member or the element at a `u32` index. The index of a member is a constant.
    pub(super) fn access(&mut self, base: &Item, index: Value) -> Result<Item> {
        let known = index.as_int().map(|known| known as u32);
        let ty = match base {
            Item::Pointer(pointer) | Item::Stored(pointer) => {
                let part = match known {
                    Some(known) => self.builder.part(pointer, known),
                    None => self
                        .indexable(pointer)
                        .map(|pointer| self.builder.element(&pointer, index))?,
                };
                return Ok(if let Item::Pointer(_) = base {
                    Item::Pointer(part)
                } else {
                    self.builder.view(part)
                });
            }
            Item::Numbers(Numbers { ty, .. }) | Item::Zeros(ty) => ty,
            Item::Handle(_) | Item::Nothing => return Err(self.invalid()),
        };
        let part = match (ty, known) {
            (Type::Struct(structure), Some(known)) => {
                structure.members.get(known as usize).map(|it| it.ty.clone())
            }
            _ => ty.sequence().map(|sequence| sequence.element),
        };
        let part = part.ok_or_else(|| self.invalid())?;
        let Item::Numbers(numbers) = base else { return Ok(Item::zeros(&part)) };
        Ok(match known {
            Some(known) => {
                self.builder.cost += part.scalars() / MAX_LOOSE_SCALARS;
                numbers.part(known as usize).map_or_else(|| Item::zeros(&part), Item::Numbers)
            }
            None if ty.scalars() <= 4 && matches!(part, Type::Scalar(_)) => {
                let choose = |chosen, (position, &value)| {
                    let is_meant = self.builder.equal(index, Value::uint(position));
                    self.builder.select(is_meant, value, chosen)
                };
                let zero = Value::zero(numbers.component(0).scalar());
                Item::scalar((0..).zip(&*numbers.values).fold(zero, choose))
            }
            None => {
                let stored = Item::Stored(self.spill(base)?);
                self.access(&stored, index)?
            }
        })
    }
}
