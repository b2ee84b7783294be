//! Building programs and creating kernels.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard};

use hal_core::driver::{self, c_source, lock};
use hal_core::translate::Artifact;
use hal_core::{
    BackendError, Code, ErrorKind, Format, KernelLimits, KernelOptions, Param, ParamKind, Result,
    Signature,
};
use opencl3::error_codes::CL_BUILD_PROGRAM_FAILURE;
use opencl3::kernel::*;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY};
use opencl3::program::*;
use opencl3::types::{cl_mem, cl_program};

use crate::context::Context;
use crate::convert::{self, Checked, narrow, unsupported};
use crate::handle::Handle;
use crate::instances::{Instance, Instances};
use crate::turns::turn;
use crate::{intel, memory, nvidia, signature, source, tables};

fn c_string(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| BackendError::new(ErrorKind::InvalidArgument, format!("{text:?} has a NUL")))
}

/// Builds a program, with the log of a failure as the compiler wrote it.
fn build(context: &Context, program: &Handle, options: &str) -> Result<()> {
    let device = context.device();
    build_program(program.raw(), &[device], &c_string(options)?, None, ptr::null_mut()).map_err(
        |code| {
            let log = get_program_build_data(program.raw(), device, CL_PROGRAM_BUILD_LOG)
                .map(convert::text);
            let error = match code {
                CL_BUILD_PROGRAM_FAILURE => {
                    BackendError::new(ErrorKind::InvalidProgram, "it does not compile")
                }
                _ => convert::error("clBuildProgram", code),
            };
            error.with_log(log.unwrap_or_default())
        },
    )
}

fn compile(context: &Context, source: &str, options: &str) -> Result<Handle> {
    let raw = create_program_with_source(context.handle.raw(), &[source])
        .checked("clCreateProgramWithSource")?;
    // SAFETY: the new reference is ours.
    let program = unsafe { Handle::new(raw, release_program) };
    build(context, &program, options).map(|()| program)
}

/// Names the code in a failure to build it.
fn explain(error: BackendError, code: &Code) -> BackendError {
    let log = source::annotate(error.detail().log.as_deref().unwrap_or(""), code);
    error.with_log(log).about(&code.name)
}

fn create(program: cl_program, name: &str) -> Result<Handle> {
    let raw = create_kernel(program, &c_string(name)?).checked("clCreateKernel")?;
    // SAFETY: the new reference is ours.
    Ok(unsafe { Handle::new(raw, release_kernel) })
}

