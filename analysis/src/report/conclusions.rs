//! The conclusions from a recording, over any number of pods. It serializes as the JSON report.

use jiff::Timestamp;
use podmonitor_recording::{EventKind, GapReason};
use serde::Serialize;

use super::caveats;
use super::findings::{self, Finding};
use super::workload::{self, AllPods, Workload, is_same_pod};
use crate::budget::{self, Budget, Check, Comparison, Judgement, Verdict};
use crate::readings::{Recording, Span};
use crate::sizing::Policy;
use crate::timeline::{self, Timeline};
use crate::usage::Container;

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
        let pods = timeline::pods(recording);
        let timelines = Timeline::of_all(&pods, span);
        let gone = workload::gone(&timelines);
        let mut containers = Vec::new();
        for (key, timeline) in timelines {
            if names.is_empty() || names.contains(&key.container) {
                let pod = &pods[&key.sibling("")];
                let mut container = Container::new(key, timeline, pod, recording, span);
                container.gone = gone.contains(&container.key);
                containers.push(container);
            }
        }
        workload::advise_each(&mut containers, policy);
        workload::review_leaks(&mut containers);
        let curves = containers.iter().flat_map(|it| [it.points, it.curve().0]);
        let times: Vec<_> =
            curves.flat_map(|it| [it.first(), it.last()]).flatten().map(|it| it.time).collect();
        let lost = recording.events.iter().any(|event| {
            matches!(event.kind, EventKind::Gap { from, to, reason: GapReason::RecordingLost } if span.overlaps(from, to))
        });
        let omissions = caveats::omissions(recording, span, !times.is_empty());
        let has_all_events = containers.iter().all(|it| pods[&it.key.sibling("")].has_events);
        let workloads = Workload::all(&containers, policy);
        Self {
            source,
            from: times.iter().copied().min(),
            to: times.iter().copied().max(),
            findings: findings::of(&containers, &recording.events, span, lost),
            all_pods: (recording.is_of_set || containers.chunk_by(is_same_pod).nth(1).is_some())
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
        let sides = [&baseline.containers[..], &self.containers];
        self.comparison = Some(Comparison::new(baseline.source.clone(), is_partial, sides));
    }

    /// Call it after [`Self::compare_with`]. `named` says that the user chose the containers.
    pub fn judge(&mut self, budget: &Budget, named: bool) {
        let mut checks = self.evictions.clone();
        checks.extend(budget.check(&self.containers, named, self.comparison.as_ref(), self.events_known));
        let is_empty = !self.containers.iter().any(|it| budget::is_measured(it, named));
        let empty = is_empty.then_some("it holds no container to judge");
        let lack = if self.lost { Some("a part of it was lost") } else { empty };
        for lack in self.omissions.iter().map(String::as_str).chain(lack) {
            checks.push(Check::new("recording", None, (Verdict::CannotTell, lack.to_owned())));
        }
        let verdict = checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::CannotTell);
        self.budget = Some(Judgement { verdict, checks });
    }
}
