//! `debugPrintf`: holding its arguments to its format.

use std::hash::{DefaultHasher, Hash, Hasher};

use hal_core::translate::PrintFormat;

use super::Checker;
use super::call::Call;
use super::conversion::mismatch;
use crate::diagnostic::{Checked, error};
use crate::operation::Operation;
use crate::syntax::ast::{self, Extension};
use crate::tree::{Expression, ExpressionKind as Kind};
use crate::types::{ScalarType, Type};

const MAX_FORMAT_BYTES: usize = 1024;

/// One `%` of a format, such as `%-8.3v2f`.
struct Conversion<'a> {
    /// It is the flags, the width and the precision.
    layout: &'a str,
    lanes: Option<u8>,
    letter: char,
}

/// Splits off the start of `text` that is made of these letters.
fn take<'a>(text: &mut &'a str, letters: &str) -> &'a str {
    let (taken, rest) =
        text.split_at(text.len() - text.trim_start_matches(|it| letters.contains(it)).len());
    *text = rest;
    taken
}

/// Reads a conversion from the text after its `%`. The width and the precision have two digits at most.
fn conversion<'a>(text: &mut &'a str) -> Option<Conversion<'a>> {
    const DIGITS: &str = "0123456789";
    let start = *text;
    take(text, "-+ #0");
    let width = take(text, DIGITS);
    let point = take(text, ".");
    let precision = take(text, DIGITS);
    let layout = &start[..start.len() - text.len()];
    let lanes = match take(text, "v") {
        "" => None,
        _ => Some(take(text, "234").parse().ok()?),
    };
    take(text, "l");
    let letter = text.chars().next().filter(|&letter| "diuxXfeEgG".contains(letter))?;
    *text = &text[1..];
    let is_sound = width.len() <= 2
        && precision.len() <= 2
        && point.len() == usize::from(!precision.is_empty());
    is_sound.then_some(Conversion { layout, lanes, letter })
}

fn print_format(text: String, operands: &[Expression]) -> PrintFormat {
    let scalars = operands.iter().flat_map(|operand| operand.ty.value_types());
    let arguments: Vec<_> = scalars.filter_map(|ty| ty.scalar().for_host()).collect();
    let mut hasher = DefaultHasher::new();
    (&text, &arguments).hash(&mut hasher);
    PrintFormat { id: hasher.finish().max(1), text, arguments }
}

impl Checker<'_> {
    /// The format that it leaves in the tree has one conversion for each scalar, which suits that scalar's type.
    pub(super) fn print(&mut self, call: &Call<'_>) -> Checked<Expression> {
        self.require(Extension::DebugPrintf, call.callee.span)?;
        let Some((ast::Expression { kind: ast::ExpressionKind::String(written), span, .. }, rest)) =
            call.arguments.split_first()
        else {
            return Err(error(
                call.span,
                "the first argument of `debugPrintf` is its format, in quotes",
            ));
        };
        if written.len() > MAX_FORMAT_BYTES {
            return Err(error(
                *span,
                format!("a format passes the limit of {MAX_FORMAT_BYTES} bytes"),
            ));
        }
        let mut arguments = self.values(rest)?.into_iter();
        let mut operands = Vec::new();
        let mut format = String::new();
        let mut unread = written.as_str();
        while let Some((plain, after)) = unread.split_once('%') {
            format += plain;
            unread = after;
            if let Some(after) = unread.strip_prefix('%') {
                format += "%%";
                unread = after;
                continue;
            }
            let conversion = conversion(&mut unread).ok_or_else(|| {
                error(*span, "this format has a `%` that starts no conversion")
                    .help("use `%d`, `%u`, `%x`, `%f`, `%e` or `%g`, and `%%` for a percent sign")
            })?;
            let argument = arguments.next();
            let argument = argument
                .ok_or_else(|| error(*span, "this format has more conversions than arguments"))?;
            let (operand, conversions) = self.printed(argument, &conversion)?;
            format += &conversions;
            operands.push(operand);
        }
        if let Some(surplus) = arguments.next() {
            return Err(error(surplus.span, "the format has no conversion for this argument"));
        }
        let format = print_format(format + unread, &operands);
        Ok(Expression::runtime(Kind::Print(format.into()), operands, Type::Void, call.span))
    }

    /// An argument as numbers of 32 or 64 bits, and the conversions for its components.
    fn printed(
        &mut self,
        argument: Expression,
        conversion: &Conversion<'_>,
    ) -> Checked<(Expression, String)> {
        let &Conversion { layout, letter, .. } = conversion;
        let wants_float = "feEgG".contains(letter);
        let argument = if wants_float && argument.ty.is_abstract() {
            let ty = argument.ty.with_leaf(ScalarType::F32);
            self.convert(argument, &ty)?
        } else {
            self.concretize(argument)?
        };
        let suits = |&(scalar, lanes): &(ScalarType, u8)| {
            scalar.is_float() == wants_float
                && conversion.lanes.is_none_or(|wanted| wanted == lanes)
        };
        let Some((scalar, lanes)) = argument.ty.lanes().filter(suits) else {
            let kind = if wants_float { "float" } else { "integer" };
            let wanted = match conversion.lanes {
                Some(lanes) => format!("a vector of {lanes} {kind}s for `%v{lanes}{letter}`"),
                None => format!("one or a vector of {kind}s for `%{letter}`"),
            };
            return Err(mismatch(&argument, &wanted));
        };
        let letter = match letter {
            'd' | 'i' | 'u' if scalar.ir().is_signed() => 'd',
            'd' | 'i' => 'u',
            other => other,
        };
        let logged = match (scalar, letter) {
            (ScalarType::F16, _) => ScalarType::F32,
            _ if scalar.is_narrow() && !"xX".contains(letter) => scalar.computed(),
            (ScalarType::Bool, _) => ScalarType::U32,
            (_, 'x' | 'X') => scalar.ir().unsigned().into(),
            _ => scalar,
        };
        let span = argument.span;
        let argument =
            self.apply(Operation::Convert, vec![argument], Type::with_lanes(logged, lanes), span)?;
        Ok((argument, vec![format!("%{layout}{letter}"); lanes.into()].join(", ")))
    }
}
