//! Branches and loops that the lowering itself needs.

use hal_ir::{Address, Compute, Control, MemoryId, Scalar, Space, Type, Value};

use super::builder::Builder;
use super::path::Path;

/// What one trip of a copy moves where trips are limited. Much more takes lavapipe long to compile.
const SCALARS_PER_TRIP: u64 = 32;

impl Control for Builder {
    fn new_local(&mut self, name: &str, ty: Type) -> Address {
        let local = self.local(name, ty.scalar());
        self.address(Path::at(local, 0), ty)
    }
}

impl Builder {
    /// Runs `body` for each `index` from `first` in steps of `step` while it is below `end`. `first` is
    /// below `step`, and `body` moves so many `scalars`.
    pub(super) fn for_each_index(
        &mut self,
        first: Value,
        end: u32,
        step: u32,
        scalars: u64,
        body: impl Fn(&mut Self, Value),
    ) {
        let wanted =
            if self.target.limits_loop_trips { SCALARS_PER_TRIP / scalars.max(1) } else { 1 };
        let indices_per_trip = (wanted as u32).min(end.div_ceil(step)).max(1);
        let stride = step * indices_per_trip;
        let trip = |builder: &mut Self, start: Value, is_tested: bool| {
            for position in 0..indices_per_trip {
                let index = builder.add(start, Value::uint(position * step));
                if is_tested && (position == 0 || end.is_multiple_of(stride)) {
                    body(builder, index);
                } else {
                    let is_inside = builder.less(index, Value::uint(end));
                    builder.when(is_inside, |builder| body(builder, index));
                }
            }
        };
        if end <= stride {
            trip(self, first, false);
        } else {
            self.count(first, Value::uint(end), stride, |builder, start| {
                trip(builder, start, true)
            });
        }
    }

    pub(super) fn local(&mut self, name: &str, ty: Scalar) -> MemoryId {
        *self.locals.push_mut(self.kernel.add_variable(name, Space::Private, ty.into(), 1))
    }

    pub(super) fn assign(&mut self, local: MemoryId, value: Value) {
        self.store_at(Path::at(local, 0), value);
    }

    pub(super) fn value_of(&mut self, local: MemoryId, ty: Scalar) -> Value {
        self.load_at(Path::at(local, 0), ty)
    }

    /// The sum of so many terms, each a weight and four floats.
    pub(super) fn sum(
        &mut self,
        count: Value,
        term: impl FnOnce(&mut Self, Value) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        let sums = [(); 4].map(|()| self.local("sum", Scalar::F32));
        // Adding to this keeps the sign of a zero.
        for sum in sums {
            self.assign(sum, Value::number(Scalar::F32, -0.0));
        }
        self.count(Value::uint(0), count, 1, |builder, index| {
            let (weight, values) = term(builder, index);
            for (sum, value) in sums.into_iter().zip(values) {
                let before = builder.value_of(sum, Scalar::F32);
                let share = builder.mul(weight, value);
                let after = builder.add(before, share);
                builder.assign(sum, after);
            }
        });
        sums.map(|sum| self.value_of(sum, Scalar::F32)).into()
    }
}
