//! What the agent has to add to one workload's profile, and when that is due.

use std::collections::HashMap;

use jiff::tz::Offset;
use podmonitor_api::profile::{ContainerProfile, Day, UsageProfileSpec};
use podmonitor_recording::time::elapsed;

use super::delivery::Delivery;
use crate::clock::{Now, SECOND};

const MINUTE: u64 = 60 * SECOND;
const PERIOD: u64 = 30 * MINUTE;
/// Advice for a Job waits for this many runs.
const EARLY_RUNS: u64 = 3;

#[derive(Debug)]
pub struct Outbox {
    parts: UsageProfileSpec,
    /// It must arrive before the parts that came after it.
    delivery: Option<Delivery>,
    due: u64,
    /// News does not make it due before this.
    earliest: u64,
    /// The stored profile's totals at the last write, by container, without their histograms.
    stored: HashMap<String, Day>,
}

impl Outbox {
    /// The first write waits for the minute that advice needs.
    pub fn new(now: Now) -> Self {
        let (parts, delivery, stored) = Default::default();
        Self { parts, delivery, due: now.mono + MINUTE + 5 * SECOND, earliest: now.mono, stored }
    }

    /// Delays the first write of an agent that has just found this many workloads, since all agents may start at once.
    /// With a few it comes within seconds. With 100 the writes come at the pace that they keep from then on.
    pub fn spread_among(&mut self, workloads: usize) {
        let percent = workloads.min(100) as u64;
        self.due += fastrand::u64(..=PERIOD * percent * percent / 10_000);
    }

    pub fn add(&mut self, part: &ContainerProfile, now: Now) {
        if self.is_news(&part.name, &part.total()) {
            self.due = self.due.min(self.earliest.max(now.mono));
        }
        self.parts.merge(part, Offset::UTC.to_datetime(part.last_seen).date());
    }

    /// A clearly higher peak, a new kind of kill, or one of the first runs.
    fn is_news(&self, container: &str, new: &Day) -> bool {
        let Some(stored) = self.stored.get(container) else {
            return !self.stored.is_empty() || new.runs > 0 || !new.kills.is_empty();
        };
        let peak = stored.peak.unwrap_or(0);
        new.peak > Some(peak.saturating_add((peak / 10).max(4 << 20)))
            || new.kills.iter().any(|(cause, limit)| stored.kills.get(cause) < Some(limit))
            || (new.runs > 0 && stored.runs < EARLY_RUNS)
    }

    pub fn is_empty(&self) -> bool {
        self.delivery.is_none() && self.parts.containers.is_empty()
    }

    pub fn is_due(&self, now: Now) -> bool {
        !self.is_empty() && now.mono >= self.due
    }

    /// It is kept for a while after its last write, so that a CronJob's next run is no news.
    pub fn is_stale(&self, now: Now) -> bool {
        self.is_empty() && now.mono >= self.due + 2 * PERIOD
    }

    pub fn delivery(&mut self) -> &mut Delivery {
        self.delivery.get_or_insert_with(|| {
            Delivery::new(std::mem::take(&mut self.parts.containers), fastrand::u32(..))
        })
    }

    /// A young profile is written again when its age has doubled, so that a new workload soon has useful advice.
    pub fn delivered(&mut self, profile: &UsageProfileSpec, now: Now) {
        let age = profile.containers.iter().map(|it| elapsed(it.first_seen, it.last_seen).as_secs()).max();
        let total = |it: &ContainerProfile| {
            (it.name.clone(), Day { cpu: podmonitor_api::profile::Histogram::default(), ..it.total() })
        };
        (self.delivery, self.stored) = (None, profile.containers.iter().map(total).collect());
        self.postpone(age.unwrap_or(0).saturating_mul(SECOND).clamp(MINUTE, PERIOD), MINUTE / 2, now);
    }

    /// For a namespace that has opted out, or that refuses the profile.
    pub fn discard(&mut self, now: Now) {
        self.delivery = None;
        self.postpone(PERIOD, PERIOD / 6, now);
    }

    pub fn retry_later(&mut self, now: Now) {
        self.postpone(MINUTE, MINUTE / 2, now);
    }

    /// The jitter keeps the agents of a DaemonSet's nodes from writing its profile in step.
    fn postpone(&mut self, wait: u64, least: u64, now: Now) {
        (self.due, self.earliest) =
            (now.mono + fastrand::u64(wait * 9 / 10..=wait * 11 / 10), now.mono + least);
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    /// The seconds at which a workload is written that runs for `hours`, with this peak in Mi at each second.
    fn writes(hours: u64, peak: impl Fn(u64) -> u64) -> Vec<u64> {
        let (mut outbox, mut profile) = (Outbox::new(Now::default()), UsageProfileSpec::default());
        let is_written = |second: &u64| {
            let (now, time) = (
                Now { mono: second * SECOND, wall: 0 },
                Timestamp::from_second(second.cast_signed()).unwrap(),
            );
            let day = Day {
                date: Offset::UTC.to_datetime(time).date(),
                peak: Some(peak(*second) << 20),
                ..Day::default()
            };
            outbox.add(
                &ContainerProfile {
                    first_seen: time,
                    last_seen: time,
                    days: vec![day.clone()],
                    ..ContainerProfile::default()
                },
                now,
            );
            let is_due = outbox.is_due(now);
            if is_due {
                outbox.delivery().prepare(&mut profile, day.date);
                outbox.delivered(&profile, now);
            }
            is_due
        };
        (0..hours * 3600).step_by(15).filter(is_written).collect()
    }

    #[test]
    fn an_agent_that_starts_among_many_workloads_writes_at_its_settled_pace_and_among_few_at_once() {
        let first_writes = |workloads| {
            let due = (0..10_000).map(move |_| {
                let mut outbox = Outbox::new(Now::default());
                outbox.spread_among(workloads);
                outbox.due / SECOND
            });
            due.filter(|second| *second <= 125).count()
        };
        // A minute is a thirtieth of the period.
        assert!((200..500).contains(&first_writes(100)));
        assert_eq!(first_writes(15), 10_000);
    }

    #[test]
    fn a_workload_is_written_within_two_minutes_then_each_half_hour_and_at_once_for_a_higher_peak() {
        let steady = writes(10, |_| 100);
        assert!(steady[0] <= 120 && (22..=30).contains(&steady.len()), "{steady:?}");
        assert!(
            steady[8..].windows(2).all(|pair| (1600..=2000).contains(&(pair[1] - pair[0]))),
            "{steady:?}"
        );
        let risen = writes(3, |second| if second < 9000 { 100 } else { 120 });
        assert!(risen.iter().any(|second| (9000..=9030).contains(second)), "{risen:?}");
    }
}
