//! The one word that stands for each type and operation. Printing and parsing share these tables.

use std::fmt;

use hal_core::{AccessMode, ImageKind};

use crate::ir::{
    AtomicOp, Axis, Builtin, Combiner, Fragment, ImageOp, IntrinsicOp, Math, Op, Ordering, Role,
    Scalar, Scan, Scope, Shape, Source, SubgroupOp, Type, Value,
};

/// Something that is written as one word.
pub(super) trait Mnemonic: Sized {
    fn word(self) -> String;

    fn from_word(word: &str) -> Option<Self>;
}

/// Implements [`Mnemonic`] from a table. The variants that have data are printed by the arms after `print`, and
/// parsed by the function after `parse`. The `match` is exhaustive, so a new variant must be given a word.
macro_rules! mnemonics {
    (
        $type:ty { $($variant:ident $word:literal)* }
        $(print { $($pattern:pat => $printed:expr,)* })?
        $(parse $parse:expr)?
    ) => {
        impl Mnemonic for $type {
            fn word(self) -> String {
                match self {
                    $(Self::$variant => $word.to_owned(),)*
                    $($($pattern => $printed,)*)?
                }
            }

            fn from_word(word: &str) -> Option<Self> {
                let plain = match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                };
                plain$(.or_else(|| $parse(word)))?
            }
        }
    };
}

mnemonics!(Scalar { Bool "bool" I8 "i8" U8 "u8" I16 "i16" U16 "u16" Bf16 "bf16" I32 "i32" U32 "u32" I64 "i64" U64 "u64" F16 "f16" F32 "f32" F64 "f64" });
mnemonics!(Role { Left "left" Right "right" Accumulator "accumulator" });
mnemonics!(Ordering { Relaxed "relaxed" Acquire "acquire" Release "release" AcquireRelease "acquire_release" });
mnemonics!(Axis { X "x" Y "y" Z "z" });
mnemonics!(Scope { Subgroup "subgroup" Workgroup "workgroup" });
mnemonics!(Scan { Reduce "reduce" Inclusive "inclusive" Exclusive "exclusive" });
mnemonics!(Combiner { Add "add" Multiply "multiply" Min "min" Max "max" And "and" Or "or" Xor "xor" });

mnemonics! {
    AccessMode { Read "read" Write "write" ReadWrite "read_write" }
    print { other => format!("{other:?}"), }
}

mnemonics! {
    ImageKind { D1 "1d" D2 "2d" D3 "3d" D2Array "2d_array" }
    print { other => format!("{other:?}"), }
}

mnemonics! {
    Math {
        Abs "abs" Floor "floor" Ceil "ceil" Trunc "trunc" RoundEven "round_even" Sqrt "sqrt"
        InverseSqrt "inverse_sqrt" Fma "fma" Exp "exp" Exp2 "exp2" Log "log" Log2 "log2" Pow "pow"
        Sin "sin" Cos "cos" Tan "tan" Asin "asin" Acos "acos" Atan "atan" Atan2 "atan2"
        Sinh "sinh" Cosh "cosh" Tanh "tanh" Asinh "asinh" Acosh "acosh" Atanh "atanh"
    }
}

mnemonics! {
    AtomicOp {
        Load "load" Store "store" Exchange "exchange" CompareExchange "compare_exchange"
        Add "add" And "and" Or "or" Xor "xor" Min "min" Max "max"
    }
}

mnemonics! {
    Builtin {
        SubgroupSize "subgroup_size" SubgroupLane "subgroup_lane"
        SubgroupId "subgroup_id" SubgroupCount "subgroup_count"
    }
    print {
        Self::LocalId(axis) => format!("local_id.{}", axis.word()),
        Self::GroupId(axis) => format!("group_id.{}", axis.word()),
        Self::GroupCount(axis) => format!("group_count.{}", axis.word()),
    }
    parse builtin_with_axis
}

