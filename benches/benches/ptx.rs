//! `hal-ptx` at rising sizes. Its throughput stays level if its time is linear.

#[path = "../src/ptx_module.rs"]
mod ptx_module;

use std::time::Duration;

use criterion::{
    BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use hal_ptx::{Category, PtxAnalyzer, PtxOptions};

fn sizes(criterion: &mut Criterion) {
    let stages =
        [("validate", PtxOptions::new().only(Category::Invalid)), ("analyse", PtxOptions::new())];
    for (stage, options) in stages {
        let mut group = criterion.benchmark_group(stage);
        group
            .sample_size(10)
            .sampling_mode(SamplingMode::Flat)
            .warm_up_time(Duration::from_millis(200));
        for megabytes in [1, 10, 100] {
            let module = ptx_module::module(megabytes * 1_000_000).expect("the test data");
            group.throughput(Throughput::BytesDecimal(module.len() as u64));
            group.bench_function(
                BenchmarkId::from_parameter(format!("{megabytes} MB")),
                |bencher| {
                    bencher.iter(|| {
                        assert!(PtxAnalyzer::strict().analyze_with(&module, &options).is_valid())
                    });
                },
            );
        }
    }
}

criterion_group!(benches, sizes);
criterion_main!(benches);
