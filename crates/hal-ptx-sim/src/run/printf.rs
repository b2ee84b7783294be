//! CUDA's `vprintf`, which prints to the host's standard output.

use std::io::{Write, stdout};

use fish_printf::{Arg, locale::C_LOCALE, sprintf_locale};

use super::executor::Executor;
use crate::finding::RunResult;

/// A conversion with a greater width or precision is printed as its own specification.
const MAX_FIELD_WIDTH: u64 = 1 << 20;

/// What follows a `%`, such as `-8.3`, `l` and `d`.
struct Specification<'a> {
    /// The flags, the width and the precision.
    field: &'a str,
    /// The size of the argument.
    length: &'a str,
    conversion: &'a str,
}

impl<'a> Specification<'a> {
    /// Returns the one at the start of some text, and the text after it.
    fn parse(text: &'a str) -> (Self, &'a str) {
        let split_prefix = |text: &'a str, letters: &str| {
            text.split_at(text.find(|letter| !letters.contains(letter)).unwrap_or(text.len()))
        };
        let (field, rest) = split_prefix(text, "-+ #0123456789.*");
        let (length, rest) = split_prefix(rest, "hlLjzt");
        let (conversion, rest) = rest.split_at(rest.ceil_char_boundary(1));
        (Self { field, length, conversion }, rest)
    }

    fn integer_bits(&self) -> u32 {
        match self.length {
            "" => 32,
            "h" => 16,
            "hh" => 8,
            _ => 64,
        }
    }
}

fn is_modest(field: &str) -> bool {
    let mut numbers =
        field.split(|letter: char| !letter.is_ascii_digit()).filter(|it| !it.is_empty());
    numbers.all(|digits| digits.parse().is_ok_and(|number: u64| number <= MAX_FIELD_WIDTH))
}

/// One lane's arguments. They lie one after another in memory, each aligned to its size.
struct Arguments<'e, 'a> {
    executor: &'e mut Executor<'a>,
    lane: usize,
    next_address: u64,
    taken: u64,
}

impl Arguments<'_, '_> {
    fn take(&mut self, bytes: u32) -> RunResult<u64> {
        let low_bits = u64::from(bytes) - 1;
        let address = self.next_address.wrapping_add(low_bits) & !low_bits;
        self.next_address = address.wrapping_add(bytes.into());
        self.taken += 1;
        self.executor.read_generic(self.lane, address, bytes)
    }

    /// Takes the argument of a conversion, and returns it with the conversion that prints it on the host.
    fn convert<'s>(
        &mut self,
        specification: &Specification<'s>,
    ) -> RunResult<(&'s str, Arg<'static>)> {
        let conversion = specification.conversion;
        let bits = specification.integer_bits();
        // A narrow integer is passed as an `int`.
        let integer_bytes = bits.max(32) / 8;
        let spare_bits = 64 - bits;
        Ok(match conversion {
            "d" | "i" => {
                let value = (self.take(integer_bytes)? << spare_bits) as i64 >> spare_bits;
                (conversion, Arg::SInt(value, 64))
            }
            "u" | "o" | "x" | "X" => {
                (conversion, Arg::UInt(self.take(integer_bytes)? & u64::MAX >> spare_bits))
            }
            "c" => (conversion, Arg::UInt(self.take(4)? & 0xff)),
            "f" | "F" | "e" | "E" | "g" | "G" | "a" | "A" => {
                (conversion, Arg::Float(f64::from_bits(self.take(8)?)))
            }
            "p" => ("s", Arg::String(format!("{:#x}", self.take(8)?))),
            "s" => match self.take(8)? {
                0 => ("s", Arg::Str("(null)")),
                address => ("s", Arg::String(self.executor.read_string(self.lane, address)?)),
            },
            "%" => ("s", Arg::Str("%")),
            // The host refuses this, so the specification is printed as it stands.
            _ => ("?", Arg::UInt(0)),
        })
    }

    fn print(&mut self, specification: &Specification<'_>, text: &mut String) -> RunResult {
        let mut field = specification.field.to_owned();
        while field.contains('*') {
            field = field.replacen('*', &(self.take(4)? as i32).to_string(), 1);
        }
        let (conversion, argument) = self.convert(specification)?;
        let format = format!("%{field}{conversion}");
        if !is_modest(&field) || sprintf_locale(text, &*format, &C_LOCALE, &mut [argument]).is_err()
        {
            *text += &format!("%{field}{}{}", specification.length, specification.conversion);
        }
        Ok(())
    }
}

impl Executor<'_> {
    /// Takes the addresses of the format and of the arguments. Returns how many of those it used, or
    /// -1 if there is no format.
    pub(super) fn printf(&mut self, lane: usize, format: u64, arguments: u64) -> RunResult<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.read_string(lane, format)?;
        let mut arguments = Arguments { executor: self, lane, next_address: arguments, taken: 0 };
        let mut text = String::new();
        let mut unread = format.as_str();
        while let Some((literal, after_percent)) = unread.split_once('%') {
            text += literal;
            let (specification, rest) = Specification::parse(after_percent);
            arguments.print(&specification, &mut text)?;
            unread = rest;
        }
        text += unread;
        // As in C, output that cannot be written is no fault of the kernel's.
        let mut output = stdout().lock();
        _ = output.write_all(text.as_bytes()).and_then(|()| output.flush());
        Ok(arguments.taken)
    }
}
