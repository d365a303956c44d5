//! Merges one agent's parts into a profile that others write too, so that nothing is lost and no sum is added twice.
//!
//! Every write names the version that it read, so of several tries at most one can succeed on that version. A write that
//! got no reply may have, and then the profile has the delivery's number among its recent writes.

use jiff::civil::Date;
use podmonitor_api::profile::{ContainerProfile, REMEMBERED_WRITES, UsageProfileSpec};

#[derive(Debug)]
pub struct Delivery {
    parts: Vec<ContainerProfile>,
    number: u32,
    /// The profile's count of writes before the last try, if its outcome is unknown.
    in_doubt_since: Option<u64>,
    /// The same before that try, if an earlier one may still arrive.
    in_doubt_before: Option<u64>,
}

impl Delivery {
    pub fn new(parts: Vec<ContainerProfile>, number: u32) -> Self {
        Self { parts, number, in_doubt_since: None, in_doubt_before: None }
    }

    /// Merges the parts into `profile`, to be written. False if an earlier try has arrived.
    pub fn prepare(&mut self, profile: &mut UsageProfileSpec, today: Date) -> bool {
        if self.in_doubt_since.is_some() && profile.recent_writes.contains(&self.number) {
            return false;
        }
        // So many writes have come since that its number would be forgotten. To lose a sum is better than to double it.
        let writes_since = self.in_doubt_since.map_or(0, |since| profile.writes.saturating_sub(since));
        if writes_since > REMEMBERED_WRITES as u64 {
            self.parts.iter_mut().for_each(ContainerProfile::drop_sums);
        }
        // A try on an earlier version can no longer arrive.
        self.in_doubt_before = self.in_doubt_since.replace(profile.writes).filter(|it| *it == profile.writes);
        self.parts.iter().for_each(|part| profile.merge(part, today));
        profile.writes = profile.writes.saturating_add(1);
        profile.recent_writes.push(self.number);
        profile.recent_writes.drain(..profile.recent_writes.len().saturating_sub(REMEMBERED_WRITES));
        true
    }

    /// The API server has said that the last try changed nothing.
    pub fn refused(&mut self) {
        self.in_doubt_since = self.in_doubt_before;
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use podmonitor_api::profile::Day;

    use super::*;

    /// A model of the API server's optimistic concurrency, in which a request may arrive late, or never, or get no reply.
    #[derive(Default)]
    struct Server {
        profile: UsageProfileSpec,
        /// Writes that their senders have given up on. Each is based on the version before its own.
        on_their_way: Vec<UsageProfileSpec>,
    }

    impl Server {
        fn write(&mut self, new: UsageProfileSpec) -> bool {
            let is_current = new.writes == self.profile.writes + 1;
            if is_current {
                self.profile = new;
            }
            is_current
        }
    }

    /// Gives what was stored, and what all parts add up to. A writer that got no reply waits for up to `pause` steps.
    fn simulate(seed: u64, pause: u32) -> (Day, Day) {
        let (mut rng, mut server, mut truth) = (Rng::with_seed(seed), Server::default(), Day::default());
        let mut writers: Vec<_> = (0..50)
            .map(|number| {
                let mut day = Day {
                    hours: 1 << rng.u8(..24),
                    seconds: rng.u64(1..1000),
                    peak: Some(rng.u64(..)),
                    ..Day::default()
                };
                day.kills.insert(rng.u8(..4).to_string(), rng.u64(..));
                day.cpu.add(rng.u64(..100_000_000), day.seconds);
                truth.merge(&day);
                let part = ContainerProfile { days: vec![day], ..ContainerProfile::default() };
                (Delivery::new(vec![part], number), None, 0)
            })
            .collect();
        for step in 0.. {
            let Some(index) = rng.choice(0..writers.len()) else { break };
            let (delivery, sent, wakes_at) = &mut writers[index];
            let is_done = match sent.take() {
                None if step < *wakes_at => false,
                None => {
                    let mut profile = server.profile.clone();
                    *sent = delivery.prepare(&mut profile, Date::default()).then_some(profile);
                    sent.is_none()
                }
                Some(profile) if rng.bool() => server.write(profile) || (delivery.refused(), false).1,
                Some(profile) => {
                    server.on_their_way.push(profile);
                    *wakes_at = step + rng.u32(..=pause);
                    false
                }
            };
            if is_done {
                writers.swap_remove(index);
            }
            if let Some(late) = rng.choice(0..server.on_their_way.len()).filter(|_| rng.bool()) {
                let profile = server.on_their_way.swap_remove(late);
                let _ = rng.u8(..4) > 0 && server.write(profile);
            }
        }
        (server.profile.containers[0].total(), truth)
    }

    #[test]
    fn with_fifty_writers_and_lost_replies_no_peak_is_lost_and_no_sum_is_doubled() {
        for (seed, pause) in (0..60).zip([0, 100, 20_000].into_iter().cycle()) {
            let (stored, truth) = simulate(seed, pause);
            let highest = |day: &Day| (day.peak, day.hours, day.kills.clone());
            assert_eq!(highest(&stored), highest(&truth), "{seed}");
            assert!(stored.seconds <= truth.seconds && stored.seconds > truth.seconds / 2, "{seed}");
            // A sum is given up only by a writer that stays away while most others write.
            assert!(pause > 0 || stored == truth, "{seed}");
        }
    }

    #[test]
    fn a_part_whose_reply_was_lost_is_not_merged_again() {
        let days = vec![Day { seconds: 60, ..Day::default() }];
        let part = ContainerProfile { days, ..ContainerProfile::default() };
        let (mut delivery, mut profile) = (Delivery::new(vec![part], 7), UsageProfileSpec::default());
        let tries = [(); 2].map(|()| delivery.prepare(&mut profile, Date::default()));
        assert_eq!((tries, profile.containers[0].total().seconds), ([true, false], 60));
    }
}
