//! All that `why` has to say, in whichever format.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZero;

use jiff::Timestamp;
use podmonitor_analysis::Key;
use podmonitor_analysis::cause::{Cause, Diagnosis};
use podmonitor_analysis::report::Finding;
use podmonitor_analysis::report::deaths::{self, Death, Repeats};
use podmonitor_analysis::wording::{duration, time};
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use super::history;
use super::incidents::Incident;
use super::obstacles::Obstacle;
use crate::args::subject::Subject;
use crate::render::table::{Row, Table};

/// Further groups of deaths have only their row in the table.
pub const MOST_EXPLAINED: usize = 10;
pub const MOST_ROWS: usize = 50;
const HEADINGS: &[&str] = &["NAMESPACE", "CONTAINER", "CAUSE", "DEATHS", "LAST"];

#[derive(Default)]
pub struct Answer<'a> {
    pub subject: Option<&'a Subject>,
    /// Where it looked, such as `in namespace shop`.
    pub scope: String,
    /// What a suggested command needs to look there too.
    pub flags: String,
    /// It is about several namespaces, so it names them.
    pub has_namespaces: bool,
    pub obstacles: Vec<Obstacle>,
    /// The worst first.
    pub groups: Vec<Group<'a>>,
    pub living: Vec<Warning>,
    pub notes: Vec<String>,
    pub now: Timestamp,
}

pub struct Group<'a> {
    pub deaths: Repeats,
    /// Of the latest death.
    pub incident: Option<&'a Incident>,
    /// The earliest that this container of the workload has with this cause, in any pod.
    pub first_incident: Option<&'a Incident>,
    pub history: Vec<String>,
    /// The lines of its log that tell of the error which ended it.
    pub error: Vec<String>,
    /// The last lines before the latest death.
    pub log: Vec<String>,
    /// For an OOM kill that has no incident, the deaths of that container which the agent was counting then.
    explained_by: Option<&'a Incident>,
}

/// What the agent has said of a container that still runs.
#[derive(Serialize)]
pub struct Warning {
    #[serde(flatten)]
    pub key: Key,
    pub time: Timestamp,
    pub reason: String,
    pub message: String,
    pub remedy: &'static str,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    obstacles: &'a [Obstacle],
    deaths: Vec<Listed>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [Warning],
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    death: Death,
    /// Further deaths like it, which the agents only counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted: Option<NonZero<usize>>,
}

impl<'a> Answer<'a> {
    pub fn new(subject: Option<&'a Subject>, deaths: Vec<Death>, incidents: &'a [Incident]) -> Self {
        let groups =
            deaths::grouped(deaths).into_iter().map(|deaths| Group::new(deaths, incidents)).collect();
        Self { subject, groups, now: Timestamp::now(), ..Self::default() }
    }

    /// For when logs have changed causes: groups that now have the same one are joined, and the worst come first again.
    pub fn regroup(&mut self, incidents: &'a [Incident]) {
        let mut places = BTreeMap::new();
        for mut group in std::mem::take(&mut self.groups) {
            let (workload, container, cause) = group.deaths.latest.kind();
            let place =
                *places.entry((workload.clone(), container.to_owned(), cause)).or_insert(self.groups.len());
            let Some(known) = self.groups.get_mut(place) else {
                self.groups.push(group);
                continue;
            };
            if group.deaths.latest.time > known.deaths.latest.time {
                std::mem::swap(known, &mut group);
            }
            let mut deaths = known.deaths.clone();
            deaths.earlier.extend(group.deaths.all().cloned());
            deaths.earlier.sort_by_key(|death| death.time);
            *known =
                Group { error: known.error.clone(), log: known.log.clone(), ..Group::new(deaths, incidents) };
        }
        self.groups.sort_by_key(|group| group.deaths.latest.diagnosis.cause);
    }

    pub fn json(&self) -> impl Serialize {
        let mut deaths = Vec::new();
        for Group { deaths: Repeats { latest, earlier, unlisted }, error, log, .. } in &self.groups {
            let mut death = latest.clone();
            death.diagnosis.evidence.extend(error.iter().map(|line| format!("The error in its log: {line}")));
            death
                .diagnosis
                .evidence
                .extend(log.iter().map(|line| format!("Near the end of its log: {line}")));
            deaths.push(Listed { death, unlisted: NonZero::new(*unlisted) });
            deaths.extend(earlier.iter().rev().map(|it| Listed { death: it.clone(), unlisted: None }));
        }
        deaths.sort_by_key(|it| Reverse(it.death.time));
        Json { obstacles: &self.obstacles, deaths, warnings: &self.living }
    }

