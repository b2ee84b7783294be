//! OpenCL C 1.2. Only subgroups, and images that are both read and written, need 2.0.

use std::collections::BTreeSet;

use hal_core::{AccessMode, ImageKind, ParamKind};

use super::{Dialect, Region, Support, math_name};
use crate::ir::{AtomicOp, Barrier, Builtin, Image, ImageOp, Op, Scalar, Scan, SubgroupOp};

/// `vload_half` and `vstore_half` are on every device, unlike arithmetic in `half`.
const HALVES: &str = "\
static ushort wgsl_f16_bits(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half*)&bits);
    return bits;
}

static float wgsl_f16_value(ushort bits) {
    return vload_half(0, (const half*)&bits);
}

static float wgsl_f16_round(float value) {
    return wgsl_f16_value(wgsl_f16_bits(value));
}
";

const REVERSE_BITS: &str = "\
static uint wgsl_reverse_bits(uint bits) {
    bits = (bits & 0x55555555u) << 1 | (bits >> 1 & 0x55555555u);
    bits = (bits & 0x33333333u) << 2 | (bits >> 2 & 0x33333333u);
    bits = (bits & 0x0f0f0f0fu) << 4 | (bits >> 4 & 0x0f0f0f0fu);
    return as_uint(as_uchar4(bits).wzyx);
}
";

const ATOMIC_ADD_FLOAT: &str = "\
static float wgsl_atomic_add_float(volatile __global float* place, float amount) {
    volatile __global uint* bits = (volatile __global uint*)place;
    uint expected = 0u;
    for (;;) {
        const uint found = atomic_cmpxchg(bits, expected, as_uint(as_float(expected) + amount));
        if (found == expected) return as_float(found);
        expected = found;
    }
}
";

pub(super) struct OpenCl;

fn enable(extensions: &[&str]) -> String {
    extensions.iter().map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n")).collect()
}

impl Dialect for OpenCl {
    fn support(&self, support: Support) -> String {
        match support {
            Support::Doubles => enable(&["cl_khr_fp64"]),
            Support::LongAtomics => {
                enable(&["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"])
            }
            Support::Subgroups => enable(&["cl_khr_subgroups"]),
            Support::Halves => HALVES.into(),
            Support::ReverseBits => REVERSE_BITS.into(),
            Support::AtomicAddFloat => ATOMIC_ADD_FLOAT.into(),
            Support::Frexp(scalar) => {
                let ty = self.type_name(scalar);
                format!(
                    "static {ty} wgsl_fraction_{ty}({ty} value) {{\n    int exponent;\n    return frexp(value, &exponent);\n}}\n\n\
                     static int wgsl_exponent_{ty}({ty} value) {{\n    int exponent;\n    frexp(value, &exponent);\n    return exponent;\n}}\n"
                )
            }
            Support::VolumeWrites => enable(&["cl_khr_3d_image_writes"]),
            _ => String::new(),
        }
    }

    /// Sub-buffers that overlap are undefined.
    fn takes_views(&self) -> bool {
        false
    }

