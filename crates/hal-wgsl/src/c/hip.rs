//! HIP C++, for wavefronts of 32 and of 64.
//!
//! It uses clang's built-ins and AMD's device library, and no header: hiprtc then compiles it ten times
//! faster. Its own names are in a namespace, so it also compiles beside HIP's headers.

use std::collections::BTreeSet;

use hal_core::ParamKind;

use super::{Dialect, Region, Support, math_name};
use crate::ir::{AtomicOp, Barrier, Builtin, Image, ImageOp, Math, Op, Scalar, Scan, SubgroupOp};

pub(super) const OPENING: &str = "\
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif
#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf(\"\")
#endif

namespace wgsl {

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long ulong;
typedef decltype(sizeof(0)) size_t;
template <class T> struct alignas(8) vec2 { T x, y; };
template <class T> struct alignas(16) vec4 { T x, y, z, w; };
typedef vec2<int> int2;
typedef vec4<int> int4;
typedef vec2<uint> uint2;
typedef vec4<uint> uint4;
typedef vec2<float> float2;
typedef vec4<float> float4;

extern \"C\" __device__ size_t __ockl_get_num_groups(uint);
template <class To, class From> static __device__ To as(From value) { return __builtin_bit_cast(To, value); }
template <class T> static __device__ T min(T a, T b) { return b < a ? b : a; }
template <class T> static __device__ T max(T a, T b) { return a < b ? b : a; }

";

pub(super) const CLOSING: &str = "\n}\n";

const HALVES: &str = "\
static __device__ ushort wgsl_f16_bits(float value) { return as<ushort>((_Float16)value); }
static __device__ float wgsl_f16_value(ushort bits) { return (float)as<_Float16>(bits); }
static __device__ float wgsl_f16_round(float value) { return (float)(_Float16)value; }
";

const LEADING_ZEROS: &str = "\
static __device__ uint wgsl_leading_zeros(uint bits) { return bits == 0u ? 32u : __builtin_clz(bits); }
";

const COMPARE_EXCHANGE: &str = "\
template <int scope, class Place, class T>
static __device__ T wgsl_compare_exchange(Place* place, T expected, T wanted) {
    __hip_atomic_compare_exchange_strong(place, &expected, wanted, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope);
    return expected;
}
";

/// A mask has 64 bits at either width. Any lanes may be inactive, so in a scan each follows a link to
/// an earlier active one, and then takes over that one's link.
const SUBGROUPS: &str = "\
static __device__ uint wgsl_lane() {
    return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0u));
}

static __device__ uint wgsl_subgroup_id(uint width, uint height) {
    const uint row = __builtin_amdgcn_workitem_id_z() * height + __builtin_amdgcn_workitem_id_y();
    return (row * width + __builtin_amdgcn_workitem_id_x()) / __builtin_amdgcn_wavefrontsize();
}

static __device__ ulong wgsl_lanes_where(bool condition) {
#if defined(__clang_major__) && __clang_major__ < 19
    return __builtin_amdgcn_uicmp(condition, 0, 33);
#else
    return __builtin_amdgcn_ballot_w64(condition);
#endif
}

static __device__ uint4 wgsl_ballot(bool condition) {
    const ulong lanes = wgsl_lanes_where(condition);
    return uint4{(uint)lanes, (uint)(lanes >> 32), 0u, 0u};
}

template <class T> static __device__ T wgsl_shuffle(T value, uint lane) {
    struct Words { int word[sizeof(T) / 4]; } words = as<Words>(value);
    for (int& word : words.word) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
    return as<T>(words);
}

// A lane that is inactive or does not exist has no value to give.
template <class T> static __device__ T wgsl_gather(T value, uint lane) {
    const ulong active = wgsl_lanes_where(true);
    return wgsl_shuffle(value, lane < 64u && (active >> lane & 1) ? lane : wgsl_lane());
}

static __device__ uint wgsl_highest(ulong lanes) {
    return lanes == 0 ? 64u : 63u - __builtin_clzll(lanes);
}

