//! `srkit completions`

use std::io::{self, Write};

use clap::{Args, Command};
use clap_complete::Shell;
use srkit::Result;

/// Print the script by which a shell completes srkit's commands and options
#[derive(Args)]
#[command(after_help = "Examples:
  srkit completions bash > ~/.local/share/bash-completion/completions/srkit
  srkit completions fish > ~/.config/fish/completions/srkit.fish")]
pub struct CompletionsArgs {
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self, mut command: Command) -> Result<()> {
        // Buffered, because the generator panics if it writes to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "srkit", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
