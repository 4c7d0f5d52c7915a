//! The progress bar.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::write_stderr;

/// Work that ends sooner than this shows no bar.
const DISPLAY_DELAY: Duration = Duration::from_millis(500);
const RESOLUTION: f64 = 1000.0;

/// A progress bar on standard error, if that is a terminal.
#[derive(Debug, Default)]
pub struct TerminalProgress(RefCell<Option<(Instant, ProgressBar)>>);

impl srkit::Progress for TerminalProgress {
    fn report(&self, task: &str, fraction: f64) -> ControlFlow<()> {
        let mut state = self.0.borrow_mut();
        let (start_time, bar) = state.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {bar:40} {percent:>3}% {elapsed}");
            let bar = ProgressBar::new(RESOLUTION as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            (Instant::now(), bar.with_prefix(task.to_owned()))
        });
        if start_time.elapsed() > DISPLAY_DELAY {
            bar.set_position((fraction * RESOLUTION) as u64);
        }
        ControlFlow::Continue(())
    }

    fn warn(&self, message: &str) {
        write_stderr(format_args!("warning: {message}"));
    }

    fn finish(&self) {
        if let Some((_, bar)) = self.0.take() {
            bar.finish_and_clear();
        }
    }
}
