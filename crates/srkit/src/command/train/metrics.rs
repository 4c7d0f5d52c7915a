//! The table and the figure of a network's training metrics.

use srkit_core::Result;
use srkit_core::table::{Column, Table};
use srkit_deep::{Metrics, Stage};
use srkit_plot::{Chart, Figure, Series, Shape};

pub fn build_metrics_table(rows: &[Metrics]) -> Result<Table> {
    let mut table = Table::default();
    table.push("stage", Column::from_labels(rows.iter().map(|row| Some(row.stage.to_string()))))?;
    table.push("steps", Column::from_counts(rows.iter().map(|row| row.steps)))?;
    table.push("updates", Column::from_counts(rows.iter().map(|row| row.updates)))?;
    table.push("reward", Column::from_numbers(rows.iter().map(|row| row.reward)))?;
    table.push("loss", Column::from_numbers(rows.iter().map(|row| row.loss)))?;
    table.push("spread", Column::from_numbers(rows.iter().map(|row| row.spread)))?;
    table.push("rank", Column::from_numbers(rows.iter().map(|row| row.rank)))?;
    Ok(table)
}

/// Draws the return and the loss, if there are any, and the effective rank.
pub fn draw_metrics(rows: &[Metrics]) -> Result<Figure> {
    let return_chart =
        create_chart(rows, ["Step", "Reward an episode"], |row| Some((row.steps, row.reward?)));
    let loss_chart = create_chart(rows, ["Update", "Loss"], |row| {
        Some((row.updates, row.loss.filter(|&loss| loss > 0.0)?))
    });
    let mut charts = vec![return_chart, Chart { is_logarithmic: true, ..loss_chart }];
    charts.retain(|chart| !chart.series.is_empty());
    charts.push(create_chart(rows, ["Update", "Effective rank"], |row| {
        Some((row.updates, row.rank?))
    }));
    srkit_plot::draw_charts(&charts)
}

/// Returns a scatter plot with one series per stage. `get_point` returns the coordinates of a row.
fn create_chart(
    rows: &[Metrics],
    axis_titles: [&str; 2],
    get_point: fn(&Metrics) -> Option<(usize, f64)>,
) -> Chart {
    let mut series = Vec::new();
    for stage in [Stage::Explore, Stage::Pretrain, Stage::Learn] {
        let stage_rows = rows.iter().filter(|row| row.stage == stage);
        let points: Vec<_> =
            stage_rows.filter_map(get_point).map(|(x, y)| [x as f64, y, 0.0]).collect();
        if !points.is_empty() {
            series.push(Series { name: stage.to_string(), shape: Shape::Points, points });
        }
    }
    Chart { axis_titles: axis_titles.map(Into::into), series, is_counted: true, ..Chart::default() }
}
