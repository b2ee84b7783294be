//! OpenCL C 1.2. Only subgroups, atomics that order, and images that are both read and written, need 2.0.

use hal_core::{AccessMode, ImageKind, ParamKind};

use super::dialect::{
    AddressSpace, AtomicCall, Dialect, ImageCall, ImageParam, Needs, Support, lower_case, math_name,
};
use crate::ir::{
    AtomicOp, Barrier, Builtin, Combiner, Image, ImageOp, Op, Ordering, Scalar, Scan, Scope,
    SubgroupOp,
};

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

/// NVIDIA's driver does not advertise the device's scope, so it gets its own instruction.
const FENCE: &str = "\
static void wgsl_fence(void) {
#if defined(__NV_CL_C_VERSION)
    __asm__ volatile(\"membar.gl;\" ::: \"memory\");
#else
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#endif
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
            Support::Fence => FENCE.into(),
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

    fn long_type(&self) -> &'static str {
        "long"
    }

    fn long_suffix(&self) -> &'static str {
        "l"
    }

    /// Where calls remain between barriers, PoCL 3 gives wrong values from private arrays, as in `hal-sort`.
    fn function_prefix(&self) -> &'static str {
        "static __attribute__((always_inline)) "
    }

    fn kernel_prefix(&self, [x, y, z]: [u32; 3]) -> String {
        format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))")
    }

    fn pointer_qualifier(&self, space: AddressSpace) -> &'static str {
        match space {
            AddressSpace::Global => "__global ",
            AddressSpace::Workgroup => "__local ",
            AddressSpace::Constant => "__constant ",
            AddressSpace::Private => "",
        }
    }

    fn variable_qualifier(&self, space: AddressSpace) -> &'static str {
        self.pointer_qualifier(space)
    }

    fn vector(&self, ty: &str, lanes: &[String]) -> String {
        format!("({ty})({})", lanes.join(", "))
    }

    fn builtin(&self, builtin: Builtin, _: [u32; 3], needs: &mut Needs) -> String {
        let of_subgroup = match builtin {
            Builtin::LocalId(axis) => return format!("(uint)get_local_id({})", axis as u8),
            Builtin::GroupId(axis) => return format!("(uint)get_group_id({})", axis as u8),
            Builtin::GroupCount(axis) => return format!("(uint)get_num_groups({})", axis as u8),
            Builtin::SubgroupSize => "get_max_sub_group_size()",
            Builtin::SubgroupLane => "get_sub_group_local_id()",
            Builtin::SubgroupId => "get_sub_group_id()",
            Builtin::SubgroupCount => "get_num_sub_groups()",
        };
        needs.insert(Support::Subgroups);
        of_subgroup.into()
    }

    fn function(&self, op: Op, of: Scalar, to: Scalar, needs: &mut Needs) -> String {
        match op {
            Op::Bitcast => format!("as_{}", self.type_name(to)),
            Op::Min | Op::Max if !of.is_float() => lower_case(op),
            Op::LeadingZeros => "clz".into(),
            Op::CountOnes => "popcount".into(),
            Op::ReverseBits => {
                needs.insert(Support::ReverseBits);
                "wgsl_reverse_bits".into()
            }
            Op::FrexpFraction | Op::FrexpExponent => {
                needs.insert(Support::Frexp(of));
                let part = if op == Op::FrexpFraction { "fraction" } else { "exponent" };
                format!("wgsl_{part}_{}", self.type_name(of))
            }
            _ => math_name(op),
        }
    }

    fn atomic(&self, call: &AtomicCall<'_>, needs: &mut Needs) -> String {
        let &AtomicCall { op, scalar, space, pointer, operands } = call;
        let is_long = scalar.bytes() == 8;
        if is_long {
            needs.insert(Support::LongAtomics);
        }
        let family = if is_long { "atom" } else { "atomic" };
        // OpenCL C 1.2 has no atomic load or store, so each is an operation that does the same.
        let name = match op {
            AtomicOp::Load if scalar.is_float() => {
                let qualifier = self.pointer_qualifier(space);
                return format!("as_float(atomic_or((volatile {qualifier}uint*){pointer}, 0u))");
            }
            AtomicOp::Load => {
                return format!("{family}_or({pointer}, ({})0)", self.type_name(scalar));
            }
            AtomicOp::Add if scalar.is_float() => {
                needs.insert(Support::AtomicAddFloat);
                "wgsl_atomic_add_float".into()
            }
            AtomicOp::Store | AtomicOp::Exchange => format!("{family}_xchg"),
            AtomicOp::CompareExchange => format!("{family}_cmpxchg"),
            AtomicOp::Add
            | AtomicOp::And
            | AtomicOp::Or
            | AtomicOp::Xor
            | AtomicOp::Min
            | AtomicOp::Max => {
                format!("{family}_{}", lower_case(op))
            }
        };
        format!("{name}({pointer}, {})", operands.join(", "))
    }

    fn fence(&self, _: Ordering, _: AddressSpace, needs: &mut Needs) -> String {
        needs.insert(Support::Fence);
        "wgsl_fence();".into()
    }

    fn caches_across_fences(&self) -> bool {
        true
    }

    fn subgroup(
        &self,
        op: SubgroupOp,
        _: Scalar,
        operands: &[String],
        needs: &mut Needs,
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
            SubgroupOp::Combine(combiner, scan) => {
                let scan = match scan {
                    Scan::Reduce => "reduce",
                    Scan::Inclusive => "scan_inclusive",
                    Scan::Exclusive => "scan_exclusive",
                };
                let combiner = if combiner == Combiner::Multiply {
                    "mul".into()
                } else {
                    lower_case(combiner)
                };
                format!("non_uniform_{scan}_{combiner}")
            }
        };
        format!("sub_group_{name}({})", operands.join(", "))
    }

    fn barrier(&self, barrier: &Barrier, needs: &mut Needs) -> String {
        let fences = if barrier.orders_storage {
            "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
        } else {
            "CLK_LOCAL_MEM_FENCE"
        };
        if barrier.orders_images {
            needs.insert(Support::ReadWriteImages);
            return "work_group_barrier(CLK_IMAGE_MEM_FENCE)".into();
        }
        if barrier.scope == Scope::Workgroup {
            return format!("barrier({fences})");
        }
        needs.insert(Support::Subgroups);
        format!("sub_group_barrier({fences})")
    }

    fn image_params(&self, image: &Image, name: &str, needs: &mut Needs) -> Vec<ImageParam> {
        if image.access().writes() && image.kind == ImageKind::D3 {
            needs.insert(Support::VolumeWrites);
        }
        let access = match image.access() {
            AccessMode::Read => "read_only",
            AccessMode::Write => "write_only",
            _ => {
                needs.insert(Support::ReadWriteImages);
                "read_write"
            }
        };
        let layers = if image.is_array() { "_array" } else { "" };
        let mut params = vec![ImageParam {
            ty: format!("__{access} image{}d{layers}_t", image.kind.axes()),
            name: name.to_owned(),
            kind: if image.storage.is_some() { ParamKind::StorageImage } else { ParamKind::Image },
        }];
        if image.has_sampler() {
            params.push(ImageParam {
                ty: "sampler_t".into(),
                name: format!("{name}sampler"),
                kind: ParamKind::Sampler,
            });
        }
        params
    }

    fn image(&self, call: &ImageCall<'_>) -> String {
        let &ImageCall { op, image, name, channel_type, channels, .. } = call;
        let suffix = if channel_type == "uint" { "ui" } else { &channel_type[..1] };
        let position = call.position(self, |lanes| format!("{}{lanes}", call.coordinate_type()));
        if op != ImageOp::Write {
            let sampler =
                if image.has_sampler() { format!("{name}sampler, ") } else { String::new() };
            return format!("read_image{suffix}({name}, {sampler}{position})");
        }
        let texel = self.vector(&format!("{channel_type}4"), channels);
        let mut write = format!("write_image{suffix}({name}, {position}, {texel})");
        if image.access() == AccessMode::ReadWrite {
            // Without this fence a thread may not see its own write.
            write += "; atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item)";
        }
        write
    }
}
