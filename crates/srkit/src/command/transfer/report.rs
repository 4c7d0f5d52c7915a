//! The tables, figures and arrays of a transfer experiment.

use std::path::PathBuf;

use srkit_agents::{TaskResult, TransferMethod};
use srkit_core::markov::States;
use srkit_core::table::{Column, Label};
use srkit_core::{Result, Runner};
use srkit_plot::{Axis, Chart, Facets, Figure, Panel, Series, Shape};

use super::result::{Transfer, TransferData};
use crate::command::run::compute_mean_curve;
use crate::format::header::Format;
use crate::output::{Archive, Array, Kinds, LazyTable, Matrix, Output, Report, ResultTable};

const FORMAT: Format = Format { kind: "transfer", noun: "transfer", version: 1 };
/// Above this number of tasks, an axis shows their numbers and not their names.
const MAX_LABELLED_TASKS: usize = 8;

impl Transfer {
    /// Returns a report of the tables and figures.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// Creates a table with `rows_per_task` rows for each task of each run, repeated for each agent
    /// if `has_agents`.
    fn create_task_table(&self, has_agents: bool, rows_per_task: usize) -> LazyTable {
        let TransferData { agents, tasks, weights, .. } = &*self.0;
        let rows_per_agent = weights.len() * tasks.len() * rows_per_task;
        let agent_names =
            Column::from_labels(agents.iter().map(|agent| Some(Label::from(agent.to_string()))));
        let table = if has_agents {
            LazyTable::new(agents.len() * rows_per_agent).with_repeated_column(
                "agent",
                rows_per_agent,
                agent_names,
            )
        } else {
            LazyTable::new(rows_per_agent)
        };
        table
            .with_all_states(
                "run",
                tasks.len() * rows_per_task,
                &States::numbered(1, weights.len()),
            )
            .with_all_states("task", rows_per_task, tasks)
    }

    fn build_chart(
        &self,
        axes: [&str; 2],
        compute_points: impl Fn(TransferMethod) -> Vec<[f64; 3]>,
    ) -> Chart {
        let build_series = |&agent: &TransferMethod| {
            let points = compute_points(agent);
            Series {
                name: agent.to_string(),
                shape: if points.len() == 1 { Shape::Points } else { Shape::Line },
                points,
            }
        };
        let quantity = if self.0.weights.len() > 1 {
            format!("{} (mean ± SE)", axes[1])
        } else {
            axes[1].into()
        };
        Chart {
            axis_titles: [axes[0].into(), quantity],
            series: self.0.agents.iter().map(build_series).collect(),
            is_counted: true,
            ..Chart::default()
        }
    }

    /// Returns the cumulative reward within a task, averaged over the tasks after the first.
    fn compute_cumulative_reward_curve(&self, agent: TransferMethod) -> Vec<[f64; 3]> {
        let accumulate_rewards = |run: &[TaskResult]| {
            let later_tasks = &run[usize::from(run.len() > 1)..];
            let compute_mean = |interval_count| {
                later_tasks
                    .iter()
                    .flat_map(|outcome| &outcome.rewards[..interval_count])
                    .sum::<f64>()
                    / later_tasks.len() as f64
            };
            (0..=self.0.interval_ends.len()).map(compute_mean).collect()
        };
        let points = compute_mean_curve(
            &self.list_runs(agent).map(accumulate_rewards).collect::<Vec<_>>(),
            0,
            1,
        );
        points
            .iter()
            .zip([0].iter().chain(&self.0.interval_ends))
            .map(|(&[_, mean, standard_error], &step)| [step as f64, mean, standard_error])
            .collect()
    }
}

