//! A whole module.

use std::collections::BTreeMap;

use super::form::Form;
use super::function::Function;
use super::index::{FunctionId, VariableId};
use super::instruction::Instruction;
use super::keyword::Opcode;
use super::target::{Architecture, Version};
use super::variable::Variable;

/// What one PTX file declares and defines.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Its `.version`.
    pub version: Version,
    /// The architecture in its `.target`.
    pub architecture: Architecture,
    /// Its `.address_size`, if it gives one.
    pub address_bits: Option<u32>,
    /// One form for each distinct mnemonic.
    pub forms: Vec<Form>,
    /// The variables of every scope, parameters among them.
    pub variables: Vec<Variable>,
    /// Every declaration and definition of a function, and every `.callprototype`.
    pub functions: Vec<Function>,
    /// The name in each `.file`, by its number.
    pub files: BTreeMap<u32, String>,
}

impl Module {
    /// The decoded mnemonic of an instruction.
    #[inline]
    pub fn form(&self, instruction: &Instruction) -> &Form {
        &self.forms[instruction.form as usize]
    }

    /// Whether any instruction has this opcode.
    pub fn has_opcode(&self, opcode: Opcode) -> bool {
        self.forms.iter().any(|form| form.opcode == opcode)
    }

    /// The variable with this id.
    #[inline]
    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    /// The function with this id.
    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// The function whose body a call to `id` runs, or its last declaration if it has no body.
    pub fn definition(&self, id: FunctionId) -> FunctionId {
        // Two steps are enough, since an alias may name a declaration but not another alias.
        let follow = |id| self.function(id).alias.unwrap_or(id);
        follow(follow(id))
    }

    /// The variables that a function declares, with its parameters first.
    pub fn variables_of(&self, id: FunctionId) -> impl Iterator<Item = (VariableId, &Variable)> {
        let declared_within = self.function(id).variables.clone().map(VariableId);
        declared_within
            .map(|variable| (variable, self.variable(variable)))
            .filter(move |(_, variable)| variable.owner == Some(id))
    }

    /// The entries that the module defines, in order.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        let functions = (0..).map(FunctionId).zip(&self.functions);
        functions.filter(|(_, function)| function.is_kernel && function.is_defined)
    }
}
