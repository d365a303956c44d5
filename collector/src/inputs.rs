//! The recorder's inputs: the pod's watch, the polls, the settings, the schedule and the clocks.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{BoxStream, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::{Api, Client};
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_recording::{Event, Record, Target};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::poller::Poller;
use crate::recorder::{Input, Now, Recorder};
use crate::{alarm, event_lookup, suggestion, timer};
use podmonitor_client::pod::Pod;

type Task = Option<BoxFuture<'static, Input>>;

pub enum Wakeup {
    Input(Input),
    /// What the cluster's Events say about some terminations.
    ListedEvents(Vec<Event>),
}

/// The sources of the recorder's inputs. The tasks live here so that one input does not cancel another.
pub struct Inputs {
    client: Client,
    target: Target,
    epoch: Instant,
    pod: BoxStream<'static, Seen<Pod>>,
    poller: Arc<Poller>,
    poll: Task,
    schedule: Task,
    suggestion: Task,
    suggested: bool,
    /// As the watch last had it, even if it has been deleted since.
    last_pod: Option<Pod>,
    lookups: FuturesUnordered<BoxFuture<'static, Vec<Event>>>,
}

impl Inputs {
    pub fn new(client: Client, target: Target, epoch: Instant) -> Self {
        let api = Api::namespaced(client.clone(), &target.namespace);
        let pod = follow(api, &target.pod);
        Self {
            poller: Poller::new(client.clone(), target.clone()),
            client,
            target,
            epoch,
            pod,
            poll: None,
            schedule: None,
            suggestion: None,
            suggested: false,
            last_pod: None,
            lookups: FuturesUnordered::new(),
        }
    }

    /// Starts to list the Events about the terminations among these new records.
    pub fn list_events_for(&mut self, records: &[Record]) {
        let lookup = self.last_pod.as_ref().and_then(|pod| event_lookup::start(&self.client, pod, records));
        self.lookups.extend(lookup);
    }

    pub fn is_listing_events(&self) -> bool {
        !self.lookups.is_empty()
    }

    pub async fn next(
        &mut self,
        settings: &mut watch::Receiver<Settings>,
        recorder: &Recorder,
        wait: Duration,
    ) -> Wakeup {
        self.start_tasks(&settings.borrow(), recorder);
        let now = now(self.epoch);
        let tick =
            now.mono + recorder.time_left(now).filter(|left| !left.is_zero()).unwrap_or(wait).min(wait);
        let input = loop {
            let poll_at = recorder.next_poll().filter(|_| self.poll.is_none());
            tokio::select! {
                // The pod first: a sample must be judged against its latest state.
                biased;
                Some(seen) = self.pod.next() => {
                    if let Seen::Present(pod) | Seen::Deleted(pod) = &seen {
                        self.last_pod = Some(pod.clone());
                    }
                    break Input::Pod(seen.map(Box::new));
                }
                Some(events) = self.lookups.next() => return Wakeup::ListedEvents(events),
                Ok(()) = settings.changed() => {
                    self.schedule = None;
                    break Input::Settings(Box::new(settings.borrow_and_update().clone()));
                }
                input = finish(&mut self.poll) => break input,
                input = finish(&mut self.schedule) => break input,
                input = finish(&mut self.suggestion) => break input,
                () = timer::sleep_until(self.epoch + poll_at.unwrap_or_default()), if poll_at.is_some() => {
                    let (sent, result) = (self.epoch.elapsed(), Arc::clone(&self.poller).poll());
                    self.poll = Some(result.map(move |result| Input::Polled(sent, result)).boxed());
                }
                () = sleep_until(self.epoch + tick) => break Input::Tick,
            }
        };
        Wakeup::Input(input)
    }

    fn start_tasks(&mut self, settings: &Settings, recorder: &Recorder) {
        if let (None, Pace::Schedule(cron)) = (&self.schedule, &settings.pace) {
            let firing = cron.next_after(Timestamp::now());
            self.schedule =
                firing.map(|time| alarm::until(time).then(|()| ready(Input::ScheduleFired)).boxed());
        }
        // Only for a pod that was never seen: the name of one that was is no typo.
        if recorder.pod_is_absent() && recorder.summary().pod.is_none() && !self.suggested {
            let name = suggestion::similar_pod(self.client.clone(), self.target.clone());
            (self.suggestion, self.suggested) = (Some(name.map(Input::Suggestion).boxed()), true);
        }
    }
}

/// The task's result, or never if there is none.
async fn finish(task: &mut Task) -> Input {
    let input = match task {
        Some(running) => running.await,
        None => pending().await,
    };
    *task = None;
    input
}

pub fn now(epoch: Instant) -> Now {
    Now { wall: whole_seconds(Timestamp::now()).0, mono: epoch.elapsed() }
}
