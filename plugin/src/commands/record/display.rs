use std::fmt::Display;

use indicatif::ProgressBar;
use podmonitor_recording::text::printable;

use crate::terminal;

/// The samples scroll by on stderr. The state is under them on a terminal, and elsewhere a line when it changes.
#[derive(Clone)]
pub struct LiveOutput(ProgressBar);

impl LiveOutput {
    pub fn new() -> Self {
        Self(terminal::spinner("{spinner} {elapsed}  {wide_msg}"))
    }

    pub fn line(&self, text: impl Display) {
        self.0.suspend(|| terminal::say(text));
    }

    pub fn state(&self, state: impl Display, message: &str) {
        let before = self.0.message();
        self.quiet_state(state, message);
        if self.0.is_hidden() && self.0.message() != before {
            terminal::say(self.0.message());
        }
    }

    pub fn quiet_state(&self, state: impl Display, message: &str) {
        self.0.set_message(printable(&format!("{state}: {message}")));
    }
}
