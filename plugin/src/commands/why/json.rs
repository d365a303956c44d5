//! The answer as JSON.

use std::cmp::Reverse;

use jiff::Timestamp;
use podmonitor_analysis::Key;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::report::deaths;
use serde::Serialize;

use super::answer::{Answer, Warning};

#[derive(Serialize)]
pub struct Json<'a> {
    deaths: Vec<Death<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [Warning],
}

#[derive(Serialize)]
struct Death<'a> {
    #[serde(flatten)]
    key: &'a Key,
    time: Timestamp,
    exit_code: Option<i32>,
    cause: Cause,
    certain: bool,
    evidence: Vec<String>,
    remedy: &'a str,
    /// Further deaths like it, which the agents only counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    unlisted: Option<usize>,
}

pub fn of<'a>(answer: &'a Answer<'_>) -> Json<'a> {
    let death = |deaths::Death { key, time, exit_code, diagnosis, .. }: deaths::Death<'a>, log: &[String]| {
        let log = log.iter().map(|line| format!("Near the end of its log: {line}"));
        let (cause, certain, evidence) =
            (diagnosis.cause, diagnosis.certain, diagnosis.evidence.iter().cloned());
        Death {
            key,
            time,
            exit_code,
            cause,
            certain,
            evidence: evidence.chain(log).collect(),
            remedy: &diagnosis.remedy,
            unlisted: None,
        }
    };
    let mut deaths = Vec::new();
    for group in &answer.groups {
        let unlisted = Some(group.deaths.unlisted).filter(|count| *count > 0);
        deaths.push(Death { unlisted, ..death(group.deaths.latest, &group.log) });
        deaths.extend(group.deaths.earlier.iter().rev().map(|it| death(*it, &[])));
    }
    deaths.sort_by_key(|death| Reverse(death.time));
    Json { deaths, warnings: &answer.living }
}
