//! What a launch passes to a kernel.

use std::fmt;

use bytemuck::Pod;

use super::buffer::{Buffer, View};
use super::element::scalar_of;
use super::image::{Image, Texture};
use crate::{AccessMode, Result, Scalar};

/// One argument, for lists that are built at run time and for what a tuple cannot say.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub(crate) data: ArgData<'a>,
    pub(crate) scalar: Option<Scalar>,
    /// The size of a buffer's elements. It is 1 where nothing is claimed of them.
    pub(crate) element_bytes: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum ArgData<'a> {
    /// A buffer, with the access that the caller says the kernel makes.
    Buffer(&'a View, Option<AccessMode>),
    Value(&'a [u8]),
    Local(u64),
    Reached(&'a View, AccessMode),
    Image(ImageArg<'a>),
}

#[derive(Clone, Copy)]
pub(crate) enum ImageArg<'a> {
    Image(&'a Image),
    Texture(&'a Texture),
    Sampler(&'a Texture),
}

impl fmt::Debug for ImageArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image(image) => write!(f, "a {}", image.desc()),
            Self::Texture(texture) => write!(f, "a texture of a {}", texture.image().desc()),
            Self::Sampler(_) => f.write_str("a sampler"),
        }
    }
}

impl<'a> Arg<'a> {
    #[inline]
    fn untyped(data: ArgData<'a>) -> Self {
        Self { data, scalar: None, element_bytes: 1 }
    }

    #[inline]
    fn typed<T: Pod>(data: ArgData<'a>) -> Self {
        Self { data, scalar: scalar_of::<T>(), element_bytes: size_of::<T>() }
    }

    #[inline]
    pub(crate) fn view(&self) -> Option<&'a View> {
        match self.data {
            ArgData::Buffer(view, _) | ArgData::Reached(view, _) => Some(view),
            _ => None,
        }
    }

    /// A buffer.
    #[inline]
    pub fn buffer<T: Pod>(buffer: &'a Buffer<T>) -> Self {
        Self::typed::<T>(ArgData::Buffer(&buffer.view, None))
    }

    /// A buffer that the kernel only reads. A native kernel's pointers count as written otherwise.
    #[inline]
    pub fn read_only<T: Pod>(buffer: &'a Buffer<T>) -> Self {
        Self::with_access(buffer, AccessMode::Read)
    }

    /// A buffer that a native kernel uses only so. A safe kernel checks the claim.
    #[inline]
    pub fn with_access<T: Pod>(buffer: &'a Buffer<T>, access: AccessMode) -> Self {
        Self::typed::<T>(ArgData::Buffer(&buffer.view, Some(access)))
    }

    /// A plain value.
    #[inline]
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::typed::<T>(ArgData::Value(bytemuck::bytes_of(value)))
    }

    /// A value made of these bytes, of whatever type the kernel takes.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::untyped(ArgData::Value(bytes))
    }

    /// A value made of these bytes, checked against the kernel as numbers of type `scalar`.
    pub fn scalars(scalar: Scalar, bytes: &'a [u8]) -> Self {
        Self { scalar: Some(scalar), ..Self::bytes(bytes) }
    }

    /// An image, to be loaded from or stored to. Integers of 8 and 16 bits are fractions, unless the
    /// parameter's type says otherwise. To CUDA and HIP kernels it is a surface object.
    pub fn image(image: &'a Image) -> Self {
        Self::untyped(ArgData::Image(ImageArg::Image(image)))
    }

    /// A texture, for an image, a sampler or both. To CUDA and HIP kernels it is a texture object.
    pub fn texture(texture: &'a Texture) -> Self {
        Self::untyped(ArgData::Image(ImageArg::Texture(texture)))
    }

    /// A texture's sampler alone, where the signature does not show that one is meant.
    pub fn sampler(texture: &'a Texture) -> Self {
        Self::untyped(ArgData::Image(ImageArg::Sampler(texture)))
    }

    /// So many bytes of workgroup memory, for an OpenCL `local` pointer.
    pub fn local(bytes: u64) -> Self {
        Self::untyped(ArgData::Local(bytes))
    }

    /// A buffer that a native kernel reaches through its device address. It fills no parameter, but
    /// is ordered and kept alive like any argument.
    pub fn reached<T: Pod>(buffer: &'a Buffer<T>, access: AccessMode) -> Self {
        Self::untyped(ArgData::Reached(&buffer.view, access))
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.data {
            ArgData::Buffer(view, _) | ArgData::Reached(view, _) => {
                write!(f, "a buffer of {} bytes", view.bytes)
            }
            ArgData::Value(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            ArgData::Local(bytes) => write!(f, "{bytes} bytes of local memory"),
            ArgData::Image(image) => image.fmt(f),
        }
    }
}

