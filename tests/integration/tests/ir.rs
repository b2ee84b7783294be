//! Operations on packed vectors and on matrix fragments that no WGSL becomes give the CPU's results on every backend.

#![allow(clippy::unwrap_used)]

use hal_core::translate::{Artifact, Translator, Variant};
use hal_core::{
    AccessMode, Device, Features, Grid, KernelOptions, Param, ParamKind, Program, Result,
    Signature, Target,
};

/// A kernel of one group in the IR's text form, whose only parameter is a buffer that it writes.
struct Text(&'static str);

// SAFETY: each kernel here touches only fixed addresses within the size that its signature asks for, and
// none reads its group's position.
unsafe impl Translator for Text {
    fn kernel_names(&self) -> Vec<String> {
        vec!["main".into()]
    }

    fn translate(
        &self,
        target: &Target,
        _: &str,
        _: &KernelOptions,
        _: Variant,
    ) -> Result<Artifact> {
        let kernel: hal_ir::Kernel = self.0.parse().unwrap();
        let mut data = Param::new("data", ParamKind::Buffer);
        data.access = AccessMode::ReadWrite;
        data.bytes = kernel.memories[0].fixed_bytes();
        let mut artifact = hal_ir::to_artifact(kernel, target).unwrap();
        artifact.signature = Signature::new(vec![data]);
        Ok(artifact)
    }
}

fn run(device: &Device, text: &'static str, data: &[f32]) -> Vec<f32> {
    let kernel = Program::new(device, Text(text)).kernel("main").unwrap();
    let buffer = device.upload(data).unwrap();
    device.queue().launch(&kernel, Grid::groups(1), &buffer).unwrap();
    device.queue().read(&buffer).unwrap()
}

#[test]
fn vectors_work_at_any_alignment() {
    let text = "
        @data = storage(read_write) argument(0) bytes(64) element(f32)
        @kept = private f32x4[1]
        fn main() locals(@kept) {
            %a: f32x4 = load @data[0] align 16
            %b: f32x4 = load @data[20] align 4
            %is_less: boolx4 = less %a, %b
            %product: f32x4 = multiply %a, %b
            %chosen: f32x4 = select %is_less, %product, %a
            store @kept[0] align 16, %chosen
            %again: f32x4 = load @kept[0] align 16
            store @data[40] align 8, %again
        }";
    let data: Vec<_> = (0..16).map(|index| (index * 7 % 11) as f32).collect();
    let mut expected = data.clone();
    for lane in 0..4 {
        let a = data[lane];
        let b = data[5 + lane];
        expected[10 + lane] = if a < b { a * b } else { a };
    }
    for device in hal_tests::devices() {
        assert_eq!(run(&device, text, &data), expected, "{device:?}");
    }
}

#[test]
fn a_product_of_fragments_may_replace_its_accumulator() {
    // Four threads are one subgroup on every device.
    let text = "
        block(4, 1, 1)
        @data = storage(read_write) argument(0) bytes(104) element(f32)
        fn main() {
            %a: left<f32, 2, 3> = load_matrix @data[0] align 4, 0.0f32, 1u32, false, false, 26u32, 0u32, 3u32, 2u32, 3u32
            %b: right<f32, 3, 4> = load_matrix @data[0] align 4, 0.0f32, 1u32, false, false, 26u32, 6u32, 4u32, 3u32, 4u32
            %c: accumulator<f32, 2, 4> = load_matrix @data[0] align 4, 0.0f32, 1u32, false, false, 26u32, 18u32, 4u32, 2u32, 4u32
            %sum: accumulator<f32, 2, 4> = matrix_multiply_add %a, %b, %c
            %negated: accumulator<f32, 2, 4> = negate %sum
            store_matrix @data[0] align 4, 0.0f32, 1u32, false, false, 26u32, 18u32, 4u32, 2u32, 4u32, %negated
        }";
    let data: Vec<_> = (0..26).map(|index| (index * 5 % 13) as f32).collect();
    let mut expected = data.clone();
    for (position, element) in expected[18..].iter_mut().enumerate() {
        let products = (0..3).map(|k| data[position / 4 * 3 + k] * data[6 + k * 4 + position % 4]);
        *element = -(*element + products.sum::<f32>());
    }
    let mut devices = hal_tests::devices();
    devices.retain(|device| device.features().contains(Features::SUBGROUPS));
    assert!(!devices.is_empty(), "the embedded device has subgroups");
    for device in devices {
        assert_eq!(run(&device, text, &data), expected, "{device:?}");
    }
}
