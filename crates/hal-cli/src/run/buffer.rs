//! The data of `in=`, `out=`, `inout=` and `value=`, and how it is fitted to a kernel's parameter.

use hal_core::{Param, ParamKind, Scalar};

use super::kernel::Typing;
use super::layout::{Layout, check_rows};
use crate::data::{Array, Input, Numbers, Origin, Output, holds_every};
use crate::output::note;

const RAW_HINT: &str = "put raw: after the `=` to pass the bytes as they are";

pub(super) struct BufferData {
    /// What the file holds; once this is bound, what will be saved.
    array: Array,
    /// `None` for zeros.
    contents: Option<Vec<u8>>,
    origin: Origin,
    is_raw: bool,
    /// `None` if the kernel gets the array's own bytes.
    layout: Option<Layout>,
    pub(super) output: Option<Output>,
}

/// What the argument is for.
struct Binding<'a> {
    text: &'a str,
    param: &'a Param,
    typing: Typing,
}

impl Binding<'_> {
    fn note(&self, remark: impl std::fmt::Display) {
        note(format_args!("note: `{}`: {remark}", self.text));
    }
}

impl BufferData {
    pub(super) fn read(input: Input, output: Option<Output>) -> Result<Self, String> {
        let Input { array, data, origin, is_raw, .. } = input;
        if origin == Origin::Picture {
            return Err("a PNG is read with tex=; put a type such as u8: before its name for a \
                        buffer of H×W×4 samples, or raw: for the file's bytes"
                .to_owned());
        }
        Ok(Self { array, contents: Some(data), origin, is_raw, layout: None, output })
    }

    pub(super) fn zeros(array: Array, is_raw: bool, output: Output) -> Self {
        Self {
            array,
            contents: None,
            origin: Origin::Stated,
            is_raw,
            layout: None,
            output: Some(output),
        }
    }

    pub(super) fn contents(&self) -> Option<&[u8]> {
        self.contents.as_deref()
    }

    /// Its size on the device.
    pub(super) fn bytes(&self) -> usize {
        self.layout.as_ref().map_or(self.array.bytes(), Layout::bytes)
    }

    /// The array to save, and its data, from what the kernel has left on the device.
    pub(super) fn result(&self, data: Vec<u8>) -> Result<(&Array, Vec<u8>), String> {
        let data = match self.layout.as_ref().zip(self.array.numbers()) {
            Some((layout, saved)) => layout.unpack(data, saved.scalar).map_err(|problem| {
                format!("{problem}; save the kernel's own type, or {RAW_HINT}")
            })?,
            None => data,
        };
        Ok((&self.array, data))
    }

    /// Gives the data the parameter's type and layout, or says why it cannot have them.
    pub(super) fn bind(&mut self, text: &str, param: &Param, typing: Typing) -> Result<(), String> {
        let binding = Binding { text, param, typing };
        match (self.array.numbers(), param.scalar) {
            _ if self.is_raw => {}
            (_, scalar) if self.origin == Origin::Bytes => self.name_bytes(scalar)?,
            (Some(numbers), Some(scalar)) => self.convert(&numbers, scalar, &binding)?,
            (Some(numbers), None) if typing == Typing::Declared => {
                self.check_mixed(&numbers, &binding)?
            }
            (Some(numbers), None) => self.check_unknown(&numbers, &binding)?,
            (None, _) => self.check_records(param)?,
        }
        self.output.as_ref().map_or(Ok(()), |output| output.check(&self.array))
    }

    /// A raw file holds the kernel's type, and is saved as that.
    fn name_bytes(&mut self, scalar: Option<Scalar>) -> Result<(), String> {
        let bytes = self.array.bytes() as u64;
        if let Some(scalar) = scalar.filter(|scalar| bytes.is_multiple_of(scalar.bytes())) {
            self.array = Array::new(scalar, vec![bytes / scalar.bytes()])?;
        }
        Ok(())
    }

    fn convert(
        &mut self,
        given: &Numbers,
        wanted: Scalar,
        binding: &Binding,
    ) -> Result<(), String> {
        let param = binding.param;
        let is_raw_output =
            self.contents.is_none() && self.output.as_ref().is_some_and(Output::is_raw);
        if self.holds_pixels(given, wanted, param) {
            binding.note(format_args!("the four bytes of each pixel are one {wanted}"));
            return Ok(());
        }
        if is_raw_output && only_sizes_raw_file(given.scalar, wanted, param) {
            if given.scalar.bytes() > 1 && given.scalar.is_float() != wanted.is_float() {
                binding.note(format_args!(
                    "the file gets the bytes of {param}, which are not {}",
                    given.scalar
                ));
            }
            return Ok(());
        }
        let is_narrower = given.scalar.bytes() < wanted.bytes();
        if self.contents.is_none()
            && given.scalar.is_float() != wanted.is_float()
            && given.scalar.bytes() <= wanted.bytes()
        {
            return Err(format!(
                "the kernel writes {wanted}, not {}; ask for {wanted}, or {RAW_HINT}",
                given.scalar
            ));
        }
        let numbers = Numbers { scalar: wanted, shape: given.shape.clone() };
        if !is_raw_output {
            check_rows(&numbers, param).map_err(|problem| format!("{problem}, or {RAW_HINT}"))?;
        }
        if param.padded_vec3 && given.shape.len() == 1 && given.count().is_multiple_of(12) {
            binding.note("every fourth number is a vector's padding; the shape N×3 has none");
        }
        if is_narrower && !wanted.is_float() && !self.array.is_bool() {
            binding.note(format_args!(
                "each {} is one {wanted}; raw: after the `=` packs them",
                given.scalar
            ));
        }
        let layout = Layout::new(numbers, param);
        if let Some(data) = self.contents.take() {
            let packed = layout.pack(data, given.scalar).map_err(|problem| {
                let rounding = if wanted.is_float() && !given.scalar.is_float() {
                    format!("put {wanted}: before the file's name to round it, or ")
                } else {
                    String::new()
                };
                format!("{problem}, and the kernel takes {param}; {rounding}{RAW_HINT}")
            })?;
            self.contents = Some(packed);
            if !self.keeps_type(given.scalar, wanted) {
                self.array = given.array_of(wanted)?;
            }
        }
        self.layout = Some(layout);
        Ok(())
    }

