//! Code that the deep-learning papers share. Run r has the seed `seed + r`.

use srkit_agents::MdpBuilder;
use srkit_core::table::Label;
use srkit_core::{Result, Runner, TaskContext};
use srkit_deep::{
    ArrayEnvironment, DeviceKind, Model, RenderedMdp, Settings, Stage, Trainer, View,
};
use srkit_plot::{Chart, Series, Shape};

use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};

/// Trains to completion, or until `should_continue`, which is called after each iteration, returns
/// false.
pub fn train_model(
    settings: Settings,
    environment: &mut dyn ArrayEnvironment,
    initial_model: Option<&Model>,
    context: &TaskContext,
    mut should_continue: impl FnMut(&Trainer, Stage) -> Result<bool>,
) -> Result<Model> {
    let mut trainer = Trainer::new(settings, environment, initial_model, DeviceKind::Cpu)?;
    while let Some(stage) =
        trainer.run_iteration(Some(environment), &|| context.check_cancelled())?
        && should_continue(&trainer, stage)?
    {}
    context.add_progress(1).map(|()| trainer.into_model())
}

/// Returns `maze` as an environment whose observations are 32×32 images.
pub fn create_image_environment(maze: &MdpBuilder, view: View) -> Result<RenderedMdp> {
    let mdp = maze.build()?;
    RenderedMdp::new(mdp.clone(), maze.get_state_markers(&mdp), view, 32)
}

/// Formats the mean of `values` and its standard error.
pub fn format_mean_and_error(values: impl Iterator<Item = f64> + Clone) -> String {
    let [mean, error] = compute_mean_and_error(values);
    format!("{mean:.0} ± {error:.0}")
}

impl Reproduction {
    /// Calls `run_experiment`, which trains `network_count` networks, with the seed of each run.
    pub(super) fn map_seeds<T: Send>(
        &self,
        network_count: usize,
        runner: &Runner,
        run_experiment: impl Fn(u64, &TaskContext) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        runner.run("Training", f64::INFINITY, |context| {
            context.add_total_work((network_count + 1) * self.runs);
            self.map_runs(context, |seed, run| run_experiment(seed.wrapping_add(run), context))
        })
    }

    /// Adds a table and a figure of named `curves`, each of which has a list of points for every
    /// run.
    pub(super) fn add_curves(
        &mut self,
        name: &str,
        [x, y]: [&str; 2],
        curves: &[(&str, Vec<&[[f64; 2]]>)],
    ) -> Result<()> {
        let (mut rows, mut series) = (Vec::new(), Vec::new());
        for (agent, runs) in curves {
            for (run, points) in (1..).zip(runs) {
                rows.extend(points.iter().map(|&[x, y]| {
                    [Label::from(*agent), Label::Int(run), Label::Float(x), Label::Float(y)]
                }));
            }
            let compute_point = |index: usize| {
                let [[x, _], [y, error]] = [0, 1].map(|axis| {
                    compute_mean_and_error(runs.iter().map(|points| points[index][axis]))
                });
                [x, y, error]
            };
            let point_count = runs.iter().map(|points| points.len()).min().unwrap_or(0);
            series.push(Series {
                name: (*agent).into(),
                shape: Shape::Line,
                points: (0..point_count).map(compute_point).collect(),
            });
        }
        self.tables.push((
            name.into(),
            build_table(["agent", "run", &x.to_lowercase(), "percent"], &rows)?,
        ));
        let chart = Chart {
            axis_titles: [x.into(), format!("{y} (mean ± SE)")],
            series,
            ..Chart::default()
        };
        self.figures.push((name.into(), srkit_plot::draw_charts(&[chart])?));
        Ok(())
    }
}
