//! `map=TYPE:SHAPE:BOX[,KEY=VALUE...],BUFFER`.

use hal_core::{TensorElement, TensorMapDesc};

const FORM: &str =
    "the form is map=TYPE:SHAPE:BOX[,KEY=VALUE...],BUFFER, such as map=f16:512x256:64x64,in=a.npy";

fn element_named(name: &str) -> Option<TensorElement> {
    use TensorElement::*;

    Some(match name {
        "u8" | "i8" => U8,
        "u16" | "i16" => U16,
        "u32" => U32,
        "i32" => I32,
        "u64" => U64,
        "i64" => I64,
        "f16" => F16,
        "bf16" => Bf16,
        "f32" => F32,
        "tf32" => Tf32,
        "f64" => F64,
        _ => return None,
    })
}

/// Reads `count` numbers with an `x` between each two.
fn numbers<T: std::str::FromStr>(text: &str, count: usize) -> Result<Vec<T>, String> {
    let parts = text.split('x').filter(|_| count > 0 || !text.is_empty());
    let numbers = parts.map(str::parse).collect::<Result<Vec<T>, _>>().ok();
    numbers
        .filter(|it| it.len() == count)
        .ok_or_else(|| format!("`{text}` is not {count} sizes, as in 512x256"))
}

/// Reads the description, and returns it with the argument that follows it.
pub(super) fn parse(text: &str) -> Result<(TensorMapDesc, &str), String> {
    let (head, mut rest) = text.split_once(',').ok_or(FORM)?;
    let [name, shape, box_shape] = head.split(':').collect::<Vec<_>>()[..] else {
        return Err(FORM.into());
    };
    let element = element_named(name)
        .ok_or("the type is i8 to i64, u8 to u64, f16, bf16, f32, tf32 or f64")?;
    let rank = shape.split('x').count();
    let axes: Vec<_> = numbers(shape, rank)?.into_iter().zip(numbers(box_shape, rank)?).collect();
    let mut desc = TensorMapDesc::new(element, &axes);
    while let Some((setting, later)) = rest.split_once(',') {
        match setting.split_once('=') {
            Some(("strides", strides)) => {
                for (axis, stride) in desc.axes.iter_mut().zip(numbers(strides, rank - 1)?) {
                    axis.stride_bytes = stride;
                }
            }
            Some(("steps", steps)) => {
                for (axis, step) in desc.axes.iter_mut().zip(numbers(steps, rank)?) {
                    axis.step = step;
                }
            }
            Some(("swizzle", bytes)) => {
                desc.swizzle_bytes = bytes.parse().map_err(|_| "the swizzle is 0, 32, 64 or 128")?
            }
            Some(("fill", fill @ ("nan" | "zero"))) => desc.fills_with_nan = fill == "nan",
            Some(("fill", _)) => return Err("the fill is zero or nan".into()),
            _ => break,
        }
        rest = later;
    }
    Ok((desc, rest))
}
