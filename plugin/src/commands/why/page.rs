//! The answer as an HTML page.

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::Container;
use podmonitor_analysis::readings::{Metric, float};
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::wording;
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;

use super::answer::{Answer, Group, HEADINGS, MOST_ROWS};
use super::curves::{self, Plot};
use super::incidents::Incident;
use crate::render::chart::{self, Chart, Kind, Line, Marker, Slice, plotted, seconds};
use crate::render::page::Header;
use crate::render::phrases;
use crate::render::table::{Row, Table};

#[derive(Template)]
#[template(path = "why.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    answer: &'a Answer<'a>,
}

/// `containers` and `pods` give the image and the node of a death that has no incident.
pub fn of(answer: &Answer<'_>, containers: &[Container<'_>], pods: &[Pod]) -> Result<String> {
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
        let live = pods.iter().find(|pod| pod.name() == key.pod);
        let live = live.map(|pod| {
            (pod.status_of(&key.container).map(|it| it.image.clone()), Some(pod.spec.node_name.clone()))
        });
        let (image, node) = saved.or(recorded).or(live).unwrap_or_default();
        header.workloads.insert(deaths.latest.workload.to_string());
        header.images.extend(image);
        header.nodes.extend(node);
    }
    Ok(Page { header, answer }.render()?)
}

impl Page<'_> {
    fn overview(&self) -> Table {
        let rows = self.answer.overview().into_iter().zip(&self.answer.groups).enumerate();
        let rows = rows.map(|(index, ([container, cause, deaths, _], group))| Row {
            // A page is read later, so "5m ago" would mislead.
            cells: vec![container, cause, deaths, wording::time(group.deaths.latest.time)],
            anchor: Some(format!("death-{index}")),
            ..Row::default()
        });
        Table::new(&HEADINGS, 2, rows).sortable()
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

fn details(group: &Group<'_>) -> Vec<(&'static str, Vec<String>)> {
    let mut details = phrases::details(&group.finding(""));
    details.extend(Some(("Before", group.history.clone())).filter(|_| !group.history.is_empty()));
    details
}

fn charts(incident: &Incident) -> Vec<Chart> {
    let Death { key, diagnosis, .. } = &incident.death;
    let kind = if diagnosis.cause.is_oom_kill() { Kind::Oom } else { Kind::Exit };
    let death = Marker {
        time: seconds(incident.spec.time.0),
        kind,
        count: 1,
        text: format!("{key} {}", diagnosis.summary()),
    };
    curves::of(incident).iter().map(|plot| chart(plot, &death)).collect()
}

fn chart(plot: &Plot<'_>, death: &Marker) -> Chart {
    let (metric, start) = (plot.metric, seconds(plot.curve.start.0));
    let step = f64::from(plot.curve.step_seconds);
    let end_of = |index: usize| start + step * float(index as u64 + 1);
    let points = plot
        .values
        .iter()
        .enumerate()
        .map(|(index, value)| (end_of(index), value.map(|it| plotted(metric, it))));
    let slice = |(index, (value, part)): (usize, (&Option<u64>, &Option<u64>))| {
        let (value, part) = value.zip(*part)?;
        let throttled =
            (metric == Metric::Cpu && part >= 10).then(|| format!("throttled in {part}% of its CPU periods"));
        let parts = (metric == Metric::Memory).then(|| [value.saturating_sub(part), part.min(value), 0]);
        Some(Slice { from: end_of(index) - step, to: end_of(index), parts, throttled })
    };
    let limit =
        |limit| Line { name: "limit".to_owned(), points: vec![(start, Some(plotted(metric, limit)))] };
    Chart {
        metric,
        caption: plot.caption(),
        timeline: chart::timeline(&[start, start + plot.span().as_secs_f64()]),
        lines: vec![Line { name: metric.name().to_owned(), points: points.collect() }],
        bounds: plot.limit.map(limit).into_iter().collect(),
        slices: plot.values.iter().zip(&plot.part).enumerate().filter_map(slice).collect(),
        gaps: Vec::new(),
        markers: vec![death.clone()],
    }
}
