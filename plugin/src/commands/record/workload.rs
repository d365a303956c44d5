//! Follows the pods of a workload until their recording is over: at the end of their Job, or after `--for`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::{self, BoxStream, LocalBoxStream};
use k8s_openapi::api::batch::v1::Job;
use kube::core::Selector;
use podmonitor_api::set::Scope;
use podmonitor_client::watch::{Seen, follow};
use tokio::time::Instant;

use super::pods::{self, Pods, job_name};
use super::run::{Run, sleep_until_some};
use crate::job::{ending, failure};
use crate::run_facts::RunFacts;

/// How long the collectors get after the Job's end. That of a short pod may not even have started by then.
const JOB_END_GRACE: Duration = Duration::from_mins(2);

pub struct Workload<'a> {
    /// `None` until they have been listed.
    pub pods: Option<Pods>,
    run: &'a Run<'a>,
    facts: &'a mut RunFacts,
    pod_updates: LocalBoxStream<'a, Result<Pods>>,
    finish_at: Option<Instant>,
    job: Option<&'a str>,
    job_updates: BoxStream<'static, Seen<Job>>,
    has_seen_job: bool,
    job_pods: BTreeSet<String>,
    give_up_at: Option<Instant>,
}

impl<'a> Workload<'a> {
    pub fn follow(run: &'a Run<'a>, scope: &'a Scope, facts: &'a mut RunFacts) -> Result<Self> {
        let (job, jobs) = (job_name(scope), run.cluster.api()?);
        // A set finds its pods itself. Unless they are counted, as a Job's are, it is enough to know which pods exist.
        let every_pod = Scope::Selector(Selector::default());
        let followed = if job.is_none() && run.options.local.is_none() { &every_pod } else { scope };
        Ok(Self {
            pods: None,
            run,
            facts,
            pod_updates: pods::follow(run, followed)?,
            finish_at: None,
            job,
            job_updates: job.map_or(stream::empty().boxed(), |job| follow(jobs, job)),
            has_seen_job: false,
            job_pods: BTreeSet::new(),
            give_up_at: None,
        })
    }

    pub fn pods_of_ended_job(&self) -> Option<&Pods> {
        self.give_up_at.and(self.pods.as_ref())
    }

    /// `--for` counts from the first call.
    pub fn note_sample(&mut self) {
        self.finish_at = self.finish_at.or_else(|| Instant::now().checked_add(self.run.options.duration?));
    }

    /// Waits for a change, and returns whether the time is up. It may be cancelled.
    pub async fn step(&mut self) -> Result<bool> {
        tokio::select! {
            Some(pods) = self.pod_updates.next() => self.note_pods(pods).map(|()| false),
            Some(seen) = self.job_updates.next(), if self.give_up_at.is_none() => self.note_job(seen).map(|()| false),
            () = sleep_until_some(self.finish_at) => Ok(true),
            () = sleep_until_some(self.give_up_at) => {
                self.facts.omission = Some("the end of a pod was not recorded within 2m of the Job's".to_owned());
                Ok(true)
            }
        }
    }

    fn note_pods(&mut self, pods: Result<Pods>) -> Result<()> {
        match pods {
            Ok(pods) if self.job.is_some() => {
                self.job_pods.extend(self.pods.insert(pods).keys().cloned());
                self.facts.pods = self.facts.pods.max(self.job_pods.len());
            }
            // A recording that holds an earlier run of a Job is refused, so only the others need this.
            Ok(pods) => {
                self.facts.uids.get_or_insert_default().extend(self.pods.insert(pods).values().cloned());
            }
            Err(error) if self.job.is_some() || self.run.options.local.is_some() => return Err(error),
            Err(error) => {
                self.run.say(format!("{error}. Without them, pods that ended before this run count too"));
                (self.pod_updates, self.facts.uids) = (stream::empty().boxed_local(), None);
            }
        }
        Ok(())
    }

    fn note_job(&mut self, seen: Seen<Job>) -> Result<()> {
        let name = self.job.unwrap_or_default();
        let (job, is_gone) = match seen {
            Seen::Present(job) => (job, false),
            Seen::Deleted(job) => (job, true),
            Seen::Absent if self.has_seen_job => (Job::default(), true),
            Seen::Absent => {
                self.run.say(format!("Job {name} does not exist yet"));
                return Ok(());
            }
            Seen::Failed(failure) => return self.run.cannot_watch("jobs", &failure),
        };
        if !std::mem::replace(&mut self.has_seen_job, true) && ending(&job).is_some() {
            self.run.say(format!("Job {name} had ended already. To record its next run, delete it first"));
        }
        let counts = job.status.iter().flat_map(|status| [status.succeeded, status.failed]).flatten();
        let attempts = counts.filter_map(|count| usize::try_from(count).ok()).sum();
        self.facts.pods = self.facts.pods.max(attempts);
        self.facts.failure = match ending(&job) {
            Some(_) => failure(&job),
            None if is_gone => Some(format!("Job {name} was deleted before it was seen to end.")),
            None => return Ok(()),
        };
        self.run.say(self.facts.failure.clone().unwrap_or_else(|| format!("Job {name} is complete.")));
        self.give_up_at = Some(Instant::now() + JOB_END_GRACE);
        Ok(())
    }
}
