//! Follows the containers of one pod. The pod's own cgroup is read in full only when one of them starts, ends or is killed.

use std::sync::Arc;

use podmonitor_cgroup::{ContainerDir, Counters, Gone, PodDir, Reader, Tree};
use podmonitor_recording::kernel::{Field, LimitHit, RunEnd, RunId};

use super::container::Container;
use super::last_reading::{PodCounters, Start};
use super::limits::{self, Highest, LimitState};
use crate::clock::{Now, SECOND};
use crate::store::{PodEntry, SamplerAction};

/// One shortage can kill several containers. Once this long has passed, the next kill is judged apart from it.
const AFTER_KILL: u64 = 5 * SECOND;
/// Files that dead containers left in memory may be deleted.
const LEFTOVER_REFRESH: u64 = 10 * SECOND;
/// Counters count as of one moment if the pod used no more CPU than this while they were read.
const SAME_MOMENT_NANOS: u64 = 200_000;
const ATTEMPTS: usize = 4;

#[derive(Debug)]
pub struct Pod {
    pub dir: PodDir,
    /// The version of its entry in the store, at the last scan.
    pub scanned_version: Option<u64>,
    /// The same at the last reading.
    read_version: u64,
    tree: Arc<Tree>,
    members: Vec<Member>,
    /// Its containers' cgroups are not below its own, whose figures then say nothing of them.
    is_hollow: bool,
    at_last_end: PodCounters,
    leftover: Option<u64>,
    refresh_at: Option<u64>,
    /// While it has several containers and all are idle: its own cgroup, and its CPU time before their last readings.
    while_idle: Option<(Reader, Option<u64>)>,
}

#[derive(Debug)]
struct Member {
    container: Container,
    is_paused: bool,
    at_start: Start,
    limits: LimitState,
    highest: Highest,
}

impl Pod {
    pub fn new(tree: Arc<Tree>, dir: PodDir) -> Self {
        Self {
            dir,
            scanned_version: None,
            read_version: 0,
            tree,
            members: Vec::new(),
            is_hollow: false,
            at_last_end: PodCounters::default(),
            leftover: None,
            refresh_at: None,
            while_idle: None,
        }
    }

    pub fn containers(&self) -> impl Iterator<Item = &ContainerDir> {
        self.members.iter().map(|member| &member.container.dir)
    }

    pub fn containers_being_read(&self) -> usize {
        self.members.iter().filter(|member| !member.is_paused).count()
    }

    pub fn is_at_risk(&self, now: Now) -> bool {
        self.members.iter().any(|member| !member.is_paused && member.container.is_at_risk(now))
    }

    /// `created` is when their cgroups were made, or `None` if they were there before the agent.
    pub fn add(&mut self, dirs: Vec<ContainerDir>, created: Option<Now>, entry: &mut PodEntry, now: Now) {
        let first_new = self.members.len();
        // A member takes over a kilobyte, and most pods have two.
        self.members.reserve_exact(dirs.len());
        for (run, dir) in dirs.into_iter().filter_map(|dir| Some((RunId::parse(&dir.id)?, dir))) {
            if !entry.has_run(run) {
                entry.begin_run(run, created.is_some(), now);
                self.is_hollow |= !dir.path.starts_with(&self.dir.path);
                let reader = Reader::new(Arc::clone(&self.tree), dir.path.clone());
                self.members.push(Member {
                    container: Container::new(dir, run, reader, created),
                    is_paused: false,
                    at_start: Start::default(),
                    limits: LimitState::default(),
                    highest: Highest::default(),
                });
            }
        }
        if first_new == self.members.len() {
            return;
        }
        let mut at_start = self.read_pod();
        let hits = at_start.pod.hits;
        // On cgroup v1 the runtime may not have made its CPU cgroup yet.
        for (_, counters) in at_start.containers.iter_mut().skip(first_new).filter(|_| created.is_some()) {
            counters.cpu_nanos.get_or_insert(0);
        }
        // A new container that is gone already has left its figures in the pod's, and they are still its own.
        if at_start.containers.iter().any(|(_, counters)| counters.usage.is_none()) && created.is_some() {
            at_start = self.at_last_end.clone();
        } else {
            self.at_last_end.clone_from(&at_start);
        }
        self.note_leftover(&at_start, now);
        for member in &mut self.members[first_new..] {
            member.set_baseline(Counters { hits, ..at_start.pod }, created.is_none());
            member.at_start = Start::of(&at_start);
        }
    }

