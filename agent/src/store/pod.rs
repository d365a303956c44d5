//! One pod's runs, and the names that its status gives them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use podmonitor_analysis::Ending;
use podmonitor_analysis::kernel::Life;
use podmonitor_client::pod::Pod;
use podmonitor_recording::kernel::{Field, KernelReading, Ring, RunId};

use crate::clock::{Now, SECOND};

/// How long a pod's status may take to name a container that started with those that it does name.
const NAMING_DELAY: u64 = 10 * SECOND;
/// More kills than this wait only while the API server is down, and the bounds on incidents would skip them.
const MOST_WAITING_KILLS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct PodNames {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub has_ended: bool,
    pub is_deleted: bool,
    /// If a run is here twice, the first counts.
    pub runs: Vec<(RunId, RunName)>,
    /// As last seen, with only the metadata that a cause needs.
    pub pod: Arc<Pod>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunName {
    pub container: String,
    pub has_terminated: bool,
    pub was_oom_killed: bool,
}

#[derive(Debug)]
pub struct Run {
    pub id: RunId,
    pub name: Option<RunName>,
    pub ring: Ring,
    pub life: Life,
    /// While a leak is suspected.
    pub time_to_limit: Option<Duration>,
    pub found_at: u64,
    pub ended_at: Option<u64>,
    /// The agent has read it since its cgroup was created.
    pub has_start: bool,
    /// It came first in its pod, or no status has named it. It is expected to stay without a name.
    pub may_be_sandbox: bool,
    totals: Totals,
    /// The high-water mark and the memory without cache, as of their last notable rise.
    levels: Option<[u64; 2]>,
}

/// An OOM kill in a container that had not ended yet.
#[derive(Clone, Copy, Debug)]
pub struct Kill {
    pub run: RunId,
    /// The time of its reading.
    pub millis: i64,
    /// The kernel's count of killed processes, which a restart of the agent does not change.
    pub number: u64,
}

/// The counters of a container, since the agent started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub periods: u64,
    pub throttled_periods: u64,
    pub oom_kills: u64,
}

/// What the sampler should do about a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplerAction {
    Read,
    /// It is the pod's pause container.
    Skip,
    /// It has terminated, though its cgroup is still there.
    Finish,
}

#[derive(Debug, Default)]
pub struct PodEntry {
    pub names: Option<PodNames>,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// It rises with each change that a stream should pass on at once.
    pub version: u64,
    /// When a container's memory last rose notably, until its profile has taken that in.
    pub rose_at: Option<u64>,
    kills: Vec<Kill>,
    /// Containers' deaths, on their way into the workload's profile.
    failures: Vec<(String, Ending)>,
    /// The totals of the runs that were dropped, so that a counter never falls.
    dropped: BTreeMap<String, Totals>,
}

impl PodEntry {
    pub fn set_names(&mut self, names: PodNames) {
        for run in &mut self.runs {
            run.name = name_of(&names, run.id).or(run.name.take());
        }
        (self.names, self.version) = (Some(names), self.version + 1);
    }

    pub fn has_run(&self, id: RunId) -> bool {
        self.runs.iter().any(|run| run.id == id)
    }

    pub fn begin_run(&mut self, id: RunId, has_start: bool, now: Now) {
        self.runs.reserve_exact(1);
        self.runs.push(Run {
            id,
            name: self.names.as_ref().and_then(|names| name_of(names, id)),
            ring: Ring::default(),
            life: Life::default(),
            time_to_limit: None,
            found_at: now.mono,
            ended_at: None,
            has_start,
            may_be_sandbox: self.runs.is_empty(),
            totals: Totals::default(),
            levels: has_start.then_some([0; 2]),
        });
    }

    pub fn add(&mut self, reading: &KernelReading, now: Now) {
        let Some(run) = self.runs.iter_mut().rfind(|run| Some(run.id) == reading.run) else { return };
        run.ring.push(reading);
        run.life.push(reading);
        if run.has_risen(reading) {
            self.rose_at = Some(now.mono);
        }
        run.ended_at = reading.end.map(|_| now.mono);
        let [periods, throttled_periods, oom_kills] =
            [Field::Periods, Field::ThrottledPeriods, Field::OomKills]
                .map(|field| reading.get(field).unwrap_or(0));
        run.totals.add(Totals { periods, throttled_periods, oom_kills });
        self.version += u64::from(reading.has_kill() || reading.end.is_some());
    }

