//! All that is known of the containers now. It does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::live::{Detail, KEPT_MILLIS, Row};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Key, Point, Source};
use podmonitor_client::live::{self, Frame};
use podmonitor_client::owner::{controller_name, workload_by_name};
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;

use crate::args::subject::{Scope, Subject};
use crate::live::{Lack, MOST_NODES};
use crate::render::phrases::first_few;

/// Which pods are shown.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// `None` for all.
    pub namespace: Option<String>,
    pub scope: Option<Scope>,
    pub labels: String,
}

#[derive(Default)]
pub struct Model {
    pub extent: Extent,
    /// By namespace and name.
    pods: BTreeMap<(String, String), KnownPod>,
    /// Of the nodes that are followed. `None` until the first answer.
    pub nodes: BTreeMap<String, Option<Result<Frame, Lack>>>,
    /// `None` until they are needed.
    pub samples: Option<Result<HashMap<Key, Point>, String>>,
    pub watch_failure: Option<String>,
}

struct KnownPod {
    node: String,
    /// Of the containers that are meant to run, without figures.
    rows: Vec<Row>,
    /// It is kept for stepping back.
    gone_at: Option<Timestamp>,
}

/// A row, with where it is from.
pub struct Line {
    pub row: Row,
    pub node: String,
    /// `None` if it has no figures.
    pub source: Option<Source>,
    pub is_node_silent: bool,
}

impl Extent {
    /// Such as `deployment/web in shop`.
    pub fn describe(&self) -> String {
        let what = self.scope.as_ref().map(|scope| match scope {
            Scope::Node(node) => format!("node/{node}"),
            Scope::Subject(Subject::Pod(pod)) => format!("pod/{pod}"),
            Scope::Subject(Subject::Workload(workload)) => workload.to_string(),
        });
        let place = self.namespace.clone().unwrap_or("all namespaces".to_owned());
        what.into_iter()
            .chain((!self.labels.is_empty()).then(|| self.labels.clone()))
            .chain([place])
            .join(" in ")
    }
}

impl Model {
    pub fn new(extent: Extent) -> Self {
        Self { extent, ..Self::default() }
    }

    pub fn update(&mut self, pod: &Pod, is_deleted: bool, now: Timestamp) {
        let workload = workload_by_name(&pod.metadata);
        if let Some(Scope::Subject(Subject::Workload(target))) = &self.extent.scope
            && *target != workload
            && controller_name(&pod.metadata).as_ref() != Some(target)
        {
            return;
        }
        let lasting = pod.containers().filter(|(_, role)| matches!(role, None | Some(Role::Sidecar)));
        let rows = lasting.map(|(it, _)| live::row(pod, &it.name, workload.clone())).collect();
        let Key { namespace, pod: name, .. } = pod.key("");
        let gone_at = (is_deleted || pod.has_ended()).then_some(now);
        self.pods.insert((namespace, name), KnownPod { node: printable(&pod.spec.node_name), rows, gone_at });
    }

    /// Before a new list, which has those that are still there.
    pub fn doubt_all(&mut self, now: Timestamp) {
        for pod in self.pods.values_mut() {
            pod.gone_at.get_or_insert(now);
        }
    }

    /// Forgets old pods, and gives the nodes of the others, those with most running containers first.
    pub fn wanted_nodes(&mut self, now: Timestamp) -> Vec<String> {
        self.pods.retain(|_, it| {
            it.gone_at.is_none_or(|time| now.as_millisecond() - time.as_millisecond() < KEPT_MILLIS)
        });
        self.nodes_by_size().into_iter().take(MOST_NODES).map(str::to_owned).collect()
    }

    fn nodes_by_size(&self) -> Vec<&str> {
        let placed = self.pods.values().filter(|it| !it.node.is_empty());
        let sizes = placed
            .map(|it| (&*it.node, if it.gone_at.is_none() { it.rows.len() } else { 0 }))
            .into_grouping_map()
            .sum();
        sizes
            .into_iter()
            .sorted_by_key(|(node, size)| (Reverse(*size), *node))
            .map(|(node, _)| node)
            .collect()
    }

