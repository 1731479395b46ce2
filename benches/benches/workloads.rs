//! The races' workloads under criterion, to compare one commit with another.

use criterion::{Criterion, criterion_group, criterion_main};

fn workloads(criterion: &mut Criterion) {
    for group in playkernel_benches::groups() {
        let mut benches = criterion.benchmark_group(group.name);
        for race in group.races {
            let mut workload = None;
            benches.bench_function(&race.name, |bencher| {
                bencher.iter_custom(workload.get_or_insert_with(&race.ours.prepare));
            });
        }
    }
}

criterion_group!(benches, workloads);
criterion_main!(benches);
