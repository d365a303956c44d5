//! Makes samples, kernel readings and events of a recording's files.
//!
//! Rows are read by the crate `podmonitor_recording`, as in the collector. The code here only undoes what a spreadsheet
//! does to them.

pub mod builder;
mod columns;
mod container;
mod numbers;
mod schema;
mod table;
pub mod times;

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use eolify::{IoExt, LF};
use podmonitor_recording::layout::Series;
use podmonitor_recording::lines::{Line, Lines};
use podmonitor_recording::{Checkpoint, Event, EventKind, FORMAT};

use self::builder::RecordingBuilder;
use crate::file::File;

const LARGEST_CHECKPOINT: u64 = 1 << 20;

pub fn file(file: File<'_>, builder: &mut RecordingBuilder) -> Result<()> {
    builder.begin_file(file.label);
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file.content);
    let text = BufReader::with_capacity(64 << 10, LF::wrap_reader(decoded));
    let outcome = match Series::of(file.name) {
        // The header says which of the two it is.
        Some(Series::Usage | Series::Kernel) => table::read(text, builder),
        Some(Series::Events) => events(text, builder),
        None => {
            // A damaged checkpoint is ignored, as by the collector. Only the totals of dropped files are lost with it.
            if let Ok(Checkpoint { summary, .. }) = serde_json::from_reader(text.take(LARGEST_CHECKPOINT)) {
                builder.add_summary(summary);
            }
            Ok(())
        }
    };
    outcome.with_context(|| builder.label().to_owned())
}

fn events(text: impl BufRead, builder: &mut RecordingBuilder) -> Result<()> {
    let (mut lines, mut number) = (Lines::new(text), 0_u32);
    while let Some(line) = lines.next_line()? {
        number = number.saturating_add(1);
        builder.count_line()?;
        let event = match line {
            Line::Whole(line) | Line::Unfinished(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) | Line::Unfinished(line) => Event::parse(line),
            Line::TooLong => None,
        };
        if let Some(Event { kind: EventKind::RecordingStarted { format, .. }, .. }) = event {
            ensure!(format <= FORMAT, "it has format {format}, and this plugin knows {FORMAT}; upgrade it");
        }
        match event {
            Some(event) => builder.add_event(event),
            None => builder.skip_event(number),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::sample::HEADER;

    use super::*;

    #[test]
    fn the_row_past_the_limit_is_refused_without_reading_on() {
        let read = |rows: &mut dyn Read| {
            let mut builder = RecordingBuilder::with_room_for(3);
            let content = &mut HEADER.as_bytes().chain(rows);
            file(File { name: "usage.log", label: "big.csv".to_owned(), content }, &mut builder)
        };
        let row = "2026-12-25T09:42:27Z,default,web,app,1,1,15\n";
        read(&mut row.repeat(3).as_bytes()).unwrap();
        for mut endless in
            [row.repeat(4).as_bytes().chain(std::io::repeat(b'x')), b"".chain(std::io::repeat(b'\n'))]
        {
            let error = format!("{:#}", read(&mut endless).unwrap_err());
            assert!(error.starts_with("big.csv: a report takes at most 50 million rows"), "{error}");
        }
    }
}
