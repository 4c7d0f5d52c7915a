//! Complete figures, checked by parsing their SVG and by rendering them.

use resvg::usvg::roxmltree::Document;
use srkit_core::ErrorKind;
use srkit_core::markov::{Graph, Sparse, States};
use srkit_core::table::Label;
use srkit_plot::{
    Axis, Chart, Facets, Figure, FigureFormat, IntervalShape, Intervals, Panel, Series, Shape,
    draw_charts, draw_heatmap, draw_network, escape_xml,
};

fn create_facets(title: &str, values: &[f64]) -> Facets<'static> {
    let panel = Panel {
        title: vec![title.into()],
        values: values.to_vec().into(),
        highlighted_states: Vec::new(),
    };
    Facets { panels: vec![panel], ..Facets::default() }
}

/// Draws a heatmap of one row.
fn draw_row(title: &str, values: &[f64]) -> Figure {
    let labels: Vec<_> = (0..values.len() as i64).map(Label::Int).collect();
    let (row_axis, column_axis) =
        (Axis { title, labels: &labels[..1] }, Axis { title, labels: &labels });
    draw_heatmap(&create_facets(title, values), row_axis, column_axis).unwrap()
}

#[test]
fn escaping_replaces_markup_and_characters_that_xml_forbids() {
    assert_eq!(escape_xml("a<b>&amp;\0\u{ffff}é"), "a&lt;b&gt;&amp;amp;  é");
}

#[test]
fn intervals_extend_the_axis_and_share_a_legend_entry_by_name() {
    for shape in [IntervalShape::Lines, IntervalShape::Bars, IntervalShape::Band] {
        let limits = vec![[0.0, 0.0, 500.0], [1.0, 0.0, 2.0]];
        let intervals =
            ["a", "<b>"].map(|name| Intervals { name: name.into(), shape, limits: limits.clone() });
        let series =
            Series { name: "a".into(), shape: Shape::Points, points: vec![[0.0, 1.0, 0.0]] };
        let chart = Chart { series: vec![series], intervals: intervals.into(), ..Chart::default() };
        let figure = draw_charts(&[chart]).unwrap();
        let document = Document::parse(figure.svg()).unwrap();
        for expected_text in ["a", "<b>", "400"] {
            let nodes = document.descendants().filter(|node| node.is_text());
            assert_eq!(nodes.filter(|node| node.text() == Some(expected_text)).count(), 1);
        }
    }
}

#[test]
fn markup_in_labels_is_parsed_as_text() {
    const LABEL: &str = "<b>&";
    let series = Series { name: LABEL.into(), shape: Shape::Points, points: vec![[0.0, 1.0, 0.1]] };
    let chart = Chart { series: vec![series], ..Chart::default() };
    let states = States::new([Label::from(LABEL)]).unwrap();
    let graph = Graph::new(states, Sparse::from_dense(1, &[1.0]).unwrap()).unwrap();
    let figures = [
        draw_charts(&[chart]).unwrap(),
        draw_network(&create_facets("", &[1.0]), &graph).unwrap(),
        draw_row(LABEL, &[1.0]),
    ];
    for figure in figures {
        let document = Document::parse(figure.svg()).unwrap();
        assert!(document.descendants().any(|node| node.text() == Some(LABEL)), "{}", figure.svg());
    }
}

#[test]
fn a_single_large_value_stays_visible_when_cells_are_merged() {
    let mut values = vec![0.0; 5000];
    values[2501] = 1.0;
    let (width, pixels) = draw_row("", &values).pixels().unwrap();
    // The colour bar is in the right quarter of the figure.
    let mut panel_pixels =
        pixels.as_chunks::<4>().0.chunks(width).flat_map(|row| &row[..3 * width / 4]);
    assert!(panel_pixels.any(|pixel| *pixel == [0xfd, 0xe7, 0x25, 0xff]));
}

#[test]
fn each_format_has_its_signature() {
    let figure = draw_row("title", &[0.0, 1.0]);
    for (extension, signature) in [("png", &b"\x89PNG"[..]), ("pdf", b"%PDF"), ("svg", b"<svg")] {
        let bytes = figure.render(FigureFormat::named(extension).unwrap()).unwrap();
        assert!(bytes.starts_with(signature), "{extension}");
    }
}

#[test]
fn a_png_has_300_dots_per_inch() {
    let figure = draw_row("title", &[0.0, 1.0]);
    let bytes = figure.render(FigureFormat::Png).unwrap();
    let reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    assert_eq!(reader.info().pixel_dims.unwrap().xppu, 11_811);
}

#[test]
fn an_unsupported_chart_count_is_a_usage_error() {
    for chart_count in [0, 61] {
        assert_eq!(
            draw_charts(&vec![Chart::default(); chart_count]).unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
}