template <class T> static __device__ T wgsl_first(T value) {
    const ulong active = wgsl_lanes_where(true);
    return wgsl_shuffle(value, wgsl_highest(active & -active));
}

static __device__ uint wgsl_previous() {
    return wgsl_highest(wgsl_lanes_where(true) & ((1ull << wgsl_lane()) - 1));
}

template <class T, class Op> static __device__ T wgsl_inclusive(T total, Op op) {
    uint link = wgsl_previous();
    for (uint reach = 1u; reach < __builtin_amdgcn_wavefrontsize(); reach *= 2u) {
        const uint source = link < 64u ? link : wgsl_lane();
        const T both = op(wgsl_shuffle(total, source), total);
        total = link < 64u ? both : total;
        link = wgsl_shuffle(link, source);
    }
    return total;
}

template <class T, class Op> static __device__ T wgsl_exclusive(T value, Op op, int identity) {
    const uint previous = wgsl_previous();
    const T before = wgsl_gather(wgsl_inclusive(value, op), previous);
    return previous < 64u ? before : (T)identity;
}

template <class T, class Op> static __device__ T wgsl_reduce(T value, Op op) {
    const uint last = wgsl_highest(wgsl_lanes_where(true));
    return wgsl_shuffle(wgsl_inclusive(value, op), last);
}
";

/// A texture or surface object points to its image's descriptor of 12 words, and a sampler's follows.
/// Every channel goes as a float, with the bits of an integer if that is what the image gives.
const IMAGES: &str = "\
template <class T, int count> using lanes = T __attribute__((ext_vector_type(count)));
typedef __attribute__((address_space(4))) uint* descriptor;
typedef lanes<float, 4> texel;
typedef lanes<float, 2> float_pair;
typedef lanes<int, 2> int_pair;
typedef lanes<int, 4> int_quad;

#define WGSL_IMAGE(shape, Floats, Ints) \\
    extern \"C\" __device__ texel __ockl_image_sample_##shape(descriptor, descriptor, Floats); \\
    extern \"C\" __device__ texel __ockl_image_load_##shape(descriptor, Ints); \\
    extern \"C\" __device__ void __ockl_image_store_##shape(descriptor, Ints, texel);
WGSL_IMAGE(1D, float, int)
WGSL_IMAGE(2D, float_pair, int_pair)
WGSL_IMAGE(2Da, texel, int_quad)
WGSL_IMAGE(3D, texel, int_quad)
";

pub(super) struct Hip;

impl Hip {
    /// The name of a function of floats in AMD's device library.
    fn library_name(op: Op, of: Scalar) -> String {
        format!("__ocml_{}_f{}", math_name(op), of.bits().max(32))
    }

    /// A function of two `ty`. Signed overflow is undefined, and unsigned wraps.
    fn combiner(&self, op: Op, ty: Scalar, needs: &mut BTreeSet<Support>) -> String {
        let (name, unsigned) = (self.type_name(ty), self.type_name(ty.unsigned()));
        let infix = |operator| match ty.is_signed() {
            true => format!("({name})(({unsigned})a {operator} ({unsigned})b)"),
            false => format!("a {operator} b"),
        };
        let body = match op {
            Op::Add => infix('+'),
            Op::Multiply => infix('*'),
            Op::And => infix('&'),
            Op::Or => infix('|'),
            Op::Xor => infix('^'),
            _ => format!("{}(a, b)", self.function(op, ty, ty, needs)),
        };
        format!("[]({name} a, {name} b) {{ return {body}; }}")
    }
}

impl Dialect for Hip {
    fn support(&self, support: Support) -> String {
        match support {
            Support::Halves => HALVES.into(),
            Support::Subgroups => SUBGROUPS.into(),
            Support::Images => IMAGES.into(),
            Support::LeadingZeros => LEADING_ZEROS.into(),
            Support::CompareExchange => COMPARE_EXCHANGE.into(),
            Support::Library(op, of) => {
                let (ty, name) = (self.type_name(of), Self::library_name(op, of));
                let params = match op {
                    Op::Ldexp => format!("{ty}, int"),
                    Op::Math(Math::Fma) => [ty; 3].join(", "),
                    Op::Min | Op::Max | Op::Math(Math::Pow | Math::Atan2) => [ty; 2].join(", "),
                    _ => ty.into(),
                };
                format!("extern \"C\" __device__ {ty} {name}({params});\n")
            }
            _ => String::new(),
        }
    }

