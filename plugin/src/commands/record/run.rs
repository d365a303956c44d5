//! When the recording of many pods is over: at the end of their Job, after `--for`, or at `--timeout`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use k8s_openapi::api::batch::v1::Job;
use podmonitor_api::set::Scope;
use podmonitor_client::watch::{Seen, follow};
use tokio::time::Instant;

use super::display::LiveOutput;
use super::pods::Pods;
use super::wait_end::{WaitEnd, sleep_until_deadline};
use crate::cluster::Cluster;
use crate::job::{ending, failure};
use crate::run_facts::RunFacts;

/// How long the collectors get after the Job's end. That of a short pod may not even have started by then.
const JOB_END_GRACE: Duration = Duration::from_mins(2);

pub struct Run {
    pub facts: RunFacts,
    job: Option<String>,
    updates: BoxStream<'static, Seen<Job>>,
    has_seen_job: bool,
    pods: BTreeSet<String>,
    length: Option<Duration>,
    finish_at: Option<Instant>,
    give_up_at: Option<Instant>,
    deadline: Option<Instant>,
}

pub fn job_name(scope: &Scope) -> Option<&str> {
    match scope {
        Scope::Owner(owner) if owner.kind == "Job" => Some(&owner.name),
        _ => None,
    }
}

impl Run {
    pub fn new(
        cluster: &Cluster,
        scope: &Scope,
        length: Option<Duration>,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let job = job_name(scope);
        let jobs = cluster.api()?;
        let updates = job.map_or(stream::empty().boxed(), |job| follow(jobs, job));
        Ok(Self {
            facts: RunFacts::default(),
            job: job.map(str::to_owned),
            updates,
            has_seen_job: false,
            pods: BTreeSet::new(),
            length,
            finish_at: None,
            give_up_at: None,
            deadline,
        })
    }

    pub fn has_job_ended(&self) -> bool {
        self.give_up_at.is_some()
    }

    /// `--for` counts from the first call.
    pub fn note_sample(&mut self) {
        self.finish_at = self.finish_at.or_else(|| Instant::now().checked_add(self.length?));
    }

    pub fn note_pods(&mut self, pods: &Pods) {
        if self.job.is_some() {
            self.pods.extend(pods.keys().cloned());
            self.facts.pods = self.facts.pods.max(self.pods.len());
        } else {
            // A recording that holds an earlier run of a Job is refused, so only the others need this.
            self.facts.uids.get_or_insert_default().extend(pods.values().cloned());
        }
    }

    /// Waits for updates of the Job, or for the end. It may be cancelled.
    pub async fn step(&mut self, live: &LiveOutput) -> Result<Option<WaitEnd>> {
        tokio::select! {
            Some(seen) = self.updates.next(), if self.give_up_at.is_none() => self.handle_job_update(seen, live).map(|()| None),
            () = sleep_until_deadline(self.finish_at) => Ok(Some(WaitEnd::Finished)),
            () = sleep_until_deadline(self.give_up_at) => {
                self.facts.omission = Some("the end of a pod was not recorded within 2m of the Job's".to_owned());
                Ok(Some(WaitEnd::Finished))
            }
            () = sleep_until_deadline(self.deadline) => Ok(Some(WaitEnd::TimedOut)),
        }
    }

    fn handle_job_update(&mut self, seen: Seen<Job>, live: &LiveOutput) -> Result<()> {
        let name = self.job.clone().unwrap_or_default();
        let (job, is_gone) = match seen {
            Seen::Present(job) => (job, false),
            Seen::Deleted(job) => (job, true),
            Seen::Absent if self.has_seen_job => (Job::default(), true),
            Seen::Absent => {
                live.line(format!("Job {name} does not exist yet"));
                return Ok(());
            }
            Seen::Failed(failure) if failure.is_forbidden() => {
                bail!("{}; ask for the rights to list and watch jobs", failure.message)
            }
            Seen::Failed(failure) => {
                live.state("Cannot watch the Job, and will keep trying", &failure.message);
                return Ok(());
            }
        };
        if !std::mem::replace(&mut self.has_seen_job, true) && ending(&job).is_some() {
            live.line(format!("Job {name} had ended already. To record its next run, delete it first"));
        }
        let counts = job.status.iter().flat_map(|status| [status.succeeded, status.failed]).flatten();
        let attempts = counts.filter_map(|count| usize::try_from(count).ok()).sum();
        self.facts.pods = self.facts.pods.max(attempts);
        self.facts.failure = match ending(&job) {
            Some(_) => failure(&job),
            None if is_gone => Some(format!("Job {name} was deleted before it was seen to end.")),
            None => return Ok(()),
        };
        live.line(self.facts.failure.clone().unwrap_or_else(|| format!("Job {name} is complete.")));
        self.give_up_at = Some(Instant::now() + JOB_END_GRACE);
        Ok(())
    }
}
