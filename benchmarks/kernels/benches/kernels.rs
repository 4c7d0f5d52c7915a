//! Single-threaded benchmarks of the numerical kernels, on seeded inputs.
//!
//! Run them with `just bench-kernels`. A further argument selects
//! benchmarks by name, such as `td/traces`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use srkit_core::TaskContext;
use srkit_core::analysis::{SuccessorRef, compute_spectrum};
use srkit_core::dual::Dual;
use srkit_core::exact::Solver;
use srkit_core::features::{self, RidgeOptions, Samples, Step};
use srkit_core::markov::{Chain, EncodedSequence, Graph, Sparse, States};
use srkit_core::random::{create_rng, sample_index, sample_uniform};
use srkit_core::simd::SimdLevel;
use srkit_core::td::{
    self, Count, MatrixView, SequencePass, Setting, Start, StepObserver, TdConfig, Trace,
};

const TD_STEP_COUNT: usize = 100_000;
const FEATURE_STEP_COUNT: usize = 5_000;
const GAMMA: f64 = 0.95;

fn create_context() -> TaskContext {
    TaskContext::single_threaded(SimdLevel::default())
}

fn create_td_config(state_count: usize) -> TdConfig {
    TdConfig {
        count: Count::Current,
        trace: Trace::Dutch,
        bidirectional: false,
        terminal: vec![false; state_count],
        rows_per_state: 1,
        selected_columns: None,
    }
}

/// Returns [`TD_STEP_COUNT`] steps of a random walk on a ring, to one of the four nearest states.
fn sample_visits(state_count: usize) -> Vec<u32> {
    let (rng, mut state) = (&mut create_rng(1, 0), 0);
    let offsets = [1, 2, state_count - 1, state_count - 2];
    let mut visits = vec![0];
    for _ in 0..TD_STEP_COUNT {
        state = (state + offsets[sample_index(offsets.len(), rng)]) % state_count;
        visits.push(state as u32);
    }
    visits
}

fn create_chain(edges: Sparse) -> Arc<Chain> {
    let state_count = edges.size();
    let graph = Graph::new(States::numbered(0, state_count), edges).unwrap();
    Arc::new(Chain::new(Arc::new(graph), &vec![false; state_count]).unwrap())
}

/// Returns the random walk on a square grid with `axis_length` states per axis.
fn create_grid_chain(axis_length: u32) -> Arc<Chain> {
    let state_count = axis_length * axis_length;
    let mut edges = Vec::new();
    for state in 0..state_count {
        if (state + 1) % axis_length != 0 {
            edges.extend([(state, state + 1, 1.0), (state + 1, state, 1.0)]);
        }
        if state + axis_length < state_count {
            edges.extend([(state, state + axis_length, 1.0), (state + axis_length, state, 1.0)]);
        }
    }
    create_chain(Sparse::from_edges(state_count as usize, edges).unwrap())
}

fn sample_uniform_values(value_count: usize) -> Vec<f64> {
    let rng = &mut create_rng(2, 0);
    (0..value_count).map(|_| sample_uniform(rng)).collect()
}

/// Benchmarks batch TD. One element of throughput is one step under one setting.
fn bench_batch_td(criterion: &mut Criterion) {
    let one_step = Setting { alpha: 0.1, gamma: GAMMA, lambda: 0.0 };
    let sweep: Vec<Setting> =
        (1..=32).map(|index| Setting { alpha: 0.01 * f64::from(index), ..one_step }).collect();
    let cases = [
        ("one_step", vec![one_step], &[15, 400][..]),
        ("traces", vec![Setting { lambda: 0.8, ..one_step }], &[15, 400]),
        ("sweep", sweep, &[15]),
    ];
    let (mut group, context) = (criterion.benchmark_group("td"), create_context());
    for (name, settings, state_counts) in cases {
        group.throughput(Throughput::Elements((TD_STEP_COUNT * settings.len()) as u64));
        for &state_count in state_counts {
            let config = create_td_config(state_count);
            let sequences =
                [EncodedSequence { visits: sample_visits(state_count), rewards: Vec::new() }];
            group.bench_function(BenchmarkId::new(name, state_count), |bencher| {
                bencher.iter_batched_ref(
                    || vec![0.0; settings.len() * state_count * state_count],
                    |matrices| {
                        td::learn(matrices, &sequences, &settings, &config, &context).unwrap();
                    },
                    BatchSize::LargeInput,
                );
            });
        }
    }
    group.finish();
}

/// Sums the element of each transition before its update, as the regressor of a fit reads it.
struct SummingObserver<'a> {
    visits: &'a [u32],
    sum: Dual<4>,
}

