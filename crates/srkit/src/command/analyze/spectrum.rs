//! Eigenvalues and grid fields.

use srkit_core::analysis::{Complex, Eigenpair, compute_spectrum};
use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::{format_count, format_float};
use srkit_core::{Result, Runner};
use srkit_plot::{Chart, Figure, Panel, Series, Shape};

use super::options::{AnalyzeOptions, ResolvedAnalyzeOptions};
use super::result::{AnalysisResult, map_members};
use crate::output::{Array, LazyTable, Matrix};
use crate::successor::Sweep;

/// A complex matrix for each SR of a sweep.
struct ComplexMatrices {
    real_parts: Vec<Matrix>,
    /// `None` if every eigenvector of every SR is real.
    imaginary_parts: Option<Vec<Matrix>>,
}

impl ComplexMatrices {
    /// Appends the column `name` to `table`, and `{name}_imaginary` if there are imaginary parts.
    fn append_columns(&self, table: LazyTable, name: &str) -> LazyTable {
        let table = table.with_values(name, self.real_parts.clone());
        match &self.imaginary_parts {
            Some(imaginary) => table.with_values(&format!("{name}_imaginary"), imaginary.clone()),
            None => table,
        }
    }

    /// Returns the array of real parts, and that of imaginary parts if there are any.
    fn to_arrays(
        &self,
        real_name: &'static str,
        imaginary_name: &'static str,
        shape: &[usize],
    ) -> Vec<Array> {
        let mut arrays = vec![Array::from_parts(real_name, shape, self.real_parts.clone())];
        if let Some(imaginary) = &self.imaginary_parts {
            arrays.push(Array::from_parts(imaginary_name, shape, imaginary.clone()));
        }
        arrays
    }
}

/// The leading eigenpairs of each SR of a sweep.
pub struct Spectra {
    component_count: usize,
    /// One column per eigenvector.
    eigenvectors: ComplexMatrices,
    successor_eigenvalues: ComplexMatrices,
    transition_eigenvalues: ComplexMatrices,
}

impl Spectra {
    pub(super) fn new(
        sweep: &Sweep,
        options: &ResolvedAnalyzeOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let component_count = options.components.unwrap_or(
            AnalyzeOptions::COMPONENTS.min(sweep[0].as_successor_ref().count_eigenpairs()),
        );
        // SRs that were solved together share their chain, and so their eigenvectors.
        let distinct_members =
            if sweep[0].alpha().is_some() { sweep.clone() } else { sweep.subset(&[0])? };
        let spectra = map_members(&distinct_members, runner, |successor, context| {
            compute_spectrum(successor, component_count, context)
        })?;
        let is_complex = spectra.iter().flatten().any(|eigenpair| !eigenpair.imaginary.is_empty());
        // `get_entry` takes the member's index, an eigenpair and the row's index.
        let build_matrices = |row_count: usize,
                              get_entry: &dyn Fn(usize, &Eigenpair, usize) -> Complex|
         -> Result<_> {
            let build_matrix = |member_index: usize, is_imaginary: bool| {
                let eigenpairs = &spectra[member_index % spectra.len()];
                let mut values =
                    Buffer::zeros(&[row_count, component_count], || "the eigenvectors".into())?;
                for (row_index, row) in values.chunks_mut(component_count).enumerate() {
                    for (value, eigenpair) in row.iter_mut().zip(eigenpairs) {
                        let entry = get_entry(member_index, eigenpair, row_index);
                        // Adding 0.0 converts -0.0 to 0.0.
                        *value = if is_imaginary { entry.im } else { entry.re } + 0.0;
                    }
                }
                Ok(Matrix::from(values))
            };
            let build_parts = |is_imaginary| -> Result<Vec<Matrix>> {
                (0..sweep.len()).map(|index| build_matrix(index, is_imaginary)).collect()
            };
            Ok(ComplexMatrices {
                real_parts: build_parts(false)?,
                imaginary_parts: if is_complex { Some(build_parts(true)?) } else { None },
            })
        };
        let state_count = sweep[0].states().len();
        Ok(Self {
            component_count,
            eigenvectors: build_matrices(state_count, &|_, eigenpair, state| {
                eigenpair.get_element(state)
            })?,
            successor_eigenvalues: build_matrices(1, &|member_index, eigenpair, _| {
                let member = &sweep[member_index];
                member.as_successor_ref().convert_eigenvalue(eigenpair.to_complex_eigenvalue())
                    * member.scale_factor()
            })?,
            transition_eigenvalues: build_matrices(1, &|_, eigenpair, _| {
                eigenpair.to_complex_eigenvalue()
            })?,
        })
    }

    fn is_complex(&self) -> bool {
        self.eigenvectors.imaginary_parts.is_some()
    }