    /// Reads every container.
    pub fn read_all(&mut self, entry: &mut PodEntry, now: Now) {
        let is_idle = self.is_idle();
        let is_known = std::mem::replace(&mut self.read_version, entry.version) == entry.version;
        for index in (0..self.members.len()).rev() {
            let member = &mut self.members[index];
            // Only a new status can give it a name.
            if member.is_paused && is_known {
                continue;
            }
            let sampler_action = entry.sampler_action(member.container.run, now);
            member.is_paused = sampler_action == SamplerAction::Skip;
            member.container.has_ceiling = entry.ceilings.is_some();
            match sampler_action {
                SamplerAction::Skip => member.container.pause(),
                SamplerAction::Read => self.read(index, is_idle, entry, now),
                SamplerAction::Finish => self.finish(index, entry, now),
            }
        }
        // This comes last, or a kill since the last reading would be judged against counters that already hold it.
        if self.refresh_at.take_if(|time| *time <= now.mono).is_some() {
            let counters = self.read_pod();
            self.note_leftover(&counters, now);
            self.members.iter_mut().for_each(|it| it.set_baseline(counters.pod, true));
        }
    }

    /// Reads the containers that are close to their limits or new, if something has happened to them.
    pub fn read_those_at_risk(&mut self, entry: &mut PodEntry, now: Now) {
        for index in (0..self.members.len()).rev() {
            let container = &mut self.members[index].container;
            if container.is_at_risk(now) && container.has_news() != Ok(false) {
                self.read(index, false, entry, now);
            }
        }
    }

    /// On cgroup v2 this is the last chance to read a container whose processes have ended.
    pub fn processes_changed(&mut self, dir: &ContainerDir, entry: &mut PodEntry, now: Now) {
        let Some(index) = self.position(dir).filter(|index| !self.members[*index].is_paused) else { return };
        let container = &mut self.members[index].container;
        // A new cgroup is also empty, until its first process is put in it.
        if container.reader.is_empty() && container.reader.cpu_nanos() != Ok(Some(0)) {
            self.finish(index, entry, now);
        }
    }

    pub fn remove(&mut self, dir: &ContainerDir, entry: &mut PodEntry, now: Now) {
        if let Some(index) = self.position(dir) {
            self.finish(index, entry, now);
        }
    }

    fn position(&self, dir: &ContainerDir) -> Option<usize> {
        self.containers().position(|known| known == dir)
    }

    /// Whether none of several containers has run since its last reading, which one file tells for all.
    fn is_idle(&mut self) -> bool {
        let is_busy = self.members.iter().any(|it| it.container.is_busy && !it.is_paused);
        if is_busy || self.containers_being_read() < 2 {
            self.while_idle.iter_mut().for_each(|(_, cpu_nanos)| *cpu_nanos = None);
            return false;
        }
        self.while_idle = self.while_idle.take().or_else(|| Some((self.reader()?, None)));
        self.while_idle.as_mut().is_some_and(|(reader, cpu_nanos)| {
            let before = std::mem::replace(cpu_nanos, reader.cpu_nanos().ok().flatten());
            before.is_some() && before == *cpu_nanos
        })
    }

    fn read(&mut self, index: usize, is_idle: bool, entry: &mut PodEntry, now: Now) {
        let Ok(counters) = self.members[index].container.counters(is_idle, now) else {
            return self.finish(index, entry, now);
        };
        let mut reading = self.members[index].container.reading(counters, now);
        if reading.has_kill() {
            reading.limit_hit = self.limit_hit(index, counters, now);
        }
        self.members[index].highest.note(&counters);
        entry.add(&reading.with(Field::Leftover, self.leftover), counters.killed_processes, now);
    }

