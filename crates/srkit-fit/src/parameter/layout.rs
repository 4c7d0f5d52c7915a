//! The layout of a model's parameter vector: contiguous blocks, each with a role.

use std::ops::Range;

use srkit_core::message::{alternatives, quote_text};
use srkit_core::{Error, Result};

use super::spec::Parameter;

/// What the parameters of a block do. Blocks are stored in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ParameterRole {
    /// The parameters that one learned term is the first to read.
    Learner { term_index: usize },
    /// The family's bounded parameters, such as a shift or a lapse rate.
    BoundedFamily,
    /// The family's positive parameters, which set the spread and shape of the residuals.
    Dispersion,
    /// The weights of regressors that contain a learned term.
    LearnedWeight,
    /// The weights of regressors that depend only on the data.
    FixedWeight,
}

#[derive(Clone, Debug)]
struct ParameterBlock {
    role: ParameterRole,
    range: Range<usize>,
}

/// A model's parameters, in blocks. Every `*_range` method returns indices into the parameter
/// vector, so no other code computes an offset.
#[derive(Clone, Debug)]
pub(crate) struct ParameterLayout {
    parameters: Vec<Parameter>,
    /// Sorted by role.
    blocks: Vec<ParameterBlock>,
    /// For each term, the index of the parameter that gives each of its free values.
    term_arguments: Vec<Vec<usize>>,
}