    fn get_eigenvalue(&self, member_index: usize, component: usize) -> Complex {
        let ComplexMatrices { real_parts: real, imaginary_parts: imaginary } =
            &self.successor_eigenvalues;
        let imaginary_part = imaginary.as_ref().map_or(0.0, |parts| parts[member_index][component]);
        Complex::new(real[member_index][component], imaginary_part)
    }

    /// Builds the panel of one eigenvector. A conjugate pair is drawn as the real and the imaginary
    /// part of its first vector.
    fn build_panel(&self, member_index: usize, component: usize) -> Panel<'static> {
        let eigenvalue = self.get_eigenvalue(member_index, component);
        let is_imaginary_part = eigenvalue.im < 0.0 && self.is_complex();
        let matrices = match &self.eigenvectors.imaginary_parts {
            Some(imaginary) if is_imaginary_part => imaginary,
            _ => &self.eigenvectors.real_parts,
        };
        let vector = matrices[member_index][component..].iter().step_by(self.component_count);
        let max_magnitude = vector
            .clone()
            .fold(f64::MIN_POSITIVE, |max_magnitude, entry| entry.abs().max(max_magnitude));
        let mut title = vec![format!("{}: {}", component + 1, format_float(eigenvalue.re))];
        if eigenvalue.im != 0.0 {
            title[0] += &format!(
                " {} {}i",
                if is_imaginary_part { '−' } else { '+' },
                format_float(eigenvalue.im.abs())
            );
            title.push(format!("{} part", if is_imaginary_part { "imaginary" } else { "real" }));
        }
        Panel {
            title,
            values: vector.map(|entry| entry / max_magnitude).collect(),
            highlighted_states: Vec::new(),
        }
    }

    fn draw_eigenvalues(&self, sweep: &Sweep) -> Result<Figure> {
        let build_series = |member_index: usize| {
            let get_point = |component: usize| {
                [component as f64 + 1.0, self.get_eigenvalue(member_index, component).norm(), 0.0]
            };
            let name =
                if sweep.len() > 1 { sweep[member_index].format_caption() } else { String::new() };
            Series {
                name,
                shape: Shape::Points,
                points: (0..self.component_count).map(get_point).collect(),
            }
        };
        let quantity =
            if self.is_complex() { "Size of the SR's eigenvalue" } else { "Eigenvalue of the SR" };
        let axis_titles = ["Component".into(), quantity.into()];
        let series = (0..sweep.len()).map(build_series).collect();
        srkit_plot::draw_charts(&[Chart {
            axis_titles,
            series,
            is_counted: true,
            ..Chart::default()
        }])
    }
}

impl AnalysisResult for Spectra {
    fn format_summary(&self) -> String {
        format!(
            "found {}{}",
            format_count(self.component_count, "eigenvector"),
            if self.is_complex() { ", some complex" } else { "" }
        )
    }

    fn build_table(&self, kind: &str, sweep: &Sweep, _: &Runner) -> Result<LazyTable> {
        let states = sweep[0].states();
        let components = States::numbered(1, self.component_count);
        let table = if kind == "vectors" {
            let table = LazyTable::new(sweep.len() * states.len() * self.component_count)
                .with_all_states("state", self.component_count, states)
                .with_all_states("component", 1, &components);
            self.eigenvectors.append_columns(table, "value")
        } else {
            let table = LazyTable::new(sweep.len() * self.component_count).with_all_states(
                "component",
                1,
                &components,
            );
            let table = self.successor_eigenvalues.append_columns(table, "eigenvalue");
            self.transition_eigenvalues.append_columns(table, "transition_eigenvalue")
        };
        Ok(sweep.add_member_columns(table))
    }

    fn draw_figure(&self, kind: &str, sweep: &Sweep, _: &Runner) -> Result<Figure> {
        if kind == "eigenvalues" {
            return self.draw_eigenvalues(sweep);
        }
        let mut facets = sweep.build_facets(
            self.component_count,
            "Eigenvector, scaled to a peak of 1",
            |member_index, _, component| self.build_panel(member_index, component),
        );
        facets.notes.push("titles give the SR's eigenvalues".into());
        sweep.draw_maps(&facets, &[])
    }

    fn build_arrays(&self, _: &str, sweep: &Sweep, _: &Runner) -> Result<Vec<Array>> {
        let vector_shape = [sweep[0].states().len(), self.component_count];
        let value_shape = [self.component_count];
        let mut arrays = self.eigenvectors.to_arrays("vectors", "vectors_imaginary", &vector_shape);
        arrays.extend(self.successor_eigenvalues.to_arrays(
            "eigenvalues",
            "eigenvalues_imaginary",
            &value_shape,
        ));
        arrays.extend(self.transition_eigenvalues.to_arrays(
            "transition_eigenvalues",
            "transition_eigenvalues_imaginary",
            &value_shape,
        ));
        Ok(arrays)
    }
}
