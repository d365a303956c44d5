//! Follows one container's cgroup, and turns two sets of its counters into a reading.

use podmonitor_cgroup::{ContainerDir, Counters, Gone, Reader};
use podmonitor_recording::kernel::{Field, KernelReading, RunId};

use crate::clock::{Now, SECOND};

/// The usage of a container that uses no CPU is read this often, and the limit of one that does.
const CHECK_EVERY: u64 = 10 * SECOND;
/// While neither CPU time nor usage moves, the kernel may still move pages between its lists.
const FULL_READING_EVERY: u64 = 60 * SECOND;
/// A new container is checked between readings, since it may be gone before its first.
const YOUNG: u64 = 2 * SECOND;
/// The processes of one group are killed within this time, and count as one kill.
const SAME_KILL: u64 = SECOND / 2;

#[derive(Debug)]
pub struct Container {
    pub dir: ContainerDir,
    pub run: RunId,
    pub reader: Reader,
    /// As last read. A counter that could not be read keeps its value from before.
    pub last: Counters,
    /// As last read, with nothing kept from before. It stands in for a reading while nothing runs.
    while_idle: Counters,
    /// Whether it used CPU in the last window. Then it probably will again, and asking first would be a read too many.
    pub is_busy: bool,
    pub limit: Option<u64>,
    /// Its pod asks to be rescued, so it is watched closely from further below its limit.
    pub has_ceiling: bool,
    times: Times,
}

#[derive(Debug, Default)]
struct Times {
    /// When its cgroup was created, if the agent saw that.
    created: Option<u64>,
    /// Where the next window begins, if that is known.
    window_start: Option<u64>,
    last_wall: i64,
    /// When these are next due. Zero is at once.
    check: u64,
    limit: u64,
    full_reading: u64,
    kill: Option<u64>,
}

impl Container {
    /// With `created`, all that its counters hold belongs to its first reading.
    pub fn new(dir: ContainerDir, run: RunId, reader: Reader, created: Option<Now>) -> Self {
        let zero = created.map(|_| 0);
        let last = Counters {
            cpu_nanos: zero,
            periods: zero,
            throttled_periods: zero,
            killed_processes: zero,
            cpu_stall_micros: zero,
            memory_stall_micros: zero,
            ..Counters::default()
        };
        let (mono, last_wall) = (created.map(|now| now.mono), created.map_or(0, |now| now.wall));
        let times = Times { created: mono, window_start: mono, last_wall, ..Times::default() };
        Self {
            dir,
            run,
            reader,
            last,
            while_idle: Counters::default(),
            is_busy: false,
            limit: None,
            has_ceiling: false,
            times,
        }
    }

    /// Stops reading it. If it is read again, that begins as for a container that was already running.
    pub fn pause(&mut self) {
        self.reader.close();
        (self.last, self.times) = (Counters::default(), Times::default());
    }

    /// `is_idle` says that it is known not to have run since its last reading.
    pub fn counters(&mut self, is_idle: bool, now: Now) -> Result<Counters, Gone> {
        let is_young = self.is_young(now);
        let is_check = is_young || now.mono >= self.times.check;
        if is_check {
            self.reader.retry_missing();
        }
        let is_same = |read: Option<u64>, known: Option<u64>| read.is_some() && read == known;
        let is_unchanged = !(is_young || self.is_busy || now.mono >= self.times.full_reading)
            && (is_idle || is_same(self.reader.cpu_nanos()?, self.while_idle.cpu_nanos))
            && (!is_check || is_same(self.reader.usage()?, self.while_idle.usage));
        let counters = if is_unchanged {
            self.while_idle
        } else {
            self.times.full_reading = now.mono + FULL_READING_EVERY;
            self.reader.counters()?
        };
        // A slow runtime sets the limit seconds after it has made the cgroup, and a resize changes it. It is never
        // removed, so a cgroup that is gone keeps the one that it had.
        let is_limit_due = now.mono >= self.times.limit && (!is_unchanged || self.has_ceiling);
        if is_young || is_limit_due || counters.peak > self.last.peak {
            self.limit = self.reader.limit().or(self.limit);
            self.times.limit = now.mono + CHECK_EVERY;
        }
        if is_check {
            self.times.check = now.mono + CHECK_EVERY;
        }
        Ok(counters)
    }

    /// Whether it should be checked between two readings.
    pub fn is_at_risk(&self, now: Now) -> bool {
        self.is_young(now)
            || self
                .last
                .held()
                .zip(self.limit)
                .is_some_and(|(held, limit)| held >= limit / 10 * if self.has_ceiling { 6 } else { 8 })
    }

    /// Whether a process was killed or the high-water mark rose since the last reading, which is cheap to learn.
    pub fn has_news(&mut self) -> Result<bool, Gone> {
        let [peak, kills] = self.reader.peak_and_kills()?;
        let known = self.last.peak.unwrap_or(0);
        Ok(kills > self.last.killed_processes || peak > Some(known.saturating_add((known / 50).max(1 << 20))))
    }

    pub fn reading(&mut self, counters: Counters, now: Now) -> KernelReading {
        let window =
            self.times.window_start.replace(now.mono).map(|start| now.mono.saturating_sub(start).max(1));
        self.times.last_wall = now.wall.max(self.times.last_wall + 1);
        (self.is_busy, self.while_idle) = (counters.cpu_nanos != self.while_idle.cpu_nanos, counters);
        let mut last = std::mem::replace(&mut self.last, counters);
        let mut rise = |pick: fn(&mut Counters) -> &mut Option<u64>| {
            let (before, after) = (*pick(&mut last), pick(&mut self.last));
            // A counter that went back gives no figure, and counts on from where it is.
            let rise = after.zip(before).and_then(|(after, before)| after.checked_sub(before));
            *after = after.or(before);
            rise
        };
        let cpu = rise(|it| &mut it.cpu_nanos).zip(window);
        let killed = rise(|it| &mut it.killed_processes);
        let is_same_kill = self.times.kill.is_some_and(|time| now.mono < time + SAME_KILL);
        let working_set = counters.usage.zip(counters.inactive_file).map(|(all, it)| all.saturating_sub(it));
        let reading = KernelReading::new(self.times.last_wall, Some(self.run))
            .with(Field::Window, window)
            .with(Field::Cpu, cpu.and_then(|(nanos, window)| Some(nanos.checked_mul(SECOND)? / window)))
            .with(Field::Periods, rise(|it| &mut it.periods))
            .with(Field::ThrottledPeriods, rise(|it| &mut it.throttled_periods))
            .with(Field::Memory, working_set)
            .with(Field::Anon, counters.anon)
            .with(Field::Shmem, counters.shmem)
            .with(Field::Cache, counters.cache)
            .with(Field::Peak, counters.peak)
            .with(Field::OomKills, killed.map(|processes| u64::from(processes > 0 && !is_same_kill)))
            .with(Field::Mapped, counters.mapped)
            .with(Field::CpuStall, rise(|it| &mut it.cpu_stall_micros))
            .with(Field::MemoryStall, rise(|it| &mut it.memory_stall_micros));
        if reading.has_kill() {
            self.times.kill = Some(now.mono);
        }
        reading
    }

    fn is_young(&self, now: Now) -> bool {
        self.times.created.is_some_and(|created| now.mono < created + YOUNG)
    }
}