    /// Such as `pod web`.
    pub fn subject_name(&self) -> Option<String> {
        Some(match self.subject? {
            Subject::Pod(name) => format!("pod {name}"),
            Subject::Workload(workload) => workload.to_string(),
        })
    }

    pub fn nothing_died(&self) -> String {
        let of = if let Some(Subject::Workload(_)) = self.subject { "the pods of " } else { "" };
        let place = self.subject_name().map_or(self.scope.clone(), |name| format!("in {of}{name}"));
        format!("No death is known {place}.")
    }

    /// Such as `web/app`, or `web/app in shop`.
    pub fn name(&self, key: &Key) -> String {
        self.placed(key, &key.namespace)
    }

    pub fn headline(&self, obstacle: &Obstacle) -> String {
        format!("{} {}.", self.placed(&obstacle.workload, &obstacle.workload.namespace), obstacle.summary())
    }

    fn placed(&self, name: &impl Display, namespace: &str) -> String {
        if self.has_namespaces { format!("{name} in {namespace}") } else { name.to_string() }
    }

    /// Of the group's latest death. `when` follows the summary.
    pub fn finding(&self, group: &Group<'_>, when: &str) -> Finding {
        let (key, diagnosis) = (&group.deaths.latest.key, group.diagnosis());
        let sentence = format!("{} {}{when}.", self.name(key), diagnosis.summary());
        Finding { sentence, key: Some(key.clone()), diagnosis: Some(diagnosis), before: None }
    }

    pub fn ago(&self, time: Timestamp) -> String {
        format!("{} ago", duration(elapsed(time, self.now)))
    }

    /// A row for each of the worst groups. `when` words the time of its latest death.
    pub fn overview(&self, when: impl Fn(Timestamp) -> String) -> Table {
        let rows = self.groups.iter().take(MOST_ROWS).enumerate().map(|(index, Group { deaths, .. })| {
            let (latest, diagnosis) = (&deaths.latest, &deaths.latest.diagnosis);
            let probably =
                if diagnosis.certain || diagnosis.cause == Cause::Unknown { "" } else { ", probably" };
            let cause = format!("{}{probably}", diagnosis.cause);
            let namespace = self.has_namespaces.then(|| latest.key.namespace.clone());
            let cells = namespace.into_iter().chain([
                latest.key.to_string(),
                cause,
                deaths.count().to_string(),
                when(latest.time),
            ]);
            Row { anchor: Some(format!("death-{index}")), cells: cells.collect(), ..Row::default() }
        });
        let left_out = usize::from(!self.has_namespaces);
        Table::new(&HEADINGS[left_out..], 3 - left_out, rows)
    }
}

impl<'a> Group<'a> {
    fn new(mut deaths: Repeats, incidents: &'a [Incident]) -> Self {
        let Death { workload, key, time, diagnosis, .. } = &deaths.latest;
        let is_related =
            |it: &&Incident| it.death.workload == *workload && it.death.key.container == key.container;
        let related: Vec<_> = incidents.iter().filter(is_related).collect();
        let incident = related.iter().copied().find(|it| it.death.is_same(&deaths.latest));
        let is_vague = incident.is_none()
            && diagnosis.cause.is_oom_kill()
            && (!diagnosis.certain || diagnosis.cause == Cause::OutOfMemory);
        let may_explain = |Incident { death, spec, is_repeat, .. }: &&Incident| {
            let is_read_kill = death.diagnosis.cause.is_oom_kill() && !spec.timeline.is_empty();
            is_vague && is_read_kill && *is_repeat && (spec.time.0..=death.time).contains(time)
        };
        Self {
            incident,
            first_incident: related.iter().copied().find(|it| it.death.diagnosis.cause == diagnosis.cause),
            explained_by: related.iter().copied().rfind(may_explain),
            history: history::of(&mut deaths, &related),
            error: Vec::new(),
            log: Vec::new(),
            deaths,
        }
    }

    /// Of the latest death.
    fn diagnosis(&self) -> Diagnosis {
        let mut diagnosis = self.deaths.latest.diagnosis.clone();
        if let Some(Death { key, time: then, diagnosis: known, .. }) = self.explained_by.map(|it| &it.death) {
            diagnosis.evidence.push(format!(
                "This death has no incident of its own. The agent was counting repeats of {} then, the latest of {key} at {}.",
                known.cause,
                time(*then)
            ));
            diagnosis.remedy = format!("If it is the same again: {}", known.remedy);
        }
        diagnosis
    }
}
