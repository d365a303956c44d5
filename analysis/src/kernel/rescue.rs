//! When a container needs a higher memory limit to live, and how high. Page cache and reclaimable slab do not count.

use podmonitor_recording::kernel::KernelReading;

use super::need::held;
use crate::readings::MEBIBYTE;

/// The readings that its growth is taken from.
pub const GROWTH_MILLIS: i64 = 2500;
/// A resize takes under a second. The rest is for a busy node.
const LEAD_SECONDS: u64 = 5;

/// What cannot be reclaimed, and how fast that grows.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub held: u64,
    pub per_second: u64,
}

impl Demand {
    /// At the last of these.
    pub fn of(readings: &[KernelReading]) -> Option<Self> {
        let last = readings.last()?;
        let now = held(last)?;
        let rate = |earlier: &KernelReading| {
            let millis = u64::try_from(last.millis - earlier.millis).ok().filter(|it| *it >= 400)?;
            Some(now.saturating_sub(held(earlier)?) * 1000 / millis)
        };
        Some(Self { held: now, per_second: readings.iter().filter_map(rate).max().unwrap_or(0) })
    }

    /// The limit to ask for: from 90% of this one, or from 80% if it would be reached in seconds. That is at least a
    /// quarter more than is held and a sixth more than the limit, and only very fast growth gets more than 45%.
    pub fn needs_more_than(self, limit: u64) -> Option<u64> {
        let Self { held, per_second } = self;
        let after = |seconds: u64| held.saturating_add(per_second.saturating_mul(seconds));
        let is_near = held >= limit / 10 * 9 || (held >= limit / 10 * 8 && after(LEAD_SECONDS) >= limit);
        let wanted = after(LEAD_SECONDS)
            .clamp(held / 100 * 125, (held / 100).saturating_mul(145))
            .max(after(2))
            .max(limit / 100 * 116);
        is_near.then(|| wanted.div_ceil(MEBIBYTE).saturating_mul(MEBIBYTE))
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::kernel::Field;

    use super::*;

    /// In Mi, a second apart, under a limit of 1000Mi that cache fills.
    fn raise(heaps: [u64; 3]) -> Option<u64> {
        let reading = |(second, heap): (i64, u64)| {
            KernelReading::new(second * 1000, None)
                .with(Field::Anon, heap << 20)
                .with(Field::Shmem, 0)
                .with(Field::Cache, (1000 - heap) << 20)
        };
        Demand::of(&(0..).zip(heaps).map(reading).collect::<Vec<_>>())?
            .needs_more_than(1000 << 20)
            .map(|it| it >> 20)
    }

    #[test]
    fn faster_growth_is_raised_sooner_and_by_more_and_nothing_is_under_four_fifths() {
        assert_eq!([[10, 10, 10], [100, 400, 790], [850, 851, 852]].map(raise), [None; 3]);
        assert_eq!(
            [[900, 900, 900], [600, 700, 800], [100, 400, 800]].map(raise),
            [1160, 1160, 1600].map(Some)
        );
    }
}
