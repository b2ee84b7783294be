//! The functions that a driver gives kernels: `printf`, `malloc`, `free` and `assert`.

use std::io::{Write, stdout};

use fish_printf::{Arg, locale::C_LOCALE, sprintf_locale};
use hal_ptx_ir::PtxBugClass::OutOfBounds;
use hal_ptx_ir::finding::quoted;
use hal_ptx_ir::semantics::{Mask, lanes};

use super::Run;
use super::report::{Finding, Ran};
use crate::decode::op::{Call, SystemCall};
use crate::memory::Heap;
use crate::sanitize::Origin;

/// A longer string is cut, and a wider field is printed as its specifier.
const MAX_TEXT_BYTES: u64 = 1 << 20;

impl Run<'_> {
    pub(super) fn system_call(&mut self, function: SystemCall, call: &Call, active: Mask) -> Ran {
        let heap = &self.context.machine.heap;
        self.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.changes += 1);
        for lane in lanes(active) {
            let mut argument =
                |index| call.arguments.get(index).map_or(0, |&home| self.fetch(home, lane));
            let [first, second, third] = [0, 1, 2].map(&mut argument);
            let result = match function {
                SystemCall::Printf => self.print(lane, first, second)?,
                SystemCall::Malloc => heap.malloc(first, self.sanitizer.is_some()),
                SystemCall::Free if first == 0 || heap.free(first) => {
                    self.commons.reached.remove(&Heap::region_of(first));
                    0
                }
                SystemCall::Free => {
                    let (thread, place) = (self.thread_name(lane), self.place());
                    let message = format!(
                        "{thread} frees {first:#x}, which is no block from `malloc`, at {place}"
                    );
                    return Err(Finding::new(OutOfBounds, self.pc, message).into());
                }
                SystemCall::AssertFail => {
                    let (claim, file) = (self.string(lane, first)?, self.string(lane, second)?);
                    let (claim, source) =
                        (quoted(&claim), quoted(&format!("{file}:{}", third as u32)));
                    return Err(
                        self.stop(lane, format_args!("fails the assertion {claim} of {source}"))
                    );
                }
            };
            for &home in &call.results {
                self.deposit(home, lane, result);
                self.mark_home(home, lane, Origin::DEFINED);
            }
        }
        Ok(())
    }

    fn string(&mut self, lane: usize, address: u64) -> Ran<String> {
        let mut bytes = Vec::new();
        for offset in 0..MAX_TEXT_BYTES {
            match self.read(lane, address.wrapping_add(offset), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Gives how many arguments it took. They lie one after another from `next`, each aligned.
    fn print(&mut self, lane: usize, format: u64, mut next: u64) -> Ran<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let (format, mut text, mut count) = (self.string(lane, format)?, String::new(), 0);
        let mut take = |run: &mut Self, bytes: u32| {
            let address = next.wrapping_add(u64::from(bytes) - 1) & !(u64::from(bytes) - 1);
            (next, count) = (address.wrapping_add(bytes.into()), count + 1);
            run.read(lane, address, bytes)
        };
        let mut rest = &*format;
        while let Some((before, after)) = rest.split_once('%') {
            let sized = after.trim_start_matches(|letter| "-+ #0123456789.*".contains(letter));
            let last = sized.trim_start_matches(['h', 'l', 'L', 'j', 'z', 't']);
            let (field, size) =
                (&after[..after.len() - sized.len()], &sized[..sized.len() - last.len()]);
            let conversion;
            (conversion, rest) = last.split_at(last.ceil_char_boundary(1));
            let mut field = field.to_owned();
            while field.contains('*') {
                field = field.replacen('*', &(take(self, 4)? as i32).to_string(), 1);
            }
            let bits = match size {
                "" => 32,
                "h" => 16,
                "hh" => 8,
                _ => 64,
            };
            let mut integer = |run: &mut Self| Ran::Ok(take(run, bits.max(32) / 8)? << (64 - bits));
            let (specifier, argument) = match conversion {
                "d" | "i" => (conversion, Arg::SInt(integer(self)? as i64 >> (64 - bits), 64)),
                "u" | "o" | "x" | "X" => (conversion, Arg::UInt(integer(self)? >> (64 - bits))),
                "c" => (conversion, Arg::UInt(take(self, 4)? & 0xff)),
                "f" | "F" | "e" | "E" | "g" | "G" | "a" | "A" => {
                    (conversion, Arg::Float(f64::from_bits(take(self, 8)?)))
                }
                "p" => ("s", Arg::String(format!("{:#x}", take(self, 8)?))),
                "s" => match take(self, 8)? {
                    0 => ("s", Arg::Str("(null)")),
                    address => ("s", Arg::String(self.string(lane, address)?)),
                },
                "%" => ("s", Arg::Str("%")),
                _ => ("?", Arg::UInt(0)),
            };
            text += before;
            let is_modest = field.split(|letter: char| !letter.is_ascii_digit()).all(|number| {
                number.is_empty()
                    || number.parse().is_ok_and(|number: u64| number <= MAX_TEXT_BYTES)
            });
            let specifier = format!("%{field}{specifier}");
            if !is_modest
                || sprintf_locale(&mut text, &*specifier, &C_LOCALE, &mut [argument]).is_err()
            {
                text += &format!("%{field}{size}{conversion}");
            }
        }
        text += rest;
        // As in C, output that cannot be written is no fault of the kernel's.
        let mut out = stdout().lock();
        _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
        Ok(count)
    }
}