    /// Takes a container's last reading, from its own cgroup if that is still there.
    fn finish(&mut self, index: usize, entry: &mut PodEntry, now: Now) {
        let own =
            self.members[index].container.reader.counters().and_then(|it| it.usage.map(|_| it).ok_or(Gone));
        let mut at_end = self.read_pod();
        let member = &self.members[index];
        at_end.containers.retain(|(run, _)| *run != member.container.run);
        let infer = |Gone| member.at_start.final_counters(&member.container.last, &self.at_last_end, &at_end);
        let (counters, end) = own.map_or_else(infer, |it| (it, RunEnd::Read));

        let limit_hit = self.limit_hit(index, counters, now);
        let mut container = self.members.remove(index).container;
        let mut reading = container.reading(counters, now);
        reading.limit_hit = limit_hit.filter(|_| reading.get(Field::OomKills) != Some(0));
        reading.end = Some(end);
        entry.add(&reading.with(Field::Leftover, self.leftover), counters.killed_processes, now);

        // If its peak is not known, it may have been all of the pod's.
        let peak = if end == RunEnd::Read { counters.peak } else { at_end.pod.peak };
        for Member { at_start, .. } in &mut self.members {
            at_start.ended_peaks = at_start.ended_peaks.saturating_add(peak.unwrap_or(u64::MAX));
        }
        self.note_leftover(&at_end, now);
        self.at_last_end = at_end;
    }

    fn limit_hit(&mut self, index: usize, counters: Counters, now: Now) -> Option<LimitHit> {
        let pod = self.reader().map(|mut pod| pod.all_counters()).unwrap_or_default();
        let of_pod = self.members.iter().fold(Highest::default(), |sum, member| sum.plus(member.highest));
        let member = &mut self.members[index];
        let mut own = member.container.reader.with_limit(counters);
        own.limit = own.limit.or(member.container.limit);
        self.refresh_at = Some(now.mono + AFTER_KILL);
        limits::limit_hit(&member.limits, &LimitState { own, pod }, member.highest, of_pod)
    }

    fn note_leftover(&mut self, counters: &PodCounters, now: Now) {
        self.leftover = counters.unclaimed(|it| it.shmem).or(self.leftover);
        if self.leftover > Some(0) {
            self.refresh_at.get_or_insert(now.mono + LEFTOVER_REFRESH);
        }
    }

    /// The containers are read first, so that what they use meanwhile cannot make the pod's share negative. If the
    /// agent was held up in between, it would count as a dead container's, so then all is read again.
    fn read_pod(&mut self) -> PodCounters {
        let (mut pod, mut counters) = (self.reader(), PodCounters::default());
        for _ in 0..ATTEMPTS {
            let before = pod.as_mut().and_then(|pod| pod.cpu_nanos().ok()?);
            let containers = self.members.iter_mut().map(|Member { container, .. }| {
                container.reader.retry_missing();
                (container.run, container.reader.counters().unwrap_or_default())
            });
            counters.containers = containers.collect();
            counters.pod = pod.as_mut().map(Reader::all_counters).unwrap_or_default();
            if counters.pod.cpu_nanos <= before.map(|nanos| nanos.saturating_add(SAME_MOMENT_NANOS)) {
                break;
            }
        }
        counters
    }

    fn reader(&self) -> Option<Reader> {
        (!self.is_hollow).then(|| Reader::new(Arc::clone(&self.tree), self.dir.path.clone()))
    }
}

impl Member {
    /// Kills from now on are judged against these counters. Those of a new container start at zero.
    fn set_baseline(&mut self, pod: Counters, has_history: bool) {
        let own = if has_history { self.container.reader.all_counters() } else { Counters::default() };
        self.limits = LimitState { own, pod };
    }
}
