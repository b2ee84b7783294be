//! NumPy's `.npy` files.

use std::io::{self, Write};
use std::ops::Range;

use hal_core::Scalar;
use npyz::{
    DType, Endianness, Field, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder,
};

use super::{Array, Rounding};

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// The header's parser takes exponential time in this.
const MAX_HEADER_NESTING: i32 = 8;

pub(super) fn decode(mut file: Vec<u8>) -> Result<(Array, Vec<u8>), String> {
    let (header, data) = split_header(&file)?;
    let header = NpyHeader::from_reader(&header[..])
        .map_err(|error| format!("its NumPy header cannot be read: {error}"))?;
    let stored = Array::of(header.dtype(), header.shape().to_vec())?;
    let bytes = stored.bytes();
    let found = data.len();
    if found != bytes {
        let cause = if found < bytes { "it is cut short" } else { "something follows the array" };
        return Err(format!(
            "{cause}: the header promises {bytes} bytes of data, and there are {found}"
        ));
    }
    file.drain(..file.len() - found);
    let mut big_endian = Vec::new();
    let dtype = to_little_endian(stored.dtype(), 0, bytes > 0, &mut big_endian)?;
    let each = stored.element_bytes().max(1) as usize;
    if !big_endian.is_empty() {
        for element in file.chunks_exact_mut(each) {
            for number in &big_endian {
                element[number.clone()].reverse();
            }
        }
    }
    if header.order() == Order::Fortran {
        file = to_c_order(&file, stored.shape(), each);
    }
    Ok((Array::of(dtype, stored.shape().to_vec())?, file))
}

pub(super) fn write(array: &Array, data: &[u8], file: &mut dyn Write) -> io::Result<()> {
    if let Some(numbers) = array.numbers().filter(|it| it.scalar == Scalar::Bf16) {
        let singles = numbers
            .convert(data.to_vec(), Scalar::F32, Rounding::FloatsOnly)
            .map_err(io::Error::other)?;
        return write(&numbers.array_of(Scalar::F32).map_err(io::Error::other)?, &singles, file);
    }
    WriteOptions::new_header_only()
        .dtype(array.dtype().clone())
        .shape(array.shape())
        .writer(file)
        .write_header_only()?
        .write_all(data)
}

