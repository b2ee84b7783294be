//! The syntax tree of one file. A name is the span of its text.

use std::mem;
use std::ops::Range;

use hal_ir::Value;

use crate::diagnostic::Severity;
use crate::operation::{BinaryOperator, UnaryOperator};
use crate::source::Span;
use crate::types::ScalarType;

/// What an `enable` directive can turn on.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Extension {
    F16,
    Subgroups,
    SubgroupMatrix,
    ChromiumExperimentalSubgroupMatrix,
    ClipDistances,
    DualSourceBlending,
    PrimitiveIndex,
    // The rest are not standard.
    AtomicOrderings,
    DebugPrintf,
    NarrowTypes,
    OverrideSizedArrays,
    WorkgroupMatrix,
}

/// What the diagnostic filters around a call make of it, if its control flow is not uniform.
#[derive(Clone, Copy)]
pub(crate) struct Severities {
    pub(crate) subgroup: Severity,
    pub(crate) matrix: Severity,
}

#[derive(Default)]
pub(crate) struct Module {
    pub(crate) imports: Vec<Import>,
    pub(crate) extensions: Vec<Extension>,
    pub(crate) declarations: Vec<Declaration>,
    /// Each use of a name that no local declares, in the order of the text.
    pub(crate) paths: Vec<Path>,
}

/// A name, after the modules that lead to it, as in `package::noise::simplex`.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) modules: Vec<Span>,
    pub(crate) name: Span,
}

/// One of the names that an `import` statement binds.
pub(crate) struct Import {
    /// The name of a wildcard import is its `*`.
    pub(crate) path: Path,
    /// The name that is bound, unless it is a wildcard.
    pub(crate) alias: Option<Span>,
    pub(crate) is_public: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    Private,
    Package,
    Public,
}

pub(crate) struct Declaration {
    pub(crate) kind: DeclarationKind,
    /// A `const_assert` has none, and its keyword stands here.
    pub(crate) name: Span,
    pub(crate) attributes: Attributes,
    pub(crate) visibility: Visibility,
    /// The part of [`Module::paths`] that is in its text.
    pub(crate) paths: Range<usize>,
}

pub(crate) enum DeclarationKind {
    Const(Binding),
    Override(Binding),
    Var(Binding),
    Alias(Expression),
    Struct(Vec<Field>),
    Function(Function),
    Assertion(Expression),
}

/// What follows `const`, `override`, `let` or `var`.
pub(crate) struct Binding {
    /// The address space and the access mode of a variable.
    pub(crate) template: Vec<Expression>,
    pub(crate) name: Span,
    pub(crate) ty: Option<Expression>,
    pub(crate) initializer: Option<Expression>,
}

/// A member of a struct, or a parameter.
pub(crate) struct Field {
    pub(crate) attributes: Attributes,
    pub(crate) name: Span,
    pub(crate) ty: Expression,
}

pub(crate) struct Function {
    pub(crate) parameters: Vec<Field>,
    pub(crate) result: Option<Expression>,
    pub(crate) result_attributes: Attributes,
    pub(crate) body: Block,
    /// The name of each of its locals. The parameters come first.
    pub(crate) locals: Vec<Span>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum AttributeName {
    Align,
    Binding,
    BlendSrc,
    Builtin,
    Compute,
    Diagnostic,
    Fragment,
    Group,
    Id,
    Interpolate,
    Invariant,
    Location,
    MustUse,
    Size,
    Vertex,
    WorkgroupSize,
}

pub(crate) struct Attribute {
    pub(crate) name: AttributeName,
    pub(crate) span: Span,
    pub(crate) arguments: Vec<Expression>,
    /// The arguments of the attributes that take names which no declaration can hide.
    pub(crate) words: Vec<Span>,
}

#[derive(Default)]
pub(crate) struct Attributes(pub(crate) Vec<Attribute>);

impl Attributes {
    pub(crate) fn get(&self, name: AttributeName) -> Option<&Attribute> {
        self.0.iter().find(|attribute| attribute.name == name)
    }
}

/// The position of a parameter, or of a `const`, `let` or `var`, in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LocalId(pub(crate) usize);

pub(crate) type Block = Vec<Statement>;

pub(crate) struct Statement {
    pub(crate) kind: StatementKind,
    /// Its first token.
    pub(crate) span: Span,
}

pub(crate) enum StatementKind {
    Const(LocalId, Binding),
    Let(LocalId, Binding),
    Var(LocalId, Binding),
    /// A compound assignment has an operator.
    Assign {
        target: Expression,
        operator: Option<BinaryOperator>,
        value: Expression,
    },
    /// It is `++` or `--`.
    Step(Expression, BinaryOperator),
    /// It is `_ = value`.
    Phony(Expression),
    Call(Expression),
    Assertion(Expression),
    Block(Block),
    If {
        condition: Expression,
        accept: Block,
        reject: Block,
    },
    Switch {
        selector: Expression,
        cases: Vec<Case>,
    },
    Loop(Box<Loop>),
    Break,
    Continue,
    Return(Option<Expression>),
    Discard,
}

pub(crate) struct Case {
    pub(crate) selectors: Vec<Expression>,
    pub(crate) is_default: bool,
    pub(crate) body: Block,
}

/// A `loop`, or a `for` or a `while` in its form.
#[derive(Default)]
pub(crate) struct Loop {
    /// It is tested before the body.
    pub(crate) condition: Option<Expression>,
    pub(crate) body: Block,
    pub(crate) continuing: Block,
    pub(crate) break_if: Option<Expression>,
}

/// A value, a type or an enumerant. Which it is depends on what its names turn out to be.
pub(crate) struct Expression {
    pub(crate) kind: ExpressionKind,
    pub(crate) operands: Vec<Expression>,
    pub(crate) span: Span,
    /// The longest way down to a leaf.
    pub(crate) height: u32,
}

pub(crate) enum ExpressionKind {
    Literal(ScalarType, Value),
    String(String),
    /// A name. Its operands are its template arguments.
    Local(LocalId),
    /// The same for a position in [`Module::paths`].
    Global(usize),
    /// The first operand is the callee. The severity is that of `subgroup_uniformity` at this place.
    Call(Severities),
    Unary(UnaryOperator),
    AddressOf,
    Indirection,
    Binary(BinaryOperator),
    /// It is `&&` or `||`, which skips its right side if its left side has this value.
    ShortCircuit(bool),
    Index,
    Member(Span),
}

/// Users drop modules on their own stacks, which recursion could overflow.
impl Drop for Expression {
    fn drop(&mut self) {
        let mut pending = mem::take(&mut self.operands);
        while let Some(mut operand) = pending.pop() {
            pending.append(&mut operand.operands);
        }
    }
}
