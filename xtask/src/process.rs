//! Runs other programs. A failure is an error that names the command.

use std::io::Write;
use std::iter;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

const POLL: Duration = Duration::from_millis(20);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C and SIGTERM fail the next [`Run::run`] instead of ending this process,
/// so that the caller can clean up.
pub fn catch_interrupts() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub trait Run {
    /// With its output shown.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout. Its stderr is shown only if it fails.
    fn read(&mut self) -> Result<String>;
    /// With `input` as its stdin, and its stdout discarded.
    fn feed(&mut self, input: &str) -> Result<()>;
    /// In silence. A program that is not installed does not succeed.
    fn succeeds(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let mut child = self.spawn().with_context(|| cannot_start(self))?;
        loop {
            if INTERRUPTED.swap(false, Ordering::Relaxed) {
                child.kill()?;
                child.wait()?;
                bail!("interrupted");
            }
            match child.try_wait()? {
                Some(status) => return check(self, status, ""),
                None => thread::sleep(POLL),
            }
        }
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        check(self, output.status, &String::from_utf8_lossy(&output.stderr))?;
        Ok(String::from_utf8(output.stdout)?)
    }

    fn feed(&mut self, input: &str) -> Result<()> {
        let mut child =
            self.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().with_context(|| cannot_start(self))?;
        let written = child.stdin.take().context("no stdin")?.write_all(input.as_bytes());
        check(self, child.wait()?, "")?;
        Ok(written?)
    }

    fn succeeds(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

fn check(command: &Command, status: ExitStatus, stderr: &str) -> Result<()> {
    ensure!(status.success(), "{}", format!("`{}` failed ({status})\n{stderr}", words(command)).trim_end());
    Ok(())
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start `{}`", words(command))
}

fn words(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    iter::once(program)
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}