    pub fn needs_samples(&self) -> bool {
        let mut running = self.pods.values().filter(|it| it.gone_at.is_none() && !it.node.is_empty());
        running.any(|pod| matches!(self.nodes.get(&pod.node), None | Some(Some(Err(_)))))
    }

    fn frames(&self) -> impl Iterator<Item = (&String, &Frame)> {
        self.nodes.iter().filter_map(|(node, state)| Some((node, state.as_ref()?.as_ref().ok()?)))
    }

    pub fn detail(&self) -> Option<&Detail> {
        self.frames().find_map(|(_, frame)| frame.detail.as_ref())
    }

    /// Only the agents know the past, so in it the containers of other nodes have no figures.
    pub fn lines(&self, is_past: bool) -> Vec<Line> {
        let is_shown = |row: &Row| {
            self.pods.contains_key(&(row.key.namespace.clone(), row.key.pod.clone()))
                // The agent also knows pods that were gone before this began.
                || (self.extent.labels.is_empty() && match &self.extent.scope {
                    None | Some(Scope::Node(_)) => true,
                    Some(Scope::Subject(Subject::Pod(pod))) => *pod == row.key.pod,
                    Some(Scope::Subject(Subject::Workload(workload))) => *workload == row.workload,
                })
        };
        let mut lines = HashMap::new();
        for (node, frame) in self.frames() {
            // A container that has ended in peace is of no interest.
            for row in frame
                .rows
                .iter()
                .filter(|row| (row.memory.used.is_some() || !row.troubles.is_empty()) && is_shown(row))
            {
                lines.insert(
                    &row.key,
                    Line {
                        row: row.clone(),
                        node: node.clone(),
                        source: Some(Source::Kernel),
                        is_node_silent: false,
                    },
                );
            }
        }
        let samples = self.samples.as_ref().and_then(|it| it.as_ref().ok());
        for pod in self.pods.values().filter(|it| it.gone_at.is_none()) {
            let state = self.nodes.get(&pod.node);
            if is_past && matches!(state, Some(Some(Ok(_)))) {
                continue;
            }
            for row in &pod.rows {
                lines.entry(&row.key).or_insert_with(|| {
                    let sample = samples
                        .and_then(|all| all.get(&row.key))
                        .filter(|_| !is_past && !matches!(state, Some(Some(Ok(_)))));
                    let mut row = row.clone();
                    (row.cpu.used, row.memory.used) = sample.map(|it| (it.cpu.0, it.memory.0)).unzip();
                    let is_node_silent = matches!(state, Some(Some(Err(Lack::Silent(_)))));
                    Line {
                        row,
                        node: pod.node.clone(),
                        source: sample.map(|_| Source::Metrics),
                        is_node_silent,
                    }
                });
            }
        }
        lines.into_values().collect()
    }

    /// Sentences on what is missing, and why.
    pub fn notes(&self) -> Vec<String> {
        let lacks =
            self.nodes.iter().filter_map(|(node, state)| Some((state.as_ref()?.as_ref().err()?, node)));
        let lacks = lacks.sorted().chunk_by(|(lack, _)| *lack);
        let of_lack = |(lack, nodes): (&Lack, Vec<_>)| {
            format!(
                "On {} there are only the metrics API's means, with no throttling or history: {lack}.",
                first_few(&nodes, 3)
            )
        };
        let lacks =
            lacks.into_iter().map(|(lack, all)| (lack, all.map(|(_, node)| node).collect())).map(of_lack);
        let others = self.nodes_by_size().len().saturating_sub(MOST_NODES);
        let rest = [
            (others > 0).then(|| format!("The {MOST_NODES} nodes with most containers are live. On {} the figures are the metrics API's.", count(others, "more node"))),
            self.samples.as_ref().and_then(|it| it.as_ref().err()).map(|error| format!("The metrics API gives none: {error}.")),
            self.watch_failure.as_ref().map(|failure| format!("New pods are missing: {failure}.")),
            self.pods.is_empty().then(|| format!("There is no pod: {}.", self.extent.describe())),
        ];
        lacks.chain(rest.into_iter().flatten()).collect()
    }
}
