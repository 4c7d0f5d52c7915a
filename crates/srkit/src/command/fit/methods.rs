//! The paragraph that describes a fit in a paper's methods section.

use srkit_core::message::{format_count, format_integer, join_with_and};

use super::result::Fit;

impl Fit {
    /// Describes the model, the data and the estimator, for a paper's methods section.
    pub fn methods(&self) -> String {
        let (model, estimates) = (self.model(), self.estimates());
        let (spec, fitted_count) = (model.spec(), estimates.count_fitted_subjects());
        let mut sentences = vec![format!(
            "We fitted the model {} to {} with srkit {}.",
            spec.formula,
            format_count(fitted_count, "subject"),
            crate::VERSION
        )];
        sentences.extend(model.describe_terms());
        sentences.push(model.family().describe(&model.format_response()));
        let fixed_values = spec.options.fix.iter().map(|(name, value)| format!("{name} = {value}"));
        let ties =
            spec.options.tie.iter().map(|(name, other_name)| format!("{name} = {other_name}"));
        let constraints: Vec<String> = fixed_values.chain(ties).collect();
        if !constraints.is_empty() {
            sentences.push(format!(
                "The parameters were constrained by {}.",
                join_with_and(&constraints)
            ));
        }
        if !spec.options.reset.is_empty() {
            let columns = spec.options.reset.join(" or ");
            sentences.push(format!("The learners were reset wherever {columns} changed."));
        }
        if spec.options.lapse {
            sentences.push(
                "A fitted lapse rate gave the probability of a uniformly random response.".into(),
            );
        }
        let (scored_count, row_count) = (model.row_counts().scored, spec.table.row_count());
        if scored_count == row_count {
            sentences
                .push(format!("All {} entered the likelihood.", format_count(row_count, "row")));
        } else {
            sentences.push(format!(
                "Of {}, {} entered the likelihood, which left out {}.",
                format_count(row_count, "row"),
                format_integer(scored_count),
                model.row_counts()
            ));
            if model.iter_learner_states().next().is_some() {
                sentences.push(
                    "All rows updated the learners, including those excluded from the likelihood."
                        .into(),
                );
            }
        }
        if spec.options.score_first {
            sentences
                .push("The first row of each sequence was scored, with an SR term of 0.".into());
        }
        sentences.push(self.describe_estimation());
        let divergent_count =
            estimates.subjects.iter().filter(|fit| !fit.divergent_weights.is_empty()).count();
        if divergent_count > 0 && fitted_count > 1 {
            sentences.push(format!(
                "The group estimates omit the weights that diverged as a rate approached its \
                 bound, in {}.",
                format_count(divergent_count, "subject")
            ));
        }
        sentences.join(" ")
    }
}
