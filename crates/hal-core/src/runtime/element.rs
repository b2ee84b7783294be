//! What a Rust type says of the numbers in it.

use std::any::TypeId;

use crate::contract::scalar::Scalar;

/// The scalar that `T` is, or is a short array of. Bytes and other types give `None`, and so suit
/// a parameter of any type.
#[inline]
pub(crate) fn scalar_of<T: 'static>() -> Option<Scalar> {
    let id = TypeId::of::<T>();
    macro_rules! find {
        ($($type:ty => $scalar:ident),*) => {$(
            if id == TypeId::of::<$type>()
                || id == TypeId::of::<[$type; 2]>()
                || id == TypeId::of::<[$type; 3]>()
                || id == TypeId::of::<[$type; 4]>()
            {
                return Some(Scalar::$scalar);
            }
        )*};
    }
    find!(f32 => F32, u32 => U32, i32 => I32, f64 => F64, u64 => U64, i64 => I64);
    find!(u16 => U16, i16 => I16, i8 => I8);
    None
}
