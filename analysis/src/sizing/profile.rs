//! A profile as a history. `report/replicas.rs` does the same for a recording.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use podmonitor_recording::Bytes;
use podmonitor_recording::profile::{ContainerProfile, Day, KEPT_DAYS};
use podmonitor_recording::time::elapsed;

use super::history::{Cpu, Doubt, History, Kill, Memory, Seen, Uneven, covering};
use super::past::Past;
use crate::cause::{Cause, MemoryKill};
use crate::kernel::Throttling;
use crate::readings::Source;

/// Each agent looks for growth when it writes, which is at least every half hour.
const STILL_GROWING: Duration = Duration::from_mins(40);
/// A node's clock may be this far ahead.
const CLOCK_SKEW: Duration = Duration::from_mins(10);

impl History {
    /// `None` if it has no day from `since` up to today.
    pub fn of_profile(
        mut profile: ContainerProfile,
        since: Option<Timestamp>,
        now: Timestamp,
        cpu_percentile: u8,
    ) -> Option<Self> {
        let date = |time| Offset::UTC.to_datetime(time).date();
        let now = now.checked_add(CLOCK_SKEW).ok()?;
        profile.keep(&(since.map_or(Date::MIN, date)..=date(now)));
        let last_day = Offset::UTC
            .to_timestamp(profile.days.iter().map(|day| day.date).max()?.at(23, 59, 59, 0))
            .ok()?;
        if profile.last_seen > now {
            profile.last_seen = last_day.min(now);
        }
        let total = profile.total();
        // A profile remembers when it began, but keeps only its last days.
        let oldest = profile.last_seen.checked_sub(Duration::from_hours(24 * u64::from(KEPT_DAYS))).ok();
        let first = [since, oldest].into_iter().flatten().fold(profile.first_seen, Timestamp::max);
        let seen = Seen {
            source: Source::Kernel,
            span: Some((first, profile.last_seen)),
            seconds: profile.seconds_seen(),
            pod_seconds: total.seconds,
            completed_runs: total.runs,
            samples: 0,
        };
        let kills = profile.days.iter().flat_map(kills).collect();
        let past = Arc::new(Past::of_days(&profile.days, cpu_percentile));
        let busiest = |percent| profile.busiest.as_ref()?.percentile(percent, seen.seconds);
        // A few busy pods show in the high percentile, and many in a low one.
        let uneven =
            [cpu_percentile, 25].into_iter().find_map(|it| Uneven::of(busiest(it), total.cpu.percentile(it)));
        let busiest = busiest(cpu_percentile);

        // What was mended some days ago must not count as trouble for two weeks.
        let newest = profile.days.iter().map(|day| day.date).max()?;
        profile.days.retain(|day| day.date >= newest.yesterday().unwrap_or(newest));
        let recent = profile.total();
        let throttling = Throttling::counted(
            Some(recent.periods),
            Some(recent.throttled),
            recent.seconds.saturating_mul(1000),
        );
        let has_failed = recent.failed == Some(true) || !recent.kills.is_empty();
        let missed_start = (recent.missed_start == Some(true)).then_some(Doubt::MissedStart);
        let level = covering(total.level.map(Bytes), total.peak.map(Bytes))
            .filter(|_| profile.last_level > profile.last_growing);
        Some(Self {
            seen,
            program: profile.program,
            past,
            versions: profile.versions,
            resources: profile.resources,
            cpu: Cpu {
                level: total.cpu.percentile(cpu_percentile),
                busiest,
                uneven,
                throttling: throttling.throttled.then_some(throttling),
            },
            memory: Memory {
                peak: total.peak.map(Bytes),
                mark: total.mark.map(Bytes),
                working_set: total.working_set.map(Bytes),
                doubt: missed_start.or(has_failed.then_some(Doubt::Failed { is_unexplained: false })),
                level,
                is_growing: level.is_none()
                    && profile
                        .last_growing
                        .is_some_and(|time| elapsed(time, profile.last_seen) < STILL_GROWING),
                leak_per_hour: total.leak.map(Bytes),
                kills,
                rescues: total.rescued_from.map(|from| (total.rescues.unwrap_or(1), Bytes(from))),
                pod: None,
            },
        })
    }
}

fn kills(day: &Day) -> impl Iterator<Item = Kill> {
    day.kills.iter().map(|(cause, limit)| {
        let cause = cause.parse().unwrap_or(Cause::OutOfMemory);
        let limit = (*limit > 0).then_some(Bytes(*limit));
        let evidence = MemoryKill {
            is_reported: true,
            limit_hit: limit,
            is_limit_known: true,
            peak: limit,
            ..MemoryKill::default()
        };
        Kill {
            cause,
            limit,
            is_leak: cause == Cause::Leak
                || (limit.is_some() && day.leak.is_some() && cause != Cause::SizedAboveLimit),
            evidence,
        }
    })
}
