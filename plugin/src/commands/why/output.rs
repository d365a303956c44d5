//! Shows the answer as text or JSON.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use jiff::Timestamp;
use podmonitor_analysis::Key;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::deaths::{Death, Repeats};
use podmonitor_analysis::findings::Finding;
use podmonitor_analysis::wording::{duration, time};
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use crate::args::subject::{Subject, short_name};
use crate::render::layout::{details, headline, labelled, paragraph, table};
use crate::terminal::PLAIN;

/// Further groups of deaths have only their row in the table.
pub const MOST_EXPLAINED: usize = 10;
const MOST_ROWS: usize = 50;
const HEADINGS: [&str; 4] = ["CONTAINER", "CAUSE", "DEATHS", "LAST"];

pub struct Answer<'a> {
    pub subject: Option<&'a Subject>,
    pub namespace: String,
    /// What a suggested command needs to reach the same namespace.
    pub flags: String,
    /// The worst first.
    pub groups: Vec<Repeats<'a>>,
    /// Of the latest death of each of the first groups.
    pub logs: Vec<Vec<String>>,
    pub notes: Vec<String>,
    pub now: Timestamp,
}

#[derive(Serialize)]
pub struct Json<'a> {
    deaths: Vec<JsonDeath<'a>>,
}

#[derive(Serialize)]
struct JsonDeath<'a> {
    #[serde(flatten)]
    key: &'a Key,
    time: Timestamp,
    exit_code: Option<i32>,
    cause: Cause,
    certain: bool,
    evidence: Vec<String>,
    remedy: &'a str,
}

impl<'a> Answer<'a> {
    pub fn to_json(&self) -> Json<'a> {
        let json = |Death { key, ending, diagnosis }: Death<'a>, log: &[String]| {
            let log = log.iter().map(|line| format!("Near the end of its log: {line}"));
            JsonDeath {
                key,
                time: ending.time,
                exit_code: ending.exit_code,
                cause: diagnosis.cause,
                certain: diagnosis.certain,
                evidence: diagnosis.evidence.iter().cloned().chain(log).collect(),
                remedy: &diagnosis.remedy,
            }
        };
        let mut deaths = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            deaths.push(json(group.latest, self.log(index)));
            deaths.extend(group.earlier.iter().rev().map(|death| json(*death, &[])));
        }
        deaths.sort_by_key(|death| Reverse(death.time));
        Json { deaths }
    }

    fn log(&self, index: usize) -> &[String] {
        self.logs.get(index).map_or(&[], Vec::as_slice)
    }

    fn ago(&self, death: &Death<'_>) -> String {
        format!("{} ago", duration(elapsed(death.ending.time, self.now)))
    }

    fn overview(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let row = |group: &Repeats<'_>| {
            let Death { key, diagnosis, .. } = group.latest;
            let probably =
                if diagnosis.certain || diagnosis.cause == Cause::Unknown { "" } else { ", probably" };
            [
                key.to_string(),
                format!("{}{probably}", diagnosis.cause),
                group.all().count().to_string(),
                self.ago(&group.latest),
            ]
        };
        table(f, HEADINGS, &self.groups.iter().take(MOST_ROWS).map(row).collect::<Vec<_>>(), 2)?;
        if self.groups.len() > MOST_ROWS {
            paragraph(
                f,
                PLAIN,
                "  ",
                &format!("These are the worst {MOST_ROWS} of {}; -o json has all.", self.groups.len()),
            )?;
        }
        Ok(())
    }

    fn explain(&self, f: &mut Formatter<'_>, index: usize) -> fmt::Result {
        let group = &self.groups[index];
        let Death { key, ending, diagnosis } = &group.latest;
        let sentence =
            format!("{key} {}, {} ({}).", diagnosis.summary(), self.ago(&group.latest), time(ending.time));
        let finding = Finding { sentence, ..group.into() };
        headline(f, &finding)?;
        details(f, &finding)?;
        labelled(f, "Its log", self.log(index))
    }
}

impl fmt::Display for Answer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let explained = self.groups.len().min(if self.subject.is_some() { MOST_EXPLAINED } else { 1 });
        let has_overview = explained < self.groups.len();
        if self.groups.is_empty() {
            let sentence = match self.subject {
                None => format!("No death is known in namespace {} in the last 24h.", self.namespace),
                Some(Subject::Pod(name)) => format!("No death is known in pod {name}."),
                Some(Subject::Workload(target)) => {
                    format!("No death is known in the pods of {}.", short_name(target))
                }
            };
            paragraph(f, PLAIN, "", &sentence)?;
        } else if has_overview {
            self.overview(f)?;
        }
        for index in 0..explained {
            if index > 0 || has_overview {
                writeln!(f)?;
            }
            self.explain(f, index)?;
        }
        let hint =
            has_overview.then(|| format!("`kubectl pm why POD{}` explains each of the others.", self.flags));
        if explained > 0 && (has_overview || !self.notes.is_empty()) {
            writeln!(f)?;
        }
        hint.iter().chain(&self.notes).try_for_each(|note| paragraph(f, PLAIN, "", note))
    }
}
