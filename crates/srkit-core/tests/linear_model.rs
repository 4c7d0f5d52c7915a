//! Tests of an agent's linear successor model against reference implementations.

mod reference;

use proptest::collection::vec;
use proptest::prelude::*;
use reference::{compute_central_differences, compute_relative_error, create_seeded_config};
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::td::LinearSuccessorModel;

const ROW_COUNT: usize = 9;

#[derive(Clone, Copy, Debug)]
struct Transition {
    row: usize,
    /// `ROW_COUNT` for a terminal transition.
    next_row: usize,
    /// The counted column, before it is reduced modulo the column count.
    column: usize,
    reward: f64,
}

fn arbitrary_transition() -> impl Strategy<Value = Transition> {
    (0..ROW_COUNT, 0..=ROW_COUNT, 0..80usize, prop_oneof![Just(0.0), -2.0..2.0])
        .prop_map(|(row, next_row, column, reward)| Transition { row, next_row, column, reward })
}

/// Returns the value of each row after TD(0) on M and the delta rule on w.
fn compute_reference_values(
    column_count: usize,
    transitions: &[Transition],
    [alpha, gamma, reward_alpha]: [f64; 3],
) -> Vec<f64> {
    let mut matrix = vec![vec![0.0; column_count]; ROW_COUNT + 1];
    let mut weights = vec![0.0; column_count];
    for &Transition { row, next_row, column, reward } in transitions {
        let column = column % column_count;
        let compute_error =
            |j: usize| f64::from(j == column) + gamma * matrix[next_row][j] - matrix[row][j];
        matrix[row] =
            (0..column_count).map(|j| matrix[row][j] + alpha * compute_error(j)).collect();
        weights[column] += reward_alpha * (reward - weights[column]);
    }
    matrix[..ROW_COUNT]
        .iter()
        .map(|row| row.iter().zip(&weights).map(|(visits, weight)| visits * weight).sum())
        .collect()
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn values_and_their_derivatives_match_the_reference(
        column_count in 1..80usize,
        transitions in vec(arbitrary_transition(), 0..300),
        rates in [0.01..0.99, 0.01..0.99, 0.01..0.99],
    ) {
        let run_reference = |rates| compute_reference_values(column_count, &transitions, rates);
        for simd_level in SimdLevel::all() {
            let [alpha, gamma, reward_alpha] =
                [0, 1, 2].map(|index| Dual::<4>::variable(rates[index], index + 1));
            let shape = [ROW_COUNT, column_count];
            let mut model = LinearSuccessorModel::new(shape, [alpha, gamma], simd_level).unwrap();
            for &Transition { row, next_row, column, reward } in &transitions {
                let next_row = (next_row < ROW_COUNT).then_some(next_row);
                model.learn(row, next_row, column % column_count);
                model.learn_weight(column % column_count, reward, reward_alpha);
            }
            let get_part = |part: usize| -> Vec<f64> {
                (0..ROW_COUNT).map(|row| model.value(row).0[part]).collect()
            };
            prop_assert!(compute_relative_error(&get_part(0), &run_reference(rates)) < 1e-12);
            for index in 0..3 {
                let expected = compute_central_differences(run_reference, rates, index);
                prop_assert!(compute_relative_error(&get_part(index + 1), &expected) < 1e-6);
            }
        }
    }

    #[test]
    fn rank_one_updates_maintain_the_inverse_and_its_values(
        state_count in 1..20usize,
        edges in vec((0..20usize, 0..20usize), 0..200),
        gamma in 0.0..0.99,
    ) {
        for simd_level in SimdLevel::all() {
            let rates = [0.1, gamma].map(Dual::from);
            let mut model =
                LinearSuccessorModel::new([state_count; 2], rates, simd_level).unwrap().with_identity();
            let mut transitions = vec![vec![0.0; state_count]; state_count];
            for &(from, to) in &edges {
                let (from, to) = (from % state_count, to % state_count);
                let deltas: Vec<_> = (0..state_count)
                    .map(|j| (j, 0.3 * (f64::from(j == to) - transitions[from][j])))
                    .collect();
                for &(j, delta) in &deltas {
                    transitions[from][j] += delta;
                }
                model.apply_rank_one_update(from, &deltas);
            }
            let mut values = vec![0.0; state_count];
            for column in 0..state_count {
                model.learn_weight(column, column as f64 - 0.5, 1.0.into());
                model.write_values(0, &mut values);
                let expected: Vec<f64> = (0..state_count)
                    .map(|row| (0..=column).map(|j| model.row(row)[j] * (j as f64 - 0.5)).sum())
                    .collect();
                prop_assert!(compute_relative_error(&values, &expected) < 1e-12);
            }
            // M satisfies the Bellman equation M = I + γPM.
            for (row, probabilities) in transitions.iter().enumerate() {
                let compute_next_visits = |j: usize| -> f64 {
                    (0..state_count).map(|next| probabilities[next] * model.row(next)[j]).sum()
                };
                let expected: Vec<f64> = (0..state_count)
                    .map(|j| f64::from(j == row) + gamma * compute_next_visits(j))
                    .collect();
                prop_assert!(compute_relative_error(model.row(row), &expected) < 1e-11);
            }
        }
    }
}