/// The header in version 3's form, which is the only one in UTF-8, and then the data. It refuses a
/// header that would make its parser run long, allocate much, or overflow.
fn split_header(file: &[u8]) -> Result<(Vec<u8>, &[u8]), String> {
    const MAGIC: &[u8] = b"\x93NUMPY";

    let (version, length, rest) = match *file
        .strip_prefix(MAGIC)
        .ok_or("it is not a NumPy file, although its name ends in .npy")?
    {
        [1, _, a, b, ref rest @ ..] => (1, u16::from_le_bytes([a, b]).into(), rest),
        [version @ (2 | 3), _, a, b, c, d, ref rest @ ..] => {
            (version, u32::from_le_bytes([a, b, c, d]) as usize, rest)
        }
        [version @ (0 | 4..), ..] => {
            return Err(format!("it has format version {version}, and only 1 to 3 are known"));
        }
        _ => (0, usize::MAX, &[][..]),
    };
    let (text, data) = rest.split_at_checked(length).ok_or("it is cut short, within its header")?;
    let text: String = if version == 3 {
        String::from_utf8_lossy(text).into()
    } else {
        text.iter().copied().map(char::from).collect()
    };
    let mut depths = text.chars().scan(0, |depth, letter| {
        *depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        Some(*depth)
    });
    if length > MAX_HEADER_BYTES || depths.any(|depth| depth > MAX_HEADER_NESTING) {
        return Err(format!(
            "its header passes the limits of {MAX_HEADER_BYTES} bytes and {MAX_HEADER_NESTING} nested brackets"
        ));
    }
    let shape = text
        .rsplit_once("shape")
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or("", |(shape, _)| shape);
    let mut sizes =
        shape.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
    sizes
        .try_fold(1u64, |count, size| count.checked_mul(size.parse::<u64>().ok()?.max(1)))
        .ok_or("its size does not fit in memory")?;
    Ok(([MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat(), data))
}

/// The little-endian form of a type at `offset`. If there is data, it lists the numbers to reverse.
fn to_little_endian(
    dtype: &DType,
    offset: usize,
    has_data: bool,
    reversed: &mut Vec<Range<usize>>,
) -> Result<DType, String> {
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    Ok(match dtype {
        DType::Plain(plain) if plain.endianness() == Endianness::Big => {
            let width = match plain.type_char() {
                TypeChar::Complex => size(dtype) / 2,
                TypeChar::UnicodeStr => 4,
                _ => size(dtype),
            };
            if has_data {
                reversed.extend(
                    (offset..offset + size(dtype))
                        .step_by(width.max(1))
                        .map(|start| start..start + width),
                );
            }
            DType::Plain(
                plain
                    .to_string()
                    .replace('>', "<")
                    .parse::<TypeStr>()
                    .map_err(|error| error.to_string())?,
            )
        }
        DType::Plain(_) => dtype.clone(),
        DType::Array(count, element) => {
            let mut within = Vec::new();
            let converted = to_little_endian(element, offset, has_data && *count > 0, &mut within)?;
            for number in within {
                reversed.extend(
                    (0..*count as usize)
                        .map(|index| index * size(element))
                        .map(|at| number.start + at..number.end + at),
                );
            }
            DType::Array(*count, Box::new(converted))
        }
        DType::Record(fields) => {
            let mut end = offset;
            let convert = |Field { name, dtype }: &Field| {
                let start = end;
                end += size(dtype);
                Ok(Field {
                    name: name.clone(),
                    dtype: to_little_endian(dtype, start, has_data, reversed)?,
                })
            };
            DType::Record(fields.iter().map(convert).collect::<Result<_, String>>()?)
        }
    })
}

/// Reorders elements of `each` bytes whose first index runs fastest, so that the last does.
fn to_c_order(data: &[u8], shape: &[u64], each: usize) -> Vec<u8> {
    let mut reordered = Vec::with_capacity(data.len());
    let mut index = vec![0; shape.len()];
    let mut at = 0;
    let strides = shape.iter().scan(each, |stride, &size| {
        Some(std::mem::replace(stride, stride.saturating_mul(size as usize)))
    });
    let strides: Vec<_> = strides.collect();
    while reordered.len() < data.len() {
        reordered.extend_from_slice(&data[at..at + each]);
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            at += strides[axis];
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            at -= strides[axis] * shape[axis] as usize;
        }
    }
    reordered
}

#[cfg(test)]
mod tests {
    use hal_test_support::{Tally, damage, seeds};

    use super::*;

    #[test]
    fn a_damaged_file_gives_an_error_or_as_many_bytes_as_it_has() {
        let file = |header: &str| {
            [
                b"\x93NUMPY\x01\x00",
                &(header.len() as u16).to_le_bytes()[..],
                header.as_bytes(),
                &[7; 24],
            ]
            .concat()
        };
        let files = [
            file("{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }\n"),
            file(
                "{'descr': [('a', '>u2'), ('b', '>i2', (5,))], 'fortran_order': False, 'shape': (2,)}\n",
            ),
        ];
        assert!(files.iter().all(|file| decode(file.clone()).is_ok()));
        let mut tally = Tally::default();
        for seed in seeds(0..4000) {
            let file = damage(&files[seed as usize % 2], &mut fastrand::Rng::with_seed(seed));
            let decoded = decode(file);
            tally.record(decoded.is_ok());
            if let Ok((array, bytes)) = decoded {
                assert_eq!(array.bytes(), bytes.len(), "seed {seed}");
            }
        }
        tally.assert_at_least_percent(3.0);
    }
}
