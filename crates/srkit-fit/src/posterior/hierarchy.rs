//! The subjects of a hierarchical model, and the parameters of their group distribution.

use srkit_core::linalg::{DenseMatrix, dot_inline};
use srkit_core::{Result, TaskContext};

use super::draws::Draw;
use crate::model::{Centring, CollapsedSubject, Covariates, Model, WeightTransform};
use crate::parameter::Parameter;

/// The unconstrained value that stands for a rate that has rounded to its bound.
const SATURATED_PROBIT: f64 = 8.5;

/// The group distribution, with regressors centred and covariates standardised. It also holds
/// derivatives by those values.
#[derive(Clone, Debug)]
pub(crate) struct GroupValues {
    /// A column for each parameter, with its mean and its slopes.
    pub coefficients: DenseMatrix,
    pub sds: Vec<f64>,
}

impl GroupValues {
    pub fn zeros(term_count: usize, parameter_count: usize) -> Self {
        let coefficients = DenseMatrix::zeros(term_count, parameter_count);
        Self { coefficients, sds: vec![0.0; parameter_count] }
    }

    /// Returns the elementwise mean of `samples`, which must not be empty.
    pub fn compute_mean(samples: &[Self]) -> Self {
        let mut mean = Self::zeros(samples[0].coefficients.row_count(), samples[0].sds.len());
        for sample in samples {
            mean.add_scaled((samples.len() as f64).recip(), sample);
        }
        mean
    }

    pub fn set_zero(&mut self) {
        for (index, sd) in self.sds.iter_mut().enumerate() {
            self.coefficients.column_mut(index).fill(0.0);
            *sd = 0.0;
        }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.coefficients.add_scaled(factor, &other.coefficients);
        srkit_core::linalg::add_scaled(&mut self.sds, factor, &other.sds);
    }

    /// Overwrites `means` with those of a subject who has this row of `covariates`.
    pub fn write_subject_means(&self, covariates: &[f64], means: &mut [f64]) {
        for (index, mean) in means.iter_mut().enumerate() {
            *mean = dot_inline(self.coefficients.column(index), covariates);
        }
    }
}

/// A subject of a [`Hierarchy`].
pub(crate) struct Member {
    pub subject_index: usize,
    /// The subject's row of the group-level design matrix.
    pub covariates: Vec<f64>,
    /// `None` if the family's weights cannot be integrated out.
    pub(super) collapsed_subject: Option<CollapsedSubject>,
}

/// The data of a hierarchical model, which all chains share.
pub(crate) struct Hierarchy<'a> {
    raw_model: &'a Model,
    /// `None` if no regressor is centred.
    centred_model: Option<Model>,
    transform: WeightTransform,
    pub covariates: Covariates,
    /// The subjects who inform the group distribution.
    pub members: Vec<Member>,
    pub held_out_members: Vec<Member>,
    /// The number of each subject's leading parameters that are sampled. The others are weights
    /// that are integrated out.
    pub(super) sampled_count: usize,
}

impl<'a> Hierarchy<'a> {
    /// Prepares the subjects at `subject_indices`, of which those at `held_out_indices` do not
    /// inform the group distribution.
    ///
    /// # Errors
    ///
    /// A covariate is invalid, a term cannot be evaluated, or the task is cancelled.
    pub fn new(
        raw_model: &'a Model,
        subject_indices: &[usize],
        held_out_indices: &[usize],
        context: &TaskContext,
    ) -> Result<Self> {
        let centring = Centring::new(raw_model);
        let centred_model = centring.build_model(raw_model);
        let model = centred_model.as_ref().unwrap_or(raw_model);
        let covariates = model.build_covariates(subject_indices)?;
        let members =
            context.try_map(subject_indices.iter().enumerate(), |(row, &subject_index)| {
                context.check_cancelled()?;
                let (design, subject) = (&covariates.design, &model.subjects[subject_index]);
                Ok(Member {
                    subject_index,
                    covariates: (0..design.column_count())
                        .map(|column| design[(row, column)])
                        .collect(),
                    collapsed_subject: CollapsedSubject::new(model, subject, context.simd_level())?,
                })
            })?;
        let is_collapsed = members.iter().any(|member| member.collapsed_subject.is_some());
        let sampled_count = if is_collapsed {
            model.layout().nonlinear_range().len()
        } else {
            model.parameters().len()
        };
        let (held_out_members, members) = members
            .into_iter()
            .partition(|member| held_out_indices.contains(&member.subject_index));
        let transform = centring.transform;
        Ok(Self {
            raw_model,
            centred_model,
            transform,
            covariates,
            members,
            held_out_members,
            sampled_count,
        })
    }

