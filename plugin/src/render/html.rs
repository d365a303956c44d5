//! The report as an HTML page: the verdict, what failed, the advice, and then the charts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use podmonitor_analysis::budget::{Check, Verdict};
use podmonitor_analysis::report::{AllPods, Finding};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Key, Report};

use super::lines::PageShare;
use super::page::Header;
use super::phrases;
use super::replicas::{self, Group};
use super::table::{self, Row, Table, known, or_unknown};

/// Further findings are folded away, so that they cannot push the rest off the screen.
const MOST_SHOWN: usize = 3;
const MOST_SHOWN_CHECKS: usize = 6;
const MOST_OPEN_PODS: usize = 12;

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    report: &'a Report<'a>,
    groups: Vec<Group<'a>>,
    /// The place of each container in `groups`, and in that group.
    places: BTreeMap<&'a Key, (usize, usize)>,
    /// Of each container's gaps, and of its ends.
    most_listed: usize,
}

pub fn page<'a>(report: &'a Report<'a>) -> impl Template {
    let share = PageShare::new(&report.containers);
    let groups = replicas::groups(report, share);
    let places = groups
        .iter()
        .zip(0..)
        .flat_map(|(it, place)| it.replicas.iter().zip(0..).map(move |(it, line)| (&it.key, (place, line))));
    Page { header: header(report), report, places: places.collect(), most_listed: share.marks.max(5), groups }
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
        self.places.get(finding.key.as_ref()?).map(|place| self.anchor_of(*place))
    }

    fn anchor_of(&self, (group, line): (usize, usize)) -> String {
        if self.groups[group].replicas.len() == 1 {
            format!("container-{group}")
        } else {
            format!("container-{group}-{line}")
        }
    }

    fn overview(&self) -> Table {
        let rows = self.groups.iter().enumerate().map(|(place, Group { replicas, advice, .. })| {
            let Container { timeline, key, .. } = replicas[0];
            let kills = replicas.iter().map(|it| it.oom_kills).sum();
            let peak = or_unknown(replicas.iter().filter_map(|it| it.highest()).max());
            let mut cells =
                vec![timeline.workload.to_string(), key.container.clone(), known(kills, self.report), peak];
            let [cpu, memory, limit] = advice.quantities();
            let limit = limit.or(memory.as_ref().map(|_| "none".to_owned()));
            cells.extend([cpu, memory, limit].map(|it| it.unwrap_or("no advice".to_owned())));
            linked(cells, kills, Some(format!("container-{place}")))
        });
        let headings = &[
            "workload",
            "container",
            "OOM kills",
            "memory max",
            "advised CPU request",
            "memory request",
            "memory limit",
        ];
        Table::new(headings, 2, rows).sortable()
    }

    fn several_pods(&self) -> Option<&AllPods> {
        self.report.all_pods.as_ref().filter(|all| all.pods.len() > 1)
    }

    fn pods(&self, all: &AllPods) -> Table {
        let mut table = table::pods(all, self.report).sortable();
        let mut pods: Vec<_> = all.pods.iter().zip(table.rows).collect();
        pods.sort_by_key(|(pod, _)| Reverse((pod.total.oom_kills, pod.total.restarts)));
        let rows = pods.into_iter().map(|(pod, row)| {
            let first = Key { namespace: pod.namespace.clone(), pod: pod.name.clone(), ..Key::default() };
            let own = self.places.range::<&Key, _>(&first..).take_while(|(key, _)| key.pod == pod.name);
            linked(
                row.cells,
                pod.total.oom_kills,
                own.map(|(_, place)| *place).min().map(|it| self.anchor_of(it)),
            )
        });
        table.rows = rows.collect();
        table
    }
}

fn linked(cells: Vec<String>, kills: usize, anchor: Option<String>) -> Row {
    Row { cells, verdict: (kills > 0).then_some(Verdict::Over), anchor, detail: None }
}

fn replica_title(container: &Container<'_>) -> String {
    let peak = container.highest().map(|peak| format!(", up to {peak}"));
    let kills = (container.oom_kills > 0).then(|| format!(", {}", count(container.oom_kills, "OOM kill")));
    format!("{}{}{}", container.key.pod, peak.unwrap_or_default(), kills.unwrap_or_default())
}

/// Such as `194 more checks: 34 over, 160 within`.
fn describe_checks(checks: &[&Check]) -> String {
    let alike = checks.chunk_by(|a, b| a.verdict == b.verdict);
    let counts: Vec<_> = alike.map(|all| format!("{} {}", all.len(), all[0].verdict)).collect();
    format!("{}: {}", count(checks.len(), "more check"), counts.join(", "))
}