    pub fn note_kill(&mut self, kill: Kill) {
        self.kills.extend((self.kills.len() < MOST_WAITING_KILLS).then_some(kill));
    }

    pub fn note_failure(&mut self, container: &str, ending: &Ending) {
        self.failures.retain(|(name, known)| name != container || known.cause() != ending.cause());
        self.failures.push((container.to_owned(), ending.clone()));
    }

    pub fn take_failures(&mut self) -> Vec<(String, Ending)> {
        std::mem::take(&mut self.failures)
    }

    /// Gives each kill once, with its container's name, as soon as that is known.
    pub fn take_kills(&mut self) -> Vec<(Kill, String)> {
        let mut named = Vec::new();
        self.kills.retain(|kill| {
            let Some(run) = self.runs.iter().find(|run| run.id == kill.run) else { return false };
            named.extend(run.container().map(|name| (*kill, name.to_owned())));
            run.name.is_none()
        });
        named
    }

    pub fn sampler_action(&mut self, id: RunId, now: Now) -> SamplerAction {
        let last_named = self.runs.iter().filter(|run| run.name.is_some()).map(|run| run.found_at).max();
        match self.runs.iter_mut().rfind(|run| run.id == id) {
            Some(Run { name: Some(name), .. }) if name.has_terminated => SamplerAction::Finish,
            Some(run @ Run { name: None, .. })
                if Some(run.found_at) <= last_named && now.mono > run.found_at + NAMING_DELAY =>
            {
                (run.ring, run.has_start, run.may_be_sandbox) = (Ring::default(), false, true);
                SamplerAction::Skip
            }
            _ => SamplerAction::Read,
        }
    }

    pub(super) fn has_final_status(&self) -> bool {
        self.names.as_ref().is_some_and(|names| names.has_ended || names.is_deleted)
    }

    /// Whether no run of it that has a name will get another reading.
    pub fn is_over(&self) -> bool {
        self.has_final_status() && self.runs.iter().all(|run| run.name.is_none() || run.ended_at.is_some())
    }

    pub fn totals(&self, container: &str) -> Totals {
        let mut totals = self.dropped.get(container).copied().unwrap_or_default();
        self.runs
            .iter()
            .filter(|run| run.container() == Some(container))
            .for_each(|run| totals.add(run.totals()));
        totals
    }

    /// Drops the runs for which `should_drop` holds, and returns them.
    pub(super) fn drop_runs(&mut self, should_drop: impl Fn(&Run) -> bool) -> Vec<Run> {
        let runs: Vec<_> = self.runs.extract_if(.., |run| should_drop(run)).collect();
        for (run, container) in runs.iter().filter_map(|run| Some((run, run.container()?))) {
            self.dropped.entry(container.to_owned()).or_default().add(run.totals());
        }
        runs
    }
}

fn name_of(names: &PodNames, id: RunId) -> Option<RunName> {
    names.runs.iter().find(|(known, _)| *known == id).map(|(_, name)| name.clone())
}

impl Run {
    /// A cheap sign that its peak may be clearly higher.
    fn has_risen(&mut self, reading: &KernelReading) -> bool {
        let [mark, anon, shmem] =
            [Field::Peak, Field::Anon, Field::Shmem].map(|it| reading.get(it).unwrap_or(0));
        let new = [mark, anon.saturating_add(shmem)];
        let mut has_risen = false;
        for (level, new) in self.levels.get_or_insert(new).iter_mut().zip(new) {
            if new.saturating_sub(*level) > (*level / 50).max(1 << 20) {
                (*level, has_risen) = (new, true);
            }
        }
        has_risen
    }

    pub fn container(&self) -> Option<&str> {
        Some(&self.name.as_ref()?.container)
    }

    /// Its last 15 minutes in full, after a summary of the time before.
    pub fn whole_life(&self) -> Vec<KernelReading> {
        self.life.followed_by(self.ring.after(i64::MIN))
    }

    /// On cgroup v1 a container's last kill is often known only from the pod's status.
    pub fn totals(&self) -> Totals {
        let reported = self.name.as_ref().is_some_and(|name| name.was_oom_killed);
        Totals { oom_kills: self.totals.oom_kills.max(reported.into()), ..self.totals }
    }
}

impl Totals {
    fn add(&mut self, other: Self) {
        self.periods += other.periods;
        self.throttled_periods += other.throttled_periods;
        self.oom_kills += other.oom_kills;
    }
}
