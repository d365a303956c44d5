//! Follows the trial's pod beside its siblings, until its time is up or it does harm.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::core::Selector;
use podmonitor_analysis::budget::Verdict;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::readings::Values;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::trial::{Container, Finding, Trial};
use podmonitor_analysis::wording::duration;
use podmonitor_api::agent::{LEAK_SUSPECTED, SIZED_ABOVE_LIMIT, TRIAL_DEATH};
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::job;
use super::usage::Usage;
use crate::cluster::{Cluster, Interrupted};
use crate::commands::advise::Change;
use crate::commands::why;
use crate::terminal;

const PERIOD: Duration = Duration::from_secs(1);
/// Its siblings, its Events and the usage of all are read this seldom.
const SLOW_PERIOD: Duration = Duration::from_secs(10);
const MOST_SIBLINGS: usize = 5;
/// Before it, the throttling of a start must not end the trial.
const SETTLING: Duration = Duration::from_secs(40);
/// For how long the API server may be out of reach.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Watched {
    pub time: Duration,
    pub deaths: Vec<Death>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

struct Watch<'a> {
    cluster: &'a Cluster,
    job: &'a str,
    changes: &'a [Change],
    /// The Deployment's.
    selector: String,
    pod: Option<Pod>,
    ready_at: Option<Timestamp>,
    siblings: Vec<Pod>,
    /// Each sibling's restarts and the time of its readiness, as first seen.
    first_states: BTreeMap<String, (u32, Option<Timestamp>)>,
    trial: Trial,
    usage: Usage,
    /// By the Events of its pod.
    warnings: Vec<Finding>,
}

pub fn run(
    cluster: &Cluster,
    deployment: &Deployment,
    job: &str,
    changes: &[Change],
    length: Duration,
) -> Result<Watched> {
    let selector =
        Selector::try_from(deployment.spec.as_ref().map(|it| it.selector.clone()).unwrap_or_default())?
            .to_string();
    let (usage, trial, first_states) = (Usage::default(), Trial::default(), BTreeMap::new());
    let mut watch = Watch {
        cluster,
        job,
        changes,
        selector,
        pod: None,
        ready_at: None,
        siblings: Vec::new(),
        first_states,
        trial,
        usage,
        warnings: Vec::new(),
    };
    let progress = terminal::spinner("{spinner} {msg}");
    let start = Instant::now();
    let (mut answered, mut slow_due, mut last_state) = (start, start, String::new());
    loop {
        let is_last = start.elapsed() >= length;
        let is_slow = is_last || Instant::now() >= slow_due;
        match watch.look(is_slow) {
            Ok(refusal) => {
                if let Some(refusal) = refusal {
                    bail!("the trial's pod was refused: {refusal}");
                }
                answered = Instant::now();
                slow_due = if is_slow { answered + SLOW_PERIOD.min(length / 4) } else { slow_due };
                if is_last || watch.is_over() {
                    return watch.finish(start.elapsed());
                }
            }
            Err(error) if error.is::<Interrupted>() || answered.elapsed() > PATIENCE => return Err(error),
            Err(_) => {}
        }
        let state = watch.state();
        progress.set_message(format!("{} of {}: {state}", duration(start.elapsed()), duration(length)));
        if progress.is_hidden() && state != last_state {
            terminal::say(format!("{}: {state}", duration(start.elapsed())));
        }
        last_state = state;
        cluster.wait(async { tokio::time::sleep(PERIOD).await })?;
    }
}

/// From the start of its last container to `until`.
fn start_of(pod: &Pod, until: Timestamp) -> Option<Duration> {
    let lasting = pod.containers().filter(|(_, role)| role.is_none());
    let starts: Option<Vec<_>> =
        lasting.map(|(it, _)| pod.status_of(&it.name)?.state.running.as_ref()?.started_at).collect();
    Some(elapsed(starts?.into_iter().max()?, until))
}

