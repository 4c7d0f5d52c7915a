//! The joint log density that the sampler explores, and the fitting of its coordinates.

use srkit_core::linalg::{DenseMatrix, add_scaled};
use srkit_core::random::{Rng, SeededRng, create_rng, sample_normal};
use srkit_core::{Result, TaskContext};

use super::approximation::ResidualMoments;
use super::chunk::{CHUNK_SIZE, MemberChunk};
use super::coordinates::GroupCoordinates;
use super::draws::Draw;
use super::hierarchy::{GroupValues, Hierarchy};
use super::hyperprior::Hyperpriors;
use super::whitening::Whitening;
use crate::model::PriorScale;

/// The iterations of variational EM from a cold start.
const EM_ITERATIONS: usize = 20;
/// The iterations that fit the subjects' approximations under a given group distribution.
const APPROXIMATION_ITERATIONS: usize = 12;
/// The least fraction of a residual's prior variance that a subject's rows are taken to explain.
const MIN_RELIABILITY: f64 = 1e-4;

/// The limit on the group's coordinates whose correlations are removed.
const MAX_WHITENED_COUNT: usize = 128;
/// The step in a group coordinate by which the gradient is differenced. It is from 0.3 to a few
/// posterior SDs, so that the curvature is an average.
const DIFFERENCE_STEP: f64 = 0.3;

/// The posterior density of one chain. A position holds the coordinates of the group distribution,
/// and then those of each member.
pub(crate) struct JointDensity<'a> {
    pub(super) hierarchy: &'a Hierarchy<'a>,
    hyperpriors: &'a Hyperpriors,
    pub(super) context: &'a TaskContext,
    pub(super) chunks: Vec<MemberChunk<'a>>,
    pub(super) coordinates: GroupCoordinates<'a>,
    /// The group distribution at the last position.
    group: GroupValues,
    /// Maps the leading entries of a position to `coordinates`.
    pub(super) whitening: Whitening,
}

impl<'a> JointDensity<'a> {
    /// Fits a variational approximation from the group distribution `start`, and returns the
    /// density in coordinates that are centred on it.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the task is cancelled.
    pub fn from_start(
        hierarchy: &'a Hierarchy,
        hyperpriors: &'a Hyperpriors,
        start: GroupValues,
        rng: &mut SeededRng,
        context: &'a TaskContext,
    ) -> Result<Self> {
        let mut density = Self::new(hierarchy, hyperpriors, start, context);
        for _ in 0..EM_ITERATIONS {
            let moments = density.update_approximations()?;
            density.update_group(&moments);
        }
        density.centre_coordinates(rng)?;
        Ok(density)
    }

    /// Returns the density in coordinates whose origin is the posterior's centre, if the group
    /// distribution `centre` is.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the task is cancelled.
    pub fn from_centre(
        hierarchy: &'a Hierarchy,
        hyperpriors: &'a Hyperpriors,
        centre: GroupValues,
        rng: &mut SeededRng,
        context: &'a TaskContext,
    ) -> Result<Self> {
        let mut density = Self::new(hierarchy, hyperpriors, centre, context);
        for _ in 0..APPROXIMATION_ITERATIONS {
            density.update_approximations()?;
        }
        density.centre_coordinates(rng)?;
        Ok(density)
    }

    fn new(
        hierarchy: &'a Hierarchy,
        hyperpriors: &'a Hyperpriors,
        group: GroupValues,
        context: &'a TaskContext,
    ) -> Self {
        let create_chunk = |members| MemberChunk::new(hierarchy, members, &group, context);
        let (variances, simd_level) = (vec![0.0; group.sds.len()], context.simd_level());
        Self {
            hierarchy,
            hyperpriors,
            context,
            chunks: hierarchy.members.chunks(CHUNK_SIZE).map(create_chunk).collect(),
            coordinates: GroupCoordinates::new(
                hierarchy,
                hyperpriors,
                &group,
                variances,
                simd_level,
            ),
            group,
            whitening: Whitening::default(),
        }
    }

    /// Centres the group's coordinates on `group`, and whitens them.
    fn centre_coordinates(&mut self, rng: &mut SeededRng) -> Result<()> {
        let moments = self.update_approximations()?;
        let compute_sampling_variance = |(variance, sd): (&f64, &f64)| {
            sd * sd * variance / (1.0 - variance).max(MIN_RELIABILITY)
        };
        let variances =
            moments.variances.iter().zip(&self.group.sds).map(compute_sampling_variance);
        self.coordinates = GroupCoordinates::new(
            self.hierarchy,
            self.hyperpriors,
            &self.group,
            variances.collect(),
            self.context.simd_level(),
        );
        self.update_whitening(rng)
    }

    /// Fits `whitening` to the negative Hessian by the group's
    /// coordinates, at the origin and at typical coordinates of the members.
    fn update_whitening(&mut self, rng: &mut SeededRng) -> Result<()> {
        let size = self.coordinates.dimension().min(MAX_WHITENED_COUNT);
        let (mut position, mut gradient) =
            (vec![0.0; self.dimension()], vec![0.0; self.dimension()]);
        position[self.coordinates.dimension()..].fill_with(|| sample_normal(rng));
        let mut differences = DenseMatrix::zeros(size, size);
        for index in 0..size {
            for step in [-DIFFERENCE_STEP, DIFFERENCE_STEP] {
                position[index] = step;
                if !self.compute_log_density(&position, &mut gradient)?.is_finite() {
                    return Ok(());
                }
                add_scaled(differences.column_mut(index), -0.5 / step, &gradient);
            }
            position[index] = 0.0;
        }
        let information = DenseMatrix::from_fn(size, size, |row, column| {
            differences[(row, column)].midpoint(differences[(column, row)])
        });
        self.whitening = Whitening::new(&information);
        Ok(())
    }

