//! A kernel's parameters, from the driver's argument info.

use hal_core::{ImageKind, Param, ParamKind, Result, Scalar};
use opencl3::error_codes::CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
use opencl3::kernel::*;

use crate::convert::{self, Checked, unsupported};
use crate::handle::Handle;

/// The scalar and the size of a built-in type such as `uint` or `float3`.
fn built_in(name: &str) -> Option<(Scalar, u64)> {
    let base = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let scalar = match base {
        "char" | "signed char" => Scalar::I8,
        "uchar" | "unsigned char" => Scalar::U8,
        "short" => Scalar::I16,
        "ushort" | "unsigned short" => Scalar::U16,
        "int" => Scalar::I32,
        "uint" | "unsigned int" => Scalar::U32,
        "long" => Scalar::I64,
        "ulong" | "unsigned long" => Scalar::U64,
        "half" => Scalar::F16,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        _ => return None,
    };
    let lanes = match &name[base.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    Some((scalar, lanes * scalar.bytes()))
}

/// An image or a sampler, if the type is one that can be passed.
fn handle(name: &str, type_name: &str, is_read_only: bool) -> Option<Param> {
    let mut param =
        Param::new(name, if is_read_only { ParamKind::Image } else { ParamKind::StorageImage });
    // Some drivers put the access qualifier before the type.
    param.image_kind = Some(match type_name.rsplit(' ').next()? {
        "sampler_t" => return Some(Param::new(name, ParamKind::Sampler)),
        "image1d_t" => ImageKind::D1,
        "image2d_t" => ImageKind::D2,
        "image3d_t" => ImageKind::D3,
        "image2d_array_t" => ImageKind::D2Array,
        _ => return None,
    });
    Some(param)
}

/// The parameters. `size_of` is asked the size of each value type that is not built in.
pub(crate) fn params(
    kernel: &Handle,
    mut size_of: impl FnMut(&str) -> Option<u64>,
) -> Result<Vec<Param>> {
    let count: u32 = get_kernel_data(kernel.raw(), CL_KERNEL_NUM_ARGS)
        .and_then(convert::value)
        .checked("clGetKernelInfo")?;
    let describe = |index| {
        let query = |name| get_kernel_arg_data(kernel.raw(), index, name);
        let text = |name| query(name).map(convert::text).checked("clGetKernelArgInfo");
        let kind = match query(CL_KERNEL_ARG_ADDRESS_QUALIFIER).and_then(convert::value) {
            // A program that was loaded from a binary need not have it.
            Err(CL_KERNEL_ARG_INFO_NOT_AVAILABLE) => return Ok(Param::new("", ParamKind::Unknown)),
            Ok(CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT) => ParamKind::Buffer,
            Ok(CL_KERNEL_ARG_ADDRESS_LOCAL) => ParamKind::Local,
            other => other.map(|_| ParamKind::Value).checked("clGetKernelArgInfo")?,
        };
        let mut param = Param::new(text(CL_KERNEL_ARG_NAME)?, kind);
        let type_name = text(CL_KERNEL_ARG_TYPE_NAME)?;
        let access = query(CL_KERNEL_ARG_ACCESS_QUALIFIER).and_then(convert::value::<u32>);
        if let Some(handle) =
            handle(&param.name, &type_name, access == Ok(CL_KERNEL_ARG_ACCESS_READ_ONLY))
        {
            return Ok(handle);
        }
        // Only images and pipes have an access qualifier.
        if access.is_ok_and(|access| access != CL_KERNEL_ARG_ACCESS_NONE)
            && !type_name.ends_with('*')
            || type_name == "queue_t"
        {
            return Err(unsupported(format!(
                "parameter `{}` is a {type_name}, which cannot be passed",
                param.name
            )));
        }
        let known = built_in(type_name.trim_end_matches(['*', ' ']));
        param.scalar = known.map(|(scalar, _)| scalar);
        param.padded_vec3 =
            known.is_some() && type_name.trim_end_matches(['*', ' ']).ends_with('3');
        if kind == ParamKind::Value {
            param.bytes = known.map(|(_, bytes)| bytes).or_else(|| size_of(&type_name));
        }
        Ok(param)
    };
    (0..count).map(describe).collect()
}