impl Output for Transfer {
    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::from_names(Self::KINDS)
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.0.input_paths
    }

    fn summary(&self) -> String {
        self.0.summary.clone()
    }

    fn build_table(&self, kind: &str, _: &Runner) -> Result<ResultTable<'_>> {
        let TransferData { features, interval_ends, weights, outcomes, .. } = &*self.0;
        let table = match kind {
            "tasks" => self
                .create_task_table(true, 1)
                .with_repeated_column(
                    "reward",
                    1,
                    Column::Numbers(
                        outcomes.iter().map(|outcome| outcome.rewards.iter().sum()).collect(),
                    ),
                )
                .with_repeated_column(
                    "finished",
                    1,
                    Column::from_counts(
                        outcomes.iter().map(|outcome| outcome.terminated_episode_count),
                    ),
                )
                .with_repeated_column(
                    "reused",
                    1,
                    Column::from_counts(outcomes.iter().map(|outcome| outcome.reused_step_count)),
                ),
            "curves" => self
                .create_task_table(true, interval_ends.len())
                .with_repeated_column("step", 1, Column::from_counts(interval_ends.iter().copied()))
                .with_repeated_column(
                    "reward",
                    1,
                    Column::Numbers(
                        outcomes.iter().flat_map(|outcome| &outcome.rewards).copied().collect(),
                    ),
                ),
            _ => self
                .create_task_table(false, features.len())
                .with_all_states("feature", 1, features)
                .with_repeated_column("weight", 1, Column::Numbers(weights.concat())),
        };
        Ok(table.into())
    }

    fn draw_figure(&self, kind: &str, _: &Runner) -> Result<Figure> {
        let TransferData { tasks, features, weights, .. } = &*self.0;
        match kind {
            "tasks" => {
                let has_labels =
                    tasks.len() <= MAX_LABELLED_TASKS && tasks.labels().iter().any(Label::is_text);
                // A categorical axis counts from 0.
                let shift_point = |[task, mean, standard_error]: [f64; 3]| {
                    [task - f64::from(has_labels), mean, standard_error]
                };
                let mut chart = self.build_chart(["Task", "Reward"], |agent| {
                    compute_mean_curve(&self.rewards(agent), 0, 1)
                        .into_iter()
                        .map(shift_point)
                        .collect()
                });
                if has_labels {
                    chart.categories = tasks.labels().iter().map(Label::to_string).collect();
                }
                srkit_plot::draw_charts(&[chart])
            }
            "curves" => {
                let x_title =
                    if tasks.len() > 1 { "Step of a task after the first" } else { "Step" };
                srkit_plot::draw_charts(&[self.build_chart([x_title, "Reward so far"], |agent| {
                    self.compute_cumulative_reward_curve(agent)
                })])
            }
            _ => {
                let panels = vec![Panel {
                    title: vec!["Run 1".into()],
                    values: weights[0][..].into(),
                    highlighted_states: Vec::new(),
                }];
                srkit_plot::draw_heatmap(
                    &Facets {
                        panels,
                        panels_per_row: 1,
                        color_bar_title: "Weight".into(),
                        ..Facets::default()
                    },
                    Axis { title: "Task", labels: tasks.labels() },
                    Axis { title: "Feature", labels: features.labels() },
                )
            }
        }
    }

    fn build_archive(&self, _: &str, _: &Runner) -> Result<Archive> {
        let TransferData {
            agents, tasks, features, interval_ends, weights, outcomes, summary, ..
        } = &*self.0;
        let rewards: Vec<f64> =
            outcomes.iter().flat_map(|outcome| &outcome.rewards).copied().collect();
        let arrays = vec![
            Array::from_parts(
                "reward",
                &[agents.len(), weights.len(), tasks.len(), interval_ends.len()],
                vec![Matrix::from_slice(&rewards)?],
            ),
            Array::from_parts(
                "weights",
                &[weights.len(), tasks.len(), features.len()],
                vec![Matrix::from_slice(&weights.concat())?],
            ),
        ];
        let agents = States::new(
            agents.iter().map(|agent| Label::from(agent.to_string())).collect::<Vec<_>>(),
        )?;
        let mut description = serde_json::json!(FORMAT.create_header());
        description["summary"] = summary.as_str().into();
        Ok(Archive {
            description,
            labels: vec![
                ("agents", agents),
                ("tasks", tasks.clone()),
                ("features", features.clone()),
            ],
            arrays,
        })
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}
