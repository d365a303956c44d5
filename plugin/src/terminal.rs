//! Results go to stdout and everything else to stderr. Colour and progress appear on a terminal only.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use podmonitor_recording::text::printable;
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    unless_closed(write(&mut out).and_then(|()| out.flush()))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Prints text that holds styles, without them if stdout is no terminal.
pub fn print_styled(text: impl Display) -> Result<()> {
    let mut out = anstream::stdout().lock();
    unless_closed(out.write_all(text.to_string().as_bytes()).and_then(|()| out.flush()))
}

fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

pub fn say(text: impl Display) {
    to_stderr(Style::new(), "", &text.to_string());
}

pub fn warn(text: &str) {
    to_stderr(DOUBTFUL, "warning: ", text);
}

pub fn error(error: &anyhow::Error) {
    to_stderr(BAD, "error: ", &format!("{error:#}"));
}

fn to_stderr(style: Style, label: &str, text: &str) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", printable(text));
}

/// A line that shows what is going on until it is dropped. `template` is indicatif's.
pub fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// Empty at the end of the input. It is read on a thread, so that Ctrl-C is heard meanwhile.
pub async fn read_line() -> String {
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(io::stdin().lines().next().and_then(io::Result::ok)));
    line.await.ok().flatten().unwrap_or_default()
}
