//! The values of number and string literals.

use hal_ir::Value;

use crate::types::ScalarType;

/// The suffixes with an `l` are those of the 64-bit types, which are not standard.
const SUFFIXES: [(&str, ScalarType); 7] = [
    ("li", ScalarType::I64),
    ("lu", ScalarType::U64),
    ("lf", ScalarType::F64),
    ("i", ScalarType::I32),
    ("u", ScalarType::U32),
    ("f", ScalarType::F32),
    ("h", ScalarType::F16),
];

/// Why some text is no literal.
pub(super) enum Fault {
    Malformed,
    OutOfRange(ScalarType),
    Inexact(ScalarType),
}

pub(super) fn number(text: &str) -> Result<(ScalarType, Value), Fault> {
    let hexadecimal = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let (body, radix, exponent_marks) = match hexadecimal {
        Some(body) => (body, 16, ['p', 'P']),
        None => (text, 10, ['e', 'E']),
    };
    // In hexadecimal `f` is a digit, so only an exponent can have a float's suffix.
    let takes_float_suffix = radix == 10 || body.contains(exponent_marks);
    let suffix = SUFFIXES
        .into_iter()
        .find(|(suffix, ty)| body.ends_with(suffix) && (takes_float_suffix || !ty.is_float()));
    let body = &body[..body.len() - suffix.map_or(0, |(suffix, _)| suffix.len())];

    let (significand, exponent) = split(body, &exponent_marks);
    let (whole, fraction) = split(significand, &['.']);
    let is_digits = |digits: &str, radix| digits.chars().all(|digit| digit.is_digit(radix));
    let is_exponent = |exponent: &str| {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        !digits.is_empty() && is_digits(digits, 10)
    };
    let digits = format!("{whole}{}", fraction.unwrap_or(""));
    let looks_whole = fraction.is_none() && exponent.is_none();
    let has_leading_zero = radix == 10 && looks_whole && whole.len() > 1 && whole.starts_with('0');
    let unsuffixed = if looks_whole { ScalarType::AbstractInt } else { ScalarType::AbstractFloat };
    let ty = suffix.map_or(unsuffixed, |(_, ty)| ty);
    if digits.is_empty()
        || !is_digits(&digits, radix)
        || !exponent.is_none_or(is_exponent)
        || has_leading_zero
        || (ty.is_integer() && !looks_whole)
    {
        return Err(Fault::Malformed);
    }

    let value = if ty.is_integer() {
        let value = i128::from_str_radix(whole, radix).ok();
        let value = value.filter(|&value| value <= ty.ir().max_value());
        Value::int(ty.ir(), value.ok_or(Fault::OutOfRange(ty))?)
    } else if radix == 16 {
        hexadecimal_float(ty, &digits, fraction.map_or(0, str::len), exponent.unwrap_or("0"))?
    } else if ty == ScalarType::F32 {
        // Going through `f64` would round twice.
        Value::number(ty.ir(), body.parse::<f32>().map_err(|_| Fault::Malformed)?.into())
    } else {
        Value::number(ty.ir(), body.parse().map_err(|_| Fault::Malformed)?)
    };
    if value.as_float().is_some_and(f64::is_infinite) {
        return Err(Fault::OutOfRange(ty));
    }
    Ok((ty, value))
}

fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn hexadecimal_float(
    ty: ScalarType,
    digits: &str,
    fraction_digits: usize,
    exponent: &str,
) -> Result<Value, Fault> {
    /// Every float has overflowed or vanished at this exponent, however many digits the source has room for.
    const FAR: f64 = 1e9;

    let digits = digits.trim_start_matches('0');
    let (kept, dropped) = digits.split_at(digits.len().min(16));
    let is_truncated = dropped.contains(|digit| digit != '0');
    // The lowest bit stands for the dropped digits, so that they break a tie in rounding.
    let significand = u64::from_str_radix(kept, 16).unwrap_or(0) | u64::from(is_truncated);
    let exponent = exponent.parse::<f64>().map_err(|_| Fault::Malformed)?.clamp(-FAR, FAR) as i32;
    let exponent = exponent + 4 * (dropped.len() as i32 - fraction_digits as i32);

    let value = Value::number(ty.ir(), libm::ldexp(significand as f64, exponent));
    let rounded = value.as_float().unwrap_or_default();
    let is_exact = libm::ldexp(rounded, -exponent) as u128 == u128::from(significand);
    if !ty.is_abstract() && rounded.is_finite() && !is_exact {
        return Err(Fault::Inexact(ty));
    }
    Ok(value)
}

/// The text between the quotes, or `None` if it has an unknown escape.
pub(super) fn string(quoted: &str) -> Option<String> {
    let mut letters = quoted[1..quoted.len() - 1].chars();
    let mut text = String::new();
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '\\' => match letters.next()? {
                'n' => '\n',
                't' => '\t',
                plain @ ('\\' | '"') => plain,
                _ => return None,
            },
            plain => plain,
        });
    }
    Some(text)
}
