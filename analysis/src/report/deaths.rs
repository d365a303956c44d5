//! The deaths in a report, with repeats grouped.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use serde::Serialize;

use crate::cause::{Cause, Diagnosis, EndId, Ending};
use crate::readings::Key;
use crate::timeline::WorkloadName;
use crate::usage::Container;
use crate::wording::{count, time};

/// An end of a container, other than finishing by itself with exit code 0, or an OOM kill that it outlived.
#[derive(Clone, Debug, Serialize)]
pub struct Death {
    #[serde(flatten)]
    pub key: Key,
    #[serde(skip)]
    pub workload: WorkloadName,
    pub time: Timestamp,
    #[serde(skip)]
    pub started_at: Option<Timestamp>,
    /// `None` if the container lived on or was lost with its node, or no status told of the end.
    pub exit_code: Option<i32>,
    #[serde(skip)]
    pub memory_limit: Option<Bytes>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// The deaths of one container of one workload that have the same cause.
#[derive(Clone, Debug)]
pub struct Repeats {
    pub latest: Death,
    /// Oldest first.
    pub earlier: Vec<Death>,
    /// Further ones that were only counted.
    pub unlisted: usize,
}

impl Death {
    /// `None` for a container that finished by itself.
    pub fn new(key: &Key, workload: &WorkloadName, end: &Ending) -> Option<Self> {
        let Ending { time, started_at, exit_code, memory_limit_bytes: memory_limit, .. } = *end;
        let diagnosis = end.diagnosis.clone()?;
        Some(Self {
            key: key.clone(),
            workload: workload.clone(),
            time,
            started_at,
            exit_code,
            memory_limit,
            diagnosis,
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let id = |it: &Self| EndId::new(it.time, it.started_at, it.exit_code, Some(it.diagnosis.cause));
        self.key == other.key && id(self).matches(id(other))
    }

    /// Deaths that have this in common are repeats of one another.
    pub fn kind(&self) -> (&WorkloadName, &str, Cause) {
        (&self.workload, &self.key.container, self.diagnosis.cause)
    }
}

pub fn of(containers: &[Container<'_>]) -> impl Iterator<Item = Death> {
    containers
        .iter()
        .flat_map(|it| it.endings().filter_map(|end| Death::new(&it.key, &it.timeline.workload, end)))
}

/// The worst cause comes first, and then the most frequent.
pub fn grouped(deaths: impl IntoIterator<Item = Death>) -> Vec<Repeats> {
    let mut deaths = Vec::from_iter(deaths);
    deaths.sort_by(|a, b| (a.kind(), a.time).cmp(&(b.kind(), b.time)));
    let repeats = deaths.chunk_by(|a, b| a.kind() == b.kind()).filter_map(<[_]>::split_last);
    let repeats = repeats.map(|(latest, earlier)| Repeats {
        latest: latest.clone(),
        earlier: earlier.to_vec(),
        unlisted: 0,
    });
    let mut all: Vec<_> = repeats.collect();
    all.sort_by_key(|it| (it.latest.diagnosis.cause, Reverse((it.earlier.len(), it.latest.time))));
    all
}

impl Repeats {
    pub fn all(&self) -> impl Iterator<Item = &Death> {
        self.earlier.iter().chain([&self.latest])
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Death> {
        self.earlier.iter_mut().chain([&mut self.latest])
    }

    pub fn count(&self) -> usize {
        self.earlier.len() + 1 + self.unlisted
    }

    /// Such as `3 more times since …, in 2 pods`.
    pub fn before(&self) -> Option<String> {
        let Some(since) = self.earlier.first().map(|first| time(first.time)) else {
            return (self.unlisted > 0).then(|| count(self.unlisted, "more time"));
        };
        let pods = self.all().map(|death| &death.key.pod).collect::<BTreeSet<_>>().len();
        let in_all = if self.unlisted == 0 { "in all" } else { "or more" };
        let pods = if pods > 1 { format!(", in {pods} pods {in_all}") } else { String::new() };
        Some(format!("{} since {since}{pods}", count(self.count() - 1, "more time")))
    }
}
