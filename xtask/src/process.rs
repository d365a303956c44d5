//! Runs other programs. A failure is an error that names the command.
//!
//! This builds on `command-error` and not on `xshell`, whose commands cannot be interrupted.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use command_error::{ChildExt, CommandExt};
use serde_json::Value;
use signal_hook::consts::{SIGINT, SIGTERM};

const POLL: Duration = Duration::from_millis(20);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C and SIGTERM fail every [`Run::run`] instead of ending this process,
/// so that the caller can clean up.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub trait Run {
    /// Runs it and shows its output.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout. Its output is shown only if it fails.
    fn read(&mut self) -> Result<String>;
    /// Like [`Run::read`], for a program that prints JSON.
    fn json(&mut self) -> Result<Value> {
        Ok(serde_json::from_str(&self.read()?)?)
    }
    /// Runs it with `input` as its stdin, and discards its stdout.
    fn feed(&mut self, input: &str) -> Result<()>;
    /// Runs it and shows nothing. A program that is not installed does not succeed.
    fn succeeds(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let mut child = self.spawn_checked()?;
        while !INTERRUPTED.load(Ordering::Relaxed) {
            if child.try_wait_checked()?.is_some() {
                return Ok(());
            }
            thread::sleep(POLL);
        }
        child.child_mut().kill()?;
        child.child_mut().wait()?;
        bail!("interrupted")
    }

    fn read(&mut self) -> Result<String> {
        Ok(self.output_checked_utf8()?.stdout)
    }

    fn feed(&mut self, input: &str) -> Result<()> {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::null()).spawn_checked()?;
        let written = child.child_mut().stdin.take().context("no stdin")?.write_all(input.as_bytes());
        child.wait_checked()?;
        Ok(written?)
    }

    fn succeeds(&mut self) -> bool {
        self.output_checked().is_ok()
    }
}

/// The objects of a list that kubectl printed.
pub fn items(list: &Value) -> &[Value] {
    list["items"].as_array().map_or(&[], Vec::as_slice)
}