    /// Takes one step for each member, and returns the residuals' moments averaged over them.
    fn update_approximations(&mut self) -> Result<ResidualMoments> {
        let units: Vec<f64> =
            self.hyperpriors.parameters.iter().map(|priors| priors.unit).collect();
        let mut mean_moments = ResidualMoments::zeros(units.len());
        for moments in self.context.try_map(&mut self.chunks, |chunk| {
            self.context.check_cancelled()?;
            chunk.update_approximations(&self.group, &units)
        })? {
            mean_moments.add_scaled((self.hierarchy.members.len() as f64).recip(), &moments);
        }
        Ok(mean_moments)
    }

    /// Takes an M-step for the means and the SDs, toward which each prior counts as one subject.
    /// The slopes keep their initial values.
    fn update_group(&mut self, moments: &ResidualMoments) {
        let member_count = self.hierarchy.members.len() as f64;
        for (index, priors) in self.hyperpriors.parameters.iter().enumerate() {
            let (mean, sd) = (&mut self.group.coefficients[(0, index)], &mut self.group.sds[index]);
            let PriorScale { location, unit } = priors.coefficients[0].compute_scale();
            let prior_weight = (*sd / unit).powi(2) / member_count;
            let shift = (moments.means[index] + prior_weight * (location - *mean) / *sd)
                / (1.0 + prior_weight);
            let variance = moments.squared_means[index] + moments.variances[index]
                - shift * (2.0 * moments.means[index] - shift);
            let [min_mean, max_mean] =
                [1e-4, 1.0 - 1e-4].map(|level| priors.coefficients[0].compute_quantile(level));
            let [min_sd, max_sd] =
                [1e-3, 1.0 - 1e-3].map(|level| priors.sd.compute_quantile(level));
            *mean = (*mean + *sd * shift).max(min_mean).min(max_mean);
            // The mean's own uncertainty keeps the SD of a small group from collapsing.
            *sd = (*sd * (variance + member_count.recip()).sqrt()).max(min_sd).min(max_sd);
        }
    }

    pub fn dimension(&self) -> usize {
        self.coordinates.dimension() + self.hierarchy.members.len() * self.hierarchy.sampled_count
    }

    /// The number of leading coordinates that belong to the group distribution.
    pub fn group_dimension(&self) -> usize {
        self.coordinates.dimension()
    }

    /// Returns the log density at `position` up to a constant, and overwrites `gradient` with its
    /// derivatives.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the task is cancelled.
    pub fn compute_log_density(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let group_position = &self.whitening.apply(&position[..self.group_dimension()]);
        let coordinates = &position[group_position.len()..];
        let (group_gradient, wrt_coordinates) = gradient.split_at_mut(group_position.len());
        let mut total = self.coordinates.evaluate(group_position, &mut self.group, group_gradient);
        let chunk_length = CHUNK_SIZE * self.hierarchy.sampled_count;
        let vectors =
            coordinates.chunks(chunk_length).zip(wrt_coordinates.chunks_mut(chunk_length));
        let results =
            self.context.try_map(self.chunks.iter_mut().zip(vectors), |(chunk, (z, wrt_z))| {
                self.context.check_cancelled()?;
                let mut wrt_group = self.hierarchy.create_zero_group();
                Ok((chunk.compute_log_density(&self.group, z, wrt_z, &mut wrt_group)?, wrt_group))
            })?;
        let mut wrt_group = self.hierarchy.create_zero_group();
        for (log_density, chunk_derivatives) in results {
            total += log_density;
            wrt_group.add_scaled(1.0, &chunk_derivatives);
        }
        self.coordinates.add_gradient(wrt_group, group_gradient);
        let whitened_gradient = self.whitening.apply(group_gradient);
        group_gradient.copy_from_slice(&whitened_gradient);
        Ok(total)
    }

    /// Returns the group distribution at `position`.
    pub fn compute_group(&mut self, position: &[f64]) -> GroupValues {
        let group_position = self.whitening.apply(&position[..self.group_dimension()]);
        self.coordinates.evaluate(
            &group_position,
            &mut self.group,
            &mut vec![0.0; group_position.len()],
        );
        self.group.clone()
    }

    /// Returns the draw at `position`, sampling the weights that are integrated out.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated.
    pub fn build_draw(&mut self, position: &[f64], rng: &mut SeededRng) -> Result<Draw> {
        let (group, seed) = (self.compute_group(position), rng.next_u64());
        let coordinates = position[self.coordinates.dimension()..]
            .chunks(CHUNK_SIZE * self.hierarchy.sampled_count);
        let residuals = self
            .context
            .try_map(self.chunks.iter_mut().zip(coordinates).zip(0..), |((chunk, z), stream)| {
                chunk.sample_residuals(&group, z, &mut create_rng(seed, stream))
            })?;
        Ok(self.hierarchy.build_draw(&group, &residuals.concat()))
    }
}