impl Watch<'_> {
    fn list<K: podmonitor_client::Namespaced>(&self, params: &ListParams) -> Result<Vec<K>> {
        let api = self.cluster.api::<K>()?;
        let listed =
            self.cluster.wait(async { tokio::time::timeout(SLOW_PERIOD, api.list(params)).await })?;
        Ok(listed.context("the API server does not answer")?.context("cannot follow the trial")?.items)
    }

    /// Gives the API server's words if it refuses the pod.
    fn look(&mut self, is_slow: bool) -> Result<Option<String>> {
        let found = self.list::<Pod>(&job::selector(self.job))?.pop();
        let Some(pod) = found else {
            if let Some(pod) = &mut self.pod {
                pod.metadata.deletion_timestamp = Some(Timestamp::now().into());
            }
            let refusals = self.list::<Event>(
                &ListParams::default()
                    .fields(&format!("involvedObject.name={},reason=FailedCreate", self.job)),
            )?;
            return Ok(refusals.into_iter().find_map(|it| it.message));
        };
        self.trial.lost_readiness |= self.ready_at.is_some() && pod.ready_since() != self.ready_at;
        if self.ready_at.is_none() {
            self.ready_at = pod.ready_since();
            self.trial.start =
                start_of(&pod, self.ready_at.unwrap_or_else(Timestamp::now)).or(self.trial.start);
            self.trial.was_ready = self.ready_at.is_some();
        }
        self.pod = Some(pod);
        if is_slow || self.trial.lost_readiness || self.has_ended() {
            self.look_at_siblings()?;
            self.look_at_events()?;
            self.measure()?;
        }
        Ok(None)
    }

    fn look_at_siblings(&mut self) -> Result<()> {
        self.siblings =
            self.list(&ListParams::default().labels(&format!("{},pod-template-hash", self.selector)))?;
        self.siblings.retain(|it| it.metadata.deletion_timestamp.is_none() && it.is_running());
        let restarts = |pod: &Pod| pod.statuses().map(|it| it.restart_count).sum::<u32>();
        for pod in &self.siblings {
            let state = (restarts(pod), pod.ready_since());
            let first = *self.first_states.entry(pod.uid().to_owned()).or_insert(state);
            self.trial.siblings_faltered |= first.0 != state.0 || (first.1.is_some() && first.1 != state.1);
        }
        let undisturbed = self.siblings.iter().filter(|pod| restarts(pod) == 0);
        self.trial.siblings_starts =
            undisturbed.filter_map(|pod| start_of(pod, pod.ready_since()?)).collect();
        self.siblings.retain(|it| it.ready_since().is_some());
        self.siblings.truncate(MOST_SIBLINGS);
        Ok(())
    }

    fn look_at_events(&mut self) -> Result<()> {
        let Some(pod) = &self.pod else { return Ok(()) };
        let finding = |event: Event| {
            let (about, verdict) = match event.reason.as_deref()? {
                TRIAL_DEATH => ("kill", Verdict::Over),
                SIZED_ABOVE_LIMIT => ("growth", Verdict::Over),
                LEAK_SUSPECTED => ("growth", Verdict::CannotTell),
                "FailedScheduling" if pod.spec.node_name.is_empty() => ("scheduling", Verdict::CannotTell),
                _ => return None,
            };
            Some(Finding::new(about, verdict, printable(&event.message?)))
        };
        let events =
            self.list(&ListParams::default().fields(&format!("involvedObject.uid={}", pod.uid())))?;
        self.warnings = events.into_iter().filter_map(finding).collect();
        Ok(())
    }

    fn measure(&mut self) -> Result<()> {
        let Some((pod, ready_at)) = self.pod.as_ref().zip(self.ready_at) else { return Ok(()) };
        self.usage.update(
            self.cluster,
            &self.siblings.iter().chain([pod]).collect::<Vec<_>>(),
            &self.selector,
        )?;
        // The later half of its time is least like a start.
        let since = ready_at.checked_add(elapsed(ready_at, Timestamp::now()) / 2)?;
        let lasting = pod.containers().filter(|(_, role)| matches!(role, None | Some(Role::Sidecar)));
        let containers = lasting.map(|(it, _)| {
            let new = Values::declared(&it.resources);
            let change = self.changes.iter().find(|change| change.container == it.name);
            let old = self
                .siblings
                .first()
                .and_then(|sibling| sibling.container(&it.name))
                .map(|(it, _)| Values::declared(&it.resources));
            Container {
                name: printable(&it.name),
                old: change.map_or(new, |change| old.unwrap_or(change.old)),
                new,
                own: self.usage.of(&pod.key(&it.name), since),
                siblings: self
                    .siblings
                    .iter()
                    .map(|sibling| self.usage.of(&sibling.key(&it.name), since))
                    .collect(),
            }
        });
        self.trial.containers = containers.collect();
        Ok(())
    }

    /// Whether the pod, or a container that is meant to go on, has.
    fn has_ended(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| {
            let is_death = |(name, end): (&str, &podmonitor_client::pod::Terminated)| {
                end.exit_code != 0 || pod.container(name).is_some_and(|(_, role)| role != Some(Role::Init))
            };
            pod.has_ended() || pod.metadata.deletion_timestamp.is_some() || pod.ends().any(is_death)
        })
    }

    fn is_over(&self) -> bool {
        let is_settled = self.ready_at.is_some_and(|time| elapsed(time, Timestamp::now()) >= SETTLING);
        let counts =
            |it: &Finding| it.verdict == Verdict::Over && (is_settled || !it.about.ends_with("throttling"));
        self.has_ended() || self.trial.findings().iter().chain(&self.warnings).any(counts)
    }

    fn state(&self) -> String {
        let Some(pod) = &self.pod else { return "waiting for its pod".to_owned() };
        let waiting = pod.statuses().find_map(|it| it.state.waiting.as_ref()?.reason.as_deref());
        let state = match waiting {
            _ if pod.ready_since().is_some() => "ready",
            Some(reason) => reason,
            None if pod.spec.node_name.is_empty() => "waiting for a node",
            None => "not ready",
        };
        printable(&format!("{} is {state}", pod.name()))
    }

    fn finish(self, time: Duration) -> Result<Watched> {
        let has_died = self
            .pod
            .as_ref()
            .filter(|pod| self.has_ended() && (pod.ends().next().is_some() || pod.has_ended()));
        let deaths =
            has_died.map(|pod| why::deaths_of(self.cluster, pod.name())).transpose()?.unwrap_or_default();
        let of_death = |Death { key, diagnosis, .. }: &Death| {
            let is_unrelated = !diagnosis.cause.may_be_of_resources()
                || (diagnosis.cause == Cause::Crashed && self.trial.siblings_faltered);
            let detail = format!(
                "{} {} ({}). {}",
                key.container,
                diagnosis.summary(),
                diagnosis.cause,
                diagnosis.evidence.join(" ")
            );
            Finding::new("death", if is_unrelated { Verdict::CannotTell } else { Verdict::Over }, detail)
        };
        let mut findings: Vec<_> = deaths.iter().map(of_death).collect();
        let state = self.state();
        if findings.is_empty() {
            findings.extend(self.warnings.iter().cloned());
            findings.push(match self.pod.as_ref().filter(|_| self.has_ended()) {
                Some(pod) if pod.metadata.deletion_timestamp.is_some() => {
                    Finding::new("death", Verdict::CannotTell, "Someone deleted its pod.")
                }
                Some(pod) if pod.ends().next().is_none() => Finding::new(
                    "death",
                    Verdict::CannotTell,
                    printable(&format!(
                        "Its node refused it. {}",
                        pod.status.message.as_deref().unwrap_or_default()
                    )),
                ),
                Some(_) => {
                    Finding::new("death", Verdict::Over, "A container that is meant to keep running exited.")
                }
                None => Finding::new("deaths", Verdict::Within, "No container died."),
            });
        }
        if !self.has_ended() {
            findings.extend(self.trial.findings());
        }
        let lack = self
            .usage
            .lack
            .as_ref()
            .filter(|_| self.trial.was_ready && !self.has_ended())
            .map(|lack| format!("Usage is from samples, which miss spikes and throttling: {lack}."));
        let notes =
            [lack, (!self.trial.was_ready && !self.has_ended()).then(|| format!("In the end, {state}."))];
        Ok(Watched { time, deaths, findings, notes: notes.into_iter().flatten().collect() })
    }
}
