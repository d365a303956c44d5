//! All that `why` has to say, in whichever format.

use std::cmp::Reverse;
use std::num::NonZero;

use jiff::Timestamp;
use podmonitor_analysis::Key;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::report::Finding;
use podmonitor_analysis::report::deaths::{self, Death, Repeats};
use podmonitor_analysis::wording::{duration, time};
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use super::history;
use super::incidents::Incident;
use crate::args::subject::Subject;
use crate::render::table::{Row, Table};

/// Further groups of deaths have only their row in the table.
pub const MOST_EXPLAINED: usize = 10;
pub const MOST_ROWS: usize = 50;

#[derive(Default)]
pub struct Answer<'a> {
    pub subject: Option<&'a Subject>,
    /// Where it looked, such as `in namespace shop`.
    pub scope: String,
    /// What a suggested command needs to look there too.
    pub flags: String,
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

    pub fn json(&self) -> impl Serialize {
        let mut deaths = Vec::new();
        for Group { deaths: Repeats { latest, earlier, unlisted }, log, .. } in &self.groups {
            let mut death = latest.clone();
            death
                .diagnosis
                .evidence
                .extend(log.iter().map(|line| format!("Near the end of its log: {line}")));
            deaths.push(Listed { death, unlisted: NonZero::new(*unlisted) });
            deaths.extend(earlier.iter().rev().map(|it| Listed { death: it.clone(), unlisted: None }));
        }
        deaths.sort_by_key(|it| Reverse(it.death.time));
        Json { deaths, warnings: &self.living }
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
            let cells = [latest.key.to_string(), cause, deaths.count().to_string(), when(latest.time)];
            Row { anchor: Some(format!("death-{index}")), ..cells.into() }
        });
        Table::new(&["CONTAINER", "CAUSE", "DEATHS", "LAST"], 2, rows)
    }
}

impl<'a> Group<'a> {
    fn new(mut deaths: Repeats, incidents: &'a [Incident]) -> Self {
        let Death { workload, key, time, diagnosis, .. } = &deaths.latest;
        let is_related =
            |it: &&Incident| it.death.workload == *workload && it.death.key.container == key.container;
        let related: Vec<_> = incidents.iter().filter(is_related).collect();
        let incident = related.iter().copied().find(|it| it.death.id() == deaths.latest.id());
        let is_vague = incident.is_none()
            && diagnosis.cause.is_oom_kill()
            && (!diagnosis.certain || diagnosis.cause == Cause::OutOfMemory);
        let may_explain = |Incident { death, spec, is_repeat, .. }: &&Incident| {
            let is_certain_kill = death.diagnosis.cause.is_oom_kill() && death.diagnosis.certain;
            is_vague && is_certain_kill && *is_repeat && (spec.time.0..=death.time).contains(time)
        };
        Self {
            incident,
            first_incident: related.iter().copied().find(|it| it.death.diagnosis.cause == diagnosis.cause),
            explained_by: related.iter().copied().rfind(may_explain),
            history: history::of(&mut deaths, &related),
            log: Vec::new(),
            deaths,
        }
    }

    /// Of the latest death. `when` follows the summary.
    pub fn finding(&self, when: &str) -> Finding {
        let latest = &self.deaths.latest;
        let mut diagnosis = latest.diagnosis.clone();
        if let Some(Death { key, time: then, diagnosis: known, .. }) = self.explained_by.map(|it| &it.death) {
            diagnosis.evidence.push(format!(
                "This death has no incident of its own. The agent was counting repeats of {} then, the latest of {key} at {}.",
                known.cause,
                time(*then)
            ));
            diagnosis.remedy = format!("If it is the same again: {}", known.remedy);
        }
        let sentence = format!("{} {}{when}.", latest.key, diagnosis.summary());
        Finding { sentence, key: Some(latest.key.clone()), diagnosis: Some(diagnosis), before: None }
    }
}