    /// Whether the result is saved in the input's type, and not in the kernel's.
    fn keeps_type(&self, given: Scalar, wanted: Scalar) -> bool {
        let Some(output) = &self.output else { return false };
        if self.origin == Origin::Table || self.array.is_bool() {
            return false;
        }
        // Samples must stay samples. In any other file, no result may change.
        let is_samples = output.is_png() && matches!(given, Scalar::U8 | Scalar::U16);
        is_samples || (output.is_numpy() && holds_every(given, wanted))
    }

    /// Standard WGSL has no bytes, so a kernel takes an H×W×4 picture as one word for each pixel.
    fn holds_pixels(&self, given: &Numbers, wanted: Scalar, param: &Param) -> bool {
        let is_picture = given.scalar == Scalar::U8 && matches!(given.shape[..], [_, _, .., 4]);
        is_picture
            && !self.array.is_bool()
            && wanted == Scalar::U32
            && param.stride.is_none_or(|stride| stride == 4)
    }

    /// Numbers of one type cannot be right for every member of a struct that has several.
    fn check_mixed(&self, given: &Numbers, binding: &Binding) -> Result<(), String> {
        let is_bytes = given.scalar == Scalar::U8 && !self.array.is_bool();
        let is_saved_raw = self.output.as_ref().is_some_and(Output::is_raw);
        if is_bytes || (self.contents.is_none() && is_saved_raw) {
            return Ok(());
        }
        if self.contents.is_none() && given.scalar.bytes() <= 4 {
            binding.note(format_args!(
                "the members that are not {} are saved as their bits",
                given.scalar
            ));
            return Ok(());
        }
        Err(format!(
            "it is all {}, and `{}` is a struct of several types; give a structured array with the \
             struct's layout, or {RAW_HINT}",
            self.array.type_name(),
            binding.param.name
        ))
    }

    /// A native kernel may not tell its types, so the file's own type has to be right.
    fn check_unknown(&self, given: &Numbers, binding: &Binding) -> Result<(), String> {
        let remedy = "put its type before the file's name, as in in=f32:FILE";
        let name = self.array.type_name();
        match self.origin {
            Origin::Table => Err(format!("the kernel does not tell what type it takes; {remedy}")),
            Origin::NumPy
                if given.scalar.bytes() == 8 && binding.typing == Typing::UnknownNarrow =>
            {
                Err(format!(
                    "it holds {name}, and the kernel seems to use no 64-bit data; {remedy}"
                ))
            }
            Origin::NumPy if given.scalar.bytes() == 8 || self.array.is_bool() => {
                binding.note(format_args!(
                    "it is passed as {name}; if the kernel takes another, {remedy}"
                ));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A structured array states its own layout, of which only the size can be compared.
    fn check_records(&self, param: &Param) -> Result<(), String> {
        if self.array.is_byte_strings() {
            return Ok(());
        }
        if !self.array.is_records() {
            return Err(format!(
                "it holds {}, which no kernel takes; convert it, or {RAW_HINT}",
                self.array.type_name()
            ));
        }
        let record = self.array.element_bytes();
        let is_one = self.array.bytes() as u64 == record;
        let wanted = match (param.stride, param.scalar) {
            (Some(stride), Some(_)) if record.is_multiple_of(stride) => None,
            // One record may be a whole struct that ends in an array.
            (Some(stride), None) if is_one && param.bytes != Some(stride) => None,
            (Some(stride), _) => Some(stride),
            (None, None) if is_one => {
                param.bytes.filter(|&bytes| param.kind != ParamKind::Unknown && bytes > 0)
            }
            (None, _) => None,
        };
        match wanted.filter(|&wanted| wanted != record) {
            Some(wanted) => Err(format!(
                "its records have {record} bytes, and the kernel's have {wanted}; give them the \
                 struct's types, offsets and size, or {RAW_HINT}"
            )),
            None => Ok(()),
        }
    }
}

/// Whether the `TYPE` of a raw output only gives its size, as in `out=u8:64:FILE`. A wider type than
/// the kernel's asks for wider numbers, unless the kernel writes bytes or an integer's two halves.
fn only_sizes_raw_file(stated: Scalar, written: Scalar, param: &Param) -> bool {
    let is_in_halves = !stated.is_float() && param.stride.or(param.bytes) == Some(stated.bytes());
    stated != written && (stated.bytes() <= written.bytes() || written.bytes() == 1 || is_in_halves)
}
