//! The figure of the Markov chains.

use srkit_core::Result;
use srkit_fit::{Fit, PosteriorDraws};
use srkit_plot::{Chart, Figure, Series, Shape};

use super::estimates_figure::list_plotted_parameters;

/// A longer chain is thinned, which keeps the SVG small.
const MAX_POINTS_PER_CHAIN: usize = 300;

/// Draws each chain's group means of the rates and learned weights, on the natural scale.
pub(super) fn draw_trace(fit: &Fit) -> Result<Figure> {
    let draws = fit.draws()?;
    let charts = list_plotted_parameters(fit.model()).map(|index| build_chart(fit, draws, index));
    srkit_plot::draw_charts(&charts.collect::<Vec<_>>())
}

fn build_chart(fit: &Fit, draws: &PosteriorDraws, parameter_index: usize) -> Chart {
    let parameter = &fit.model().parameters()[parameter_index];
    let step = draws.draws_per_chain().div_ceil(MAX_POINTS_PER_CHAIN);
    let mut series = Vec::new();
    for (chain, chain_number) in draws.draws.chunks(draws.draws_per_chain()).zip(1..) {
        let points = chain.iter().zip(1..).step_by(step).map(|(draw, draw_number)| {
            let mean = parameter.scale.constrain(draw.get_coefficients(parameter_index)[0]);
            [f64::from(draw_number), mean, 0.0]
        });
        series.push(Series {
            name: format!("Chain {chain_number}"),
            shape: Shape::Trail,
            points: points.filter(|[_, mean, _]| mean.is_finite()).collect(),
        });
    }
    Chart {
        axis_titles: ["Draw".into(), parameter.name.clone()],
        series,
        is_counted: true,
        ..Chart::default()
    }
}
