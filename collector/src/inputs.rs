//! The recorder's inputs: the pod's watch, the polls, the settings, the schedule and the clocks.

use std::sync::LazyLock;
use std::time::Duration;

use futures::future::{BoxFuture, Fuse, FusedFuture};
use futures::stream::{BoxStream, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::{Api, Client};
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::pod::Pod;
use podmonitor_client::watch::{Seen, follow};
use podmonitor_recording::{Event, Record, Target};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::metrics::PollResult;
use crate::poller::{self, Versions};
use crate::recorder::{Input, Now, Recorder};
use crate::timer::Timer;
use crate::{alarm, event_lookup, suggestion};

/// Where the monotonic clock begins.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Once it has given its result, it gives none again.
type Task<T> = Fuse<BoxFuture<'static, T>>;

/// The sources of the recorder's inputs. The tasks live here so that one input does not cancel another.
pub struct Inputs {
    client: Client,
    target: Target,
    pod: BoxStream<'static, Seen<Pod>>,
    /// As the watch last had it, even if it has been deleted since.
    last_pod: Option<Pod>,
    versions: Versions,
    /// With the time at which it was sent.
    poll: Task<(Duration, (PollResult, Versions))>,
    timer: Timer,
    schedule: Task<()>,
    suggestion: Task<Option<String>>,
    lookups: FuturesUnordered<BoxFuture<'static, Vec<Event>>>,
}

impl Inputs {
    pub fn new(client: Client, target: Target) -> Self {
        Self {
            pod: follow(Api::namespaced(client.clone(), &target.namespace), &target.pod),
            last_pod: None,
            versions: Versions::new(),
            poll: Fuse::terminated(),
            timer: Timer::default(),
            schedule: Fuse::terminated(),
            suggestion: suggestion::similar_pod(client.clone(), target.clone()).boxed().fuse(),
            lookups: FuturesUnordered::new(),
            client,
            target,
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
    ) -> Input {
        if self.schedule.is_terminated()
            && let Pace::Schedule(cron) = &settings.borrow().pace
            && let Some(firing) = cron.next_after(Timestamp::now())
        {
            self.schedule = alarm::until(firing).boxed().fuse();
        }
        // The name of a pod that was once seen is no typo.
        let may_be_typo = recorder.pod_is_absent() && recorder.summary().pod.is_none();
        let now = now();
        let tick =
            now.mono + recorder.time_left(now).filter(|left| !left.is_zero()).unwrap_or(wait).min(wait);
        loop {
            let poll_at = recorder.next_poll().filter(|_| self.poll.is_terminated());
            tokio::select! {
                // The pod first: a sample must be judged against its latest state.
                biased;
                Some(seen) = self.pod.next() => {
                    if let Seen::Present(pod) | Seen::Deleted(pod) = &seen {
                        self.last_pod = Some(pod.clone());
                    }
                    return Input::Pod(Box::new(seen));
                }
                Some(events) = self.lookups.next() => return Input::Events(events),
                Ok(()) = settings.changed() => {
                    self.schedule = Fuse::terminated();
                    return Input::Settings(Box::new(settings.borrow_and_update().clone()));
                }
                (sent, (result, versions)) = &mut self.poll => {
                    self.versions = versions;
                    return Input::Polled(sent, result);
                }
                () = &mut self.schedule => return Input::ScheduleFired,
                name = &mut self.suggestion, if may_be_typo => return Input::Suggestion(name),
                () = self.timer.sleep_until(*EPOCH + poll_at.unwrap_or_default()), if poll_at.is_some() => {
                    let sent = EPOCH.elapsed();
                    let poll = poller::poll(self.client.clone(), self.target.clone(), self.versions.clone());
                    self.poll = poll.map(move |outcome| (sent, outcome)).boxed().fuse();
                }
                () = sleep_until(*EPOCH + tick) => return Input::Tick,
            }
        }
    }
}

pub fn now() -> Now {
    Now { wall: whole_seconds(Timestamp::now()).0, mono: EPOCH.elapsed() }
}