/// What can stand in a tuple of arguments: a `&Buffer`, `&Image` or `&Texture`, a plain value, or an
/// [`Arg`].
pub trait AsArg {
    /// The argument.
    fn as_arg(&self) -> Arg<'_>;
}

impl<T: Pod> AsArg for T {
    #[inline]
    fn as_arg(&self) -> Arg<'_> {
        Arg::value(self)
    }
}

impl<T: Pod> AsArg for &Buffer<T> {
    #[inline]
    fn as_arg(&self) -> Arg<'_> {
        Arg::buffer(self)
    }
}

impl AsArg for &Image {
    fn as_arg(&self) -> Arg<'_> {
        Arg::image(self)
    }
}

impl AsArg for &Texture {
    fn as_arg(&self) -> Arg<'_> {
        Arg::texture(self)
    }
}

impl AsArg for Arg<'_> {
    #[inline]
    fn as_arg(&self) -> Arg<'_> {
        *self
    }
}

/// A launch's arguments: a tuple of up to 16 [`AsArg`], one `&Buffer`, `&Image` or `&Texture`, or a list of
/// [`Arg`].
#[diagnostic::on_unimplemented(
    note = "give a tuple of `&Buffer`, `&Image`, `&Texture` and plain values, which are passed without `&`"
)]
pub trait Args {
    /// Calls `take` with the arguments, in order.
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R;

    /// Calls `visit` with the index of each of the `count` arguments, up to the first error. A tuple has no
    /// loop here, so that each call is compiled for the type of its own argument.
    #[doc(hidden)]
    #[inline]
    fn for_each_index(
        count: usize,
        visit: impl FnMut(usize) -> Result<()>,
        _: Private,
    ) -> Result<()> {
        (0..count).try_for_each(visit)
    }
}

/// Other crates cannot name this, and so cannot replace the method that takes it, which a launch relies on.
#[derive(Debug)]
pub struct Private(pub(crate) ());

impl<T: Pod> Args for &Buffer<T> {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(&[Arg::buffer(self)])
    }
}

impl Args for &Image {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(&[Arg::image(self)])
    }
}

impl Args for &Texture {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(&[Arg::texture(self)])
    }
}

impl<A: Args + ?Sized> Args for &A {
    #[inline]
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        (**self).with_args(take)
    }

    #[inline(always)]
    fn for_each_index(
        count: usize,
        visit: impl FnMut(usize) -> Result<()>,
        private: Private,
    ) -> Result<()> {
        A::for_each_index(count, visit, private)
    }
}

impl Args for [Arg<'_>] {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(self)
    }
}

impl<const N: usize> Args for [Arg<'_>; N] {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(self)
    }
}

impl Args for Vec<Arg<'_>> {
    fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
        take(self)
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<$($name: AsArg),*> Args for ($($name,)*) {
            #[inline(always)]
            #[allow(non_snake_case)]
            fn with_args<R>(&self, take: impl FnOnce(&[Arg<'_>]) -> R) -> R {
                let ($($name,)*) = self;
                take(&[$($name.as_arg()),*])
            }

            #[inline(always)]
            #[allow(non_snake_case, unused)]
            fn for_each_index(_: usize, mut visit: impl FnMut(usize) -> Result<()>, _: Private) -> Result<()> {
                let index = 0;
                $(
                    let $name = index;
                    visit($name)?;
                    let index = index + 1;
                )*
                Ok(())
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);
