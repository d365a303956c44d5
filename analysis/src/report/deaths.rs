//! The deaths in a report, with repeats grouped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::cause::{Diagnosis, Ending};
use crate::readings::series::Key;
use crate::timeline::WorkloadName;
use crate::usage::container::Container;
use crate::wording::{count, time};

/// An end of a container, other than finishing by itself with exit code 0, or an OOM kill that it outlived.
#[derive(Clone, Copy, Debug)]
pub struct Death<'a> {
    pub key: &'a Key,
    pub workload: &'a WorkloadName,
    pub time: Timestamp,
    pub started_at: Option<Timestamp>,
    /// `None` if the container lived on, or was lost with its node.
    pub exit_code: Option<i32>,
    pub diagnosis: &'a Diagnosis,
}

/// The deaths of one container of one workload that have the same cause.
#[derive(Debug)]
pub struct Repeats<'a> {
    pub latest: Death<'a>,
    /// Oldest first.
    pub earlier: Vec<Death<'a>>,
    /// Further ones that were only counted.
    pub unlisted: usize,
}

impl<'a> Death<'a> {
    /// `None` for a container that finished by itself.
    pub fn new(key: &'a Key, workload: &'a WorkloadName, end: &'a Ending) -> Option<Self> {
        let Ending { time, started_at, exit_code, .. } = *end;
        Some(Self { key, workload, time, started_at, exit_code, diagnosis: end.diagnosis.as_ref()? })
    }
}

pub fn of<'a>(containers: &'a [Container<'_>]) -> impl Iterator<Item = Death<'a>> {
    containers
        .iter()
        .flat_map(|it| it.endings().filter_map(|end| Death::new(&it.key, &it.timeline.workload, end)))
}

/// The worst cause comes first, and then the most frequent.
pub fn grouped<'a>(deaths: impl IntoIterator<Item = Death<'a>>) -> Vec<Repeats<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for death in deaths {
        groups.entry((death.workload, &death.key.container, death.diagnosis.cause)).or_default().push(death);
    }
    let repeats = groups.into_values().filter_map(|mut earlier| {
        earlier.sort_by_key(|death| death.time);
        Some(Repeats { latest: earlier.pop()?, earlier, unlisted: 0 })
    });
    let mut all: Vec<_> = repeats.collect();
    all.sort_by_key(|it| (it.latest.diagnosis.cause, Reverse((it.earlier.len(), it.latest.time))));
    all
}

impl<'a> Repeats<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Death<'a>> {
        self.earlier.iter().chain([&self.latest])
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
