//! The phases of a run, from a TOML file or a list.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use srkit_agents::{MdpBuilder, MdpEdit, Phase, Schedule};
use srkit_core::check::check_fraction;
use srkit_core::message::quote_text;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};
use srkit_files::Input;

use super::options::{PhaseOptions, Phases};
use crate::input::{World, WorldSource};

/// Validated phases.
pub(super) struct ResolvedPhases {
    pub names: Vec<Label>,
    pub phases: Vec<Phase>,
    pub input_paths: Vec<PathBuf>,
}

impl Phases {
    /// Validates the phases, and builds the MDP of each if there is a `world`. Without one, no
    /// phase may change the environment. `defaults` supplies the limits that a phase omits.
    pub(super) fn resolve(
        self,
        world: Option<&World>,
        defaults: Schedule,
        runner: &Runner,
    ) -> Result<ResolvedPhases> {
        let (mut phase_options, file) = match self {
            Self::File(path) => (read_phase_file(&path)?, Some(path)),
            Self::List(phase_options) => (phase_options, None),
        };
        if phase_options.is_empty() {
            phase_options.push(PhaseOptions::default());
        }
        let base_directory = file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut resolved_phases =
            ResolvedPhases { names: Vec::new(), phases: Vec::new(), input_paths: Vec::new() };
        let mut builders: Vec<MdpBuilder> = Vec::new();
        for (phase_number, mut phase) in (1..).zip(phase_options) {
            let name = phase.name.take().unwrap_or(Label::Int(phase_number));
            let mut add_phase = || {
                if resolved_phases.names.contains(&name) {
                    return Err(Error::data(format!(
                        "an earlier phase is also called {}",
                        quote_text(&name)
                    )));
                }
                resolved_phases
                    .phases
                    .push(Phase { mdp: None, schedule: phase.resolve_schedule(defaults)? });
                let (replacement, edit) = phase.take_world_edit();
                let Some(world) = world else {
                    let is_unchanged = replacement.is_none() && edit == MdpEdit::default();
                    return is_unchanged
                        .ok_or_else(|| Error::usage("only srkit's own worlds can be changed"));
                };
                let builder = match replacement {
                    Some(source) => {
                        let new_world = source.open(
                            world.dynamics,
                            base_directory,
                            &Default::default(),
                            runner,
                        )?;
                        resolved_phases.input_paths.extend_from_slice(new_world.inputs());
                        new_world.builder
                    }
                    None => builders.last().unwrap_or(&world.builder).clone(),
                };
                builder.check_compatible(&world.builder)?;
                let builder = builder.with_edit(&edit)?;
                builder.check_starts()?;
                builders.push(builder);
                Ok(())
            };
            let location = match &file {
                Some(path) => format!("{}, phase {phase_number}", path.display()),
                None => format!("phase {phase_number}"),
            };
            add_phase().map_err(|error| {
                Error::new(error.kind(), format_phase_error(&error)).with_location(location)
            })?;
            resolved_phases.names.push(name);
        }
        for (phase, mdp) in
            resolved_phases.phases.iter_mut().zip(MdpBuilder::build_phases(&builders)?)
        {
            phase.mdp = Some(mdp);
        }
        resolved_phases.input_paths.extend(file);
        Ok(resolved_phases)
    }
}

/// Formats `error` with each option spelled as a field of a phase: `max_steps`, not `--max-steps`.
fn format_phase_error(error: &Error) -> String {
    srkit_core::message::respell_options(&error.to_string(), |option| option.replace('-', "_"))
}

fn read_phase_file(path: &Path) -> Result<Vec<PhaseOptions>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct PhaseFile {
        phase: Vec<PhaseOptions>,
    }
    let parse_result = match srkit_files::open(path)? {
        Input::Text(text) => text.into_text().and_then(|text| {
            toml::from_str::<PhaseFile>(&text)
                .map_err(|error| Error::data(error.to_string().trim_end()))
        }),
        Input::Table(_) => {
            Err(Error::data("phases are given in TOML, with one [[phase]] for each"))
        }
    };
    parse_result
        .map(|file| file.phase)
        .map_err(|error| error.with_location(srkit_files::format_path(path)))
}

impl PhaseOptions {
    /// Validates the phase's limits, and takes those that it omits from `defaults`.
    pub(super) fn resolve_schedule(&self, defaults: Schedule) -> Result<Schedule> {
        if let Some(epsilon) = self.epsilon {
            check_fraction("epsilon", epsilon)?;
        }
        if self.start.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::usage("`--start` must name at least one state"));
        }
        let (max_episodes, max_total_steps) = match (self.episodes, self.steps) {
            (None, None) => (defaults.max_episodes, defaults.max_total_steps),
            (max_episodes, max_total_steps) => {
                (max_episodes.unwrap_or(usize::MAX), max_total_steps.unwrap_or(usize::MAX))
            }
        };
        let max_steps = self.max_steps.unwrap_or(defaults.max_steps);
        let is_learning = self.learn.unwrap_or(true);
        if max_steps == 0 || (max_episodes.min(max_total_steps) == 0 && self.rest == 0) {
            return Err(Error::usage(
                "`--episodes`, `--steps` and `--max-steps` must be at least 1",
            ));
        }
        Ok(Schedule {
            max_episodes,
            max_total_steps,
            max_steps,
            epsilon: self.epsilon,
            is_learning,
            offline_replay_count: self.rest,
        })
    }

    /// Moves out the replacement world, if any, and the edit to apply to it.
    fn take_world_edit(&mut self) -> (Option<WorldSource>, MdpEdit) {
        let edit = MdpEdit {
            rewards: std::mem::take(&mut self.rewards),
            start: self.start.take().unwrap_or_default(),
            terminal: self.terminal.take(),
            walls: self.walls.take().unwrap_or_default(),
            open: self.open.take().unwrap_or_default(),
        };
        (self.world.take(), edit)
    }
}