impl ParameterLayout {
    /// Groups `entries` into one block for each role. Parameters of one role keep their order.
    /// `term_arguments` index the sorted entries.
    pub fn new(
        mut entries: Vec<(ParameterRole, Parameter)>,
        term_arguments: Vec<Vec<usize>>,
    ) -> Self {
        entries.sort_by_key(|(role, _)| *role);
        let mut layout = Self { parameters: Vec::new(), blocks: Vec::new(), term_arguments };
        for (index, (role, parameter)) in entries.into_iter().enumerate() {
            layout.parameters.push(parameter);
            match layout.blocks.last_mut() {
                Some(block) if block.role == role => block.range.end += 1,
                _ => layout.blocks.push(ParameterBlock { role, range: index..index + 1 }),
            }
        }
        layout
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Returns the index of the parameter called `name`, or an error that suggests similar names.
    pub fn find_index(&self, name: &str) -> Result<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name).ok_or_else(|| {
            let names: Vec<_> = self.parameters.iter().map(|parameter| &parameter.name).collect();
            Error::usage(format!("there is no parameter {}", quote_text(name)))
                .with_hint(alternatives(name, "parameters", &names))
        })
    }

    /// Returns the range of the block with `role`. If there is none, the range is empty and starts
    /// where the block would.
    fn find_range(&self, role: ParameterRole) -> Range<usize> {
        match self.blocks.iter().find(|block| block.role >= role) {
            Some(block) if block.role == role => block.range.clone(),
            Some(next_block) => next_block.range.start..next_block.range.start,
            None => self.parameters.len()..self.parameters.len(),
        }
    }

    /// The indices of the parameters that the term at `term_index` reads. Tied ones may repeat, or
    /// lie in the block of an earlier term.
    pub fn get_term_arguments(&self, term_index: usize) -> &[usize] {
        &self.term_arguments[term_index]
    }

    /// Iterates over the entries of `values` that the term at `term_index` reads.
    pub fn select_term_values(
        &self,
        term_index: usize,
        values: &[f64],
    ) -> impl Iterator<Item = f64> + Clone {
        self.term_arguments[term_index].iter().map(|&index| values[index])
    }

    /// The parameters that the term at `term_index` is the first to read.
    pub fn term_range(&self, term_index: usize) -> Range<usize> {
        self.find_range(ParameterRole::Learner { term_index })
    }

    /// The free parameters of all terms.
    pub fn learner_range(&self) -> Range<usize> {
        0..self.bounded_family_range().start
    }

    /// The family's bounded parameters.
    pub fn bounded_family_range(&self) -> Range<usize> {
        self.find_range(ParameterRole::BoundedFamily)
    }

    /// The family's dispersion parameters.
    pub fn dispersion_range(&self) -> Range<usize> {
        self.find_range(ParameterRole::Dispersion)
    }

    /// All of the family's parameters.
    pub fn family_range(&self) -> Range<usize> {
        self.bounded_family_range().start..self.dispersion_range().end
    }

    /// The parameters that a profile likelihood is a function of: the learners' and the family's
    /// bounded ones. The others are solved for at each point of the search.
    pub fn searched_range(&self) -> Range<usize> {
        0..self.bounded_family_range().end
    }

    /// Every parameter that is not a weight.
    pub fn nonlinear_range(&self) -> Range<usize> {
        0..self.weight_range().start
    }

    /// The weights of regressors that contain a learned term.
    pub fn learned_weight_range(&self) -> Range<usize> {
        self.find_range(ParameterRole::LearnedWeight)
    }

    /// All weights, in the order of the regressors.
    pub fn weight_range(&self) -> Range<usize> {
        self.learned_weight_range().start..self.parameters.len()
    }

    /// Returns the constrained values of `unconstrained_values`, which may be a prefix of the
    /// parameters.
    pub fn constrain(&self, unconstrained_values: &[f64]) -> Vec<f64> {
        let mut constrained_values = Vec::new();
        self.constrain_into(unconstrained_values, &mut constrained_values);
        constrained_values
    }

    /// Overwrites `constrained_values` with the constrained values of `unconstrained_values`, which
    /// may be a prefix of the parameters.
    pub fn constrain_into(&self, unconstrained_values: &[f64], constrained_values: &mut Vec<f64>) {
        let pairs = self.parameters.iter().zip(unconstrained_values);
        constrained_values.clear();
        constrained_values.extend(pairs.map(|(parameter, &x)| parameter.scale.constrain(x)));
    }

    /// Converts `gradient` from the constrained scale to the unconstrained scale at the point
    /// `unconstrained_values`. Returns `objective`, or infinity if it or the gradient is not
    /// finite.
    pub fn unconstrain_objective(
        &self,
        unconstrained_values: &[f64],
        objective: f64,
        gradient: &mut [f64],
    ) -> f64 {
        for ((derivative, parameter), &x) in
            gradient.iter_mut().zip(&self.parameters).zip(unconstrained_values)
        {
            *derivative *= parameter.scale.compute_derivative(x);
        }
        let is_finite =
            objective.is_finite() && gradient.iter().all(|derivative| derivative.is_finite());
        if is_finite { objective } else { f64::INFINITY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameter::transform::Scale;

    #[test]
    fn blocks_are_sorted_by_role_and_absent_blocks_are_empty() {
        let layout = ParameterLayout::new(
            vec![
                (ParameterRole::FixedWeight, Parameter::new("intercept", Scale::Weight)),
                (ParameterRole::Dispersion, Parameter::new("sigma", Scale::Positive)),
                (
                    ParameterRole::Learner { term_index: 1 },
                    Parameter::new("b.gain", Scale::Positive),
                ),
                (
                    ParameterRole::Learner { term_index: 1 },
                    Parameter::new("b.alpha", Scale::Fraction),
                ),
            ],
            Vec::new(),
        );
        let names: Vec<_> = layout.parameters().iter().map(|parameter| &*parameter.name).collect();
        assert_eq!(names, ["b.gain", "b.alpha", "sigma", "intercept"]);
        assert_eq!([0, 1, 2].map(|index| layout.term_range(index)), [0..0, 0..2, 2..2]);
        assert_eq!([layout.searched_range(), layout.family_range()], [0..2, 2..3]);
        assert_eq!([layout.learned_weight_range(), layout.weight_range()], [3..3, 3..4]);
    }
}
