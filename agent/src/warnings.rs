//! Warns of a leak and of heavy throttling in containers that still run, by an Event on the pod.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use podmonitor_analysis::kernel::{LeakForecast, Throttling};
use podmonitor_api::agent::{HEAVY_THROTTLING, LEAK_SUSPECTED};
use podmonitor_client::event::NewEvent;
use podmonitor_client::pod::Pod;
use podmonitor_recording::kernel::RunId;
use tokio::sync::mpsc;

use crate::allowance::{Allowance, Subject};
use crate::clock::{Now, SECOND};
use crate::publish::{self, Failures};
use crate::store::{Run, SharedStore, Store};

const PERIOD: Duration = Duration::from_secs(3);
const MINUTE: u64 = 60 * SECOND;
/// An Event expires after an hour, so a warning that still holds is given again before that.
const REPEAT: u64 = 50 * MINUTE;
const HEAVY_PERCENT: f64 = 25.0;
const MOST_WAITING: usize = 100;

struct Warning {
    pod: Arc<Pod>,
    run: RunId,
    container: String,
    event: NewEvent,
}

/// When a run is next looked at, and its count of throttled periods at the last look.
#[derive(Clone, Copy, Default)]
struct Schedule {
    leak: u64,
    throttling: u64,
    throttled_periods: u64,
}

pub async fn watch(client: Client, store: &SharedStore) {
    let (sender, receiver) = mpsc::channel(MOST_WAITING);
    let look = async {
        let mut schedules = HashMap::new();
        loop {
            tokio::time::sleep(PERIOD).await;
            for warning in store.update(|store, now| find(store, &mut schedules, now)) {
                // One that does not fit is found again at the next look.
                let _ = sender.try_send(warning);
            }
        }
    };
    tokio::join!(look, announce(client, store, receiver));
}

fn find(store: &mut Store, schedules: &mut HashMap<RunId, Schedule>, now: Now) -> Vec<Warning> {
    let (mut warnings, before) = (Vec::new(), std::mem::take(schedules));
    for (_, entry) in store.pods_mut() {
        let Some(pod) = entry.names.as_ref().map(|names| &names.pod) else { continue };
        for run in entry.runs.iter_mut().filter(|run| run.ended_at.is_none() && run.name.is_some()) {
            let first = Schedule { throttling: run.found_at + MINUTE, ..Schedule::default() };
            let schedule = schedules.entry(run.id).or_insert(before.get(&run.id).copied().unwrap_or(first));
            let found = [leak(run, pod, schedule, now), throttling(run, schedule, now)];
            warnings.extend(found.into_iter().flatten().map(|(reason, words)| {
                let container = run.container().unwrap_or_default().to_owned();
                let event =
                    NewEvent::warning(reason, format!("Container {container} {words}"), now.wall.to_string());
                Warning { pod: Arc::clone(pod), run: run.id, container, event }
            }));
        }
    }
    warnings
}

fn leak(run: &mut Run, pod: &Pod, schedule: &mut Schedule, now: Now) -> Option<(&'static str, String)> {
    if now.mono < schedule.leak {
        return None;
    }
    // The older a container is, the slower is any leak that it has outlived so far.
    schedule.leak = now.mono + ((now.mono - run.found_at) / 50).min(MINUTE);
    let limit = pod.memory_limit(run.container()?).filter(|limit| run.life.recent_high().0 >= limit.0 / 2);
    let forecast = limit.and_then(|limit| LeakForecast::of(&run.whole_life(), limit));
    run.time_to_limit = forecast.map(|it| it.time_left);
    Some((LEAK_SUSPECTED, forecast?.to_string()))
}

fn throttling(run: &Run, schedule: &mut Schedule, now: Now) -> Option<(&'static str, String)> {
    if now.mono < schedule.throttling {
        return None;
    }
    schedule.throttling = now.mono + MINUTE;
    if std::mem::replace(&mut schedule.throttled_periods, run.totals().throttled_periods)
        == schedule.throttled_periods
    {
        return None;
    }
    let readings: Vec<_> = run.ring.after(now.wall - MINUTE.cast_signed()).collect();
    // A few periods are a high share in a container that hardly runs.
    let is_heavy =
        |it: &Throttling| it.throttled_percent >= Some(HEAVY_PERCENT) && it.throttled_periods >= Some(60);
    let counted = Some(Throttling::of(&readings)).filter(is_heavy)?.describe()?;
    Some((HEAVY_THROTTLING, format!("was {counted} over a minute. Its CPU limit is slowing it.")))
}

async fn announce(client: Client, store: &SharedStore, mut warnings: mpsc::Receiver<Warning>) {
    // Throttling is common, and must not use up the allowance for leaks.
    let (mut allowances, mut failures) = (HashMap::<_, Allowance>::new(), Failures::default());
    let mut quiet_until = HashMap::new();
    while let Some(Warning { pod, run, container, event }) = warnings.recv().await {
        let (now, key) = (store.clock.now().mono, (run, event.reason));
        quiet_until.retain(|_, until| now < *until);
        let namespace = pod.metadata.namespace.clone().unwrap_or_default();
        let subject = Subject { namespace, name: format!("{}/{container}", pod.uid()) };
        let allowance = allowances.entry(event.reason).or_default();
        if quiet_until.contains_key(&key) || !allowance.take(&subject, now) {
            continue;
        }
        let publish = async {
            let is_wanted = publish::may_write_in(&client, &subject.namespace).await?;
            if is_wanted {
                publish::event(&client, &event, &pod, &container).await?;
            }
            Ok(is_wanted)
        };
        let outcome = publish.await.inspect_err(|error| failures.log("Events", &subject.namespace, error));
        if matches!(outcome, Ok(true)) {
            failures.clear(&subject.namespace);
        } else {
            allowance.give_back(&subject);
        }
        quiet_until.insert(key, now + if outcome.is_ok() { REPEAT } else { MINUTE });
    }
}
