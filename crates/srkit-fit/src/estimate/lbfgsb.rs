//! Minimisation within a box, by L-BFGS-B.

use std::cell::RefCell;

use basin::{
    BoxBounds, ConstraintSet, ConstraintSolveError, Constraints, CostFunction, Executor,
    FirstOrderState, Gradient, Lbfgsb,
};
use srkit_core::{Error, Result};

/// Replaces an infinite objective, from which the line search cannot backtrack.
const INFEASIBLE_OBJECTIVE: f64 = 1e15;
const RELATIVE_OBJECTIVE_TOLERANCE: f64 = 1e-13;
const MAX_ITERATIONS: u64 = 300;

/// A point, with the objective and its gradient there.
#[derive(Clone, Debug)]
pub(super) struct EvaluatedPoint {
    pub point: Vec<f64>,
    pub objective: f64,
    pub gradient: Vec<f64>,
}

/// Returns the objective at a point, and writes its gradient into a buffer of the same length.
pub(super) trait ObjectiveFunction: FnMut(&[f64], &mut [f64]) -> Result<f64> {}

impl<F: FnMut(&[f64], &mut [f64]) -> Result<f64>> ObjectiveFunction for F {}

struct BoundedProblem<'a, F> {
    lower_bounds: Vec<f64>,
    upper_bounds: Vec<f64>,
    objective_function: RefCell<F>,
    best_point: &'a RefCell<EvaluatedPoint>,
}

impl<F: ObjectiveFunction> CostFunction for BoundedProblem<'_, F> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, point: &Vec<f64>) -> Result<f64> {
        self.cost_and_gradient(point).map(|(objective, _)| objective)
    }
}

impl<F: ObjectiveFunction> Gradient for BoundedProblem<'_, F> {
    type Gradient = Vec<f64>;

    fn gradient(&self, point: &Vec<f64>) -> Result<Vec<f64>> {
        self.cost_and_gradient(point).map(|(_, gradient)| gradient)
    }

    fn cost_and_gradient(&self, point: &Vec<f64>) -> Result<(f64, Vec<f64>)> {
        let mut gradient = vec![0.0; point.len()];
        let objective = if point.iter().all(|coordinate| coordinate.is_finite()) {
            self.objective_function.borrow_mut()(point, &mut gradient)?
        } else {
            f64::INFINITY
        };
        let mut best_point = self.best_point.borrow_mut();
        if objective < best_point.objective {
            best_point.point.clone_from(point);
            best_point.objective = objective;
            best_point.gradient.clone_from(&gradient);
        }
        if objective.is_finite() {
            return Ok((objective, gradient));
        }
        gradient.fill(0.0);
        Ok((INFEASIBLE_OBJECTIVE, gradient))
    }
}

impl<F: ObjectiveFunction> Constraints for BoundedProblem<'_, F> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> ConstraintSet<BoxBounds<&Vec<f64>>> {
        let bounds = BoxBounds::new(Some(&self.lower_bounds), Some(&self.upper_bounds));
        ConstraintSet::new().with_bounds(bounds)
    }
}

/// Minimises `objective_function` from `start`, with each coordinate between its lower and upper
/// `bounds`, until no entry of the projected gradient exceeds `gradient_tolerance`.
/// Returns the lowest point that was evaluated.
pub(super) fn minimize_lbfgsb(
    start: Vec<f64>,
    bounds: &[[f64; 2]],
    gradient_tolerance: f64,
    objective_function: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
) -> Result<EvaluatedPoint> {
    let best_point = RefCell::new(EvaluatedPoint {
        point: start.clone(),
        objective: f64::INFINITY,
        gradient: vec![0.0; start.len()],
    });
    let problem = BoundedProblem {
        lower_bounds: bounds.iter().map(|&[lower, _]| lower).collect(),
        upper_bounds: bounds.iter().map(|&[_, upper]| upper).collect(),
        objective_function: RefCell::new(objective_function),
        best_point: &best_point,
    };
    if start.is_empty() {
        problem.cost(&start)?;
    } else {
        let solver = Lbfgsb::new()
            .with_absolute_projected_gradient_tolerance(gradient_tolerance)
            .with_relative_cost_reduction_tolerance(RELATIVE_OBJECTIVE_TOLERANCE);
        let executor = Executor::new(problem, solver, FirstOrderState::new(start));
        // After a failure of the solver itself, the caller tests the best point by its gradient.
        if let Err(ConstraintSolveError::Evaluation(error)) =
            executor.max_iter(MAX_ITERATIONS).run()
        {
            return Err(error);
        }
    }
    Ok(best_point.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minimum_of_a_separable_quadratic_is_clamped_to_the_box() -> Result<()> {
        let centre = [0.5, -3.0];
        let minimum =
            minimize_lbfgsb(vec![0.0, 0.0], &[[-1.0, 1.0]; 2], 1e-9, |point, gradient| {
                for index in 0..2 {
                    gradient[index] = point[index] - centre[index];
                }
                Ok(gradient.iter().map(|offset| offset * offset / 2.0).sum())
            })?;
        assert!((minimum.point[0] - 0.5).abs() < 1e-7 && minimum.point[1] == -1.0);
        Ok(())
    }
}
