//! Tests of the TD kernels against the reference implementation, at each SIMD level and thread
//! count.

mod reference;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use reference::{Rows, compute_relative_error, create_seeded_config, run_at_each_simd_level};
use srkit_core::markov::EncodedSequence;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;
use srkit_core::td::{self, Count, Learner, Setting, Start, TdConfig, Trace};

const ONE_STEP_TOLERANCE: f64 = 1e-13;
/// Deferred traces lose four digits of precision, because their weights reach 1e4.
const TRACES_TOLERANCE: f64 = 1e-10;

#[derive(Clone, Debug)]
struct Case {
    config: TdConfig,
    settings: Vec<Setting>,
    sequences: Vec<EncodedSequence>,
}

fn arbitrary_setting(has_traces: bool) -> impl Strategy<Value = Setting> {
    let arbitrary_fraction = || prop_oneof![1 => Just(0.0), 1 => Just(1.0), 6 => 0.0..1.0];
    (0.0..1.0, arbitrary_fraction(), arbitrary_fraction()).prop_map(
        move |(retention, gamma, lambda): (f64, _, _)| {
            let lambda = if has_traces { lambda } else { 0.0 };
            Setting { alpha: 1.0 - retention, gamma, lambda }
        },
    )
}

/// Generates matrices from one state to several tiles, and sweeps from one setting to several
/// vectors.
fn arbitrary_case(has_traces: bool) -> impl Strategy<Value = Case> {
    let state_count = prop_oneof![1..10usize, 10..80usize];
    let traces = select(&[Trace::Dutch, Trace::Accumulating, Trace::Replacing][..]);
    let options = (
        state_count,
        1..3usize,
        select(&[Count::Current, Count::Next][..]),
        traces,
        any::<[bool; 2]>(),
    );
    options.prop_flat_map(
        move |(state_count, action_count, count, trace, [is_bidirectional, has_terminal])| {
            let terminal_mask = (0..state_count).map(|state| has_terminal && state == 2).collect();
            let bidirectional = is_bidirectional && !has_traces && action_count == 1;
            let config = TdConfig {
                count,
                trace,
                bidirectional,
                terminal: terminal_mask,
                rows_per_state: action_count,
                selected_columns: None,
            };
            let visit = prop_oneof![30 => 0..config.row_count() as u32, 1 => Just(MISSING)];
            let settings = vec(arbitrary_setting(has_traces), 1..if has_traces { 4 } else { 20 });
            (vec(vec(visit, 0..250), 1..3), settings).prop_map(move |(row_lists, mut settings)| {
                if trace != Trace::Dutch {
                    // Larger learning rates diverge, which is an error with its own test.
                    for setting in settings.iter_mut() {
                        setting.alpha *= 1.0 - 0.99 * setting.gamma * setting.lambda;
                    }
                }
                let create_sequence = |rows: Vec<u32>| {
                    let mut visits = Vec::new();
                    for row in rows {
                        visits.push(row);
                        if row != MISSING && config.terminal[row as usize / action_count] {
                            visits.push(MISSING);
                        }
                    }
                    EncodedSequence { visits, rewards: vec![] }
                };
                let sequences = row_lists.into_iter().map(create_sequence).collect();
                Case { sequences, config: config.clone(), settings }
            })
        },
    )
}

/// Returns a matrix in which adjacent elements differ, so that an indexing error changes the
/// result.
fn create_initial_matrix(config: &TdConfig) -> Rows {
    (0..config.row_count())
        .map(|i| (0..config.state_count()).map(|j| ((7 * i + 3 * j) % 11) as f64 / 11.0).collect())
        .collect()
}

impl Case {
    fn learn_matrices(&self, initial_matrix: &[f64]) -> Vec<Vec<f64>> {
        run_at_each_simd_level(|context| {
            let mut matrices = initial_matrix.repeat(self.sequences.len() * self.settings.len());
            td::learn(&mut matrices, &self.sequences, &self.settings, &self.config, context)
                .map(|()| matrices)
        })
    }

