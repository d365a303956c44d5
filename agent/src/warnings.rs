//! Warns of a leak and of heavy throttling in containers that still run, by an Event on the pod.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::kernel::{LeakForecast, Throttling};
use podmonitor_api::agent::{HEAVY_THROTTLING, LEAK_SUSPECTED, SIZED_ABOVE_LIMIT};
use podmonitor_client::event::NewEvent;
use podmonitor_client::pod::Pod;
use podmonitor_recording::kernel::RunId;
use podmonitor_recording::time::elapsed;
use tokio::sync::mpsc;

use crate::agent::{Agent, may_write_in};
use crate::allowance::{Allowance, Subject};
use crate::clock::{self, MINUTE, Now, SECOND};
use crate::store::{Checks, Run, Store};

const PERIOD: u64 = 3 * SECOND;
/// An Event expires after an hour, so a warning that still holds is given again before that.
const REPEAT: u64 = 50 * MINUTE;
/// A forecast has passed when a quarter more than its time, and this, have gone by.
const FORECAST_SLACK: Duration = Duration::from_secs(10);
const HEAVY_PERCENT: f64 = 25.0;
const MOST_WAITING: usize = 100;

struct Warning {
    pod: Arc<Pod>,
    run: RunId,
    container: String,
    event: NewEvent,
}

/// Finds the warnings, on the sampler's thread.
pub struct Finder {
    due: u64,
    found: mpsc::Sender<Warning>,
}

pub struct Announcer(mpsc::Receiver<Warning>);

pub fn channel() -> (Finder, Announcer) {
    let (found, receiver) = mpsc::channel(MOST_WAITING);
    (Finder { due: 0, found }, Announcer(receiver))
}

impl Finder {
    pub fn look(&mut self, store: &mut Store, now: Now) {
        if now.mono >= self.due {
            self.due = (now.mono / PERIOD + 1) * PERIOD;
            // One that does not fit is found again at its next check.
            for warning in find(store, now) {
                let _ = self.found.try_send(warning);
            }
        }
    }
}

fn find(store: &mut Store, now: Now) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for entry in store.pods.values_mut() {
        let is_due = |Checks { leak, throttling, .. }: &Checks| now.mono >= *leak.min(throttling);
        for run in entry.runs.iter_mut().filter(|run| run.ended_at.is_none() && is_due(&run.progress.checks))
        {
            let Some((pod, container)) = entry.pod.as_ref().zip(run.container.clone()) else { continue };
            let event = |reason, words| {
                NewEvent::warning(reason, format!("Container {container} {words}"), now.wall.to_string())
            };
            let of_memory = leak(run, pod, now).map(|forecast| {
                let reason = if forecast.is_sized_above_limit() { SIZED_ABOVE_LIMIT } else { LEAK_SUSPECTED };
                let account = run.processes.account(pod.memory_limit(&container)).map(|it| format!(" {it}"));
                let valid_for =
                    forecast.time_left.saturating_add(forecast.time_left / 4).saturating_add(FORECAST_SLACK);
                let valid_until = Timestamp::now().checked_add(valid_for).ok();
                NewEvent {
                    valid_until,
                    ..event(reason, format!("{forecast}{}", account.unwrap_or_default()))
                }
            });
            let found =
                of_memory.into_iter().chain(throttling(run, now).map(|words| event(HEAVY_THROTTLING, words)));
            warnings.extend(found.map(|event| Warning {
                pod: Arc::clone(pod),
                run: run.id,
                container: container.clone(),
                event,
            }));
        }
    }
    warnings
}

fn leak(run: &mut Run, pod: &Pod, now: Now) -> Option<LeakForecast> {
    if now.mono < run.progress.checks.leak {
        return None;
    }
    // The older a container is, the slower is any leak that it has outlived so far.
    run.progress.checks.leak = now.mono + ((now.mono - run.found_at) / 50).min(MINUTE);
    let limit =
        pod.memory_limit(run.container.as_ref()?).filter(|limit| run.life.recent_high().0 >= limit.0 / 2);
    let forecast =
        limit.and_then(|limit| LeakForecast::of(&run.whole_life(), limit, run.likely_program(pod).as_ref()));
    run.progress.checks.time_to_limit = forecast.map(|it| it.time_left);
    forecast
}

fn throttling(run: &mut Run, now: Now) -> Option<String> {
    let checks = &mut run.progress.checks;
    if now.mono < checks.throttling.max(run.found_at + MINUTE) {
        return None;
    }
    checks.throttling = now.mono + MINUTE;
    let periods = run.progress.totals.throttled_periods;
    if std::mem::replace(&mut checks.throttled_periods, periods) == periods {
        return None;
    }
    let readings: Vec<_> = run.ring.after(now.wall - MINUTE.cast_signed()).collect();
    // A few periods are a high share in a container that hardly runs.
    let is_heavy =
        |it: &Throttling| it.throttled_percent >= Some(HEAVY_PERCENT) && it.throttled_periods >= Some(60);
    let counted = Some(Throttling::of(&readings)).filter(is_heavy)?.describe()?;
    Some(format!("was {counted} over a minute. Its CPU limit is slowing it."))
}

pub async fn announce(agent: &Agent, Announcer(mut warnings): Announcer) {
    // Throttling is common, and must not use up the allowance for leaks.
    let mut allowances = HashMap::<_, Allowance>::new();
    let mut quiet_until = HashMap::new();
    while let Some(Warning { pod, run, container, event }) = warnings.recv().await {
        let (now, key) = (clock::now().mono, (run, event.reason));
        quiet_until.retain(|_, until| now < *until);
        let subject =
            Subject { namespace: pod.namespace().to_owned(), name: format!("{}/{container}", pod.uid()) };
        let allowance = allowances.entry(event.reason).or_default();
        if quiet_until.contains_key(&key) || !allowance.take(&subject, now) {
            continue;
        }
        let outcome = match may_write_in(&agent.client, pod.namespace()).await {
            Ok(true) => agent.publish(&event, &pod, &container).await.map(|()| true),
            other => other,
        };
        agent.log("Events", pod.namespace(), &outcome);
        if !matches!(outcome, Ok(true)) {
            allowance.give_back(&subject);
        }
        let valid_for =
            event.valid_until.map(|time| elapsed(Timestamp::now(), time).as_secs().saturating_mul(SECOND));
        quiet_until.insert(
            key,
            now + if outcome.is_ok() { valid_for.unwrap_or(REPEAT).min(REPEAT) } else { MINUTE },
        );
    }
}
