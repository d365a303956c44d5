//! The conclusions from a recording, over any number of pods. It serializes as the JSON report.

use jiff::Timestamp;
use podmonitor_recording::{EventKind, GapReason};
use serde::Serialize;

use super::caveats;
use super::findings::{self, Finding};
use super::workload::{self, AllPods, Workload};
use crate::budget::comparison::Comparison;
use crate::budget::{self, Budget, Check, Judgement, Subject};
use crate::readings::recording::Recording;
use crate::readings::series::Span;
use crate::sizing::Policy;
use crate::timeline::Timelines;
use crate::usage::container::Container;
use crate::usage::coverage::Coverage;
use crate::usage::totals::by_pod;

#[derive(Debug, Serialize)]
pub struct Report<'a> {
    pub source: String,
    /// The first and the last sample or kernel reading.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// What a reader must know first, the most serious first.
    pub findings: Vec<Finding>,
    pub containers: Vec<Container<'a>>,
    /// Of a set, or of more than one pod.
    #[serde(rename = "workload")]
    pub all_pods: Option<AllPods>,
    pub workloads: Vec<Workload>,
    /// Which pods are missing, and why.
    pub omissions: Vec<String>,
    #[serde(skip)]
    pub is_of_set: bool,
    pub comparison: Option<Comparison>,
    pub budget: Option<Judgement>,
    #[serde(skip)]
    evictions: Vec<Check>,
    pub warnings: Vec<String>,
    /// An earlier part of the recording went with its volume.
    lost: bool,
    /// Whether the absence of an OOM kill from the recording says anything.
    pub events_known: bool,
}

impl<'a> Report<'a> {
    /// With no `names`, of all containers.
    pub fn new(source: String, recording: &'a Recording, span: Span, names: &[String]) -> Self {
        Self::with_policy(source, recording, span, names, Policy::default())
    }

    pub fn with_policy(
        source: String,
        recording: &'a Recording,
        span: Span,
        names: &[String],
        policy: Policy,
    ) -> Self {
        let mut timelines = Timelines::new(recording, span);
        let gone = workload::gone(&timelines.containers);
        let mut containers: Vec<_> = std::mem::take(&mut timelines.containers)
            .into_iter()
            .filter(|(key, _)| names.is_empty() || names.contains(&key.container))
            .map(|(key, timeline)| {
                let points = span.cut(recording.series.get(&key).map_or(&[], Vec::as_slice));
                let (coverage, is_gone) =
                    (Coverage::new(points, &timeline, timelines.pod(&key), span), gone.contains(&key));
                let runs = timelines.runs.get(&key).map_or(&[][..], Vec::as_slice);
                Container::new(key, points, timeline, coverage, is_gone, (runs, span))
            })
            .collect();
        workload::advise_each(&mut containers, policy);
        let times = || {
            containers
                .iter()
                .flat_map(|c| [c.points, c.curve().0])
                .flat_map(|all| all.first().into_iter().chain(all.last()))
        };
        let lost = recording.events.iter().any(|event| {
            matches!(event.kind, EventKind::Gap { from, to, reason: GapReason::RecordingLost } if span.overlaps(from, to))
        });
        let omissions = caveats::omissions(recording, span, times().next().is_some());
        let has_all_events = containers.iter().all(|container| timelines.pod(&container.key).is_some());
        let workloads = Workload::all(&containers, policy);
        Self {
            source,
            from: times().map(|point| point.time).min(),
            to: times().map(|point| point.time).max(),
            findings: findings::of(&containers, &recording.events, span, lost),
            all_pods: (recording.is_of_set || by_pod(&containers).nth(1).is_some())
                .then(|| AllPods::new(&containers, &workloads, policy)),
            workloads,
            is_of_set: recording.is_of_set,
            comparison: None,
            budget: None,
            evictions: budget::evictions(recording, span),
            warnings: [caveats::warnings(recording, span), omissions.clone()].concat(),
            omissions,
            lost,
            events_known: !recording.events.is_empty() && has_all_events && !recording.has_damaged_events,
            containers,
        }
    }

    pub fn compare_with(&mut self, baseline: &Report<'_>) {
        let is_partial = baseline.lost || !baseline.omissions.is_empty();
        self.comparison = Some(Comparison::new(
            baseline.source.clone(),
            is_partial,
            &baseline.containers,
            &self.containers,
        ));
    }

    /// Call it after [`Self::compare_with`]. `named` says that the user chose the containers.
    pub fn judge(&mut self, budget: &Budget, named: bool) {
        self.budget = Some(budget.judge(&Subject {
            containers: &self.containers,
            named,
            comparison: self.comparison.as_ref(),
            evictions: &self.evictions,
            omissions: &self.omissions,
            lost: self.lost,
            events_known: self.events_known,
        }));
    }
}
