//! The recorder's inputs: the pod's watch, the polls, the settings, the schedule and the clocks.

use std::future::{pending, ready};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::Api;
use podmonitor_api::condition::whole_seconds;
use podmonitor_api::settings::Pace;
use podmonitor_client::watch::{Seen, follow};
use tokio::time::{Instant, sleep_until};

use crate::pod::Pod;
use crate::recorder::{Input, Now, Recorder};
use crate::{Collector, alarm, poller, suggestion};

type Task = Option<BoxFuture<'static, Input>>;

/// Everything that the recorder hears from. The tasks live here so that one input does not cancel another.
pub struct Sources {
    epoch: Instant,
    pod: BoxStream<'static, Seen<Pod>>,
    poll: Task,
    schedule: Task,
    suggestion: Task,
    suggested: bool,
}

impl Sources {
    pub fn new(collector: &Collector, epoch: Instant) -> Self {
        let api = Api::namespaced(collector.client.clone(), &collector.target.namespace);
        let pod = follow(api, &collector.target.pod);
        Self { epoch, pod, poll: None, schedule: None, suggestion: None, suggested: false }
    }

    pub async fn next(&mut self, collector: &mut Collector, recorder: &Recorder, rest: Duration) -> Input {
        self.start_tasks(collector, recorder);
        let now = now(self.epoch);
        let tick =
            now.mono + recorder.time_left(now).filter(|left| !left.is_zero()).unwrap_or(rest).min(rest);
        loop {
            let poll_at = recorder.next_poll().filter(|_| self.poll.is_none());
            tokio::select! {
                // The pod first: a sample must be judged against the latest news of it.
                biased;
                Some(seen) = self.pod.next() => return Input::Pod(seen.map(Box::new)),
                Ok(()) = collector.settings.changed() => {
                    self.schedule = None;
                    return Input::Settings(Box::new(collector.settings.borrow_and_update().clone()));
                }
                input = finish(&mut self.poll) => return input,
                input = finish(&mut self.schedule) => return input,
                input = finish(&mut self.suggestion) => return input,
                () = sleep_until(self.epoch + poll_at.unwrap_or_default()), if poll_at.is_some() => {
                    let (sent, answer) = (self.epoch.elapsed(), poller::poll(collector.client.clone(), collector.target.clone()));
                    self.poll = Some(answer.map(move |answer| Input::Polled(sent, answer)).boxed());
                }
                () = sleep_until(self.epoch + tick) => return Input::Tick,
            }
        }
    }

    fn start_tasks(&mut self, collector: &Collector, recorder: &Recorder) {
        if let (None, Pace::Schedule(cron)) = (&self.schedule, &collector.settings.borrow().pace) {
            let firing = cron.next_after(Timestamp::now());
            self.schedule =
                firing.map(|time| alarm::until(time).then(|()| ready(Input::ScheduleFired)).boxed());
        }
        // Only for a pod that was never seen: the name of one that was is no typo.
        if recorder.pod_is_absent() && recorder.summary().pod.is_none() && !self.suggested {
            let name = suggestion::similar_pod(collector.client.clone(), collector.target.clone());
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
