//! The files of `/proc` that a user without privileges may read of any process. A process may end at any moment, so
//! what cannot be read is `None`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use podmonitor_recording::kernel::RunId;
use podmonitor_recording::text::printable;

/// A class path can be longer, but the options come before it.
const LARGEST: u64 = 64 << 10;
const MOST_THREADS: usize = 256;
/// Reading a command line takes the process's memory lock, which it may hold for minutes near its limit.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_HANGING: usize = 8;

pub struct Proc {
    root: PathBuf,
    /// Each thread that reads a command line holds a clone.
    readers: Arc<()>,
}

pub struct Status {
    pub name: String,
    /// As the container sees it.
    pub pid: u32,
    pub threads: u32,
    /// Its anonymous memory, in bytes.
    pub held: u64,
}

impl Proc {
    pub fn new(root: PathBuf) -> Self {
        Self { root, readers: Arc::default() }
    }

    /// Each PID with the inode of its folder, which is another once the PID is used again.
    pub fn list(&self) -> io::Result<Vec<(u32, u64)>> {
        let entries = fs::read_dir(&self.root)?.flatten();
        Ok(entries.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, it.ino()))).collect())
    }

    /// The outermost of the containers in its cgroup's path that `is_known`. A container may name the cgroups below its own.
    pub fn run_of(&self, pid: u32, is_known: impl Fn(RunId) -> bool) -> Option<RunId> {
        let text = read(&self.path(pid, "cgroup"))?;
        let path_for = |controller: &str| {
            let mut lines = text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines
                .find(|(controllers, _)| controllers.split(',').any(|it| it == controller))
                .map(|(_, path)| path)
        };
        let words = path_for("memory").or_else(|| path_for(""))?.split(|c: char| !c.is_ascii_alphanumeric());
        words.filter(|word| word.len() == 64).filter_map(RunId::parse).find(|run| is_known(*run))
    }

    /// `None` also for a process that has ended, and waits for its parent.
    pub fn status(&self, pid: u32) -> Option<Status> {
        let text = read(&self.path(pid, "status"))?;
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        // It lists the node's PID first, and then the container's, unless that has the node's.
        let own_pid = field("NSpid:").and_then(|all| all.split_whitespace().nth(1)?.parse().ok());
        Some(Status {
            name: printable(field("Name:")?),
            pid: own_pid.unwrap_or(pid),
            threads: field("Threads:")?.parse().ok()?,
            held: field("RssAnon:")?.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)?,
        })
    }

    pub fn thread_names(&self, pid: u32) -> impl Iterator<Item = String> {
        let threads = fs::read_dir(self.path(pid, "task")).into_iter().flatten().flatten().take(MOST_THREADS);
        threads.filter_map(|thread| Some(read(&thread.path().join("comm"))?.trim_end().to_owned()))
    }

    /// Its arguments, each ended by a NUL. They may hold secrets.
    pub fn command_line(&self, pid: u32) -> Option<String> {
        if Arc::strong_count(&self.readers) > MOST_HANGING {
            return None;
        }
        let (path, reader, (sender, receiver)) =
            (self.path(pid, "cmdline"), Arc::clone(&self.readers), mpsc::channel());
        let read = move || drop((sender.send(read(&path)), reader));
        std::thread::Builder::new().name("cmdline".to_owned()).stack_size(64 << 10).spawn(read).ok()?;
        receiver.recv_timeout(PATIENCE).ok()?
    }

    fn path(&self, pid: u32, file: &str) -> PathBuf {
        self.root.join(format!("{pid}/{file}"))
    }
}

fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::with_capacity(2048);
    File::open(path).ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
