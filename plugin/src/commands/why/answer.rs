//! All that `why` has to say, in whichever format.

use jiff::Timestamp;
use podmonitor_analysis::Key;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::report::deaths::Repeats;
use podmonitor_analysis::report::findings::Finding;
use podmonitor_analysis::wording::{duration, time};
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use super::history;
use super::incidents::Incident;
use crate::args::subject::Subject;

/// Further groups of deaths have only their row in the table.
pub const MOST_EXPLAINED: usize = 10;
pub const MOST_ROWS: usize = 50;
pub const HEADINGS: [&str; 4] = ["CONTAINER", "CAUSE", "DEATHS", "LAST"];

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
    pub deaths: Repeats<'a>,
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

impl<'a> Answer<'a> {
    pub fn new(
        subject: Option<&'a Subject>,
        groups: Vec<Repeats<'a>>,
        incidents: &'a [Incident],
        now: Timestamp,
    ) -> Self {
        let groups = groups.into_iter().map(|deaths| Group::new(deaths, incidents)).collect();
        let (scope, flags, living, notes) = Default::default();
        Self { subject, scope, flags, groups, living, notes, now }
    }

    /// Such as `pod web`.
    pub fn subject_name(&self) -> Option<String> {
        Some(match self.subject? {
            Subject::Pod(name) => format!("pod {name}"),
            Subject::Workload(target) => target.object_name().to_string(),
        })
    }

    pub fn nothing_died(&self) -> String {
        match self.subject {
            None => format!("No death is known {}.", self.scope),
            Some(Subject::Pod(name)) => format!("No death is known in pod {name}."),
            Some(Subject::Workload(target)) => {
                format!("No death is known in the pods of {}.", target.object_name())
            }
        }
    }

    pub fn ago(&self, time: Timestamp) -> String {
        format!("{} ago", duration(elapsed(time, self.now)))
    }

    /// A row under [`HEADINGS`] for each of the worst groups.
    pub fn overview(&self) -> Vec<[String; 4]> {
        let row = |Group { deaths, .. }: &Group<'_>| {
            let (latest, diagnosis) = (deaths.latest, deaths.latest.diagnosis);
            let probably =
                if diagnosis.certain || diagnosis.cause == Cause::Unknown { "" } else { ", probably" };
            let cause = format!("{}{probably}", diagnosis.cause);
            [latest.key.to_string(), cause, deaths.count().to_string(), self.ago(latest.time)]
        };
        self.groups.iter().take(MOST_ROWS).map(row).collect()
    }
}

impl<'a> Group<'a> {
    fn new(mut deaths: Repeats<'a>, incidents: &'a [Incident]) -> Self {
        let latest = deaths.latest;
        let related: Vec<_> = incidents
            .iter()
            .filter(|it| it.workload == *latest.workload && it.key.container == latest.key.container)
            .collect();
        let incident = related.iter().copied().find(|it| it.is(&latest));
        let is_vague = incident.is_none()
            && latest.diagnosis.cause.is_oom_kill()
            && (!latest.diagnosis.certain || latest.diagnosis.cause == Cause::OutOfMemory);
        let may_explain = |it: &&Incident| {
            is_vague
                && it.diagnosis.cause.is_oom_kill()
                && it.diagnosis.certain
                && it.repeat_of.is_some_and(|first| (first..=it.spec.time.0).contains(&latest.time))
        };
        Self {
            incident,
            first_incident: related.iter().copied().find(|it| it.diagnosis.cause == latest.diagnosis.cause),
            history: history::of(&mut deaths, &related),
            log: Vec::new(),
            explained_by: related.iter().copied().rfind(may_explain),
            deaths,
        }
    }

    /// Of the latest death. `when` follows the summary.
    pub fn finding(&self, when: &str) -> Finding {
        let latest = self.deaths.latest;
        let mut diagnosis = latest.diagnosis.clone();
        if let Some(Incident { key, spec, diagnosis: known, .. }) = self.explained_by {
            diagnosis.evidence.push(format!(
                "This death has no incident of its own. The agent was counting repeats of {} then, the latest of {key} at {}.",
                known.cause,
                time(spec.time.0)
            ));
            diagnosis.remedy = format!("If it is the same again: {}", known.remedy);
        }
        let sentence = format!("{} {}{when}.", latest.key, diagnosis.summary());
        Finding { sentence, key: Some(latest.key.clone()), diagnosis: Some(diagnosis), before: None }
    }
}