    /// The model with centred regressors.
    pub fn model(&self) -> &Model {
        self.centred_model.as_ref().unwrap_or(self.raw_model)
    }

    pub fn parameter_count(&self) -> usize {
        self.raw_model.parameters().len()
    }

    /// Whether the weights are integrated out.
    pub fn is_collapsed(&self) -> bool {
        self.sampled_count < self.parameter_count()
    }

    /// The number of coefficients of each parameter: its mean and its slopes.
    pub fn term_count(&self) -> usize {
        self.covariates.names.len()
    }

    pub fn create_zero_group(&self) -> GroupValues {
        GroupValues::zeros(self.term_count(), self.parameter_count())
    }

    /// Converts `group`, and every member's `residuals` in turn, to the reported scales.
    pub fn build_draw(&self, group: &GroupValues, residuals: &[f64]) -> Draw {
        let (parameter_count, term_count) = (self.parameter_count(), self.term_count());
        let mut coefficients = vec![0.0; parameter_count * term_count];
        for (term, scale) in self.covariates.scales.iter().enumerate() {
            let centred_values: Vec<f64> = (0..parameter_count)
                .map(|index| group.coefficients[(term, index)] / scale)
                .collect();
            for (index, value) in self.transform.to_raw(&centred_values).into_iter().enumerate() {
                coefficients[index * term_count + term] = value;
            }
        }
        let mut subject_values = vec![f64::NAN; self.raw_model.subjects.len() * parameter_count];
        let mut values = vec![0.0; parameter_count];
        for (member, residuals) in self.members.iter().zip(residuals.chunks(parameter_count)) {
            group.write_subject_means(&member.covariates, &mut values);
            for ((value, sd), residual) in values.iter_mut().zip(&group.sds).zip(residuals) {
                *value += sd * residual;
            }
            subject_values[member.subject_index * parameter_count..][..parameter_count]
                .copy_from_slice(
                    &self.raw_model.layout().constrain(&self.transform.to_raw(&values)),
                );
        }
        let variances = self.transform.transform_independent_variances(&group.sds);
        Draw {
            coefficients,
            sds: variances.into_iter().map(f64::sqrt).collect(),
            centred_sds: group.sds.clone(),
            subject_values,
            ..Draw::default()
        }
    }

    /// Returns the group distribution of `draw`.
    pub fn restore_group(&self, draw: &Draw) -> GroupValues {
        let mut group = self.create_zero_group();
        group.sds.clone_from(&draw.centred_sds);
        for (term, scale) in self.covariates.scales.iter().enumerate() {
            let raw_values: Vec<f64> = (0..self.parameter_count())
                .map(|index| draw.get_coefficients(index)[term] * scale)
                .collect();
            for (index, value) in self.transform.to_centred(&raw_values).into_iter().enumerate() {
                group.coefficients[(term, index)] = value;
            }
        }
        group
    }

    /// Returns the residuals of `member` in `draw`, whose group distribution is `group`.
    pub fn restore_residuals(&self, draw: &Draw, group: &GroupValues, member: &Member) -> Vec<f64> {
        let pairs =
            self.raw_model.parameters().iter().zip(draw.get_subject_values(member.subject_index));
        let unconstrain_value =
            |(parameter, &value): (&Parameter, &f64)| match parameter.scale.unconstrain(value) {
                x if x.is_finite() => x,
                x => SATURATED_PROBIT.copysign(x),
            };
        let raw_values: Vec<f64> = pairs.map(unconstrain_value).collect();
        let mut residuals = vec![0.0; raw_values.len()];
        group.write_subject_means(&member.covariates, &mut residuals);
        for (index, value) in self.transform.to_centred(&raw_values).into_iter().enumerate() {
            residuals[index] = (value - residuals[index]) / group.sds[index];
        }
        residuals
    }
}
