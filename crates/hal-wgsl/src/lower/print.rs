//! `debugPrintf`, which appends a record to the log that [`PrintFormat`] describes.

use hal_core::translate::{PrintFormat, SlotValue};
use hal_core::{AccessMode, Param, ParamKind, Result, Signature};
use hal_ir::{AtomicOp, BindingKind, Compute, Control, Emit, Scalar, Statement, Value};

use super::Lowering;
use crate::operation::{Arithmetic, Numbers};
use crate::types::{Count, Type};

/// The positions of the log's two counts, and of its first record.
const CLAIMED: u32 = 0;
const DROPPED: u32 = 1;
const RECORDS: u32 = 2;

impl Lowering<'_> {
    /// Adds the parameter that core fills with the log.
    pub(super) fn bind_log(&mut self, signature: &mut Signature) {
        let supply = SlotValue::Argument(signature.params.len());
        signature.params.push_mut(Param::new("log", ParamKind::Buffer)).access =
            AccessMode::ReadWrite;
        let ty = Type::array(Type::U32, Count::Runtime);
        self.log = Some(self.bind("log", BindingKind::Storage { writable: true }, supply, &ty));
    }

    pub(super) fn print(&mut self, format: &PrintFormat, arguments: &[Numbers]) -> Result<()> {
        let log = self.log.clone().ok_or_else(|| self.invalid())?;
        let builder = &mut self.builder;
        let mut words = vec![Value::uint(format.id as u32), Value::uint((format.id >> 32) as u32)];
        for argument in arguments {
            words.extend(builder.split_into_words(&argument.values));
        }
        let size = Value::uint(words.len() as u32);
        let length = builder.length_at(&log);
        let [claimed, dropped] = [CLAIMED, DROPPED].map(|word| builder.part(&log, word).address);

        // A full log is left alone, so that its count cannot wrap round.
        let before = builder.atomic(AtomicOp::Load, &claimed, Scalar::U32, &[]);
        let has_room = builder.less(before, length);
        let claim = builder.choose(
            has_room,
            |builder| vec![builder.atomic(AtomicOp::Add, &claimed, Scalar::U32, &[size])],
            |_| vec![length],
        );
        let start = builder.add(claim[0], Value::uint(RECORDS));
        let end = builder.add(start, size);
        let condition = builder.less_equal(end, length);
        let accept = builder.nested(|builder| {
            for (position, &word) in (0..).zip(&words) {
                let index = builder.add(start, Value::uint(position));
                let place = builder.element(&log, index);
                builder.store_at(place.address, word);
            }
        });
        let reject = builder.nested(|builder| {
            builder.atomic(AtomicOp::Add, &dropped, Scalar::U32, &[Value::uint(1)]);
        });
        builder.push(Statement::If { condition, accept, reject });
        Ok(())
    }
}
