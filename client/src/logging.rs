//! Diagnostics through `tracing`, one safe line each, in a format that can change while the program runs.

use std::fmt::{self, Write};
use std::io::Write as _;
use std::process::ExitCode;

use jiff::Timestamp;
use parking_lot::RwLock;
use podmonitor_api::LogFormat;
use podmonitor_recording::text::printable;
use serde_json::{Map, Value};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static FORMAT: RwLock<LogFormat> = RwLock::new(LogFormat::Text);

pub fn set_format(format: LogFormat) {
    *FORMAT.write() = format;
}

pub fn format() -> LogFormat {
    *FORMAT.read()
}

/// Libraries log only at `debug`, because they log each failed request where we log a lasting failure once.
pub fn init(level: Level, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let libraries = if level >= Level::DEBUG { LevelFilter::INFO } else { LevelFilter::OFF };
    let targets =
        Targets::new().with_targets([("podmonitor", level), ("pm_", level)]).with_default(libraries);
    let subscriber = tracing_subscriber::registry().with(targets).with(Lines(writer));
    // It fails only if a subscriber is installed already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// For a program that writes no samples, and so has no use for CSV.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct LogFlags {
    /// The format of the log: Text or JSON
    #[arg(long, env = "PODMONITOR_LOG_FORMAT", value_name = "FORMAT", default_value = "Text")]
    log_format: LogFormat,
    /// How much to log: error, warn, info or debug
    #[arg(long, env = "PODMONITOR_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl LogFlags {
    pub fn init(&self) {
        init(self.log_level, std::io::stderr);
        if self.log_format == LogFormat::Csv {
            tracing::warn!("only a collector has --log-format CSV, so this log is Text; write Text or JSON");
        } else {
            set_format(self.log_format);
        }
    }
}

/// Logs the error that ends a program.
pub fn exit_code(outcome: Result<(), impl fmt::Display>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    tracing::error!("{error:#}");
    ExitCode::FAILURE
}

/// An error as it would be logged, for when the log's writer cannot be relied on.
pub fn error_line(message: String) -> String {
    line(format(), Timestamp::now(), Level::ERROR, &[("message", message)])
}

struct Lines<W>(W);

impl<S: Subscriber, W: for<'a> MakeWriter<'a> + 'static> Layer<S> for Lines<W> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Vec::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            fields.push((field.name(), format!("{value:?}")));
        });
        let line = line(format(), Timestamp::now(), *event.metadata().level(), &fields) + "\n";
        let _ = self.0.make_writer().write_all(line.as_bytes());
    }
}

fn line(format: LogFormat, time: Timestamp, level: Level, fields: &[(&str, String)]) -> String {
    let time = format!("{time:.0}");
    if format == LogFormat::Json {
        let own = [("time", time), ("level", level.to_string())];
        let members =
            own.iter().chain(fields).map(|(name, value)| ((*name).to_owned(), printable(value).into()));
        return Value::Object(members.collect::<Map<_, _>>()).to_string();
    }
    let mut line = format!("{}{time}  {level}", if format == LogFormat::Csv { "# " } else { "" });
    for (name, value) in fields {
        let _ = match *name {
            "message" => write!(line, "  {}", printable(value)),
            _ => write!(line, "  {name}={}", printable(value)),
        };
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_is_one_line_in_each_format() {
        let fields = [("message", "a\nb".to_owned()), ("pod", "web".to_owned())];
        assert_eq!(
            [LogFormat::Text, LogFormat::Json, LogFormat::Csv].map(|format| line(
                format,
                Timestamp::UNIX_EPOCH,
                Level::WARN,
                &fields
            )),
            [
                r"1970-01-01T00:00:00Z  WARN  a\nb  pod=web",
                r#"{"level":"WARN","message":"a\\nb","pod":"web","time":"1970-01-01T00:00:00Z"}"#,
                r"# 1970-01-01T00:00:00Z  WARN  a\nb  pod=web",
            ]
        );
    }
}
