//! A tabular MDP whose states are observed as images or as one-hot vectors.

use std::sync::Arc;

use srkit_agents::{Environment, Simulation, Step, TabularMdp};
use srkit_core::memory::check_available_memory;
use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result, TaskContext};
use strum::{Display, VariantArray};

use super::interface::ArrayEnvironment;
use super::{first_person, top_down};
use crate::data::{EnvironmentSpec, ObservationSpec, ObservationValues, Observations};
use crate::model::{Model, Quantity};

const MIN_IMAGE_SIZE: usize = 8;
const MAX_IMAGE_SIZE: usize = 1024;

/// The viewpoint from which a maze is rendered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum View {
    /// From above, with the agent drawn in its cell.
    #[default]
    Top,
    /// From the agent's position. The agent has one of four headings, and moves forward or turns.
    FirstPerson,
}

srkit_core::impl_from_str!(View, "view");

/// A function from a state to its observation.
type Renderer = Arc<dyn Fn(usize) -> Vec<f32> + Send + Sync>;

/// A tabular MDP whose states are observed as images or as one-hot vectors.
#[derive(Clone)]
pub struct RenderedMdp {
    mdp: Arc<TabularMdp>,
    simulation: Simulation,
    renderer: Renderer,
    spec: EnvironmentSpec,
}

/// The performance of a model's greedy policy from each non-terminal state.
#[derive(Clone, Debug)]
pub struct PolicyEvaluation {
    /// Q by state and action, including the terminal states.
    pub values: Vec<f32>,
    /// The number of non-terminal states.
    pub start_count: usize,
    /// The number of those from which the policy takes only optimal actions.
    pub optimal_count: usize,
    /// The number of those from which the policy can reach a terminal state.
    pub terminating_count: usize,
}

impl RenderedMdp {
    /// Renders a maze as square RGB images with `image_size` pixels per side. `markers` has the
    /// character of each state in the maze's text; rewards are not visible. If `mdp` is not a maze,
    /// the observations are one-hot.
    ///
    /// # Errors
    /// Fails if `image_size` is out of range, or if a non-terminal state is missing an action.
    pub fn new(
        mdp: Arc<TabularMdp>,
        markers: Option<Vec<char>>,
        view: View,
        image_size: usize,
    ) -> Result<Self> {
        let (Some(maze), Some(markers)) = (mdp.maze_layout(), markers) else {
            return Self::with_one_hot_states(mdp);
        };
        let min_size = match view {
            View::Top => maze.grid.height.max(maze.grid.width).max(MIN_IMAGE_SIZE),
            View::FirstPerson => MIN_IMAGE_SIZE,
        };
        if !(min_size..=MAX_IMAGE_SIZE).contains(&image_size) {
            return Err(Error::usage(format!(
                "`--pixels` must be from {min_size} to 1,024 for this maze, not {image_size}"
            )));
        }
        let observation_spec =
            ObservationSpec { shape: vec![image_size, image_size, 3], is_bytes: true };
        Ok(match view {
            View::Top => {
                let renderer = top_down::create_renderer(maze, &markers, image_size);
                Self::with_renderer(mdp, observation_spec, Arc::new(renderer))
            }
            View::FirstPerson => {
                let (mdp, renderer) =
                    first_person::create_mdp_and_renderer(&mdp, maze, &markers, image_size)?;
                Self::with_renderer(mdp, observation_spec, Arc::new(renderer))
            }
        })
    }

    fn with_one_hot_states(mdp: Arc<TabularMdp>) -> Result<Self> {
        let (space, states) = (mdp.space(), mdp.space().states().clone());
        let state_count = states.len();
        for state in 0..state_count {
            if !mdp.is_terminal(state) && space.get_pairs(state).len() < space.actions().len() {
                let error = Error::data(format!(
                    "the state {} lacks some actions, and a network needs every action in every \
                     state",
                    quote_text(&states.labels()[state])
                ));
                return Err(error.with_hint("add a row for each missing action"));
            }
        }
        let encode_state =
            move |state| (0..state_count).map(|index| f32::from(index == state)).collect();
        let observation_spec = ObservationSpec { shape: vec![state_count], is_bytes: false };
        let mut environment = Self::with_renderer(mdp, observation_spec, Arc::new(encode_state));
        environment.spec.states = Some(states);
        Ok(environment)
    }

    fn with_renderer(
        mdp: Arc<TabularMdp>,
        observation_spec: ObservationSpec,
        renderer: Renderer,
    ) -> Self {
        Self {
            spec: EnvironmentSpec::new(observation_spec, mdp.space().actions().clone()),
            simulation: Simulation::new(mdp.clone()),
            mdp,
            renderer,
        }
    }

