//! Composite values: building, indexing, loading and storing them, whatever their size.

use std::rc::Rc;

use hal_core::{ErrorKind, Result};
use hal_ir::{BindingKind, Emit, Space, Value};

use super::Lowering;
use super::item::{Item, MAX_LOOSE_SCALARS, Numbers, Pointer};
use crate::types::{Shape, Type};

/// CPU drivers keep a thread's variables on a stack, and crash when it overflows.
const MAX_PRIVATE_BYTES: u64 = 128 << 10;
const MAX_CONSTANT_SCALARS: u64 = 1 << 18;

impl Lowering<'_> {
    /// A variable of the open function, with no contents yet.
    pub(super) fn private(&mut self, name: &str, ty: &Rc<Type>) -> Result<Pointer> {
        self.private_bytes = self.private_bytes.saturating_add(ty.size);
        if self.private_bytes > MAX_PRIVATE_BYTES {
            let message = format!(
                "a thread's variables and copies of large values pass the limit of {MAX_PRIVATE_BYTES} bytes; use a buffer"
            );
            return Err(self.error(ErrorKind::ResourceLimit, &message));
        }
        Ok(self.builder.declare(name, Space::Private, ty))
    }

    /// A variable of the open function, with its first contents.
    pub(super) fn initialized(
        &mut self,
        name: &str,
        ty: &Rc<Type>,
        initial: &Item,
    ) -> Result<Pointer> {
        let variable = self.private(name, ty)?;
        if self.builder.target.limits_loop_trips && matches!(initial, Item::Zeros(_)) {
            self.builder.track_writes(&variable);
        }
        self.store(&variable, initial)?;
        Ok(variable)
    }

    /// A value in memory, where it can be indexed dynamically.
    pub(super) fn spill(&mut self, item: &Item) -> Result<Pointer> {
        Ok(match item {
            Item::Stored(pointer) | Item::Pointer(pointer) => pointer.clone(),
            Item::Numbers(numbers) if numbers.is_constant() => {
                self.builder.cost += numbers.ty.scalars / MAX_LOOSE_SCALARS;
                let key = (numbers.values.clone(), Rc::as_ptr(&numbers.ty));
                self.tables
                    .entry(key)
                    .or_insert_with(|| self.builder.declare_table(numbers))
                    .clone()
            }
            Item::Numbers(Numbers { ty, .. }) | Item::Zeros(ty) => {
                self.initialized("copy", ty, item)?
            }
            Item::Handle(_) => return Err(self.invalid()),
        })
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Item> {
        if pointer.ty.scalars <= MAX_LOOSE_SCALARS {
            return Ok(Item::Numbers(self.builder.load_numbers(pointer)));
        }
        let copy = self.private("copy", &pointer.ty)?;
        self.builder.copy(&copy, Some(pointer));
        Ok(Item::Stored(copy))
    }

    pub(super) fn store(&mut self, pointer: &Pointer, item: &Item) -> Result<()> {
        match item {
            Item::Zeros(_) => self.builder.copy(pointer, None),
            Item::Numbers(numbers) if numbers.ty.scalars <= MAX_LOOSE_SCALARS => {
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

    pub(super) fn compose(&mut self, ty: Rc<Type>, components: &[Item]) -> Result<Item> {
        let is_constant = components.iter().all(|component| match component {
            Item::Numbers(numbers) => numbers.is_constant(),
            other => matches!(other, Item::Zeros(_)),
        });
        if ty.scalars > MAX_LOOSE_SCALARS && !is_constant {
            let copy = self.private("copy", &ty)?;
            for (index, component) in (0..).zip(components) {
                let part = self.builder.part(&copy, index);
                self.store(&part, component)?;
            }
            return Ok(Item::Stored(copy));
        }
        if ty.scalars > MAX_CONSTANT_SCALARS {
            let message = format!(
                "a constant passes the limit of {MAX_CONSTANT_SCALARS} numbers; use a buffer"
            );
            return Err(self.error(ErrorKind::ResourceLimit, &message));
        }
        self.builder.cost += ty.scalars / MAX_LOOSE_SCALARS;
        let mut values = Vec::new();
        for component in components {
            match component {
                Item::Numbers(numbers) => values.extend(&*numbers.values),
                Item::Zeros(ty) => values.extend(&*Numbers::zeros(ty).values),
                _ => return Err(self.invalid()),
            }
        }
        if values.len() as u64 != ty.scalars {
            return Err(self.invalid());
        }
        Ok(Item::Numbers(Numbers { ty, values: values.into() }))
    }

    /// The member or element of a value or pointer. The index of a member is a constant.
    pub(super) fn access(&mut self, base: &Item, index: Value) -> Result<Item> {
        let index = self.builder.index(index);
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
            Item::Handle(_) => return Err(self.invalid()),
        };
        let (part, first) = match (&ty.shape, known) {
            (Shape::Struct(members), Some(known)) => {
                let member = members.get(known as usize).ok_or_else(|| self.invalid())?;
                (&member.ty, Some(member.first_scalar))
            }
            (Shape::Sequence { element, .. }, _) => {
                (element, known.map(|known| u64::from(known).saturating_mul(element.scalars)))
            }
            _ => return Err(self.invalid()),
        };
        let Item::Numbers(numbers) = base else { return Ok(Item::zeros(part)) };
        Ok(match first {
            Some(first) if first >= ty.scalars => Item::zeros(part),
            Some(first) => {
                let values = numbers.values[first as usize..][..part.scalars as usize].into();
                Item::Numbers(Numbers { ty: part.clone(), values })
            }
            None if ty.scalars <= 4 && matches!(part.shape, Shape::Scalar(_)) => {
                let choose = |chosen, (position, &value)| {
                    let is_meant = self.builder.equal(index, Value::uint(position));
                    self.builder.select(is_meant, value, chosen)
                };
                Item::scalar(
                    (0..).zip(&*numbers.values).fold(Value::zero(numbers.scalar()), choose),
                )
            }
            None => {
                let stored = Item::Stored(self.spill(base)?);
                self.access(&stored, index)?
            }
        })
    }
}