impl StepObserver<4> for SummingObserver<'_> {
    #[inline(always)]
    fn before_update(&mut self, visit_index: usize, matrix: MatrixView<4>) {
        let (from, to) = (self.visits[visit_index - 1], self.visits[visit_index]);
        self.sum = self.sum + matrix.get(from as usize, to as usize);
    }
}

/// Benchmarks TD on 15 states with derivatives with respect to three rates.
fn bench_dual_td(criterion: &mut Criterion) {
    let (config, visits) = (create_td_config(15), sample_visits(15));
    let mut group = criterion.benchmark_group("dual_td");
    group.throughput(Throughput::Elements(TD_STEP_COUNT as u64));
    for (name, lambda) in [("one_step", Dual::ZERO), ("traces", Dual::variable(0.8, 3))] {
        let rates = [Dual::variable(0.1, 1), Dual::variable(GAMMA, 2), lambda];
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut observer = SummingObserver { visits: &visits, sum: Dual::ZERO };
                let pass = SequencePass {
                    config: &config,
                    initialization: Start::Identity,
                    rates,
                    visits: &visits,
                };
                black_box(pass).run(SimdLevel::default(), &mut observer).unwrap();
                observer.sum
            });
        });
    }
    group.finish();
}

/// Benchmarks exact solves. Each iteration creates its solver, because a solver caches its factors.
fn bench_solve(criterion: &mut Criterion) {
    let (mut group, context) = (criterion.benchmark_group("solve"), create_context());
    let create_solver =
        |chain: &Arc<Chain>| Solver::new(chain.clone(), GAMMA, Count::Current).unwrap();
    let dense_chain =
        create_chain(Sparse::from_dense(400, &sample_uniform_values(400 * 400)).unwrap());
    for (name, chain) in [("dense_inverse", dense_chain), ("sparse_inverse", create_grid_chain(32))]
    {
        group.bench_function(BenchmarkId::new(name, chain.state_count()), |bencher| {
            bencher.iter(|| create_solver(&chain).solve_matrix(&context).unwrap());
        });
    }
    // The solver factorises the smaller grid, and iterates on the larger one.
    for (name, axis_length) in [("values_by_lu", 50), ("values_by_iteration", 200)] {
        let chain = create_grid_chain(axis_length);
        let rewards = sample_uniform_values(chain.state_count());
        group.bench_function(BenchmarkId::new(name, chain.state_count()), |bencher| {
            bencher.iter(|| create_solver(&chain).solve_values(&rewards, &context).unwrap());
        });
    }
    group.finish();
}

/// Benchmarks the 16 leading eigenvectors of a 50 × 50 grid.
fn bench_eigenvectors(criterion: &mut Criterion) {
    let solver = Solver::new(create_grid_chain(50), GAMMA, Count::Current).unwrap();
    let context = create_context();
    criterion.bench_function("eigenvectors/grid/2500", |bencher| {
        bencher.iter(|| compute_spectrum(SuccessorRef::Solved(&solver), 16, &context).unwrap());
    });
}

/// Benchmarks linear successor features. TD uses the fused kernel with 32 features, and matrix
/// products with 128.
fn bench_features(criterion: &mut Criterion) {
    let create_step = |from| Step {
        from,
        to: from + 1,
        discount: GAMMA,
        is_first: from == 0,
        is_terminal: false,
    };
    let steps: Vec<Step> = (0..FEATURE_STEP_COUNT as u32).map(create_step).collect();
    let (mut group, context) = (criterion.benchmark_group("features"), create_context());
    group.throughput(Throughput::Elements(FEATURE_STEP_COUNT as u64));
    for feature_count in [32, 128] {
        let values = sample_uniform_values((FEATURE_STEP_COUNT + 1) * feature_count);
        let samples = Samples { values: &values, input_count: feature_count, basis: None };
        let config = features::FeatureTdConfig {
            count: Count::Current,
            alpha: 0.3 / feature_count as f64,
            lambda: 0.0,
            trace: Trace::Dutch,
            starts_as_identity: true,
        };
        let options =
            RidgeOptions { count: Count::Current, lambda: None, starts_as_identity: true };
        group.bench_function(BenchmarkId::new("td", feature_count), |bencher| {
            bencher.iter(|| features::fit_td(samples, &steps, &config, &context).unwrap());
        });
        group.bench_function(BenchmarkId::new("lstd", feature_count), |bencher| {
            bencher.iter(|| features::fit_lstd(samples, &steps, &config, &context).unwrap());
        });
        group.bench_function(BenchmarkId::new("ridge", feature_count), |bencher| {
            bencher.iter(|| features::fit_ridge_lstd(samples, &steps, options, &context).unwrap());
        });
    }
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3));
    targets = bench_batch_td, bench_dual_td, bench_solve, bench_eigenvectors, bench_features
}
criterion_main!(benches);