    fn takes_views(&self) -> bool {
        true
    }

    fn has_volatile_vectors(&self) -> bool {
        false
    }

    /// `long` has 32 bits on Windows.
    fn long(&self) -> (&'static str, &'static str) {
        ("long long", "ll")
    }

    fn function_prefix(&self) -> &'static str {
        "static __device__ "
    }

    fn kernel_prefix(&self, block: [u32; 3]) -> String {
        let threads: u32 = block.iter().product();
        format!(
            "extern \"C\" __global__ __attribute__((amdgpu_flat_work_group_size({threads}, {threads})))"
        )
    }

    fn pointer_to(&self, _: Region) -> &'static str {
        ""
    }

    fn variable_in(&self, region: Region) -> &'static str {
        match region {
            Region::Workgroup => "__shared__ ",
            Region::Constant => "static __device__ const ",
            Region::Global | Region::Private => "",
        }
    }

    fn vector(&self, ty: &str, components: &str) -> String {
        format!("{ty}{{{components}}}")
    }

    fn builtin(
        &self,
        builtin: Builtin,
        [x, y, z]: [u32; 3],
        needs: &mut BTreeSet<Support>,
    ) -> String {
        const SIZE: &str = "(uint)__builtin_amdgcn_wavefrontsize()";

        let letter = |axis: u32| char::from(b'x' + axis as u8);
        let of_subgroup = match builtin {
            Builtin::LocalId(axis) => {
                return format!("__builtin_amdgcn_workitem_id_{}()", letter(axis));
            }
            Builtin::GroupId(axis) => {
                return format!("__builtin_amdgcn_workgroup_id_{}()", letter(axis));
            }
            Builtin::GroupCount(axis) => return format!("(uint)__ockl_get_num_groups({axis})"),
            Builtin::SubgroupSize => return SIZE.into(),
            Builtin::SubgroupCount => return format!("({}u / {SIZE} + 1u)", x * y * z - 1),
            Builtin::SubgroupLane => "wgsl_lane()".into(),
            Builtin::SubgroupId => format!("wgsl_subgroup_id({x}u, {y}u)"),
        };
        needs.insert(Support::Subgroups);
        of_subgroup
    }

    fn function(
        &self,
        op: Op,
        of: Scalar,
        result: Scalar,
        needs: &mut BTreeSet<Support>,
    ) -> String {
        let suffix = if of == Scalar::F64 { "" } else { "f" };
        match op {
            Op::Bitcast => format!("as<{}>", self.type_name(result)),
            Op::Min | Op::Max if !of.is_float() => {
                format!("{}<{}>", format!("{op:?}").to_lowercase(), self.type_name(of))
            }
            Op::LeadingZeros => {
                needs.insert(Support::LeadingZeros);
                "wgsl_leading_zeros".into()
            }
            Op::CountOnes => "(uint)__builtin_popcount".into(),
            Op::ReverseBits => "__builtin_bitreverse32".into(),
            Op::FrexpFraction => format!("__builtin_amdgcn_frexp_mant{suffix}"),
            Op::FrexpExponent => format!("__builtin_amdgcn_frexp_exp{suffix}"),
            _ => {
                needs.insert(Support::Library(op, of.max(Scalar::F32)));
                Self::library_name(op, of)
            }
        }
    }

    fn atomic(
        &self,
        op: AtomicOp,
        _: Scalar,
        region: Region,
        pointer: &str,
        operands: &[String],
        needs: &mut BTreeSet<Support>,
    ) -> String {
        let scope = if region == Region::Workgroup { "WORKGROUP" } else { "AGENT" };
        let operands: String = operands.iter().map(|operand| format!(", {operand}")).collect();
        let name = match op {
            AtomicOp::CompareExchange => {
                needs.insert(Support::CompareExchange);
                return format!(
                    "wgsl_compare_exchange<__HIP_MEMORY_SCOPE_{scope}>({pointer}{operands})"
                );
            }
            AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange => format!("{op:?}"),
            _ => format!("fetch_{op:?}"),
        };
        let name = name.to_lowercase();
        format!(
            "__hip_atomic_{name}({pointer}{operands}, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_{scope})"
        )
    }

    fn subgroup(
        &self,
        op: SubgroupOp,
        ty: Scalar,
        operands: &[String],
        needs: &mut BTreeSet<Support>,
    ) -> String {
        needs.insert(Support::Subgroups);
        let (value, lane) = (&operands[0], operands.last().map_or("", String::as_str));
        match op {
            SubgroupOp::Ballot => format!("wgsl_ballot({value})"),
            SubgroupOp::All => format!("(wgsl_lanes_where(!({value})) == 0)"),
            SubgroupOp::Any => format!("(wgsl_lanes_where({value}) != 0)"),
            SubgroupOp::BroadcastFirst => format!("wgsl_first({value})"),
            SubgroupOp::Shuffle => format!("wgsl_gather({value}, {lane})"),
            SubgroupOp::ShuffleXor => format!("wgsl_gather({value}, wgsl_lane() ^ ({lane}))"),
            SubgroupOp::ShuffleUp => format!("wgsl_gather({value}, wgsl_lane() - ({lane}))"),
            SubgroupOp::ShuffleDown => format!("wgsl_gather({value}, wgsl_lane() + ({lane}))"),
            SubgroupOp::Combine(op, scan) => {
                let (combiner, identity) =
                    (self.combiner(op, ty, needs), u8::from(op == Op::Multiply));
                match scan {
                    Scan::Reduce => format!("wgsl_reduce({value}, {combiner})"),
                    Scan::Inclusive => format!("wgsl_inclusive({value}, {combiner})"),
                    // WGSL has exclusive scans of sums and products alone.
                    Scan::Exclusive => format!("wgsl_exclusive({value}, {combiner}, {identity})"),
                }
            }
        }
    }

    fn barrier(&self, barrier: &Barrier, _: &mut BTreeSet<Support>) -> String {
        let (scope, kind) =
            if barrier.whole_group { ("workgroup", "s") } else { ("wavefront", "wave") };
        let fence = |order| format!("__builtin_amdgcn_fence(__ATOMIC_{order}, \"{scope}\")");
        format!("{}; __builtin_amdgcn_{kind}_barrier(); {}", fence("RELEASE"), fence("ACQUIRE"))
    }

    fn image_params(
        &self,
        image: &Image,
        name: &str,
        needs: &mut BTreeSet<Support>,
    ) -> Vec<(String, String, ParamKind)> {
        needs.insert(Support::Images);
        vec![("const ulong".into(), name.to_owned(), image.slot().kind)]
    }

    fn image(
        &self,
        op: ImageOp,
        (image, name): (&Image, &str),
        ty: &str,
        place: &[String],
        channels: &[String],
    ) -> String {
        let shape = format!("{}D{}", image.kind.axes(), if image.is_array() { "a" } else { "" });
        let index = if image.has_sampler() { "float" } else { "int" };
        let place = self.coordinates(index, place, &|count| format!("lanes<{index}, {count}>"));
        let object = format!("(descriptor){name}");
        match op {
            ImageOp::Write => {
                format!(
                    "__ockl_image_store_{shape}({object}, {place}, as<texel>({ty}4{{{}}}))",
                    channels.join(", ")
                )
            }
            _ if image.has_sampler() => {
                format!("as<{ty}4>(__ockl_image_sample_{shape}({object}, {object} + 12, {place}))")
            }
            _ => format!("as<{ty}4>(__ockl_image_load_{shape}({object}, {place}))"),
        }
    }
}
