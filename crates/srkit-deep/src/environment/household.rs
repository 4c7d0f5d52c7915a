//! A kitchen, which substitutes for the simulator of Zhu et al. (2017).

use std::ops::Range;

use srkit_agents::{Environment, Step};
use srkit_core::markov::States;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::random::{SeededRng, create_rng, sample_index, sample_uniform};
use srkit_core::table::Label;
use srkit_core::{Error, Result, TaskContext};

use super::color::generate_color;
use super::interface::ArrayEnvironment;
use crate::data::{
    ActionFactors, EnvironmentSpec, ObservationSpec, ObservationValues, Observations,
};
use crate::model::{Model, Quantity};

const LOCATIONS: [&str; 6] = ["fridge", "cabinet", "drawer", "microwave", "sink", "table"];
const FRIDGE: usize = 0;
const MICROWAVE: usize = 3;
const SINK: usize = 4;
const TABLE: usize = 5;
/// This many of the first locations can be opened and closed.
const CLOSABLE_COUNT: usize = 4;
/// Items start in this many of the first locations. The others are destinations.
const STORAGE_COUNT: usize = 3;
const ITEMS: [&str; 3] = ["apple", "mug", "plate"];

const IMAGE_SIZE: usize = 32;
/// RGB, and a channel for the held item.
const CHANNEL_COUNT: usize = 4;
/// The maximum noise that is added to a pixel's intensity.
const MAX_NOISE: f64 = 30.0;
const MAX_STEPS: usize = 60;

const SUCCESS_REWARD: f64 = 1.0;
const STEP_REWARD: f64 = -0.1;
const INVALID_ACTION_REWARD: f64 = -0.5;

