//! A tiny random model gives the CPU's tokens and scores on every backend.

use anyhow::Result;
use hal_gpt2::{Model, Precision, Reference, Weights};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// No size is a multiple of a block, and there are more positions than a block has threads.
const CONFIG: &str = r#"{"n_embd": 24, "n_head": 2, "n_layer": 2, "n_positions": 70, "vocab_size": 150,
    "layer_norm_epsilon": 1e-5, "activation_function": "gelu_new"}"#;

fn tensors() -> Result<Vec<u8>> {
    let mut shapes =
        vec![("wte.weight".to_owned(), vec![150, 24]), ("wpe.weight".to_owned(), vec![70, 24])];
    let parts = [
        ("ln_1", vec![24]),
        ("attn.c_attn", vec![24, 72]),
        ("attn.c_proj", vec![24, 24]),
        ("ln_2", vec![24]),
        ("mlp.c_fc", vec![24, 96]),
        ("mlp.c_proj", vec![96, 24]),
    ];
    let layers = (0..2).flat_map(|block| {
        parts.clone().map(|(name, shape)| (format!("transformer.h.{block}.{name}"), shape))
    });
    for (name, shape) in layers.chain([("ln_f".into(), vec![24])]) {
        shapes.extend([
            (format!("{name}.bias"), shape[shape.len() - 1..].to_vec()),
            (format!("{name}.weight"), shape),
        ]);
    }
    let mut random = fastrand::Rng::with_seed(2);
    let mut noise = |name: &str, count| -> Vec<u8> {
        let scale = if name.ends_with("bias") { 0.1 } else { 1.0 };
        (0..count).flat_map(|_: usize| (scale * (2.0 * random.f32() - 1.0)).to_le_bytes()).collect()
    };
    let data: Vec<_> =
        shapes.iter().map(|(name, shape)| noise(name, shape.iter().product())).collect();
    let views = shapes
        .into_iter()
        .zip(&data)
        .map(|((name, shape), data)| Ok((name, TensorView::new(Dtype::F32, shape, data)?)));
    Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
}

#[test]
fn every_backend_agrees_with_the_cpu() -> Result<()> {
    let weights = Weights::parse(CONFIG, &tensors()?)?;
    for device in hal_tests::devices() {
        // The small arenas split the embeddings in three. The long prompt has more tokens than a block has threads.
        let long: Vec<u32> = (0..66).map(|position| position * 37 % 150).collect();
        for (precision, arena_bytes, prompt, count, tolerance) in [
            (Precision::F32, 8 << 10, &[149, 0, 64, 63, 7][..], 66, 1e-3),
            (Precision::F16, 1 << 20, &long, 5, 0.2),
        ] {
            if precision == Precision::F16 && !device.features().contains(hal_core::Features::F16) {
                continue;
            }
            let mut model = Model::with_arenas(&device, &weights, precision, arena_bytes)?;
            assert_eq!(model.generate(&[1])?.take(2).count(), 2);
            let made = model.generate(prompt)?.collect::<Result<Vec<_>, _>>()?;
            assert_eq!(made.len(), count);
            assert!(made.iter().any(|&token| token != made[0]), "{made:?} tell little");
            let scores = Reference::scores(&weights, prompt, &made)?;
            assert!(Reference::shortfall(&scores, &made) <= tolerance, "{made:?} on {device:?}");
            for (found, exact) in model.logits()?.into_iter().zip(&scores[count - 1]) {
                assert!(
                    (f64::from(found) - exact).abs() < tolerance,
                    "{found} for {exact} on {device:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn what_does_not_fit_is_named() -> Result<()> {
    let tensors = tensors()?;
    for (config, tensors, cause) in [
        (CONFIG.replace("150", "151"), &tensors[..], "wte.weight has the shape"),
        (CONFIG.replace("\"n_layer\": 2", "\"n_layer\": 3"), &tensors, "no tensor h.2.ln_1"),
        (CONFIG.replace("\"n_head\": 2", "\"n_head\": 0"), &tensors, "heads"),
        (CONFIG.replace("gelu_new", "relu"), &tensors, "relu"),
        (CONFIG.into(), &tensors[..tensors.len() - 1], "model.safetensors"),
    ] {
        assert!(
            Weights::parse(&config, tensors).is_err_and(|error| error.to_string().contains(cause)),
            "{cause}"
        );
    }
    let mut model = Model::new(
        &hal_tests::backends().open("sim")?,
        &Weights::parse(CONFIG, &tensors)?,
        Precision::F32,
    )?;
    for (prompt, cause) in
        [(&[][..], "has 0 tokens"), (&[1; 71], "1 to 70"), (&[150], "vocabulary")]
    {
        assert!(
            model.generate(prompt).is_err_and(|error| error.to_string().contains(cause)),
            "{cause}"
        );
    }
    Ok(())
}
