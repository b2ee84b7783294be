//! What is done to a product on its way to C.

use hal_core::Buffer;

use crate::element::Number;

/// A function of each element of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// The element as it is.
    #[default]
    None,
    /// Zero in the place of a negative number.
    Relu,
    /// GELU in its approximation by `tanh`, as GPT-2 has it. It is for floats alone.
    Gelu,
}

/// The rest of `C = activation(alpha · A · B + beta · C + bias)`. `S` is the type that the products are summed in.
#[derive(Clone, Debug)]
#[must_use]
pub struct Epilogue<S: Number> {
    pub(crate) alpha: S,
    pub(crate) beta: S,
    /// The numbers, and the axis of C that has one of them for each of its places.
    pub(crate) bias: Option<(Buffer<S>, usize)>,
    pub(crate) activation: Activation,
}

impl<S: Number> Default for Epilogue<S> {
    fn default() -> Self {
        Self {
            alpha: S::from_small(1),
            beta: S::from_small(0),
            bias: None,
            activation: Activation::None,
        }
    }
}

impl<S: Number> Epilogue<S> {
    /// The product alone: alpha is one, and beta is zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// If it is zero, A and B are not read.
    pub fn alpha(self, alpha: S) -> Self {
        Self { alpha, ..self }
    }

    /// If it is zero, C is not read, and so may hold NaN.
    pub fn beta(self, beta: S) -> Self {
        Self { beta, ..self }
    }

    /// Adds one number for each row of C, to all of that row. Every matrix of a batch gets the same.
    pub fn bias_by_row(self, bias: &Buffer<S>) -> Self {
        Self { bias: Some((bias.clone(), 0)), ..self }
    }

    /// Adds one number for each column of C, as a linear layer does to rows of features.
    pub fn bias_by_column(self, bias: &Buffer<S>) -> Self {
        Self { bias: Some((bias.clone(), 1)), ..self }
    }

    /// It is applied last.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }
}
