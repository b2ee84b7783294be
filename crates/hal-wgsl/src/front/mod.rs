//! From text to naga's validated IR, with one kernel's overrides resolved.

mod mend;
mod overrides;
mod scan;
mod source;

pub(crate) use scan::MemberLayouts;
pub(crate) use source::{Lines, Source};

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use hal_core::{BackendError, ErrorKind, KernelOptions, Result};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, Expression, GlobalVariable, Handle, Literal, ShaderStage, Statement,
    StorageAccess,
};

pub(crate) struct Parsed {
    pub(crate) source: Source,
    pub(crate) layouts: MemberLayouts,
    /// Its uniforms are declared as read-only storage; `uniforms` says which they were.
    module: naga::Module,
    info: ModuleInfo,
    uniforms: HashSet<Handle<GlobalVariable>>,
}

/// A resource that a kernel statically uses.
pub(crate) struct Resource<'a> {
    /// The variable in [`Instance::declared`].
    pub(crate) variable: &'a GlobalVariable,
    pub(crate) span: naga::Span,
    pub(crate) is_uniform: bool,
}

/// One kernel, with no override left in it.
pub(crate) struct Instance<'a> {
    pub(crate) parsed: &'a Parsed,
    pub(crate) declared: &'a naga::Module,
    /// The kernel's own module, without what the kernel turned out not to need.
    pub(crate) module: Cow<'a, naga::Module>,
    pub(crate) entry_index: usize,
    /// In the order of the kernel's parameters.
    pub(crate) resources: Vec<Resource<'a>>,
}

impl Parsed {
    pub(crate) fn new(name: &str, text: &str) -> Result<Self> {
        let source = Source::new(name, text)?;
        let scanned = scan::scan(&source)?;
        let parse = |text: &str| {
            naga::front::wgsl::parse_str(text).map_err(|error| source.parse_error(&error))
        };
        // A fault in the user's text is clearer without what was appended to it.
        let mut module = parse(&scanned.text)
            .or_else(|error| parse(&scanned.text[..scanned.probes_start]).and(Err(error)))?;
        mend::mend(&mut module);
        let layouts = scanned.layouts(&module);

        // Layout is ours: naga misplaces a struct whose member has `@align`, and would judge by that.
        let flags = ValidationFlags::all() - ValidationFlags::STRUCT_LAYOUTS;
        let mut validator = Validator::new(flags, Capabilities::all());
        validator.subgroup_stages(naga::valid::ShaderStages::all());
        validator.subgroup_operations(naga::valid::SubgroupOperationSet::all());
        let info = validator.validate(&module).map_err(|error| source.validation_error(&error))?;

        // Resolving overrides validates again, with the layout rules of uniforms turned back on.
        let mut uniforms = HashSet::new();
        for (handle, variable) in module.global_variables.iter_mut() {
            if variable.space == AddressSpace::Uniform {
                variable.space = AddressSpace::Storage { access: StorageAccess::LOAD };
                uniforms.insert(handle);
            }
        }
        Ok(Self { source, layouts, module, info, uniforms })
    }

    pub(crate) fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.module
            .entry_points
            .iter()
            .filter(|entry| entry.stage == ShaderStage::Compute)
            .map(|entry| &*entry.name)
    }

    pub(crate) fn instantiate(&self, name: &str, options: &KernelOptions) -> Result<Instance<'_>> {
        let find = |module: &naga::Module| {
            let position = module
                .entry_points
                .iter()
                .position(|e| e.stage == ShaderStage::Compute && e.name == name);
            position.ok_or_else(|| {
                let known = self.kernel_names().collect::<Vec<_>>().join(", ");
                BackendError::new(
                    ErrorKind::InvalidArgument,
                    format!("there is no kernel `{name}`; the module has: {known}"),
                )
            })
        };
        let resources = self.resources(&self.module.entry_points[find(&self.module)?].function);
        let module = overrides::resolve(self, name, options)?;
        Ok(Instance {
            parsed: self,
            declared: &self.module,
            entry_index: find(&module)?,
            module,
            resources,
        })
    }

    /// The bindings and the immediate that `entry` uses, in the order of its parameters.
    fn resources(&self, entry: &naga::Function) -> Vec<Resource<'_>> {
        let globals = &self.module.global_variables;
        let resource = |handle| Resource {
            variable: &globals[handle],
            span: globals.get_span(handle),
            is_uniform: self.uniforms.contains(&handle),
        };
        let mut resources: Vec<_> =
            globals_used(&self.module, entry).into_iter().map(resource).collect();
        resources.retain(|Resource { variable, .. }| {
            variable.binding.is_some() || variable.space == AddressSpace::Immediate
        });
        resources.sort_by_key(|Resource { variable, .. }| {
            (variable.binding.is_none(), variable.binding.map(|place| (place.group, place.binding)))
        });
        resources
    }
}

/// The module variables that `entry`, or a function that it reaches, mentions.
pub(crate) fn globals_used(
    module: &naga::Module,
    entry: &naga::Function,
) -> BTreeSet<Handle<GlobalVariable>> {
    let (mut seen, mut unvisited, mut used) = (HashSet::new(), vec![entry], BTreeSet::new());
    while let Some(function) = unvisited.pop() {
        for (_, expression) in function.expressions.iter() {
            if let &Expression::GlobalVariable(handle) = expression {
                used.insert(handle);
            }
        }
        naga::proc::any_statement(&function.body, &mut |statement| {
            if let &Statement::Call { function, .. } = statement
                && seen.insert(function)
            {
                unvisited.push(&module.functions[function]);
            }
            false
        });
    }
    used
}

/// The value of an evaluated constant expression, if it is an integer that a `u32` holds.
pub(crate) fn constant_u32(module: &naga::Module, expression: Handle<Expression>) -> Option<u32> {
    match module.global_expressions[expression] {
        Expression::Constant(constant) => constant_u32(module, module.constants[constant].init),
        Expression::Literal(Literal::U32(value)) => Some(value),
        Expression::Literal(Literal::I32(value)) => value.try_into().ok(),
        _ => None,
    }
}
