//! What the agent has to add to one workload's profile, and when that is due.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_api::profile::{ContainerProfile, UsageProfileSpec};
use podmonitor_recording::time::elapsed;

use super::delivery::Delivery;
use super::news::{Stored, has_many_versions, is_clearly_higher};
use crate::clock::{MINUTE, Now, SECOND};

const PERIOD: u64 = 30 * MINUTE;
/// What stands for the peak of a container that nothing is known of. A smaller one is in no hurry.
const SMALL_PEAK: u64 = 16 << 20;
/// The least time between two hurried writes of a workload, and the jitter that spreads a DaemonSet's agents.
const HURRY_GAP: u64 = 5 * SECOND;
const HURRY_JITTER: u64 = 2 * SECOND;

/// Bounds the hurried writes of one agent: ten at once, and then one in 10 s. It holds when it will be full again.
#[derive(Debug, Default)]
pub struct HurryAllowance(u64);

impl HurryAllowance {
    fn take(&mut self, now: Now) -> bool {
        const EACH: u64 = 10 * SECOND;
        let full_at = self.0.max(now.mono) + EACH;
        let has_room = full_at <= now.mono + 10 * EACH;
        if has_room {
            self.0 = full_at;
        }
        has_room
    }
}

#[derive(Debug, Default)]
pub struct Outbox {
    parts: UsageProfileSpec,
    /// It must arrive before the parts that came after it.
    delivery: Option<Delivery>,
    due: u64,
    /// News makes it due, though not before `earliest`.
    has_news: bool,
    earliest: u64,
    hurry: Hurry,
    /// By container, as of the last write. A map has room for four at the least.
    stored: HashMap<String, Box<Stored>>,
}

/// A clearly higher peak is written within seconds, as the agent may die with what caused it. Such a write comes on
/// top of the schedule, and does not move it.
#[derive(Debug, Default)]
struct Hurry {
    /// By container: the highest that was stored, or hurried, or there before the agent.
    peaks: HashMap<String, u64>,
    due: Option<u64>,
    earliest: u64,
}

impl Outbox {
    /// The first write waits for the minute that advice needs. It waits longer for a workload that the agent found
    /// `among` others when it started, since all agents may start at once: with a few by seconds, and with 100 so that
    /// the writes come at the pace that they keep from then on.
    pub fn new(among: usize, now: Now) -> Self {
        let percent = among.min(100) as u64;
        let spread = fastrand::u64(..=PERIOD * percent * percent / 10_000);
        Self { due: now.mono + MINUTE + 5 * SECOND + spread, ..Self::default() }
    }

    /// `has_risen` says that the agent has just seen the pod's memory rise.
    pub fn add(&mut self, part: &ContainerProfile, has_risen: bool, now: Now) {
        let total = part.total();
        self.has_news |= match self.stored.get(&part.name) {
            Some(stored) => stored.lacks(part, &total),
            None => !self.stored.is_empty() || total.runs > 0 || !total.kills.is_empty(),
        };
        if let Some(new) = total.peak {
            let peak =
                self.hurry.peaks.entry(part.name.clone()).or_insert(if has_risen { SMALL_PEAK } else { new });
            if is_clearly_higher(total.peak, *peak) {
                *peak = new;
                let soon = self.hurry.earliest.max(now.mono) + fastrand::u64(..=HURRY_JITTER);
                self.hurry.due.get_or_insert(soon);
            }
        }
        self.parts.merge(part, Offset::UTC.to_datetime(part.last_seen).date());
        self.parts.containers.shrink_to_fit();
    }

    pub fn is_empty(&self) -> bool {
        self.delivery.is_none() && self.parts.containers.is_empty()
    }

    pub fn is_due(&self, now: Now) -> bool {
        !self.is_empty() && (now.mono >= self.due || (self.has_news && now.mono >= self.earliest))
    }

    pub fn is_in_a_hurry(&self) -> bool {
        self.hurry.due.is_some()
    }

