//! Models with other subjects, responses or scored rows, which share their terms with the original.

use super::definition::Model;
use super::simulate::ChoiceHistory;
use super::subject::SubjectData;
use crate::term::Term;

impl Model {
    /// Returns a model of `subjects`, who are renumbered. Its table still has the original
    /// responses, so it is valid only for estimation.
    pub(crate) fn with_subjects(&self, subjects: impl Iterator<Item = SubjectData>) -> Self {
        let mut subjects: Vec<_> = subjects.collect();
        for (subject_index, subject) in subjects.iter_mut().enumerate() {
            subject.trials.subject_index = subject_index;
        }
        Self {
            spec: self.spec.clone(),
            revision: self.revision,
            family: self.family,
            layout: self.layout.clone(),
            family_map: self.family_map.clone(),
            row_counts: self.row_counts.clone(),
            responses: self.responses.clone(),
            terms: self.terms.clone(),
            regressors: self.regressors.clone(),
            offset: self.offset.clone(),
            subjects,
            warnings: Vec::new(),
        }
    }

    /// Returns a copy of `subject` with `simulated_responses`, one for each trial. A trial that has
    /// none keeps its observed response.
    pub(crate) fn replace_responses(
        &self,
        subject: &SubjectData,
        simulated_responses: &[Option<f64>],
        history: ChoiceHistory,
    ) -> SubjectData {
        let mut subject = subject.clone();
        let trials = &mut subject.trials;
        for (response, &trial_index) in
            subject.observed_responses.responses.iter_mut().zip(&subject.scored_trials)
        {
            if let Some(simulated_response) = simulated_responses[trial_index] {
                *response =
                    self.responses.encode_response(trials.rows[trial_index], simulated_response);
            }
        }
        if history == ChoiceHistory::Simulated && self.terms.iter().any(Term::learns_from_choices) {
            for (chosen_option, simulated_response) in
                trials.chosen_options.iter_mut().zip(simulated_responses)
            {
                if let Some(option) = simulated_response {
                    *chosen_option = Some(*option as usize);
                }
            }
            subject.term_inputs = self.terms.iter().map(|term| term.build_input(trials)).collect();
        }
        subject
    }

    /// Returns the model in which only some rows are scored. `is_retained` takes a row's index
    /// among its subject's scored rows.
    pub(crate) fn filter_scored_rows(&self, is_retained: impl Fn(usize) -> bool) -> Self {
        self.with_subjects(self.subjects.iter().map(|original_subject| {
            let retained_trials = (original_subject.scored_trials.iter().enumerate())
                .filter(|(index, _)| is_retained(*index))
                .map(|(_, &trial_index)| trial_index);
            let mut subject = SubjectData::new(
                original_subject.labels.clone(),
                original_subject.trials.clone(),
                original_subject.term_inputs.clone(),
                retained_trials.collect(),
                &self.responses,
                self.family,
            );
            subject.build_design_matrix(&self.regressors, &self.offset);
            subject
        }))
    }
}