fn builtin_with_axis(word: &str) -> Option<Builtin> {
    let (name, axis) = word.split_once('.')?;
    let axis = Axis::from_word(axis)?;
    match name {
        "local_id" => Some(Builtin::LocalId(axis)),
        "group_id" => Some(Builtin::GroupId(axis)),
        "group_count" => Some(Builtin::GroupCount(axis)),
        _ => None,
    }
}

// The memory of `length` is a token of its own, so the parser reads that operation itself.
mnemonics! {
    Op {
        Construct "construct" Splat "splat" MatrixMultiplyAdd "matrix_multiply_add" DotBytes "dot_bytes"
        Negate "negate" Not "not" And "and" Or "or" Xor "xor" Add "add" Subtract "subtract"
        Multiply "multiply" MultiplyAdd "multiply_add" Divide "divide" Remainder "remainder"
        ShiftLeft "shift_left" ShiftRight "shift_right" Equal "equal" NotEqual "not_equal"
        Less "less" LessEqual "less_equal" Min "min" Max "max" Select "select" Convert "convert"
        Bitcast "bitcast" LeadingZeros "leading_zeros" CountOnes "count_ones"
        ReverseBits "reverse_bits" PackHalves "pack_halves" UnpackLowHalf "unpack_low_half"
        Ldexp "ldexp" FrexpFraction "frexp_fraction" FrexpExponent "frexp_exponent"
    }
    print {
        Self::Builtin(builtin) => builtin.word(),
        Self::Length(_) => "length".to_owned(),
        Self::Extract(lane) => format!("extract.{lane}"),
        Self::Math(function) => function.word(),
    }
    parse op_with_data
}

fn op_with_data(word: &str) -> Option<Op> {
    if let Some(lane) = word.strip_prefix("extract.") {
        return lane.parse().ok().map(Op::Extract);
    }
    Builtin::from_word(word).map(Op::Builtin).or_else(|| Math::from_word(word).map(Op::Math))
}

mnemonics! {
    SubgroupOp {
        Ballot "ballot" All "all" Any "any" BroadcastFirst "broadcast_first" Shuffle "shuffle"
        ShuffleXor "shuffle_xor" ShuffleUp "shuffle_up" ShuffleDown "shuffle_down"
    }
    print { Self::Combine(combiner, scan) => format!("{}.{}", scan.word(), combiner.word()), }
    parse combination
}

fn combination(word: &str) -> Option<SubgroupOp> {
    let (scan, combiner) = word.split_once('.')?;
    Some(SubgroupOp::Combine(Combiner::from_word(combiner)?, Scan::from_word(scan)?))
}

mnemonics! {
    ImageOp { Sample "sample" Fetch "fetch" Read "read" Write "write" }
    print { Self::Gather(channel) => format!("gather.{channel}"), }
    parse gather
}

fn gather(word: &str) -> Option<ImageOp> {
    word.strip_prefix("gather.")?.parse().ok().map(ImageOp::Gather)
}

// The function of `map_elements` is a token of its own, so the parser reads that operation itself.
mnemonics! {
    IntrinsicOp {
        LoadMatrix "load_matrix" StoreMatrix "store_matrix" MultiplyTiles "multiply_tiles"
        CopyWindow "copy_window" CommitCopies "commit_copies" WaitForCopies "wait_for_copies"
        CopyAsync "copy_async" LoadBlocks "load_blocks" FenceTiles "fence_tiles"
        LoadFragment "load_fragment" StoreFragment "store_fragment"
    }
    print {
        Self::MapElements(_) => "map_elements".to_owned(),
        Self::ReduceRows(combiner) => format!("reduce_rows.{}", combiner.word()),
        Self::UnitProduct(shape) => format!("unit_product.{}", shape.word()),
        Self::WarpgroupProduct(shape) => format!("warpgroup_product.{}", shape.word()),
    }
    parse intrinsic_with_data
}

