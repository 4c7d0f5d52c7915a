//! Tests of TD with dual numbers against the reference implementation and its finite differences.

mod reference;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use reference::{compute_central_differences, compute_relative_error, create_seeded_config};
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;
use srkit_core::td::{
    Count, MatrixView, SequencePass, SequenceWorkspace, Setting, Start, StepObserver, TdConfig,
    Trace,
};

/// Records the matrix before the transition into `visit_index`.
struct Snapshot {
    visit_index: usize,
    state_count: usize,
    elements: Vec<Dual<4>>,
}

impl StepObserver<4> for Snapshot {
    fn before_update(&mut self, visit_index: usize, matrix: MatrixView<4>) {
        if visit_index == self.visit_index {
            self.elements = (0..self.state_count.pow(2))
                .map(|index| matrix.get(index / self.state_count, index % self.state_count))
                .collect();
        }
    }
}

fn run_reference_td(
    config: &TdConfig,
    initialization: Start,
    visits: &[u32],
    [alpha, gamma, lambda]: [f64; 3],
) -> Vec<f64> {
    let mut matrix = vec![0.0; config.state_count().pow(2)];
    initialization.fill(&mut matrix, config, gamma).unwrap();
    let rows = matrix.chunks(config.state_count()).map(<[f64]>::to_vec).collect();
    reference::run_td(rows, visits, Setting { alpha, gamma, lambda }, config).concat()
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn a_pass_matches_the_reference_and_its_finite_differences(
        (state_count, mut visits) in (1..20u32).prop_flat_map(|state_count| {
            let visit = prop_oneof![30 => 0..state_count, 1 => Just(MISSING)];
            (Just(state_count as usize), vec(visit, 0..120))
        }),
        count in select(&[Count::Current, Count::Next][..]),
        trace in select(&[Trace::Dutch, Trace::Accumulating, Trace::Replacing][..]),
        initialization in select(&[Start::Uniform, Start::Identity, Start::Constant(0.3)][..]),
        bidirectional: bool,
        alpha in 0.0..0.5,
        gamma in prop_oneof![Just(0.0), 0.0..0.9],
        lambda in prop_oneof![Just(0.0), 0.0..1.0],
    ) {
        let config = TdConfig {
            count,
            trace,
            bidirectional,
            terminal: vec![false; state_count],
            rows_per_state: 1,
            selected_columns: None,
        };
        let (rates, free_count) =
            if bidirectional { ([alpha, gamma, 0.0], 2) } else { ([alpha, gamma, lambda], 3) };
        visits.extend([0, 0]);
        let visit_index = visits.len() - 1;
        let run_reference =
            |rates| run_reference_td(&config, initialization, &visits[..visit_index], rates);
        for simd_level in SimdLevel::all() {
            let mut snapshot = Snapshot { visit_index, state_count, elements: Vec::new() };
            let variables = [0, 1, 2].map(|index| {
                let rate = rates[index];
                if index < free_count { Dual::variable(rate, index + 1) } else { rate.into() }
            });
            SequencePass { config: &config, initialization, rates: variables, visits: &visits }
                .run(simd_level, &mut snapshot)
                .unwrap();
            let get_part = |part: usize| -> Vec<f64> {
                snapshot.elements.iter().map(|element| element.0[part]).collect()
            };
            prop_assert!(compute_relative_error(&get_part(0), &run_reference(rates)) < 1e-10);
            for index in 0..free_count {
                let expected = compute_central_differences(run_reference, rates, index);
                prop_assert!(compute_relative_error(&get_part(index + 1), &expected) < 1e-6);
            }
        }
    }
}

#[test]
fn a_reused_workspace_gives_the_result_of_a_new_one() {
    let mut workspace = SequenceWorkspace::default();
    for simd_level in SimdLevel::all() {
        for (state_count, lambda) in [(7, 0.8), (19, 0.5), (3, 0.0), (5, 0.9)] {
            let config = TdConfig {
                count: Count::Current,
                trace: Trace::Dutch,
                bidirectional: false,
                terminal: vec![false; state_count],
                rows_per_state: 1,
                selected_columns: None,
            };
            let visits: Vec<u32> =
                (0..100).map(|step| (step * step / 3 % state_count) as u32).collect();
            let rates = [Dual::variable(0.2, 1), Dual::variable(0.9, 2), lambda.into()];
            let create_pass = || SequencePass {
                config: &config,
                initialization: Start::Uniform,
                rates,
                visits: &visits,
            };
            let create_snapshot =
                || Snapshot { visit_index: 99, state_count, elements: Vec::new() };
            let (mut actual, mut expected) = (create_snapshot(), create_snapshot());
            create_pass().run_in(&mut workspace, simd_level, &mut actual).unwrap();
            create_pass().run(simd_level, &mut expected).unwrap();
            assert_eq!(expected.elements.len(), state_count * state_count);
            assert_eq!(actual.elements, expected.elements);
        }
    }
}
