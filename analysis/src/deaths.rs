//! The deaths in a report, with repeats grouped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::cause::Diagnosis;
use crate::container::Container;
use crate::history::Ending;
use crate::series::Key;
use crate::wording::{count, time};

/// An end of a container, other than finishing by itself with exit code 0, or an OOM kill that it outlived.
#[derive(Clone, Copy, Debug)]
pub struct Death<'a> {
    pub key: &'a Key,
    pub ending: &'a Ending,
    pub diagnosis: &'a Diagnosis,
}

/// The deaths of one container of one workload that have the same cause.
#[derive(Debug)]
pub struct Repeats<'a> {
    pub latest: Death<'a>,
    /// Oldest first.
    pub earlier: Vec<Death<'a>>,
}

/// The worst cause comes first, and then the most frequent.
pub fn grouped<'a>(containers: &'a [Container<'_>], wanted: impl Fn(&Death<'_>) -> bool) -> Vec<Repeats<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for container @ Container { key, history, .. } in containers {
        let deaths = container
            .endings()
            .filter_map(|ending| Some(Death { key, ending, diagnosis: ending.diagnosis.as_ref()? }));
        for death in deaths.filter(&wanted) {
            groups.entry((&history.workload, &key.container, death.diagnosis.cause)).or_default().push(death);
        }
    }
    let repeats = groups.into_values().filter_map(|mut earlier| {
        earlier.sort_by_key(|death| death.ending.time);
        Some(Repeats { latest: earlier.pop()?, earlier })
    });
    let mut all: Vec<_> = repeats.collect();
    all.sort_by_key(|it| (it.latest.diagnosis.cause, Reverse((it.earlier.len(), it.latest.ending.time))));
    all
}

impl<'a> Repeats<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Death<'a>> {
        self.earlier.iter().chain([&self.latest])
    }

    /// Such as `3 more times since …, in 2 pods`.
    pub fn before(&self) -> Option<String> {
        let since = time(self.earlier.first()?.ending.time);
        let pods = self.all().map(|death| &death.key.pod).collect::<BTreeSet<_>>().len();
        let pods = if pods > 1 { format!(", in {pods} pods in all") } else { String::new() };
        Some(format!("{} since {since}{pods}", count(self.earlier.len(), "more time")))
    }
}
