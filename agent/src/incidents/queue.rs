//! The deaths that wait for their evidence or for the API server. Each has a task, so none holds up another.

use std::collections::hash_map::{Entry, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use podmonitor_analysis::cause::Diagnosis;
use podmonitor_api::agent::TRIAL_DEATH;
use podmonitor_api::incident::{MOST_SENTENCES, PodIncident, PodIncidentSpec, Repeat, series};
use podmonitor_client::event::NewEvent;
use podmonitor_client::owner::workload_by_name;

use super::death::Death;
use super::write::{self, Outcome};
use super::{examine, spec};
use crate::agent::{Agent, count, may_write_in};
use crate::allowance::{Allowance, Subject};
use crate::quota::{Permit, Quota};
use crate::{clock, rescue};

/// All containers of a drained node may end at once. Only those within the allowance wait for more than seconds.
const MOST_WAITING: usize = 900;
const MOST_COUNTS: usize = 1000;
/// The deaths of one series that get no incident are counted together, at most this often.
const COUNT_EVERY: Duration = Duration::from_secs(5);

pub struct Incidents {
    agent: &'static Agent,
    waiting: Quota<String>,
    allowance: Mutex<Allowance>,
    skipped: Mutex<HashMap<Subject, Skipped>>,
    started: Timestamp,
}

/// The deaths of one series that got no incident, and that no incident counts yet.
struct Skipped {
    count: u32,
    latest: Repeat,
    /// A task is adding them to an incident's status.
    is_being_written: bool,
}

impl Incidents {
    pub fn new(agent: &'static Agent) -> Self {
        Self {
            agent,
            waiting: Quota::new(MOST_WAITING, MOST_WAITING / 3),
            allowance: Mutex::default(),
            skipped: Mutex::default(),
            started: Timestamp::now(),
        }
    }

    pub fn add(&'static self, death: Death) {
        let Some(permit) = self.waiting.admit(death.pod.namespace().to_owned()) else {
            return count(&self.agent.counts.skipped_incidents);
        };
        tokio::spawn(async move { Box::pin(self.handle(&death, &permit)).await });
    }

    /// Adds the kills that the sampler finds.
    pub async fn add_kills(&'static self) {
        let mut changes = self.agent.store.subscribe();
        while changes.changed().await.is_ok() {
            self.agent.store.update(|store, _| {
                let kills = store.pods.iter_mut().flat_map(|(uid, entry)| Death::take_kills(uid, entry));
                kills.for_each(|death| self.add(death));
            });
        }
    }

    async fn handle(&self, death: &Death, turn: &Permit) -> Option<()> {
        let agent = self.agent;
        let (mut ending, timeline) = examine::death(agent, death).await?;
        if let Some(diagnosis) = &mut ending.diagnosis {
            let on_rescue = agent
                .store
                .read(|store| rescue::explain(store, &death.cgroup_uid, &death.container, diagnosis.cause));
            diagnosis.evidence.truncate(MOST_SENTENCES - usize::from(on_rescue.is_some()));
            diagnosis.evidence.extend(on_rescue);
        }
        if death.pod.is_trial() {
            return self.announce(death, &ending.diagnosis?).await;
        }
        let failure = (death.container.clone(), ending.cause()?);
        agent.store.update(|store, _| store.pod(&death.cgroup_uid).failures.insert(failure, ending.clone()));
        let workload =
            agent.workload_of(&death.pod).await.unwrap_or_else(|| workload_by_name(&death.pod.metadata));
        let mut incident = spec::incident(death, ending, timeline, &workload, &agent.node)?;
        incident.spec.program =
            agent.store.read(|store| store.pods.get(&death.cgroup_uid)?.run(death.run?)?.program(&death.pod));
        let subject = Subject {
            namespace: death.pod.namespace().to_owned(),
            name: series(&incident.metadata).join("/"),
        };
        if !self.allowance.lock().take(&subject, clock::now().mono) {
            return self.skip(incident, &subject).await;
        }
        if let Entry::Occupied(left) = self.skipped.lock().entry(subject.clone())
            && !left.get().is_being_written
        {
            incident.spec.skipped = Some(left.remove().count);
        }
        let outcome = write::incident(agent, turn, death, &incident).await;
        if outcome != Outcome::Stored {
            self.allowance.lock().give_back(&subject);
        }
        match outcome {
            Outcome::Stored => count(&agent.counts.incidents),
            Outcome::Refused => self.skip(incident, &subject).await?,
            Outcome::NotWanted => {}
        }
        Some(())
    }

    /// A trial must leave nothing behind, and its death is no incident of its workload's.
    async fn announce(
        &self,
        Death { pod, container, time, .. }: &Death,
        diagnosis: &Diagnosis,
    ) -> Option<()> {
        let subject =
            Subject { namespace: pod.namespace().to_owned(), name: format!("{}/{container}", pod.uid()) };
        let is_allowed = self.allowance.lock().take(&subject, clock::now().mono);
        if is_allowed && may_write_in(&self.agent.client, pod.namespace()).await.ok()? {
            let message = format!(
                "{container} {} ({}). {}",
                diagnosis.summary(),
                diagnosis.cause,
                diagnosis.evidence.join(" ")
            );
            let event = NewEvent::warning(TRIAL_DEATH, message, time.to_string());
            self.agent.log("Events", pod.namespace(), &self.agent.publish(&event, pod, container).await);
        }
        Some(())
    }

    /// Counts a death whose incident is not stored. If no incident can take the count, the next that is made does.
    async fn skip(&self, PodIncident { metadata, spec, .. }: PodIncident, subject: &Subject) -> Option<()> {
        count(&self.agent.counts.skipped_incidents);
        // An earlier agent has probably counted it.
        if spec.time.0.as_second() < self.started.as_second() {
            return None;
        }
        let PodIncidentSpec { pod_name, time, started_at, exit_code, skipped, .. } = spec;
        let latest = Repeat { pod_name, time, started_at, exit_code };
        if !self.add_skipped(subject, skipped.unwrap_or(0).saturating_add(1), latest) {
            return None;
        }
        loop {
            tokio::time::sleep(COUNT_EVERY).await;
            let (count, latest) = self.skipped.lock().get(subject).map(|it| (it.count, it.latest.clone()))?;
            let is_counted = write::count(self.agent, &metadata, count, latest).await;
            if is_counted == Some(false) {
                self.allowance.lock().forget(subject);
            }
            let mut all = self.skipped.lock();
            let skipped = all.get_mut(subject)?;
            if is_counted != Some(true) {
                skipped.is_being_written = false;
                return None;
            }
            skipped.count -= count;
            if skipped.count == 0 {
                return all.remove(subject).map(drop);
            }
        }
    }

    /// Returns whether the caller is the one to write them.
    fn add_skipped(&self, subject: &Subject, count: u32, latest: Repeat) -> bool {
        let mut all = self.skipped.lock();
        if all.len() >= MOST_COUNTS {
            all.retain(|_, it| it.is_being_written);
        }
        let first = Skipped { count: 0, latest: latest.clone(), is_being_written: false };
        let skipped = all.entry(subject.clone()).or_insert(first);
        skipped.count = skipped.count.saturating_add(count);
        if latest.time.0 >= skipped.latest.time.0 {
            skipped.latest = latest;
        }
        !std::mem::replace(&mut skipped.is_being_written, true)
    }
}