    fn closing_barrier(&self) -> Option<&'static str> {
        Some("barrier(CLK_LOCAL_MEM_FENCE);")
    }

    fn has_volatile_vectors(&self) -> bool {
        true
    }

    fn long(&self) -> (&'static str, &'static str) {
        ("long", "l")
    }

    /// Where calls remain between barriers, PoCL 3 gives wrong values from private arrays, as in `hal-sort`.
    fn function_prefix(&self) -> &'static str {
        "static __attribute__((always_inline)) "
    }

    fn kernel_prefix(&self, [x, y, z]: [u32; 3]) -> String {
        format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))")
    }

    fn pointer_to(&self, region: Region) -> &'static str {
        match region {
            Region::Global => "__global ",
            Region::Workgroup => "__local ",
            Region::Constant => "__constant ",
            Region::Private => "",
        }
    }

    fn variable_in(&self, region: Region) -> &'static str {
        self.pointer_to(region)
    }

    fn vector(&self, ty: &str, components: &str) -> String {
        format!("({ty})({components})")
    }

    fn builtin(&self, builtin: Builtin, _: [u32; 3], needs: &mut BTreeSet<Support>) -> String {
        let of_subgroup = match builtin {
            Builtin::LocalId(axis) => return format!("(uint)get_local_id({axis})"),
            Builtin::GroupId(axis) => return format!("(uint)get_group_id({axis})"),
            Builtin::GroupCount(axis) => return format!("(uint)get_num_groups({axis})"),
            Builtin::SubgroupSize => "get_max_sub_group_size()",
            Builtin::SubgroupLane => "get_sub_group_local_id()",
            Builtin::SubgroupId => "get_sub_group_id()",
            Builtin::SubgroupCount => "get_num_sub_groups()",
        };
        needs.insert(Support::Subgroups);
        of_subgroup.into()
    }

    fn function(
        &self,
        op: Op,
        of: Scalar,
        result: Scalar,
        needs: &mut BTreeSet<Support>,
    ) -> String {
        match op {
            Op::Bitcast => format!("as_{}", self.type_name(result)),
            Op::Min | Op::Max if !of.is_float() => format!("{op:?}").to_lowercase(),
            Op::LeadingZeros => "clz".into(),
            Op::CountOnes => "popcount".into(),
            Op::ReverseBits => {
                needs.insert(Support::ReverseBits);
                "wgsl_reverse_bits".into()
            }
            Op::FrexpFraction | Op::FrexpExponent => {
                needs.insert(Support::Frexp(of));
                format!(
                    "wgsl_{}_{}",
                    if op == Op::FrexpFraction { "fraction" } else { "exponent" },
                    self.type_name(of)
                )
            }
            _ => math_name(op),
        }
    }

    fn atomic(
        &self,
        op: AtomicOp,
        ty: Scalar,
        region: Region,
        pointer: &str,
        operands: &[String],
        needs: &mut BTreeSet<Support>,
    ) -> String {
        if ty.bytes() == 8 {
            needs.insert(Support::LongAtomics);
        }
        let family = if ty.bytes() == 8 { "atom" } else { "atomic" };
        // OpenCL C 1.2 has no atomic load or store, so each is an operation that does the same.
        let name = match (op, ty.is_float()) {
            (AtomicOp::Load, true) => {
                return format!(
                    "as_float(atomic_or((volatile {}uint*){pointer}, 0u))",
                    self.pointer_to(region)
                );
            }
            (AtomicOp::Load, false) => {
                return format!("{family}_or({pointer}, ({})0)", self.type_name(ty));
            }
            (AtomicOp::Add, true) => {
                needs.insert(Support::AtomicAddFloat);
                "wgsl_atomic_add_float".into()
            }
            (AtomicOp::Store | AtomicOp::Exchange, _) => format!("{family}_xchg"),
            (AtomicOp::CompareExchange, _) => format!("{family}_cmpxchg"),
            _ => format!("{family}_{op:?}").to_lowercase(),
        };
        format!("{name}({pointer}, {})", operands.join(", "))
    }

    fn subgroup(
        &self,
        op: SubgroupOp,
        _: Scalar,
        operands: &[String],
        needs: &mut BTreeSet<Support>,
    ) -> String {
        needs.insert(Support::Subgroups);
        let name = match op {
            SubgroupOp::Ballot => "ballot".into(),
            SubgroupOp::All => "non_uniform_all".into(),
            SubgroupOp::Any => "non_uniform_any".into(),
            SubgroupOp::BroadcastFirst => "broadcast_first".into(),
            SubgroupOp::Shuffle => "shuffle".into(),
            SubgroupOp::ShuffleXor => "shuffle_xor".into(),
            SubgroupOp::ShuffleUp => "shuffle_up".into(),
            SubgroupOp::ShuffleDown => "shuffle_down".into(),
            SubgroupOp::Combine(op, scan) => {
                let scan = match scan {
                    Scan::Reduce => "reduce",
                    Scan::Inclusive => "scan_inclusive",
                    Scan::Exclusive => "scan_exclusive",
                };
                format!(
                    "non_uniform_{scan}_{}",
                    if op == Op::Multiply {
                        "mul".into()
                    } else {
                        format!("{op:?}").to_lowercase()
                    }
                )
            }
        };
        format!("sub_group_{name}({})", operands.join(", "))
    }

    fn barrier(&self, barrier: &Barrier, needs: &mut BTreeSet<Support>) -> String {
        let fences = if barrier.orders_storage {
            "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
        } else {
            "CLK_LOCAL_MEM_FENCE"
        };
        if barrier.orders_images {
            needs.insert(Support::ReadWriteImages);
            return "work_group_barrier(CLK_IMAGE_MEM_FENCE)".into();
        }
        if barrier.whole_group {
            return format!("barrier({fences})");
        }
        needs.insert(Support::Subgroups);
        format!("sub_group_barrier({fences})")
    }

    fn image_params(
        &self,
        image: &Image,
        name: &str,
        needs: &mut BTreeSet<Support>,
    ) -> Vec<(String, String, ParamKind)> {
        let access = image.storage.map_or(AccessMode::Read, |(_, access)| access);
        needs.extend(
            (access.writes() && image.kind == ImageKind::D3).then_some(Support::VolumeWrites),
        );
        needs.extend((access == AccessMode::ReadWrite).then_some(Support::ReadWriteImages));
        let access = match access {
            AccessMode::Read => "read_only",
            AccessMode::Write => "write_only",
            _ => "read_write",
        };
        let ty = format!(
            "__{access} image{}d{}_t",
            image.kind.axes(),
            if image.is_array() { "_array" } else { "" }
        );
        let kind = if image.storage.is_some() { ParamKind::StorageImage } else { ParamKind::Image };
        let sampler = image
            .has_sampler()
            .then(|| ("sampler_t".into(), format!("{name}sampler"), ParamKind::Sampler));
        [(ty, name.to_owned(), kind)].into_iter().chain(sampler).collect()
    }

    fn image(
        &self,
        op: ImageOp,
        (image, name): (&Image, &str),
        ty: &str,
        place: &[String],
        channels: &[String],
    ) -> String {
        let (suffix, index) = (
            if ty == "uint" { "ui" } else { &ty[..1] },
            if image.has_sampler() { "float" } else { "int" },
        );
        let place = self.coordinates(index, place, &|lanes| format!("{index}{lanes}"));
        match op {
            ImageOp::Write => {
                // Without it a thread may not see its own write.
                let fence = match image.storage {
                    Some((_, AccessMode::ReadWrite)) => {
                        "; atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item)"
                    }
                    _ => "",
                };
                format!(
                    "write_image{suffix}({name}, {place}, ({ty}4)({})){fence}",
                    channels.join(", ")
                )
            }
            _ if image.has_sampler() => {
                format!("read_image{suffix}({name}, {name}sampler, {place})")
            }
            _ => format!("read_image{suffix}({name}, {place})"),
        }
    }
}
