//! The report as an HTML page: the verdict, what failed, the advice, and then the charts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::budget::{Check, Judgement};
use podmonitor_analysis::report::findings::Finding;
use podmonitor_analysis::report::workload::AllPods;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Key, Report};
use podmonitor_recording::Bytes;

use super::drawing::Drawing;
use super::lines::PageShare;
use super::page::{Header, Row, Table};
use super::phrases::or_dash;
use super::replicas::{self, Group};
use super::{kernel, phrases};

/// Further findings are folded away, so that they cannot push the rest off the screen.
const MOST_SHOWN: usize = 3;
const MOST_SHOWN_CHECKS: usize = 6;
const MOST_OPEN_PODS: usize = 12;
const OVERVIEW_HEADINGS: [&str; 7] = [
    "workload",
    "container",
    "OOM kills",
    "memory max",
    "advised CPU request",
    "memory request",
    "memory limit",
];

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    report: &'a Report<'a>,
    groups: Vec<Group<'a>>,
    /// The place in `groups` of each container.
    places: BTreeMap<&'a Key, usize>,
    /// Of each container's gaps, and of its ends.
    most_listed: usize,
}

pub fn page(report: &Report<'_>) -> Result<String> {
    let share = PageShare::new(&report.containers);
    let groups = replicas::groups(report, share);
    let places =
        groups.iter().enumerate().flat_map(|(place, it)| it.replicas.iter().map(move |it| (&it.key, place)));
    let page = Page {
        header: header(report),
        report,
        places: places.collect(),
        most_listed: share.marks.max(5),
        groups,
    };
    Ok(page.render()?)
}

fn header(report: &Report<'_>) -> Header {
    let timelines = || report.containers.iter().map(|container| &container.timeline);
    let subject = match (&report.all_pods, &report.workloads[..], report.containers.first()) {
        (None, _, Some(Container { key, .. })) => format!("{}/{}", key.namespace, key.pod),
        (_, [only], _) => format!("{}/{}", only.name.namespace, only.name),
        _ => count(report.workloads.len(), "workload"),
    };
    Header {
        title: format!("What {subject} used"),
        workloads: timelines().map(|it| it.workload.to_string()).collect(),
        images: timelines().filter_map(|it| it.image.clone()).collect(),
        nodes: timelines().filter_map(|it| it.node.clone()).collect(),
        time: phrases::period(report),
    }
}

impl Page<'_> {
    fn anchor(&self, finding: &Finding) -> Option<String> {
        self.places.get(finding.key.as_ref()?).copied().map(anchor)
    }

    fn overview(&self) -> Table {
        let row = |(place, Group { replicas, advice, .. }): (usize, &Group<'_>)| {
            let kills: usize = replicas.iter().map(|it| it.oom_kills).sum();
            let names = [replicas[0].timeline.workload.to_string(), replicas[0].key.container.clone()];
            let figures = [
                or_dash((self.report.events_known || kills > 0).then_some(kills)),
                or_dash(replicas.iter().filter_map(|it| replicas::peak(it)).max().map(Bytes)),
            ];
            let advised = advice.quantities().map(or_dash);
            linked([&names[..], &figures, &advised].concat(), kills, Some(place))
        };
        Table::sortable(&OVERVIEW_HEADINGS, 2, self.groups.iter().enumerate().map(row).collect())
    }

    fn several_pods(&self) -> Option<&AllPods> {
        self.report.all_pods.as_ref().filter(|all| all.pods.len() > 1)
    }

    fn pods(&self, all: &AllPods) -> Table {
        let mut cells = phrases::pods(all, self.report);
        let total = cells.pop().map(Vec::from);
        let mut pods: Vec<_> = all.pods.iter().zip(cells).collect();
        pods.sort_by_key(|(pod, _)| Reverse((pod.total.oom_kills, pod.total.restarts)));
        let rows = pods.into_iter().map(|(pod, cells)| {
            let first =
                Key { namespace: pod.namespace.clone(), pod: pod.name.clone(), container: String::new() };
            let own = self.places.range::<&Key, _>(&first..).take_while(|(key, _)| key.pod == pod.name);
            linked(cells.into(), pod.total.oom_kills, own.map(|(_, place)| *place).min())
        });
        let mut table = Table::sortable(&phrases::POD_HEADINGS, 1, rows.collect());
        table.total = total;
        table
    }
}

fn anchor(place: usize) -> String {
    format!("container-{place}")
}

fn linked(cells: Vec<String>, kills: usize, place: Option<usize>) -> Row {
    Row { cells, class: if kills > 0 { "Over" } else { "" }, anchor: place.map(anchor), detail: None }
}

fn usage(container: &Container<'_>) -> Table {
    Table::new(&phrases::USAGE_HEADINGS, 1, phrases::usage(container))
}

fn replica_title(container: &Container<'_>) -> String {
    let peak = replicas::peak(container).map(|peak| format!(", up to {}", Bytes(peak)));
    let kills = (container.oom_kills > 0).then(|| format!(", {}", count(container.oom_kills, "OOM kill")));
    format!("{}{}{}", container.key.pod, peak.unwrap_or_default(), kills.unwrap_or_default())
}

/// The checks to show, and those to fold away.
fn worst_first(judgement: &Judgement) -> (Vec<&Check>, Vec<&Check>) {
    let mut checks = Vec::from_iter(&judgement.checks);
    checks.sort_by_key(|check| Reverse(check.verdict));
    let others = checks.split_off(checks.len().min(MOST_SHOWN_CHECKS));
    (checks, others)
}

/// Such as `194 more checks: 34 over, 160 within`.
fn describe_checks(checks: &[&Check]) -> String {
    let alike = checks.chunk_by(|a, b| a.verdict == b.verdict);
    let counts: Vec<_> = alike.map(|all| format!("{} {}", all.len(), all[0].verdict.label())).collect();
    format!("{}: {}", count(checks.len(), "more check"), counts.join(", "))
}
