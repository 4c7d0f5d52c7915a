//! The successor matrix that a term has learned at a fit's estimates.

use srkit_core::{Result, Runner};

use super::Fit;

impl Fit {
    /// Returns (1 − γ)·M of the term at `term_index` after each subject's last row, in row-major
    /// order. Each row is averaged over the subjects who have its state. Returns `None` if the term
    /// is not an SR term, or if no subject has estimates.
    ///
    /// # Errors
    ///
    /// The term cannot be evaluated, or the call is cancelled.
    pub fn compute_mean_successor_matrix(
        &self,
        term_index: usize,
        runner: &Runner,
    ) -> Result<Option<Vec<f64>>> {
        let model = &*self.model;
        let subjects: Vec<_> = self.estimates.iter_estimated_subjects(model).collect();
        let state_count =
            model.iter_learner_states().nth(term_index).map_or(0, |(_, states)| states.len());
        let estimated_nanos = (subjects.len() * state_count.pow(2)) as f64 + model.estimate_nanos();
        runner.run("Learning", estimated_nanos, |context| {
            context.add_total_work(subjects.len());
            let (mut sums, mut subject_counts) = (Vec::new(), vec![0.0; state_count]);
            for (subject, fit) in &subjects {
                let Some(matrix) = model.compute_successor_matrix(
                    subject,
                    term_index,
                    &fit.natural,
                    context.simd_level(),
                )?
                else {
                    return Ok(None);
                };
                sums.resize(state_count * state_count, 0.0);
                for (row, &from_state) in matrix.states.iter().enumerate() {
                    subject_counts[from_state as usize] += 1.0;
                    for (column, &to_state) in matrix.states.iter().enumerate() {
                        sums[from_state as usize * state_count + to_state as usize] +=
                            matrix.values[(row, column)];
                    }
                }
                context.add_progress(1)?;
            }
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum /= f64::max(subject_counts[index / state_count], 1.0);
            }
            Ok((!subjects.is_empty()).then_some(sums))
        })
    }
}
