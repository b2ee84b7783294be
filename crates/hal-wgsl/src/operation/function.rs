//! The names of the built-in functions that a constant can call.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
#[rustfmt::skip]
pub(crate) enum NumericFunction {
    All, Any, Select,
    Abs, Sign, Min, Max, Clamp, Saturate, Step, Smoothstep, Mix, Fma,
    Ceil, Floor, Round, Trunc, Fract, Modf, Frexp, Ldexp, QuantizeToF16,
    Sqrt, InverseSqrt, Exp, Exp2, Log, Log2, Pow,
    Degrees, Radians, Sin, Cos, Tan, Asin, Acos, Atan, Atan2,
    Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
    Dot, Cross, Length, Distance, Normalize, FaceForward, Reflect, Refract,
    Transpose, Determinant,
    CountLeadingZeros, CountTrailingZeros, CountOneBits, FirstLeadingBit, FirstTrailingBit,
    ReverseBits, ExtractBits, InsertBits,
    Dot4I8Packed, Dot4U8Packed,
    Pack4x8snorm, Pack4x8unorm, Pack2x16snorm, Pack2x16unorm, Pack2x16float,
    Pack4xI8, Pack4xU8, Pack4xI8Clamp, Pack4xU8Clamp,
    Unpack4x8snorm, Unpack4x8unorm, Unpack2x16snorm, Unpack2x16unorm, Unpack2x16float,
    Unpack4xI8, Unpack4xU8,
}