fn intrinsic_with_data(word: &str) -> Option<IntrinsicOp> {
    match word.split_once('.')? {
        ("reduce_rows", combiner) => Combiner::from_word(combiner).map(IntrinsicOp::ReduceRows),
        ("unit_product", shape) => Shape::from_word(shape).map(IntrinsicOp::UnitProduct),
        ("warpgroup_product", shape) => Shape::from_word(shape).map(IntrinsicOp::WarpgroupProduct),
        _ => None,
    }
}

impl Mnemonic for Shape {
    fn word(self) -> String {
        let Self { factor, result, m, n, k } = self;
        format!("{m}x{n}x{k}.{}.{}", factor.word(), result.word())
    }

    fn from_word(word: &str) -> Option<Self> {
        let [m, n, k, factor, result] = word.split(['x', '.']).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            factor: Scalar::from_word(factor)?,
            result: Scalar::from_word(result)?,
            m: m.parse().ok()?,
            n: n.parse().ok()?,
            k: k.parse().ok()?,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = self.scalar().word();
        match *self {
            Self::Scalar(_) => f.write_str(&scalar),
            Self::Vector(_, lanes) => write!(f, "{scalar}x{lanes}"),
            Self::Fragment(Fragment { scope, role, rows, columns, .. }) => {
                let holder = if scope == Scope::Workgroup { ", workgroup" } else { "" };
                write!(f, "{}<{scalar}, {rows}, {columns}{holder}>", role.word())
            }
        }
    }
}

/// A constant is `true`, `false`, or a number with its type, such as `-1i32`. A float that is not finite is
/// written as its bits. A fragment has its type after a colon. Returns `None` for a result.
pub(super) fn constant_word(value: Value) -> Option<String> {
    let Source::Constant(bits) = value.source else { return None };
    let float =
        |is_finite: bool, digits: String| if is_finite { digits } else { format!("{bits:#x}") };
    let single = |number: f32| float(number.is_finite(), format!("{number:?}"));
    let number = match value.scalar() {
        Scalar::Bool => return Some((bits != 0).to_string()),
        Scalar::F16 => single(half::f16::from_bits(bits as u16).to_f32()),
        Scalar::F32 => single(f32::from_bits(bits as u32)),
        Scalar::F64 => {
            float(f64::from_bits(bits).is_finite(), format!("{:?}", f64::from_bits(bits)))
        }
        Scalar::Bf16 => single(half::bf16::from_bits(bits as u16).to_f32()),
        _ => value.as_int()?.to_string(),
    };
    let constant = number + &value.scalar().word();
    Some(if value.ty.is_scalar() { constant } else { format!("{constant}: {}", value.ty) })
}

pub(super) fn constant_from_word(word: &str) -> Option<Value> {
    if let Ok(truth) = word.parse() {
        return Some(Value::bool(truth));
    }
    // The `b` of `bf16` could be a last hexadecimal digit, but the bits of an `f16` have just four.
    let (number, scalar) = [4, 3, 2].into_iter().find_map(|length| {
        let (number, suffix) = word.split_at_checked(word.len().checked_sub(length)?)?;
        let is_short = length == 4 && number.starts_with("0x") && number.len() < 6;
        Some((number, Scalar::from_word(suffix).filter(|_| !is_short)?))
    })?;
    if let Some(digits) = number.strip_prefix("0x") {
        return Some(Value::int(scalar, u64::from_str_radix(digits, 16).ok()?.into()));
    }
    match scalar {
        Scalar::Bf16 | Scalar::F16 | Scalar::F32 => {
            Some(Value::number(scalar, number.parse::<f32>().ok()?.into()))
        }
        Scalar::F64 => Some(Value::number(scalar, number.parse().ok()?)),
        _ => {
            let number = number.parse().ok()?;
            Some(Value::int(scalar, number)).filter(|value| value.as_int() == Some(number))
        }
    }
}
