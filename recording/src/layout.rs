//! The names and the headers of the files in a recording's folder.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

pub const CHECKPOINT: &str = "checkpoint.json";
pub const DIAGNOSTICS: &str = "collector.log";
pub const LOCK: &str = ".lock";

pub(crate) const USAGE_HEADER: &str =
    "timestamp,namespace,pod,container,cpu_millicores,memory_bytes,window_seconds\n";
pub const KERNEL_HEADER: &str = "timestamp,namespace,pod,container,window_seconds,cpu_millicores,periods,throttled_periods,\
memory_bytes,anon_bytes,shmem_bytes,cache_bytes,peak_bytes,oom_kills,mapped_bytes,leftover_bytes,cpu_stall_seconds,\
memory_stall_seconds,run,limit_hit,end\n";

const STAMP: &str = "%Y%m%dT%H%M%SZ";

/// A series of files: closed ones, whose names sort in the order of writing, then an open one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    Usage,
    Events,
    /// Only a recording that was made with the node agent has it.
    Kernel,
}

impl Series {
    /// The series that every recording has.
    pub const ALL: [Self; 2] = [Self::Usage, Self::Events];

    /// The series that the file `name` belongs to.
    pub fn of(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter().chain([Self::Kernel]);
        all.find(|series| name == series.open_name() || series.closed_time(name).is_some())
    }

    pub fn open_name(self) -> &'static str {
        match self {
            Self::Usage => "usage.log",
            Self::Events => "events.log",
            Self::Kernel => "kernel.log",
        }
    }

    /// The first line of each of its files, if it has one.
    pub fn header(self) -> &'static str {
        match self {
            Self::Usage => USAGE_HEADER,
            Self::Events => "",
            Self::Kernel => KERNEL_HEADER,
        }
    }

    pub fn closed_name(self, first: Timestamp) -> String {
        format!("{}-{}.log", self.stem(), stamp(first))
    }

    pub fn closed_time(self, name: &str) -> Option<Timestamp> {
        parse_stamp(name.strip_prefix(self.stem())?.strip_prefix('-')?.strip_suffix(".log")?)
    }

    fn stem(self) -> &'static str {
        self.open_name().trim_end_matches(".log")
    }
}

/// Whether a file of this name is part of a recording. No such name can lead out of a folder.
pub fn is_recording_file(name: &str) -> bool {
    Series::of(name).is_some() || name == CHECKPOINT
}

/// A time that any file system and object store accepts in a name, such as `20261225T094227Z`.
pub fn stamp(time: Timestamp) -> String {
    time.strftime(STAMP).to_string()
}

pub fn parse_stamp(text: &str) -> Option<Timestamp> {
    Offset::UTC.to_timestamp(DateTime::strptime(STAMP, text).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_belong_to_a_series() {
        let name = Series::Usage.closed_name("2026-12-25T09:42:27Z".parse().unwrap());
        assert_eq!(name, "usage-20261225T094227Z.log");
        assert_eq!(Series::of(&name), Some(Series::Usage));
        assert_eq!(Series::of("events.log"), Some(Series::Events));
        assert_eq!(["usage-mine.log", DIAGNOSTICS].map(Series::of), [None, None]);
    }
}