/// An action. The argument of `Pick` is an item, and that of the others a location.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Go(usize),
    Open(usize),
    Close(usize),
    Pick(usize),
    Put(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Goal {
    OpenFridge,
    /// Move every item from the sink to the table.
    ClearSink,
    Fetch {
        item: usize,
        destination: usize,
    },
}

impl Goal {
    fn from_name(name: &str) -> Option<Self> {
        match name {
            "easy" => Some(Self::OpenFridge),
            "medium" => Some(Self::ClearSink),
            "hard" => Some(Self::Fetch { item: 0, destination: MICROWAVE }),
            _ => {
                let (item, destination) = name.split_once('-')?;
                let item = ITEMS.iter().position(|&candidate| candidate == item)?;
                let destination = (STORAGE_COUNT..LOCATIONS.len())
                    .find(|&location| LOCATIONS[location] == destination)?;
                Some(Self::Fetch { item, destination })
            }
        }
    }
}

/// A kitchen with six locations and three items, of which the agent can hold one. The reward is 1
/// for completing the task, −0.1 for another valid action, and −0.5 for an invalid one.
///
/// An observation is a noisy image of the agent's location, whose items are hidden while it is
/// closed. A fourth channel shows the held item.
#[derive(Clone, Debug)]
pub struct Household {
    spec: EnvironmentSpec,
    actions: Vec<Action>,
    /// The goal of each task.
    goals: Vec<Goal>,
    rng: SeededRng,
    task_index: usize,
    location: usize,
    is_open: [bool; LOCATIONS.len()],
    /// The location of each item, or `None` for the held item.
    item_locations: [Option<usize>; ITEMS.len()],
    step_count: usize,
}

impl Household {
    /// Creates an environment whose episodes each sample one of `task_names`. A name is `easy`,
    /// `medium`, `hard`, or an item and a destination, as in `mug-table`.
    ///
    /// # Errors
    /// Fails if a name is unknown or repeated, or if there is none.
    pub fn new(task_names: &[&str]) -> Result<Self> {
        let mut goals = Vec::new();
        for name in task_names {
            let Some(goal) = Goal::from_name(name) else {
                let error = Error::usage(format!("the household has no task {}", quote_text(name)));
                return Err(error.with_hint(format!(
                    "give easy, medium, hard, or ITEM-PLACE from {} and {}",
                    format_quoted_list(&ITEMS),
                    format_quoted_list(&LOCATIONS[STORAGE_COUNT..])
                )));
            };
            goals.push(goal);
        }
        let tasks =
            States::new(task_names.iter().map(|&name| Label::from(name)).collect::<Vec<_>>())
                .map_err(|_| Error::usage("a task of the household is listed twice"))?;

        let (mut actions, mut labels, mut action_factors) = (Vec::new(), Vec::new(), Vec::new());
        let mut verb = 0;
        // The arguments of all verbs are numbered together: the locations, and then the items.
        let mut add_verb = |name: &str,
                            create_action: fn(usize) -> Action,
                            nouns: &[&str],
                            first_argument: usize| {
            for (index, noun) in nouns.iter().enumerate() {
                actions.push(create_action(index));
                labels.push(Label::from(format!("{name} {noun}")));
                action_factors
                    .push(ActionFactors { verb, argument: (first_argument + index) as u32 });
            }
            verb += 1;
        };
        add_verb("go", Action::Go, &LOCATIONS, 0);
        add_verb("open", Action::Open, &LOCATIONS[..CLOSABLE_COUNT], 0);
        add_verb("close", Action::Close, &LOCATIONS[..CLOSABLE_COUNT], 0);
        add_verb("pick", Action::Pick, &ITEMS, LOCATIONS.len());
        add_verb("put", Action::Put, &LOCATIONS, 0);

        let spec = EnvironmentSpec {
            observation_spec: ObservationSpec {
                shape: vec![IMAGE_SIZE, IMAGE_SIZE, CHANNEL_COUNT],
                is_bytes: true,
            },
            actions: States::new(labels)?,
            action_factors,
            tasks,
            states: None,
        };
        spec.check_ranges(0)?;
        Ok(Self {
            spec,
            actions,
            goals,
            rng: create_rng(0, 0),
            task_index: 0,
            location: FRIDGE,
            is_open: [true; _],
            item_locations: [None; _],
            step_count: 0,
        })
    }

    /// Returns the fraction of new episodes in which the greedy policy of `model` completes the
    /// task. It runs `episodes_per_task` times the number of tasks.
    ///
    /// # Errors
    /// Fails if `model` does not match this environment or is missing one of its tasks, or on
    /// cancellation.
    pub fn measure_success_rate(
        &self,
        model: &Model,
        episodes_per_task: usize,
        context: &TaskContext,
    ) -> Result<f64> {
        let mut task_models = vec![model.clone(); self.goals.len()];
        if model.capabilities().is_multi_task {
            for (task_model, name) in task_models.iter_mut().zip(self.spec.tasks.labels().iter()) {
                task_model.select_task(name)?;
            }
        }
        let select_action = |environment: &mut Self, image: &[f32]| {
            let shape = vec![1, IMAGE_SIZE, IMAGE_SIZE, CHANNEL_COUNT];
            let observations =
                Observations { shape, values: ObservationValues::Floats(image.into()) };
            let serial_context = TaskContext::single_threaded(context.simd_level());
            let values = task_models[environment.task_index]
                .predict(Quantity::Q, &observations, &serial_context)?
                .values;
            context.check_cancelled()?;
            Ok((0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0))
        };
        self.evaluate_policy(
            episodes_per_task * self.goals.len(),
            model.settings().seed,
            select_action,
        )
    }

    /// Returns the fraction of `episode_count` episodes in which uniformly random valid actions
    /// complete the task.
    ///
    /// # Errors
    /// Propagates any error of a step.
    pub fn measure_random_success_rate(&self, episode_count: usize, seed: u64) -> Result<f64> {
        self.evaluate_policy(episode_count, seed, |environment, _| {
            let valid_actions: Vec<usize> = (0..environment.actions.len())
                .filter(|&action| environment.is_valid(action))
                .collect();
            Ok(valid_actions[sample_index(valid_actions.len(), &mut environment.rng)])
        })
    }

    /// Returns the success rate of `select_action` in a copy of the environment.
    fn evaluate_policy(
        &self,
        episode_count: usize,
        seed: u64,
        select_action: impl Fn(&mut Self, &[f32]) -> Result<usize>,
    ) -> Result<f64> {
        let (mut environment, mut success_count) = (self.clone(), 0);
        // Training never uses this stream.
        environment.seed(seed, 1);
        for _ in 0..episode_count {
            let mut step = environment.reset()?;
            while !step.terminated && !step.truncated {
                let action = select_action(&mut environment, &step.observation)?;
                step = environment.step(action)?;
            }
            success_count += usize::from(step.terminated);
        }
        Ok(success_count as f64 / episode_count as f64)
    }

    fn find_held_item(&self) -> Option<usize> {
        self.item_locations.iter().position(Option::is_none)
    }

    fn is_visible(&self, item: usize) -> bool {
        self.is_open[self.location] && self.item_locations[item] == Some(self.location)
    }

    fn is_valid(&self, action: usize) -> bool {
        let is_open = self.is_open[self.location];
        match self.actions[action] {
            Action::Go(location) => location != self.location,
            Action::Open(location) => location == self.location && !is_open,
            Action::Close(location) => location == self.location && is_open,
            Action::Pick(item) => self.is_visible(item) && self.find_held_item().is_none(),
            Action::Put(location) => {
                location == self.location && is_open && self.find_held_item().is_some()
            }
        }
    }

    fn is_task_complete(&self) -> bool {
        match self.goals[self.task_index] {
            Goal::OpenFridge => self.is_open[FRIDGE],
            Goal::ClearSink => self.item_locations == [Some(TABLE); ITEMS.len()],
            Goal::Fetch { item, destination } => self.item_locations[item] == Some(destination),
        }
    }

    /// Returns the expert's action. The expert uses only the current observation, and searches the
    /// storage locations in a fixed order.
    fn plan_expert_action(&self) -> Action {
        let (location, is_closed) = (self.location, !self.is_open[self.location]);
        let plan_delivery = |destination| {
            if destination != location {
                Action::Go(destination)
            } else if is_closed {
                Action::Open(location)
            } else {
                Action::Put(location)
            }
        };
        match (self.goals[self.task_index], self.find_held_item()) {
            (Goal::OpenFridge, _) if location == FRIDGE => Action::Open(FRIDGE),
            (Goal::OpenFridge, _) => Action::Go(FRIDGE),
            (Goal::ClearSink, Some(_)) => plan_delivery(TABLE),
            (Goal::ClearSink, None) => match (0..ITEMS.len()).find(|&item| self.is_visible(item)) {
                Some(item) if location != TABLE => Action::Pick(item),
                _ => Action::Go(if location == SINK { TABLE } else { SINK }),
            },
            (Goal::Fetch { item, destination }, Some(held_item)) => {
                plan_delivery(if held_item == item { destination } else { location })
            }
            (Goal::Fetch { item, .. }, None) if self.is_visible(item) => Action::Pick(item),
            (Goal::Fetch { .. }, None) if is_closed && location < STORAGE_COUNT => {
                Action::Open(location)
            }
            (Goal::Fetch { .. }, None) => {
                Action::Go(if location + 1 < STORAGE_COUNT { location + 1 } else { FRIDGE })
            }
        }
    }

    /// Renders the current state, with new noise, and returns it as a step with `reward`.
    fn render_step(&mut self, reward: f64) -> Step<Vec<f32>> {
        let mut image = vec![[0.0; CHANNEL_COUNT]; IMAGE_SIZE * IMAGE_SIZE];
        let mut fill_rectangle =
            |rows: Range<usize>, columns: Range<usize>, first_channel: usize, color: &[f32]| {
                for row in rows {
                    for pixel in &mut image[row * IMAGE_SIZE..][columns.clone()] {
                        pixel[first_channel..][..color.len()].copy_from_slice(color);
                    }
                }
            };
        fill_rectangle(0..IMAGE_SIZE, 0..IMAGE_SIZE, 0, &generate_color(self.location));
        let front_color =
            if self.is_open[self.location] { [30.0; 3] } else { [170.0, 130.0, 90.0] };
        fill_rectangle(8..28, 3..29, 0, &front_color);
        for item in 0..ITEMS.len() {
            if self.is_visible(item) {
                let color = [0, 1, 2].map(|channel| if channel == item { 220.0 } else { 60.0 });
                fill_rectangle(16..24, 5 + 8 * item..11 + 8 * item, 0, &color);
            } else if self.item_locations[item].is_none() {
                fill_rectangle(0..IMAGE_SIZE, 10 * item..10 * (item + 1), 3, &[255.0]);
            }
        }
        for pixel in &mut image {
            let noise = (MAX_NOISE * sample_uniform(&mut self.rng)) as u8;
            for intensity in &mut pixel[..3] {
                *intensity = (*intensity + f32::from(noise)).min(255.0);
            }
        }
        Step {
            observation: image.into_flattened(),
            reward,
            terminated: self.is_task_complete(),
            truncated: self.step_count >= MAX_STEPS,
        }
    }
}

impl Environment for Household {
    type Observation = Vec<f32>;

    fn seed(&mut self, seed: u64, stream: u64) {
        self.rng = create_rng(seed, stream);
    }

    fn reset(&mut self) -> Result<Step<Vec<f32>>> {
        self.task_index = sample_index(self.goals.len(), &mut self.rng);
        self.location = sample_index(LOCATIONS.len(), &mut self.rng);
        self.step_count = 0;
        self.is_open = std::array::from_fn(|location| location >= CLOSABLE_COUNT);
        for location in &mut self.item_locations {
            *location = Some(match self.goals[self.task_index] {
                Goal::ClearSink => SINK,
                Goal::OpenFridge | Goal::Fetch { .. } => sample_index(STORAGE_COUNT, &mut self.rng),
            });
        }
        Ok(self.render_step(0.0))
    }

    fn step(&mut self, action: usize) -> Result<Step<Vec<f32>>> {
        self.step_count += 1;
        if action >= self.actions.len() || !self.is_valid(action) {
            return Ok(self.render_step(INVALID_ACTION_REWARD));
        }
        match self.actions[action] {
            Action::Go(location) => self.location = location,
            Action::Open(location) => self.is_open[location] = true,
            Action::Close(location) => self.is_open[location] = false,
            Action::Pick(item) => self.item_locations[item] = None,
            Action::Put(location) => {
                self.item_locations =
                    self.item_locations.map(|item_location| item_location.or(Some(location)));
            }
        }
        Ok(self.render_step(if self.is_task_complete() { SUCCESS_REWARD } else { STEP_REWARD }))
    }
}

impl ArrayEnvironment for Household {
    fn spec(&self) -> &EnvironmentSpec {
        &self.spec
    }

    fn get_task_index(&self) -> usize {
        self.task_index
    }

    fn get_expert_action(&self) -> Option<usize> {
        let expert_action = self.plan_expert_action();
        self.actions.iter().position(|&action| action == expert_action)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expert_completes_every_task_with_valid_actions() {
        let household =
            Household::new(&["easy", "medium", "hard", "mug-sink", "plate-table"]).unwrap();
        let success_rate = household.evaluate_policy(50, 1, |environment, _| {
            let action = environment.get_expert_action().unwrap();
            assert!(environment.is_valid(action));
            Ok(action)
        });
        assert_eq!(success_rate.unwrap(), 1.0);
    }
}
