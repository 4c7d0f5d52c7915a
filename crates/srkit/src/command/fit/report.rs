//! A fit as a self-contained HTML page.

use srkit_core::message::respell_options;
use srkit_core::{ErrorKind, Result, Runner};
use srkit_plot::escape_xml;

use super::figure::FitFigure::{self, Estimates, Matrix, Predictions, Predictive, Surface, Trace};
use super::group_text::format_group_rows;
use super::report_text::{describe_figure, describe_group_table, describe_priors, get_heading};
use super::result::Fit;
use crate::output::text::format_rows;

const STYLE: &str = include_str!("report.css");
const META_TAGS: &str = "<meta charset=\"utf-8\">\n\
    <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">";
const FIGURES: &[FitFigure] = &[Predictions, Predictive, Estimates, Trace, Surface, Matrix];
/// The figures that are meaningful for independent draws that ignore the responses.
const PRIOR_FIGURES: &[FitFigure] = &[Predictive, Estimates];

impl Fit {
    /// Renders the page that is saved as `report.html`.
    ///
    /// # Errors
    ///
    /// A figure cannot be computed, or the call is cancelled.
    pub fn report(&self, runner: &Runner) -> Result<String> {
        let (estimates, formula) = (self.estimates(), escape_xml(&self.model.spec().formula));
        let (critical_warnings, other_warnings) = self.split_warnings();
        let mut body = format!("<h1><code>{formula}</code></h1>\n");
        body += &render_warnings("warnings critical", "This fit is unreliable", critical_warnings);
        body += &format!(
            "<p>{}.<br>{}.</p>\n",
            escape_xml(&self.model.summary()),
            escape_xml(&self.summary())
        );
        body += &render_warnings("warnings", "Warnings", other_warnings);
        let (heading, figures) = if estimates.is_prior_only() {
            ("Draws from the priors", PRIOR_FIGURES)
        } else {
            ("Estimates", FIGURES)
        };
        body += &format!("<h2>{heading}</h2>\n<p>{}</p>\n", describe_group_table(self));
        body += &self.render_group_table();
        for &kind in figures {
            body += &self.render_figure(kind, runner)?;
        }
        if !estimates.priors.is_empty() {
            body += &format!("<h2>Priors</h2>\n<p>{}</p>\n", describe_priors(self));
            body += &render_table(&format_rows(&self.build_prior_table()?, usize::MAX));
        }
        body += &format!("<h2>Methods</h2>\n<p>{}</p>\n", escape_xml(&self.methods()));
        Ok(format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n{META_TAGS}\n<title>{formula}</title>\n\
             <style>\n{STYLE}</style>\n</head>\n<body>\n{body}</body>\n</html>\n"
        ))
    }

    /// Renders the group table as an HTML fragment, with the natural scale first.
    pub fn render_group_table(&self) -> String {
        render_table(&format_group_rows(self))
    }

    /// Renders the section of the figure of `kind`, or nothing if the fit has no data for it.
    fn render_figure(&self, kind: FitFigure, runner: &Runner) -> Result<String> {
        let content = match self.draw_optional_figure(kind, runner) {
            Ok(None) => return Ok(String::new()),
            Ok(Some(figure)) => format!(
                "<figure>\n{}<figcaption>{}</figcaption>\n</figure>",
                figure.svg(),
                describe_figure(self, kind)
            ),
            // An extreme draw can make a simulation overflow, which must not prevent saving.
            Err(error) if kind == Predictive && error.kind() != ErrorKind::Cancelled => {
                format!("<p>The simulation failed: {}.</p>", render_message(&error.to_string()))
            }
            Err(error) => return Err(error),
        };
        Ok(format!("<h2>{}</h2>\n{content}\n", get_heading(self, kind)))
    }
}

/// Renders a section of `class` that lists the `warnings`, or nothing if there are none.
fn render_warnings(class: &str, heading: &str, warnings: &[String]) -> String {
    if warnings.is_empty() {
        return String::new();
    }
    let mut items = String::new();
    for warning in warnings {
        items += &format!("<li>{}</li>\n", render_message(warning));
    }
    format!("<section class=\"{class}\">\n<h2>{heading}</h2>\n<ul>\n{items}</ul>\n</section>\n")
}

fn render_message(message: &str) -> String {
    respell_options(&escape_xml(message), |option| format!("<code>--{option}</code>"))
}

/// Renders `rows`, of which the first is the header.
fn render_table(rows: &[Vec<String>]) -> String {
    let mut html = String::new();
    for (row_index, values) in rows.iter().enumerate() {
        let tag = if row_index == 0 { "th" } else { "td" };
        let is_mean = values.get(1).is_some_and(|term| term == "mean");
        html += if is_mean { "<tr class=\"mean\">" } else { "<tr>" };
        for value in values {
            html += &format!("<{tag}>{}</{tag}>", escape_xml(value));
        }
        html += "</tr>\n";
    }
    format!("<div class=\"wide\"><table>\n{html}</table></div>\n")
}
