//! The answer as one HTML file that needs neither the network nor a script. The template escapes all text.

use std::fmt::Write;

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::metric::{Metric, float};
use podmonitor_analysis::wording::{self, duration};
use podmonitor_recording::text::printable;

use super::answer::{Answer, Group, HEADINGS, MOST_EXPLAINED, MOST_ROWS};
use super::curves::{self, Plot};
use super::incidents::Incident;
use crate::render::phrases;

#[derive(Template)]
#[template(path = "why.html", whitespace = "minimize")]
struct Page<'a> {
    answer: &'a Answer<'a>,
    title: String,
    style: &'static str,
}

pub fn of(answer: &Answer<'_>) -> Result<String> {
    let title = answer.subject_name().map_or("What died".to_owned(), |name| format!("Why {name} died"));
    Ok(Page { answer, title, style: include_str!("../../../assets/report.css") }.render()?)
}

/// What the reader of a ticket needs to find the container again.
fn facts(Incident { name, workload, spec, .. }: &Incident) -> Vec<(&'static str, String)> {
    let amounts = |all: &Option<podmonitor_api::incident::Quantities>| {
        let all = all.as_ref()?;
        let named = [("memory", &all.memory), ("CPU", &all.cpu)]
            .map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)));
        Some(named.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    let all = [
        ("Workload", Some(format!("{workload} in {}", workload.namespace))),
        ("Image", spec.image.clone()),
        ("Node", Some(spec.node_name.clone())),
        ("Requests", amounts(&spec.requests)),
        ("Limits", amounts(&spec.limits)),
        ("Exit code", spec.exit_code.map(|code| code.to_string())),
        ("Incident", Some(name.clone())),
    ];
    all.into_iter().filter_map(|(label, text)| Some((label, printable(&text?)))).collect()
}

fn details(group: &Group<'_>) -> Vec<(&'static str, Vec<String>)> {
    let mut details = phrases::details(&group.finding(""));
    details.extend(Some(("Before", group.history.clone())).filter(|_| !group.history.is_empty()));
    details
}

impl Plot {
    fn name(&self) -> &'static str {
        if self.metric == Metric::Cpu { "CPU" } else { "Memory" }
    }

    fn part_name(&self) -> &'static str {
        if self.metric == Metric::Cpu { "share of periods throttled" } else { "files in memory" }
    }

    fn area(&self) -> String {
        area(&self.values, self.top())
    }

    fn part_area(&self) -> String {
        area(&self.part, if self.metric == Metric::Cpu { 100 } else { self.top() })
    }

    fn limit_height(&self) -> Option<f64> {
        Some(height(self.limit?, self.top()))
    }
}

/// An SVG path in a box that is one unit wide for each step, and 100 high. An unknown step is left open.
fn area(values: &[Option<u64>], top: u64) -> String {
    let (mut path, mut start) = (String::new(), 0);
    for stretch in values.split(Option::is_none) {
        // Writing to a `String` cannot fail.
        let _ = write!(path, "M{start} 100");
        for value in stretch.iter().flatten() {
            let _ = write!(path, "V{:.1}h1", height(*value, top));
        }
        path.push_str("V100");
        start += stretch.len() + 1;
    }
    path
}

fn height(value: u64, top: u64) -> f64 {
    100.0 - 100.0 * float(value.min(top)) / float(top)
}
