//! Reads a world from a table of `state,action,next,probability,reward`.

use srkit_agents::{MdpBuilder, TransitionTable};
use srkit_core::markov::{NamedColumn, States};
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, ColumnType, RowLocations, Source};
use srkit_core::{Error, Result, Runner};

use super::header::{Header, warn_of_similar_labels};

/// Reads the MDP in `source`, and returns it with a description of the source.
pub fn read_world_table(source: Box<dyn Source>, runner: &Runner) -> Result<(MdpBuilder, String)> {
    let labels = ["state", "action", "next"];
    let mut header = Header::read(source, &labels, runner)?;
    let (name, has_probability) = (header.source_name(), header.has_column("probability"));
    let has_terminated = header.has_column("terminated");
    for name in labels {
        header.request_column(name, ColumnType::Labels)?;
    }
    header.request_column("reward", ColumnType::Numbers)?;
    if has_probability {
        header.request_column("probability", ColumnType::Numbers)?;
    }
    if has_terminated {
        header.request_column("terminated", ColumnType::Labels)?;
    }
    let mut columns = header.into_columns(runner)?;
    let (labels, reward) = (labels.map(|_| columns.take_labels()), columns.take_numbers()?.values);
    let probability =
        if has_probability { columns.take_numbers()?.values } else { vec![1.0; columns.row_count] };
    let termination_flags = if has_terminated {
        parse_flags(&columns.take_labels(), &columns.row_locations)?
    } else {
        Vec::new()
    };
    let states = States::union([labels[0].values.levels(), labels[2].values.levels()]);
    warn_of_similar_labels(states.labels(), runner);
    warn_of_similar_labels(labels[1].values.levels(), runner);
    let table =
        TransitionTable { labels, probability, reward, row_locations: columns.row_locations };
    let mdp = table.into_mdp_with_terminations(&termination_flags)?;
    Ok((mdp.into(), format!("the task in {name}")))
}

/// Reads a column of true, false, 1 or 0. A missing value is false.
fn parse_flags(
    column: &NamedColumn<Categorical>,
    row_locations: &RowLocations,
) -> Result<Vec<bool>> {
    let parse_flag =
        |row| match column.values.get(row).map(|label| label.to_string().to_lowercase()).as_deref()
        {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") | None => Ok(false),
            Some(text) => {
                Err(Error::data(format!("{} is not true, false, 1 or 0", quote_text(text)))
                    .with_location(row_locations.format_cell_location(row, &column.name)))
            }
        };
    (0..column.values.codes().len()).map(parse_flag).collect()
}
