//! The arguments of one run, on the device.

use hal_core::{Arg, Buffer, Device, Image, Param, Texture};

use super::argument::{Argument, Data};
use crate::failure::{Failure, Result};

enum Object {
    Buffer(Buffer<u8>),
    Texture(Texture),
    Image(Image),
}

#[derive(Default)]
pub(super) struct Objects<'a>(Vec<(&'a Data, Option<Object>)>);

fn create(device: &Device, data: &Data, param: Option<&Param>) -> hal_core::Result<Option<Object>> {
    Ok(Some(match data {
        Data::Buffer { contents: Some(bytes), .. } => Object::Buffer(device.upload(bytes)?),
        Data::Buffer { array, .. } => {
            let zeros = device.zeros(array.bytes())?;
            // Cleared here, so that the kernel's time does not include it.
            device.queue().fill(&zeros, 0)?;
            Object::Buffer(zeros)
        }
        Data::Texture(file) => Object::Texture(file.create(device, param)?),
        Data::Image(canvas, _) => Object::Image(canvas.create(device, param)?),
        Data::Value(..) | Data::Local(_) | Data::Sampler(_) => return Ok(None),
    }))
}

impl<'a> Objects<'a> {
    pub(super) fn new(
        device: &Device,
        arguments: &'a [Argument],
        params: &[Param],
    ) -> Result<Self> {
        let object = |(index, Argument { text, data }): (usize, &'a Argument)| {
            let blame = |error: hal_core::BackendError| {
                Failure::of_request(error.about(format_args!("`{text}`")))
            };
            Ok((data, create(device, data, params.get(index)).map_err(blame)?))
        };
        arguments.iter().enumerate().map(object).collect::<Result<_>>().map(Self)
    }

    fn textures(&self) -> impl Iterator<Item = &Texture> {
        self.0.iter().filter_map(|(_, object)| match object {
            Some(Object::Texture(texture)) => Some(texture),
            _ => None,
        })
    }

    pub(super) fn args(&self) -> Vec<Arg<'_>> {
        let args = self.0.iter().filter_map(|entry| match entry {
            (_, Some(Object::Buffer(buffer))) => Some(Arg::buffer(buffer)),
            (_, Some(Object::Texture(texture))) => Some(Arg::texture(texture)),
            (_, Some(Object::Image(image))) => Some(Arg::image(image)),
            (Data::Value(Some(scalar), bytes), _) => Some(Arg::scalars(*scalar, bytes)),
            (Data::Value(None, bytes), _) => Some(Arg::bytes(bytes)),
            (Data::Local(bytes), _) => Some(Arg::local(*bytes)),
            (Data::Sampler(number), _) => self.textures().nth(*number).map(Arg::sampler),
            _ => None,
        });
        args.collect()
    }

    /// Replaces no file until all of them are written.
    pub(super) fn save(&self) -> Result<()> {
        let mut written = Vec::new();
        for entry in &self.0 {
            written.push(match entry {
                (
                    Data::Buffer { array, output: Some(output), .. },
                    Some(Object::Buffer(buffer)),
                ) => {
                    let bytes =
                        buffer.device().queue().read(buffer).map_err(Failure::of_request)?;
                    output.destination.write(|file| output.write_array(array, &bytes, file))?
                }
                (Data::Image(canvas, output), Some(Object::Image(image))) => {
                    let texels =
                        image.device().queue().read_image(image).map_err(Failure::of_request)?;
                    output.destination.write(|file| canvas.write(&texels, output, file))?
                }
                _ => continue,
            });
        }
        written.into_iter().try_for_each(|file| file.commit())
    }
}