fn limits(context: &Context, kernel: &Handle) -> Result<KernelLimits> {
    let query = |name| get_kernel_work_group_data(kernel.raw(), context.device(), name);
    let all = || {
        let block =
            convert::value::<[usize; 3]>(query(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?)?.map(narrow);
        let threads = narrow(convert::value(query(CL_KERNEL_WORK_GROUP_SIZE)?)?);
        let shared_bytes = convert::value(query(CL_KERNEL_LOCAL_MEM_SIZE)?)?;
        Ok(KernelLimits::new(
            Some(block).filter(|block| !block.contains(&0)),
            threads,
            shared_bytes,
        ))
    };
    Ok(nvidia::real_limits(&context.info, all().checked("clGetKernelWorkGroupInfo")?))
}

pub(crate) struct OpenClProgram {
    handle: Arc<Handle>,
    names: Vec<String>,
    /// What was compiled, unless it was a binary.
    source: Option<String>,
    options: String,
    type_sizes: Mutex<HashMap<String, Option<u64>>>,
    context: Arc<Context>,
}

impl OpenClProgram {
    /// # Safety
    ///
    /// A binary is valid for the device.
    pub(crate) unsafe fn new(context: &Arc<Context>, code: &Code) -> Result<Self> {
        let options = format!("-cl-kernel-arg-info {}", code.options.join(" "));
        let source =
            (code.format == Format::OpenClC).then(|| c_source(code, source::FILE)).transpose()?;
        let handle = match &source {
            Some(source) => compile(context, source, &options),
            None if !code.defines.is_empty() => {
                return Err(unsupported("a binary takes no macros"));
            }
            // SAFETY: the caller vouches for the binary, and the new reference is ours.
            None => unsafe {
                let raw = create_program_with_binary(
                    context.handle.raw(),
                    &[context.device()],
                    &[&code.bytes],
                );
                let program =
                    Handle::new(raw.checked("clCreateProgramWithBinary")?, release_program);
                build(context, &program, &options).map(|()| program)
            },
        }
        .map_err(|error| explain(error, code))?;
        let names = get_program_data(handle.raw(), CL_PROGRAM_KERNEL_NAMES)
            .map(convert::text)
            .checked("clGetProgramInfo")?;
        // With no kernel, PoCL leaves the text uninitialised.
        let count = get_program_data(handle.raw(), CL_PROGRAM_NUM_KERNELS)
            .and_then(convert::value)
            .checked("clGetProgramInfo")?;
        let names = names.split(';').take(count).map(str::to_owned).collect();
        Ok(Self {
            handle: Arc::new(handle),
            names,
            source,
            options,
            type_sizes: Mutex::default(),
            context: context.clone(),
        })
    }

    /// The size of a type in the source. OpenCL has no query for it, and some drivers take a value
    /// of any size. But a required block size is a constant expression that can be read back.
    fn size_of(&self, type_name: &str) -> Option<u64> {
        let measure = || {
            let probe = format!(
                "{}\n__kernel __attribute__((reqd_work_group_size(sizeof({type_name}), 1, 1))) void hal_size_of(void) {{}}\n",
                self.source.as_ref()?
            );
            let program = compile(&self.context, &probe, &self.options).ok()?;
            Some(
                limits(&self.context, &create(program.raw(), "hal_size_of").ok()?).ok()?.block?[0]
                    .into(),
            )
        };
        *lock(&self.type_sizes).entry(type_name.to_owned()).or_insert_with(measure)
    }
}

// SAFETY: signatures come from the driver, which also checks each argument and launch.
unsafe impl driver::Program for OpenClProgram {
    fn kernel_names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn kernel(&self, name: &str, options: &KernelOptions) -> Result<Arc<dyn driver::Kernel>> {
        let _turn = turn();
        if !options.overrides.is_empty() || options.fast_math {
            return Err(unsupported(
                "OpenCL C is already compiled here; give macros and options with the code",
            ));
        }
        driver::refuse_overrides("OpenCL C", options)?;
        let kernel = create(self.handle.raw(), name)?;
        let params = signature::params(&kernel, |type_name| self.size_of(type_name))?;
        Ok(Arc::new(OpenClKernel::new(&self.context, self.handle.clone(), &kernel, name, params)?))
    }

    fn binary(&self) -> Result<Code> {
        let _turn = turn();
        let binaries =
            get_program_info(self.handle.raw(), CL_PROGRAM_BINARIES).checked("clGetProgramInfo")?;
        // An adopted context may have other devices, for which nothing was built.
        let built = binaries.to_vec_vec_uchar().into_iter().find(|binary| !binary.is_empty());
        let built =
            built.ok_or_else(|| unsupported("the driver gives no binary for this program"))?;
        Ok(Code::new(Format::OpenClBinary, built))
    }
}

pub(crate) fn load_artifact(context: &Arc<Context>, artifact: &Artifact) -> Result<OpenClKernel> {
    let code = &artifact.code;
    let mut text = c_source(code, source::FILE)?;
    let mut table_buffer = None;
    if let Some(mut moved) = tables::move_if_too_large(&text, &context.info)? {
        let flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
        let bytes = moved.contents.len();
        let start = moved.contents.as_mut_ptr().cast();
        // SAFETY: the driver copies the contents before it returns.
        table_buffer = Some(unsafe { memory::create(context, flags, bytes, start) }?);
        text = moved.source;
    }
    let pointer_bytes = u64::from(context.info.address_bits / 8);
    let bytes = artifact
        .slots
        .iter()
        .map(|slot| if slot.kind == ParamKind::Value { slot.bytes } else { pointer_bytes })
        .chain(table_buffer.is_some().then_some(pointer_bytes));
    let bytes = bytes.map(|bytes| bytes.next_multiple_of(8)).sum();
    let allowed = context.info.max_parameter_size as u64;
    if bytes > allowed {
        return Err(BackendError::over_limit(
            "the size of the kernel's parameters",
            "max_parameter_size",
            bytes,
            allowed,
        ));
    }
    let mut options = code.options.clone();
    // Subgroups and read-write images come only with OpenCL C 2.0, which a 3.0 device may lack.
    if context.info.version() >= Some((3, 0)) {
        for option in options.iter_mut().filter(|option| *option == "-cl-std=CL2.0") {
            *option = "-cl-std=CL3.0".into();
        }
    }
    intel::keep_sums_in_order(&context.info, &mut text, &options);
    if let Some(size) = artifact.subgroup_size {
        text.insert_str(
            0,
            &format!(
                "#define __kernel __kernel __attribute__((intel_reqd_sub_group_size({size})))\n"
            ),
        );
    }
    let program =
        compile(context, &text, &options.join(" ")).map_err(|error| explain(error, code))?;
    let params = artifact.slots.iter().map(|slot| Param::new("", slot.kind)).collect();
    let model = create(program.raw(), &artifact.entry)?;
    let kernel = OpenClKernel::new(context, Arc::new(program), &model, &artifact.entry, params)?;
    Ok(OpenClKernel { table_buffer, ..kernel })
}

pub(crate) struct OpenClKernel {
    instances: Instances,
    /// What the instances are made from. A kernel keeps its program alive, but once the last reference
    /// of ours is released the handle is no longer valid.
    program: Arc<Handle>,
    name: String,
    /// The argument after those of the signature, if its [`tables`] were moved.
    table_buffer: Option<Handle>,
    pub(crate) signature: Signature,
    pub(crate) limits: KernelLimits,
}

impl OpenClKernel {
    fn new(
        context: &Context,
        program: Arc<Handle>,
        model: &Handle,
        name: &str,
        params: Vec<Param>,
    ) -> Result<Self> {
        let limits = limits(context, model)?;
        let signature = Signature::new(params);
        Ok(Self {
            instances: Instances::default(),
            program,
            name: name.to_owned(),
            table_buffer: None,
            signature,
            limits,
        })
    }

    #[inline]
    pub(crate) fn instance(&self, queue: usize) -> Result<MutexGuard<'_, Instance>> {
        self.instances.of_queue(queue, || {
            let handle = create(self.program.raw(), &self.name)?;
            if let Some(buffer) = self.table_buffer.as_ref().map(Handle::raw) {
                let index = narrow(self.signature.params.len());
                let value = ptr::from_ref(&buffer).cast();
                // SAFETY: the kernel takes a buffer there, and no other thread has this object yet.
                unsafe { set_kernel_arg(handle.raw(), index, size_of::<cl_mem>(), value) }
                    .checked("clSetKernelArg")?;
            }
            Ok(Instance {
                shapes: Vec::new(),
                handle,
                numbers: vec![None; self.signature.params.len()].into(),
            })
        })
    }
}

// SAFETY: the driver checks each launch against the kernel.
unsafe impl driver::Kernel for OpenClKernel {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn limits(&self) -> KernelLimits {
        self.limits
    }

    fn takes_dynamic_shared_memory(&self) -> bool {
        false
    }
}
