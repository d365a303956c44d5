//! A real terminal: a shell under a tmux server of its own.

use tempfile::TempDir;

use crate::command::run;
use crate::wait::eventually_some;

pub struct Terminal(TempDir);

impl Terminal {
    /// Of 80 by 24.
    pub fn open() -> Self {
        let terminal = Self(TempDir::new().unwrap());
        terminal.tmux(&["-u", "-f", "/dev/null", "new-session", "-d", "-x80", "-y24", "sh"]);
        terminal
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        run("tmux", &[&["-S", self.0.path().join("socket").to_str().unwrap()], args].concat(), "").unwrap()
    }

    /// Text, or names such as `Enter`.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn screen(&self) -> String {
        self.tmux(&["-u", "capture-pane", "-p"])
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        eventually_some(&format!("the screen has {text:?}"), || {
            Some(self.screen()).filter(|it| it.contains(text))
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}