    fn compute_max_error(&self) -> f64 {
        let Self { config, settings, sequences } = self;
        let select_columns = |rows: Rows| -> Vec<f64> {
            let columns =
                || (0..config.column_count()).filter_map(|column| config.get_column_state(column));
            rows.iter().flat_map(|row| columns().map(|state| row[state])).collect()
        };
        let runs = sequences
            .iter()
            .flat_map(|sequence| settings.iter().map(move |&setting| (sequence, setting)));
        let expected: Vec<f64> = runs
            .flat_map(|(sequence, setting)| {
                let initial_matrix = create_initial_matrix(config);
                select_columns(reference::run_td(initial_matrix, &sequence.visits, setting, config))
            })
            .collect();
        let actual = self.learn_matrices(&select_columns(create_initial_matrix(config)));
        actual
            .iter()
            .map(|actual| compute_relative_error(actual, &expected))
            .max_by(f64::total_cmp)
            .unwrap()
    }
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn one_step_td_matches_the_reference(case in arbitrary_case(false)) {
        prop_assert!(case.compute_max_error() < ONE_STEP_TOLERANCE);
    }

    #[test]
    fn deferred_traces_match_the_reference(case in arbitrary_case(true)) {
        prop_assert!(case.compute_max_error() < TRACES_TOLERANCE);
    }

    #[test]
    fn a_subset_of_columns_matches_the_reference(
        (mut case, columns) in any::<bool>().prop_flat_map(arbitrary_case).prop_flat_map(|case| {
            let states: Vec<usize> = (0..case.config.state_count()).collect();
            (Just(case), subsequence(states.clone(), 1..=states.len()).prop_shuffle())
        })
    ) {
        case.config.selected_columns = Some(columns);
        prop_assert!(case.compute_max_error() < TRACES_TOLERANCE);
    }

    #[test]
    fn current_count_equals_identity_plus_gamma_times_next_count(
        mut case in any::<bool>().prop_flat_map(arbitrary_case)
    ) {
        case.settings.truncate(1);
        case.sequences.truncate(1);
        let gamma = case.settings[0].gamma;
        let (state_count, action_count) = (case.config.state_count(), case.config.rows_per_state);
        let [current, next] = [Count::Current, Count::Next].map(|count| {
            case.config.count = count;
            let mut initial_matrix = vec![0.0; case.config.row_count() * state_count];
            Start::default_for(count).fill(&mut initial_matrix, &case.config, gamma).unwrap();
            case.learn_matrices(&initial_matrix).remove(0)
        });
        let is_diagonal = |index: usize| index / state_count / action_count == index % state_count;
        let expected: Vec<f64> = (0..next.len())
            .map(|index| f64::from(is_diagonal(index)) + gamma * next[index])
            .collect();
        prop_assert!(compute_relative_error(&current, &expected) < TRACES_TOLERANCE);
    }

    #[test]
    fn the_online_learner_matches_the_reference(
        case in any::<bool>().prop_flat_map(arbitrary_case)
    ) {
        let (config, setting, visits) = (&case.config, case.settings[0], &case.sequences[0].visits);
        let run_reference =
            |visits| reference::run_td(create_initial_matrix(config), visits, setting, config);
        let initial_matrix = create_initial_matrix(config).concat();
        for simd_level in SimdLevel::all() {
            let mut learner =
                Learner::new(&initial_matrix, setting, config.clone(), simd_level).unwrap();
            for (index, step) in visits.windows(2).enumerate() {
                let (from, to) = (step[0] as usize, step[1] as usize);
                if step.contains(&MISSING) {
                    learner.end_episode();
                    continue;
                }
                let td_error = learner.step(from, to).unwrap();
                if index == visits.len() / 2 {
                    let matrix = run_reference(&visits[..=index]);
                    let expected =
                        reference::compute_td_error(&matrix, from, to, setting.gamma, config);
                    prop_assert!(compute_relative_error(td_error, &expected) < TRACES_TOLERANCE);
                }
            }
            let mut actual = vec![0.0; config.row_count() * config.state_count()];
            learner.read_matrix(&mut actual);
            let expected = run_reference(visits).concat();
            prop_assert!(compute_relative_error(&actual, &expected) < TRACES_TOLERANCE);
        }
    }
}

/// A long sequence is processed in chunks, with a progress report after each.
#[test]
fn a_chunked_long_sequence_matches_the_reference() {
    let visits = (0..600_000u64).map(|step| (step * step / 7 % 5) as u32).collect();
    let (count, trace) = Default::default();
    let case = Case {
        config: TdConfig {
            count,
            trace,
            bidirectional: false,
            terminal: vec![false; 5],
            rows_per_state: 1,
            selected_columns: None,
        },
        settings: [0.0, 0.8].map(|lambda| Setting { alpha: 1e-6, gamma: 0.9, lambda }).into(),
        sequences: vec![EncodedSequence { visits, rewards: Vec::new() }],
    };
    assert!(case.compute_max_error() < TRACES_TOLERANCE);
}