    /// Returns the underlying MDP. In first person its states are poses.
    pub fn mdp(&self) -> &Arc<TabularMdp> {
        &self.mdp
    }

    /// Returns the observation of each state.
    ///
    /// # Errors
    /// Fails if they do not fit in memory.
    pub fn render_states(&self) -> Result<Observations<'static>> {
        let (state_count, observation_spec) =
            (self.mdp.space().states().len(), &self.spec.observation_spec);
        check_available_memory(
            8.0 * state_count as f64 * observation_spec.count_elements() as f64,
            || format!("the observations of {}", format_count(state_count, "state")),
        )?;
        let elements = (0..state_count).flat_map(|state| (self.renderer)(state));
        let values = if observation_spec.is_bytes {
            ObservationValues::Bytes(elements.map(|element| element as u8).collect())
        } else {
            ObservationValues::Floats(elements.collect())
        };
        Ok(Observations { shape: [&[state_count], &observation_spec.shape[..]].concat(), values })
    }

    /// Compares the greedy policy of `model` with the optimal policy at the model's discount
    /// factor.
    ///
    /// # Errors
    /// Fails if `model` does not match this environment, if the observations do not fit in memory,
    /// or on cancellation.
    pub fn evaluate_policy(
        &self,
        model: &Model,
        context: &TaskContext,
    ) -> Result<PolicyEvaluation> {
        model.environment_spec().check_compatible(&self.spec)?;
        let (mdp, space) = (&self.mdp, self.mdp.space());
        let state_count = space.states().len();
        let values = model.predict(Quantity::Q, &self.render_states()?, context)?.values;
        let optimal_policy = mdp.compute_optimal_policy(model.settings().gamma, context)?;

        let get_value = |pair: usize| {
            values[space.get_state(pair) * space.actions().len() + space.get_action(pair)]
        };
        let greedy_pairs: Vec<usize> = (0..state_count)
            .filter(|&state| !mdp.is_terminal(state))
            .filter_map(|state| {
                space.get_pairs(state).max_by(|&a, &b| get_value(a).total_cmp(&get_value(b)))
            })
            .collect();
        let mut predecessors = vec![Vec::new(); state_count];
        for &pair in &greedy_pairs {
            for outcome in mdp.get_outcomes(pair) {
                predecessors[outcome.next].push(space.get_state(pair));
            }
        }
        // Counts the non-terminal states that are in `stack`, or from which the greedy policy can
        // reach one that is.
        let count_ancestors = |mut stack: Vec<usize>| {
            let mut is_visited = vec![false; state_count];
            while let Some(state) = stack.pop() {
                if !is_visited[state] {
                    is_visited[state] = true;
                    stack.extend(&predecessors[state]);
                }
            }
            greedy_pairs.iter().filter(|&&pair| is_visited[space.get_state(pair)]).count()
        };
        let suboptimal_pairs = greedy_pairs.iter().filter(|&&pair| optimal_policy[pair] == 0.0);
        let suboptimal_count =
            count_ancestors(suboptimal_pairs.map(|&pair| space.get_state(pair)).collect());
        let terminal_states = (0..state_count).filter(|&state| mdp.is_terminal(state));
        Ok(PolicyEvaluation {
            start_count: greedy_pairs.len(),
            optimal_count: greedy_pairs.len() - suboptimal_count,
            terminating_count: count_ancestors(terminal_states.collect()),
            values,
        })
    }

    fn render_step(&self, step: Step<usize>) -> Step<Vec<f32>> {
        let Step { observation: state, reward, terminated, truncated } = step;
        Step { observation: (self.renderer)(state), reward, terminated, truncated }
    }
}

impl Environment for RenderedMdp {
    type Observation = Vec<f32>;

    fn seed(&mut self, seed: u64, stream: u64) {
        self.simulation.seed(seed, stream);
    }

    fn reset(&mut self) -> Result<Step<Vec<f32>>> {
        self.simulation.reset().map(|step| self.render_step(step))
    }

    fn step(&mut self, action: usize) -> Result<Step<Vec<f32>>> {
        self.simulation.step(action).map(|step| self.render_step(step))
    }
}

impl ArrayEnvironment for RenderedMdp {
    fn spec(&self) -> &EnvironmentSpec {
        &self.spec
    }

    fn count_distinct_observations(&self) -> usize {
        self.mdp.space().states().len()
    }
}
