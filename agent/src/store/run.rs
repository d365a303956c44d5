//! One run of a container: its readings, what its pod's status says of it, and how far each task has got with it.

use std::time::Duration;

use podmonitor_analysis::kernel::{Digester, Life};
use podmonitor_analysis::program::Processes;
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::OOM_KILLED;
use podmonitor_recording::kernel::{Field, KernelReading, Ring, RunId};
use podmonitor_recording::program::Program;

#[derive(Debug)]
pub struct Run {
    pub id: RunId,
    /// `None` until a status names it.
    pub container: Option<String>,
    pub ring: Ring,
    pub life: Life,
    pub processes: Processes,
    pub found_at: u64,
    pub ended_at: Option<u64>,
    /// The agent has read it since its cgroup was created.
    pub has_start: bool,
    /// It came first in its pod, or no status has named it. It is expected to stay without a name.
    pub may_be_sandbox: bool,
    pub progress: Progress,
}

#[derive(Debug, Default)]
pub struct Progress {
    pub totals: Totals,
    /// Its memory without cache, at the last reading.
    pub held: u64,
    /// The pod's status shows its end.
    pub has_terminated: bool,
    was_oom_killed: bool,
    /// The OOM kills that wait for an incident: the time of each one's reading, and the kernel's count of killed
    /// processes, which a restart of the agent does not change.
    pub kills: Vec<(i64, u64)>,
    /// The high-water mark and the memory without cache, as of their last notable rise.
    levels: Option<[u64; 2]>,
    /// When its memory last rose, and when to see whether it has levelled off since.
    pub settling: Option<(u64, u64)>,
    pub digester: Digester,
    /// Its profile counts it as a run that completed.
    pub is_counted: bool,
    pub checks: Checks,
    pub last_look: Option<Look>,
}

/// How it was when its processes were read.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub at: u64,
    pub held: u64,
    /// The most that it held at any look.
    pub highest: u64,
    pub kills: u64,
}

/// When it is next checked for trouble, and what the last checks found.
#[derive(Debug, Default)]
pub struct Checks {
    pub leak: u64,
    pub throttling: u64,
    pub throttled_periods: u64,
    /// While a leak is suspected.
    pub time_to_limit: Option<Duration>,
}

/// The counters of a container, since the agent started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub periods: u64,
    pub throttled_periods: u64,
    pub oom_kills: u64,
}

impl Run {
    /// It keeps what it has learned, once the status no longer shows it.
    pub(super) fn learn_from(&mut self, pod: &Pod) {
        // The ends come first, since the status also keeps the ID of a container that waits to be restarted.
        if let Some((name, end)) = pod.ends().find(|(_, end)| end.run() == Some(self.id)) {
            self.container = Some(name.to_owned());
            self.progress.has_terminated = true;
            self.progress.was_oom_killed = end.reason == OOM_KILLED;
        } else if let Some(status) =
            pod.statuses().find(|it| it.container_id.as_deref().and_then(RunId::parse) == Some(self.id))
        {
            self.container = Some(status.name.clone());
            self.progress.has_terminated = false;
        }
    }

    /// A cheap sign that its peak may be clearly higher.
    pub(super) fn has_risen(&mut self, reading: &KernelReading) -> bool {
        let get = |field| reading.get(field).unwrap_or(0);
        self.progress.held = get(Field::Anon).saturating_add(get(Field::Shmem));
        let new = [get(Field::Peak), self.progress.held];
        let levels = self.progress.levels.get_or_insert(if self.has_start { [0; 2] } else { new });
        let mut has_risen = false;
        for (level, new) in levels.iter_mut().zip(new) {
            if new.saturating_sub(*level) > (*level / 50).max(1 << 20) {
                (*level, has_risen) = (new, true);
            }
        }
        has_risen
    }

    /// `None` if its processes are unknown.
    pub fn program(&self, pod: &Pod) -> Option<Program> {
        self.processes.program_with(pod.program_of(self.container.as_ref()?))
    }

    /// The program whose heap or cache may be what grows.
    pub fn likely_program(&self, pod: &Pod) -> Option<Program> {
        let name = self.container.as_ref()?;
        self.processes.program_that_counts(pod.program_of(name), pod.memory_limit(name))
    }

    /// Its last 15 minutes in full, after a summary of the time before.
    pub fn whole_life(&self) -> Vec<KernelReading> {
        self.life.followed_by(self.ring.after(i64::MIN))
    }

    /// On cgroup v1 a container's last kill is often known only from the pod's status.
    pub(super) fn add_totals_to(&self, sum: &mut Totals) {
        let own = self.progress.totals;
        sum.periods += own.periods;
        sum.throttled_periods += own.throttled_periods;
        sum.oom_kills += own.oom_kills.max(self.progress.was_oom_killed.into());
    }
}
