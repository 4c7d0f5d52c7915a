//! Estimators of a model's parameters.
//!
//! To add one, implement [`Estimator`](estimator::Estimator) in a new module, and add an entry to
//! the registry below. Other modules query a [`Method`] or its [`Estimates`] for a capability, and
//! never match on the method.

/// The registry. It invokes the macro `$callback` with each estimator's variant of [`Method`], and
/// the path of its implementation. The variant's name in kebab case is the value of `--method`, and
/// the key in saved files.
///
/// It is expanded twice, so that there is no import cycle: `method` declares the enum, which the
/// estimators' options and results hold, and `dispatch` maps each variant to its estimator.
macro_rules! list_estimators {
    ($callback:ident) => {
        $callback! {
            /// Each parameter is a normal random effect on its unconstrained scale. The joint
            /// posterior is sampled by NUTS.
            Bayes => nuts::Nuts,
            /// The same random effects, with a group distribution that is estimated by Laplace EM.
            Hierarchical => laplace_em::LaplaceEm,
            /// Maximum likelihood for each subject separately.
            Ml => ml::MaximumLikelihood::PER_SUBJECT,
            /// The posterior mode of each subject separately.
            Map => map::MaximumAPosteriori,
            /// Maximum likelihood with the learners' rates shared by all subjects, and every other
            /// parameter estimated per subject.
            Pooled => ml::MaximumLikelihood::POOLED,
        }
    };
}

mod coefficient;
mod criterion;
mod description;
mod dispatch;
mod driver;
mod estimator;
mod laplace_em;
mod lbfgsb;
mod map;
mod method;
mod ml;
mod nuts;
mod options;
mod results;
mod start_points;

pub use coefficient::Coefficient;
pub(crate) use criterion::Criterion;
pub(crate) use driver::{estimate_fold, estimate_parameters, estimate_replicate};
pub use method::Method;
pub(crate) use ml::ProfileLikelihood;
pub use options::FitOptions;
pub use results::{Estimates, SamplerSummary, Status, SubjectFit};
