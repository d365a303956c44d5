//! A recording's samples or kernel readings as one stream.

use std::io::{self, Write};

use itertools::Itertools;
use podmonitor_analysis::{Key, Point, Recording};
use podmonitor_recording::Row;
use podmonitor_recording::kernel::KernelRow;
use podmonitor_recording::layout::KERNEL_HEADER;
use podmonitor_recording::sample::HEADER;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

/// The samples, in the order of time.
pub fn write(recording: &Recording, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Jsonl => rows(recording).try_for_each(|row| writeln!(out, "{}", row.to_json()))?,
        Format::Csv => {
            out.write_all(HEADER.as_bytes())?;
            let mut table = csv::Writer::from_writer(&mut *out);
            for row in rows(recording) {
                // csv's own conversion would hide that the error is a closed pipe.
                table.write_record(row.cells().map(escape_formula)).map_err(|error| match error.kind() {
                    csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                    _ => error.into(),
                })?;
            }
            table.flush()?;
        }
    }
    out.flush()
}

/// As CSV, container by container.
pub fn write_kernel_readings(recording: &Recording, mut out: impl Write) -> io::Result<()> {
    out.write_all(KERNEL_HEADER.as_bytes())?;
    let mut table = csv::Writer::from_writer(out);
    for (key, readings) in &recording.kernel {
        // A file may have brought names that need quotes, which a row by itself does not write.
        let names = [&key.namespace, &key.pod, &key.container].map(|name| escape_formula(name.clone()));
        for reading in readings {
            let line = KernelRow { namespace: "", pod: "", container: "", reading: *reading }.to_string();
            let cells = line.split(',');
            table.write_record(
                cells.clone().take(1).chain(names.iter().map(String::as_str)).chain(cells.skip(4)),
            )?;
        }
    }
    table.flush()
}

/// Merges the containers' series, as a collector would have written them.
fn rows(recording: &Recording) -> impl Iterator<Item = Row<'_>> {
    let series = recording.series.iter().enumerate();
    let series = series.map(|(index, (key, points))| points.iter().map(move |point| (point, index, key)));
    series.kmerge_by(|a, b| (a.0.time, a.1) < (b.0.time, b.1)).map(|(point, _, key)| {
        let Key { namespace, pod, container } = key;
        let Point { time, cpu, memory, .. } = *point;
        Row { time, namespace, pod, container, cpu, memory, window: point.window() }
    })
}

/// A spreadsheet takes a cell that starts with one of these for a formula, and one that starts with an
/// apostrophe for text. Where it splits at semicolons, a cell starts after each of those too.
pub fn escape_formula(cell: String) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_formula = |part: &str| {
        part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS)
    };
    if !cell.split(';').any(is_formula) {
        return cell;
    }
    cell.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() }).join(";")
}
