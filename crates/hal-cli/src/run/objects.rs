//! The arguments of one run, on the device.

use hal_core::{AccessMode, Arg, Buffer, Device, Image, Param, Texture};

use super::argument::{Argument, Data};
use super::buffer::BufferData;
use crate::destination::Batch;
use crate::failure::{Failure, Result};

enum Object {
    Buffer(Buffer<u8>),
    Texture(Texture),
    Image(Image),
}

struct Entry<'a> {
    argument: &'a Argument,
    object: Option<Object>,
    /// For a tensor map, and for a value with fields: the bytes that the kernel gets.
    bytes: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Objects<'a>(Vec<Entry<'a>>);

fn create(device: &Device, data: &Data, param: Option<&Param>) -> hal_core::Result<Option<Object>> {
    Ok(Some(match data {
        Data::Buffer(buffer) => Object::Buffer(match buffer.contents() {
            Some(bytes) => device.upload(bytes)?,
            None => {
                let zeros = device.zeros(buffer.bytes())?;
                // Cleared here, so that the kernel's time does not include it.
                device.queue().fill(&zeros, 0)?;
                zeros
            }
        }),
        Data::Texture(file) => Object::Texture(file.create(device, param)?),
        Data::Image(canvas) => Object::Image(canvas.create(device, param)?),
        Data::Value(_) | Data::Scalars(..) | Data::Local(_) | Data::Sampler(_) => return Ok(None),
    }))
}

impl<'a> Objects<'a> {
    pub(super) fn new(
        device: &Device,
        arguments: &'a [Argument],
        params: &[Param],
    ) -> Result<Self> {
        let mut objects = Self::default();
        let mut params = params.iter();
        for argument in arguments {
            let param = if argument.field.is_none() { params.next() } else { None };
            let added = objects.add(device, argument, param);
            added.map_err(|error| {
                Failure::of_request(error.about(format_args!("`{}`", argument.text)))
            })?;
        }
        Ok(objects)
    }

    fn add(
        &mut self,
        device: &Device,
        argument: &'a Argument,
        param: Option<&Param>,
    ) -> hal_core::Result<()> {
        let object = create(device, &argument.data, param)?;
        let mut bytes = match (&object, &argument.map) {
            (Some(Object::Buffer(buffer)), Some(desc)) => Some(buffer.tensor_map(desc)?.0.to_vec()),
            (Some(Object::Buffer(buffer)), None) if argument.field.is_some() => {
                Some(buffer.device_address()?.to_le_bytes().to_vec())
            }
            _ => None,
        };
        if let Some(offset) = argument.field
            && let Some(field) = bytes.take()
            && let Some(owner) = self.0.iter_mut().rfind(|entry| entry.argument.field.is_none())
            && let Data::Value(value) = &owner.argument.data
        {
            let value =
                owner.bytes.get_or_insert_with(|| value.contents().unwrap_or_default().to_vec());
            value[offset..][..field.len()].copy_from_slice(&field);
        }
        self.0.push(Entry { argument, object, bytes });
        Ok(())
    }

    fn textures(&self) -> impl Iterator<Item = &Texture> {
        self.0.iter().filter_map(|entry| match &entry.object {
            Some(Object::Texture(texture)) => Some(texture),
            _ => None,
        })
    }

    pub(super) fn args(&self) -> Vec<Arg<'_>> {
        let filling = self.0.iter().filter(|entry| entry.argument.field.is_none());
        let args = filling.filter_map(|Entry { argument, object, bytes }| {
            match (&argument.data, object) {
                _ if bytes.is_some() => bytes.as_deref().map(Arg::bytes),
                (_, Some(Object::Buffer(buffer))) => Some(Arg::buffer(buffer)),
                (_, Some(Object::Texture(texture))) => Some(Arg::texture(texture)),
                (_, Some(Object::Image(image))) => Some(Arg::image(image)),
                (Data::Scalars(scalar, bytes), _) => Some(Arg::scalars(*scalar, bytes)),
                (Data::Value(value), _) => value.contents().map(Arg::bytes),
                (Data::Local(bytes), _) => Some(Arg::local(*bytes)),
                (Data::Sampler(number), _) => self.textures().nth(*number).map(Arg::sampler),
                _ => None,
            }
        });
        let reached = self.0.iter().filter_map(|Entry { argument, object, .. }| match object {
            Some(Object::Buffer(buffer)) if argument.map.is_some() || argument.field.is_some() => {
                Some(Arg::reached(buffer, AccessMode::ReadWrite))
            }
            _ => None,
        });
        args.chain(reached).collect()
    }

    /// Reads the outputs back, and writes them without yet replacing any file.
    pub(super) fn save(&self) -> Result<Batch<'a>> {
        let mut batch = Batch::default();
        for Entry { argument: Argument { text, data, .. }, object, .. } in &self.0 {
            let (output, array, bytes) = match (data, object) {
                (
                    Data::Buffer(data @ BufferData { output: Some(output), .. }),
                    Some(Object::Buffer(buffer)),
                ) => {
                    let bytes =
                        buffer.device().queue().read(buffer).map_err(Failure::of_request)?;
                    let (array, bytes) = data
                        .result(bytes)
                        .map_err(|problem| Failure::usage(format_args!("`{text}`: {problem}")))?;
                    (output, array, bytes)
                }
                (Data::Image(canvas), Some(Object::Image(image))) => {
                    let texels =
                        image.device().queue().read_image(image).map_err(Failure::of_request)?;
                    (&canvas.output, &canvas.array, texels)
                }
                _ => continue,
            };
            batch.add(&output.destination, |file| output.write(array, &bytes, file))?;
        }
        Ok(batch)
    }
}
