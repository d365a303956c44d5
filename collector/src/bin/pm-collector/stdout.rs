//! Stdout, written by a thread of its own, so that a reader who stops reading does not stop the recording.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::time::Duration;

use podmonitor_api::LogFormat;
use podmonitor_client::logging;
use podmonitor_recording::Record;
use podmonitor_recording::sample::HEADER;

const QUEUED_RECORDS: usize = 256;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Output {
    queue: SyncSender<String>,
    last_format: Option<LogFormat>,
    skipping: bool,
}

/// The end of the printing thread, which comes once [`Output`] is dropped and its queue is printed.
pub struct Printed(Receiver<()>);

impl Printed {
    pub fn wait(self) {
        let _ = self.0.recv_timeout(FLUSH_TIMEOUT);
    }
}

impl Output {
    pub fn spawn() -> io::Result<(Self, Printed)> {
        let ((queue, texts), (ended, end)) = (mpsc::sync_channel::<String>(QUEUED_RECORDS), mpsc::channel());
        std::thread::Builder::new().name("stdout".to_owned()).spawn(move || {
            // With the pipe closed there is nobody to tell, and the files go on.
            let _ = texts.iter().try_for_each(|text| io::stdout().write_all(text.as_bytes()));
            drop(ended);
        })?;
        Ok((Self { queue, last_format: None, skipping: false }, Printed(end)))
    }

    pub fn print(&mut self, record: &Record) {
        let format = logging::format();
        let needs_header = self.last_format.replace(format) != Some(format) && format == LogFormat::Csv;
        let text = format!("{}{}", if needs_header { HEADER } else { "" }, lines(record, format));
        let is_full = matches!(self.queue.try_send(text), Err(TrySendError::Full(_)));
        if is_full && !self.skipping {
            tracing::warn!(
                "nobody reads stdout, so it skips records until somebody does; the files have them all"
            );
        }
        self.skipping = is_full;
    }
}

fn lines(record: &Record, format: LogFormat) -> String {
    match (record, format) {
        (Record::Sample(target, sample), LogFormat::Text) => {
            sample.rows(target).map(|row| row.to_string() + "\n").collect()
        }
        (Record::Sample(target, sample), LogFormat::Json) => {
            sample.rows(target).map(|row| row.to_json() + "\n").collect()
        }
        (Record::Sample(target, sample), LogFormat::Csv) => {
            sample.rows(target).map(|row| row.cells().join(",") + "\n").collect()
        }
        (Record::Event(event), LogFormat::Text) => format!("{event}\n"),
        (Record::Event(event), LogFormat::Json) => event.to_json() + "\n",
        (Record::Event(event), LogFormat::Csv) => format!("# {event}\n"),
    }
}
