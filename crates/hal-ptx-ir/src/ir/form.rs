//! Decoded mnemonics.

use smallvec::SmallVec;

use super::keyword::{Modifier, Modifiers, Opcode, Space};
use super::types::{Class, Type};

/// The most components that an [`Opcode`] has, as in `cp.reduce.async.bulk.tensor`.
const MAX_OPCODE_COMPONENTS: usize = 5;

/// The dimensions of a matrix product, as in `.m16n8k16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The rows of the result.
    pub m: u32,
    /// The columns of the result.
    pub n: u32,
    /// The length of each dot product. It is 0 for a plain matrix, such as `.m8n8`.
    pub k: u32,
}

/// One of the matrices in D = A × B + C. D has the shape of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// The left factor.
    A,
    /// The right factor.
    B,
    /// The addend, or the result.
    C,
}

impl Shape {
    /// The rows and the columns of one of its matrices.
    pub fn of(self, matrix: Matrix) -> [usize; 2] {
        let sides = match matrix {
            Matrix::A => [self.m, self.k],
            Matrix::B => [self.k, self.n],
            Matrix::C => [self.m, self.n],
        };
        sides.map(|side| side as usize)
    }

    fn parse(component: &str) -> Option<Self> {
        let (m, rest) = component.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        let number = |digits: &str| digits.parse::<u16>().ok().map(u32::from);
        Some(Self { m: number(m)?, n: number(n)?, k: number(k)? })
    }
}

/// An opcode with its modifiers, decoded.
///
/// ```
/// use hal_ptx_ir::ir::{Form, Modifier, Opcode, Space, Type};
///
/// let form = Form::new("ld.volatile.shared.v2.f32");
/// assert_eq!((form.opcode, form.space(), form.ty()), (Opcode::Ld, Space::Shared, Type::F32));
/// assert!(form.has(Modifier::Volatile));
/// assert_eq!(form.access_bytes(), 8);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    /// The text that it was decoded from, with no spaces.
    pub mnemonic: String,
    /// The longest opcode that the mnemonic starts with.
    pub opcode: Opcode,
    /// Its types, in the order written.
    pub types: SmallVec<[Type; 4]>,
    /// Its state spaces, in the order written.
    pub spaces: SmallVec<[Space; 2]>,
    /// Those of its other components that are a [`Modifier`].
    pub modifiers: Modifiers,
    /// The N of `.vN`, or 1.
    pub vector: u32,
    /// The N of `.xN`, or 1.
    pub repeat: u32,
    /// Its matrix shape, or zeros.
    pub shape: Shape,
}

impl Form {
    /// Decodes any mnemonic, valid or not.
    pub fn new(mnemonic: &str) -> Self {
        let mut form = Self {
            mnemonic: mnemonic.to_owned(),
            opcode: longest_opcode(mnemonic),
            types: SmallVec::new(),
            spaces: SmallVec::new(),
            modifiers: Modifiers::default(),
            vector: 1,
            repeat: 1,
            shape: Shape::default(),
        };
        for component in mnemonic.split('.').skip(1) {
            let number_after = |letter| component.strip_prefix(letter)?.parse::<u8>().ok();
            if let Some(ty) = Type::from_keyword(component) {
                form.types.push(ty);
            } else if let Some(space) = Space::from_modifier(component) {
                form.spaces.push(space);
            } else if let Some(modifier) = Modifier::from_keyword(component) {
                form.modifiers.insert(modifier);
            } else if let Some(length) = number_after('v') {
                form.vector = length.into();
            } else if let Some(count) = number_after('x') {
                form.repeat = count.into();
            } else if let Some(shape) = Shape::parse(component) {
                form.shape = shape;
            }
        }
        // The assembler ignores `.pred`, `.texref` and the like beside any other type.
        let is_data = |ty: &Type| !matches!(ty.class(), Class::Predicate | Class::Opaque);
        if form.types.iter().any(is_data) {
            form.types.retain(|ty| is_data(ty));
        }
        form
    }

    /// The first component of the mnemonic, such as `cp` for `cp.async.ca.shared.global`.
    pub fn stem(&self) -> &str {
        self.mnemonic.split('.').next().unwrap_or_default()
    }

    /// Whether the mnemonic has this component. This is for those that are not a [`Modifier`].
    pub fn has_component(&self, wanted: &str) -> bool {
        self.mnemonic.split('.').any(|component| component == wanted)
    }

    /// Whether it multiplies by a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        self.has_component("sp") || self.has_component("sp::ordered_metadata")
    }

    /// Whether it has this modifier.
    #[inline]
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(modifier)
    }

    /// The first of `modifiers` that it has.
    #[inline]
    pub fn which(&self, modifiers: &[Modifier]) -> Option<Modifier> {
        modifiers.iter().copied().find(|&modifier| self.has(modifier))
    }

    /// Its first type, or `.b32` if it has none.
    #[inline]
    pub fn ty(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::B32)
    }

    /// Its last type, which is that of the sources where they differ from the destination.
    #[inline]
    pub fn source_type(&self) -> Type {
        self.types.last().copied().unwrap_or(Type::B32)
    }

    /// Its first state space, or the generic one if it names none.
    #[inline]
    pub fn space(&self) -> Space {
        self.spaces.first().copied().unwrap_or(Space::Generic)
    }

    /// How many bytes a load, a store or an atomic of this form moves.
    #[inline]
    pub fn access_bytes(&self) -> u32 {
        self.ty().bytes() * self.vector
    }
}

fn longest_opcode(mnemonic: &str) -> Opcode {
    let component_ends = mnemonic.match_indices('.').map(|(end, _)| end).chain([mnemonic.len()]);
    let prefixes = component_ends.take(MAX_OPCODE_COMPONENTS).map(|end| &mnemonic[..end]);
    prefixes.filter_map(Opcode::from_keyword).last().unwrap_or(Opcode::Other)
}
