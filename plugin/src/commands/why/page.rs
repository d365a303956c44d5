//! The answer as an HTML page.

use askama::Template;
use podmonitor_analysis::report::Finding;
use podmonitor_analysis::{Container, wording};
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;

use super::answer::{Answer, Group, MOST_ROWS};
use super::curves;
use super::incidents::Incident;
use crate::render::page::Header;
use crate::render::phrases;
use crate::render::table::Table;

#[derive(Template)]
#[template(path = "why.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    answer: &'a Answer<'a>,
}

/// `containers` and `pods` give the image and the node of a death that has no incident.
pub fn of<'a>(answer: &'a Answer<'a>, containers: &[Container<'_>], pods: &[Pod]) -> impl Template {
    let title = answer
        .subject_name()
        .map_or(format!("What died {}", answer.scope), |name| format!("Why {name} died"));
    let deaths = || answer.groups.iter().flat_map(|group| group.deaths.all());
    let span =
        deaths().map(|it| it.started_at.unwrap_or(it.time)).min().zip(deaths().map(|it| it.time).max());
    let time = span.map_or_else(|| wording::time(answer.now), |(from, to)| phrases::span(from, to));
    let mut header = Header { title, time, ..Header::default() };
    for Group { deaths, incident, .. } in &answer.groups {
        let key = &deaths.latest.key;
        let saved = incident.map(|it| (it.spec.image.clone(), Some(it.spec.node_name.clone())));
        let recorded = containers
            .iter()
            .find(|it| it.key == *key)
            .map(|it| (it.timeline.image.clone(), it.timeline.node.clone()));
        let live = pods.iter().find(|pod| pod.name() == key.pod && pod.namespace() == key.namespace);
        let live = live.map(|pod| {
            (pod.status_of(&key.container).map(|it| it.image.clone()), Some(pod.spec.node_name.clone()))
        });
        let (image, node) = saved.or(recorded).or(live).unwrap_or_default();
        header.workloads.insert(deaths.latest.workload.to_string());
        header.images.extend(image);
        header.nodes.extend(node);
    }
    Page { header, answer }
}

impl Page<'_> {
    fn overview(&self) -> Table {
        // A page is read later, so "5m ago" would mislead.
        self.answer.overview(wording::time).sortable()
    }
}

/// What the reader of a ticket needs to find the container again.
fn facts(Incident { name, death, spec, .. }: &Incident) -> Vec<(&'static str, String)> {
    let amounts = |all: &Option<podmonitor_api::incident::Quantities>| {
        let all = all.as_ref()?;
        let named = [("memory", &all.memory), ("CPU", &all.cpu)]
            .map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)));
        Some(named.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    let all = [
        ("Workload", Some(format!("{} in {}", death.workload, death.key.namespace))),
        ("Image", spec.image.clone()),
        ("Node", Some(spec.node_name.clone())),
        ("Requests", amounts(&spec.requests)),
        ("Limits", amounts(&spec.limits)),
        ("Exit code", death.exit_code.map(|code| code.to_string())),
        ("Incident", Some(name.clone())),
    ];
    all.into_iter().filter_map(|(label, text)| Some((label, printable(&text?)))).collect()
}

fn details(finding: &Finding, group: &Group<'_>) -> Vec<(&'static str, Vec<String>)> {
    let mut details = phrases::details(finding);
    details.extend(Some(("Before", group.history.clone())).filter(|_| !group.history.is_empty()));
    details
}
