//! Diagnostics go to stderr and to `collector.log`, from a thread of their own, and are dropped rather than
//! waited for. Samples never come this way.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use podmonitor_client::logging;
use podmonitor_recording::layout::DIAGNOSTICS;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

/// Of `collector.log`, and of the one file before it.
const LARGEST: u64 = 128 << 10;
/// The default queue takes 4 MB.
const QUEUED_LINES: usize = 256;

/// Dropping the guard flushes what is queued.
pub fn init(level: tracing::Level, data_dir: &Path) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).thread_name("diagnostics");
    let (writer, guard) = builder.finish(FileAndStderr(data_dir.join(DIAGNOSTICS)));
    logging::init(level, writer);
    guard
}

struct FileAndStderr(PathBuf);

impl Write for FileAndStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A full volume is reported on stderr, so it must not keep a line from getting there.
        let _ = append_bounded(&self.0, line);
        io::stderr().write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append_bounded(path: &Path, line: &[u8]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() + line.len() as u64 > LARGEST) {
        fs::rename(path, path.with_added_extension("1"))?;
    }
    OpenOptions::new().create(true).append(true).open(path)?.write_all(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_bounded() {
        let dir = tempfile::tempdir().unwrap();
        for _ in 0..1000 {
            append_bounded(&dir.path().join(DIAGNOSTICS), &[b'x'; 1024]).unwrap();
        }
        let sizes = ["collector.log", "collector.log.1"]
            .map(|name| fs::metadata(dir.path().join(name)).unwrap().len());
        assert_eq!(sizes, [1000 % 128 * 1024, LARGEST]);
    }
}