    /// Whether to write it now, ahead of its schedule. It says so once.
    pub fn take_hurry(&mut self, allowance: &mut HurryAllowance, now: Now) -> bool {
        let is_hurried = self.hurry.due.is_some_and(|due| due <= now.mono) && allowance.take(now);
        if is_hurried {
            // Should the write fail, the schedule tries again.
            (self.hurry.due, self.hurry.earliest, self.has_news) = (None, now.mono + HURRY_GAP, true);
        }
        is_hurried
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

    /// `was_due` says that it was no hurried write.
    pub fn delivered(&mut self, profile: &UsageProfileSpec, was_due: bool, now: Now) {
        let stored = profile.containers.iter().map(|it| (it.name.clone(), Box::new(Stored::of(it))));
        (self.delivery, self.stored) = (None, stored.collect());
        // Otherwise that was a delivery from before, and the news still waits.
        if self.is_empty() {
            (self.has_news, self.hurry.due) = (false, None);
            self.hurry.peaks =
                self.stored.iter().filter_map(|(name, it)| Some((name.clone(), it.total.peak?))).collect();
        }
        // A young profile or version is written again when its age has doubled, so that it soon has useful advice.
        // All of the history counts as an only version's.
        if was_due {
            let start = |it: &ContainerProfile| {
                let versions = it.versions.iter().filter(|_| it.versions.len() > 1 && !has_many_versions(it));
                versions.map(|version| version.first_seen).fold(it.first_seen, Timestamp::max)
            };
            let last_seen = profile.containers.iter().map(|it| it.last_seen).max();
            let age = profile
                .containers
                .iter()
                .map(start)
                .max()
                .zip(last_seen)
                .map(|(from, to)| elapsed(from, to).as_secs());
            self.postpone(age.unwrap_or(0).saturating_mul(SECOND).clamp(MINUTE, PERIOD), MINUTE / 2, now);
        }
    }

    /// For a namespace that has opted out, or that refuses the profile.
    pub fn discard(&mut self, now: Now) {
        self.postpone(PERIOD, PERIOD / 6, now);
        (self.delivery, self.has_news) = (None, false);
        (self.hurry.due, self.hurry.earliest) = (None, self.earliest);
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
    use podmonitor_api::profile::Day;
    use podmonitor_recording::profile::Version;

    use super::*;

    /// The seconds at which an agent writes, whose `workloads` each have this peak in Mi at each second. It finds
    /// them all at second 0.
    fn writes_of(workloads: usize, seconds: u64, peak: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut all: Vec<_> = (0..workloads)
            .map(|_| (Outbox::new(workloads, Now::default()), UsageProfileSpec::default()))
            .collect();
        let (mut allowance, mut writes) = (HurryAllowance::default(), Vec::new());
        for second in 0..seconds {
            let now = Now { mono: second * SECOND, wall: 0 };
            let time = Timestamp::from_second(second.cast_signed()).unwrap();
            let date = Offset::UTC.to_datetime(time).date();
            let part =
                ContainerProfile::part("app", time, Day { peak: Some(peak(second) << 20), ..Day::default() });
            let (is_round, has_risen) = (second % 15 == 0, peak(second) > peak(second.saturating_sub(1)));
            for (outbox, profile) in &mut all {
                if is_round || has_risen {
                    outbox.add(&part, has_risen, now);
                }
                let is_due = is_round && outbox.is_due(now);
                if is_due || outbox.take_hurry(&mut allowance, now) {
                    outbox.delivery().prepare(profile, date);
                    outbox.delivered(profile, is_due, now);
                    writes.push(second);
                }
            }
        }
        writes
    }

    fn writes(hours: u64, peak: impl Fn(u64) -> u64) -> Vec<u64> {
        writes_of(1, hours * 3600, peak)
    }

    #[test]
    fn a_clearly_higher_peak_is_written_within_seconds_also_before_the_first_write_and_just_after_one() {
        let written = writes_of(1, 60, |second| {
            [(23, 150), (16, 120), (0, 100)].iter().find(|it| second >= it.0).unwrap().1
        });
        assert!(matches!(written[..], [16..=18, 23..=25]), "{written:?}");
        assert_eq!(writes_of(1, 60, |second| if second < 16 { 100 } else { 109 }), [0; 0]);
    }

    #[test]
    fn leaks_that_peak_anew_every_second_are_written_at_a_bounded_rate() {
        let one = writes(1, |second| 100 + second);
        assert!(one.len() <= 45 && one.windows(2).filter(|it| it[1] - it[0] < 5).count() < 5, "{one:?}");
        let many = writes_of(100, 60, |second| 100 + second * 50);
        let hurried = many.iter().filter(|second| *second % 15 != 0).count();
        // Only those that were hurried have a stored peak to pass, which makes each due once in 30 s.
        assert!((10..=16).contains(&hurried) && many.len() <= 3 * 16, "{many:?}");
    }

    #[test]
    fn an_agent_that_starts_among_many_workloads_writes_at_its_settled_pace_and_among_few_at_once() {
        let first_writes = |workloads| {
            let due = (0..10_000).map(move |_| Outbox::new(workloads, Now::default()).due / SECOND);
            due.filter(|second| *second <= 125).count()
        };
        // A minute is a thirtieth of the period.
        assert!((200..500).contains(&first_writes(100)));
        assert_eq!(first_writes(15), 10_000);
    }

    #[test]
    fn a_new_version_is_soon_written_again_but_not_the_first_that_an_old_profile_learns_of() {
        let minutes_to_next = |ids: &[&str]| {
            let today = Timestamp::from_second(86_400).unwrap();
            let version = |id: &&str| Version {
                id: (*id).into(),
                first_seen: today,
                last_seen: today,
                ..Version::default()
            };
            let versions = ids.iter().map(version).collect();
            let containers =
                vec![ContainerProfile { last_seen: today, versions, ..ContainerProfile::default() }];
            let mut outbox = Outbox::default();
            outbox.delivered(
                &UsageProfileSpec { containers, ..UsageProfileSpec::default() },
                true,
                Now::default(),
            );
            outbox.due / MINUTE
        };
        assert!(minutes_to_next(&["a"]) >= 27 && minutes_to_next(&["a", "b"]) <= 1);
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
        assert!(risen.iter().any(|second| (9000..=9002).contains(second)), "{risen:?}");
    }
}
