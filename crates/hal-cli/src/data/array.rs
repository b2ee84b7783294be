//! The type and shape of some data.

use hal_core::Scalar;
use npyz::{DType, TypeChar};

use super::number::{Number, Rounding, scalar_named};

/// NumPy's own limit.
const MAX_DIMENSIONS: usize = 64;

/// What some bytes are: little-endian elements in C order.
#[derive(Clone)]
pub(crate) struct Array {
    dtype: DType,
    shape: Vec<u64>,
    bytes: usize,
    /// NumPy has no `bf16`, so the type of such an array is that of its bits.
    is_bfloat: bool,
}

/// An array as numbers of one type. The parts of a complex number or a record are a last axis.
#[derive(Clone)]
pub(crate) struct Numbers {
    pub(crate) scalar: Scalar,
    pub(crate) shape: Vec<u64>,
}

/// The one scalar that a type is made of, with no gaps. A `bool` counts as `u8`.
fn only_scalar(dtype: &DType) -> Option<Scalar> {
    match dtype {
        DType::Plain(plain) => {
            let bits = 8 * plain.size_field();
            scalar_named(&match plain.type_char() {
                TypeChar::Int => format!("i{bits}"),
                TypeChar::Uint | TypeChar::Bool => format!("u{bits}"),
                TypeChar::Float => format!("f{bits}"),
                TypeChar::Complex => format!("f{}", bits / 2),
                _ => return None,
            })
        }
        DType::Array(_, element) => only_scalar(element),
        DType::Record(fields) => {
            let mut scalars = fields.iter().map(|field| only_scalar(&field.dtype));
            let first = scalars.next()?;
            first.filter(|_| scalars.all(|scalar| scalar == first))
        }
    }
}

impl Array {
    pub(crate) fn new(scalar: Scalar, shape: Vec<u64>) -> Result<Self, String> {
        if scalar == Scalar::Bf16 {
            return Ok(Self { is_bfloat: true, ..Self::new(Scalar::U16, shape)? });
        }
        let kind = &scalar.to_string()[..1];
        let order = if scalar.bytes() == 1 { '|' } else { '<' };
        let plain = format!("{order}{kind}{}", scalar.bytes()).parse();
        Self::of(DType::Plain(plain.map_err(|error| format!("{error}"))?), shape)
    }

    pub(super) fn of(dtype: DType, shape: Vec<u64>) -> Result<Self, String> {
        if shape.len() > MAX_DIMENSIONS {
            return Err(format!("it has more than the limit of {MAX_DIMENSIONS} dimensions"));
        }
        let each = dtype
            .num_bytes()
            .filter(|_| !dtype.uses_pickled_array())
            .ok_or("it holds Python objects, not numbers")?;
        let bytes =
            shape.iter().try_fold(each, |bytes, &size| bytes.checked_mul(size.try_into().ok()?));
        Ok(Self {
            bytes: bytes.ok_or("its size does not fit in memory")?,
            dtype,
            shape,
            is_bfloat: false,
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn dtype(&self) -> &DType {
        &self.dtype
    }

    pub(super) fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub(crate) fn element_bytes(&self) -> u64 {
        self.dtype.num_bytes().unwrap_or(0) as u64
    }

    fn type_char(&self) -> Option<TypeChar> {
        match &self.dtype {
            DType::Plain(plain) => Some(plain.type_char()),
            _ => None,
        }
    }

    pub(crate) fn is_bool(&self) -> bool {
        self.type_char() == Some(TypeChar::Bool)
    }

    pub(crate) fn is_records(&self) -> bool {
        self.type_char().is_none()
    }

    /// Whether it holds NumPy's byte strings, or its untyped bytes.
    pub(crate) fn is_byte_strings(&self) -> bool {
        matches!(self.type_char(), Some(TypeChar::ByteStr | TypeChar::RawData))
    }

    fn scalar(&self) -> Option<Scalar> {
        if self.is_bfloat { Some(Scalar::Bf16) } else { only_scalar(&self.dtype) }
    }

    pub(crate) fn numbers(&self) -> Option<Numbers> {
        let scalar = self.scalar()?;
        let parts = self.element_bytes() / scalar.bytes();
        let mut shape = self.shape.clone();
        if parts != 1 {
            shape.push(parts);
        }
        Some(Numbers { scalar, shape })
    }

    /// Its element type, for a message.
    pub(crate) fn type_name(&self) -> String {
        match self.scalar() {
            _ if self.is_bool() => "bool".to_owned(),
            Some(scalar) => scalar.to_string(),
            None => format!("NumPy's type {}", self.dtype.descr()),
        }
    }
}

impl Numbers {
    pub(crate) fn count(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    pub(crate) fn array_of(&self, scalar: Scalar) -> Result<Array, String> {
        Array::new(scalar, self.shape.clone())
    }

    pub(super) fn values<'a>(&self, data: &'a [u8]) -> impl Iterator<Item = Number> + use<'a> {
        let scalar = self.scalar;
        data.chunks_exact(scalar.bytes() as usize).map(move |bytes| Number::read(scalar, bytes))
    }

    /// The same numbers as another type, or else the first one that it cannot hold.
    pub(crate) fn convert(
        &self,
        data: Vec<u8>,
        to: Scalar,
        rounding: Rounding,
    ) -> Result<Vec<u8>, String> {
        if to == self.scalar {
            return Ok(data);
        }
        let each = to.bytes() as usize;
        let mut converted = Vec::new();
        converted
            .try_reserve_exact((self.count() as usize).saturating_mul(each))
            .map_err(|_| format!("as {to} it does not fit in memory"))?;
        for (position, number) in (0..).zip(self.values(&data)) {
            let Some(bits) = number.to_bits(to, rounding) else {
                let index = self.index_of(position);
                return Err(format!("element {index:?} is {number}, which {to} cannot hold"));
            };
            converted.extend_from_slice(&bits.to_le_bytes()[..each]);
        }
        Ok(converted)
    }

    fn index_of(&self, mut position: u64) -> Vec<u64> {
        let mut index = vec![0; self.shape.len()];
        for (index, size) in index.iter_mut().zip(&self.shape).rev() {
            *index = position % size;
            position /= size;
        }
        index
    }
}
