//! Whether memory grew steadily up to its last reading.
//!
//! The readings are cut into slices of equal time, and only the lowest of each slice counts. So a garbage
//! collector's sawtooth is no growth, while a leak under a sawtooth is.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::time::elapsed;

use super::metric::{float, whole};
use super::series::Point;
use crate::wording::duration;

const SLICES: usize = 8;
const FEWEST_SLICES: usize = 4;
/// Nearly every program grows while it starts.
const SHORTEST: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    from: Bytes,
    to: Bytes,
    span: Duration,
    bytes_per_second: f64,
    /// Growth was slow at first, so a fit to only the last readings gives a truer rate.
    pub(crate) begins_calmly: bool,
    /// For how long it has not risen since.
    flat: Duration,
}

impl Growth {
    /// `scale` is what the growth must be a notable part of: the limit, or else the highest reading.
    pub fn find(readings: &[Point], scale: Bytes) -> Option<Self> {
        // A few readings can rise in a row by chance, so they must rise further.
        let least_rise = float(scale.0) * if readings.len() < SLICES { 0.1 } else { 0.05 };
        // A leak may begin late, or follow a warm-up that was much faster. So ever shorter tails are tried.
        let (first, last) = (readings.first()?, readings.last()?);
        let spans =
            std::iter::successors(Some(elapsed(first.time, last.time) * 3 / 4), |span| Some(*span * 3 / 4));
        let late = spans.take_while(|span| *span >= SHORTEST).filter_map(|span| {
            let (earlier, tail) =
                readings.split_at(readings.partition_point(|point| elapsed(point.time, last.time) > span));
            let growth = Self::steady(tail, float(scale.0) * 0.1).filter(|_| tail.len() > FEWEST_SLICES)?;
            // If memory stayed this high before and fell back, this is only one more tooth of a sawtooth.
            let halfway = Bytes(growth.from.0.midpoint(growth.to.0));
            (longest_stay_above(earlier, halfway, tail[0].time) < span / 8).then_some(growth)
        });
        Self::steady(readings, least_rise).into_iter().chain(late).min_by_key(|growth| growth.begins_calmly)
    }

    /// A rise of a quarter of `scale` from the start of the readings to their end, in whatever way it came. Its span
    /// leaves out the time in which memory lay flat before and after.
    pub fn overall(readings: &[Point], scale: Bytes) -> Option<Self> {
        let (first, last, quarter) = (readings.first()?, readings.last()?, readings.len().div_ceil(4));
        let early = readings[..quarter].iter().map(|point| point.memory).max()?;
        last.memory.0.checked_sub(early.0).filter(|rise| *rise >= scale.0 / 4)?;
        let rise = last.memory.0 - first.memory.0;
        let end = readings.iter().position(|point| point.memory.0 >= last.memory.0 - rise / 50)?;
        let start = readings[..end].iter().rfind(|point| point.memory.0 <= first.memory.0 + rise / 50)?;
        let span = elapsed(start.time, readings[end].time).max(Duration::from_secs(1));
        Some(Self {
            from: first.memory,
            to: last.memory,
            span,
            bytes_per_second: float(rise) / span.as_secs_f64(),
            begins_calmly: false,
            flat: elapsed(readings[end].time, last.time),
        })
    }

    pub(crate) fn has_stopped(self) -> bool {
        self.flat >= SHORTEST.max(self.span / 2)
    }

    fn steady(readings: &[Point], least_rise: f64) -> Option<Self> {
        let (first, last) = (readings.first()?, readings.last()?);
        let (span, floors) = (elapsed(first.time, last.time), floors(readings));
        if span < SHORTEST || floors.len() < FEWEST_SLICES {
            return None;
        }
        let steps: Vec<_> = floors.windows(2).map(|pair| pair[1].1 - pair[0].1).collect();
        let (rise, rate) = (steps.iter().sum::<f64>(), slope(&floors));
        let mostly_rises = steps.iter().filter(|step| **step > 0.0).count() * 10 >= steps.len() * 7;
        let has_jump = steps.iter().any(|step| step.abs() > rise * 0.55);
        let levels_off = slope(&floors[floors.len() - 3..]) < rate / 3.0;
        (rise >= least_rise && rate > 0.0 && mostly_rises && !has_jump && !levels_off).then_some(Self {
            from: Bytes(whole(floors[0].1)),
            to: last.memory.max(Bytes(whole(floors[floors.len() - 1].1))),
            span,
            bytes_per_second: rate,
            begins_calmly: slope(&floors[..3]) < rate / 3.0,
            flat: Duration::ZERO,
        })
    }

    pub(crate) fn span(self) -> Duration {
        self.span
    }

    /// The rate in its last fifth, as a share of that in its middle. It is low in a warm-up, and towards the crest of a wave.
    pub(crate) fn pace(self, readings: &[Point]) -> f64 {
        let Some(last) = readings.last() else { return 0.0 };
        let index = |share| {
            readings.partition_point(|point| elapsed(point.time, last.time) > self.span.mul_f64(share))
        };
        let rate = |from, to| slope(&floors(&readings[index(from)..index(to)]));
        rate(0.2, 0.0) / rate(0.7, 0.25).max(self.bytes_per_second)
    }

    /// By how much it grows in this time.
    pub(crate) fn gain(self, time: Duration) -> Bytes {
        Bytes(whole(self.bytes_per_second * time.as_secs_f64()))
    }

    /// How long it takes to grow by this much.
    pub(crate) fn time_for(self, room: Bytes) -> Duration {
        time_for(self.bytes_per_second, room)
    }
}

pub fn time_for(bytes_per_second: f64, room: Bytes) -> Duration {
    Duration::from_secs(whole(float(room.0) / bytes_per_second))
}

/// Such as `29Mi a minute`, in the shortest unit of time that gives at least 1Mi.
pub fn rate(bytes_per_second: f64) -> String {
    let units = [(60.0, "a minute"), (3600.0, "an hour"), (86_400.0, "a day")];
    let [minute, hour, day] = units.map(|(seconds, unit)| (Bytes(whole(bytes_per_second * seconds)), unit));
    let (gain, unit) = [minute, hour].into_iter().find(|(gain, _)| gain.0 >= 1 << 20).unwrap_or(day);
    let mebibytes = float(gain.0) / f64::from(1 << 20);
    let gain = if (1.0..10.0).contains(&mebibytes) { format!("{mebibytes:.1}Mi") } else { gain.to_string() };
    format!("{gain} {unit}")
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, span, bytes_per_second, .. } = *self;
        write!(f, "from {from} to {to} in {}, by about {}", duration(span), rate(bytes_per_second))?;
        if self.has_stopped() {
            write!(f, ", and then no further for {}", duration(self.flat))?;
        }
        Ok(())
    }
}

/// The lowest reading of each slice that has any, as seconds since the first reading and bytes.
fn floors(readings: &[Point]) -> Vec<(f64, f64)> {
    let (Some(first), Some(last)) = (readings.first(), readings.last()) else { return Vec::new() };
    let since_first = |point: &Point| elapsed(first.time, point.time);
    let length = since_first(last).as_nanos() + 1;
    let slice = |point: &Point| since_first(point).as_nanos() * SLICES as u128 / length;
    let (mut floors, mut rest) = (Vec::new(), readings);
    while let Some(next) = rest.first() {
        let same;
        (same, rest) = rest.split_at(rest.partition_point(|point| slice(point) <= slice(next)).max(1));
        let lowest = same.iter().min_by_key(|point| point.memory).unwrap_or(next);
        floors.push((since_first(lowest).as_secs_f64(), float(lowest.memory.0)));
    }
    floors
}

/// The longest that memory can have stayed at or above `level`, between two readings that were below it.
fn longest_stay_above(readings: &[Point], level: Bytes, end: Timestamp) -> Duration {
    let (mut longest, mut since) = (Duration::ZERO, readings.first().map_or(end, |first| first.time));
    for (index, point) in readings.iter().enumerate() {
        if point.memory < level {
            since = point.time;
        } else {
            longest = longest.max(elapsed(since, readings.get(index + 1).map_or(end, |next| next.time)));
        }
    }
    longest
}

/// By least squares.
fn slope(points: &[(f64, f64)]) -> f64 {
    let mean_x = points.iter().map(|(x, _)| x).sum::<f64>() / float(points.len() as u64);
    let covariance: f64 = points.iter().map(|(x, y)| (x - mean_x) * y).sum();
    covariance / points.iter().map(|(x, _)| (x - mean_x).powi(2)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::Nanocores;

    use super::*;

    /// A name, whether it is a leak, and its curve.
    type Shape = (&'static str, bool, fn(f64) -> f64);

    /// What is found in `shape`, which gives Mi for each second of half an hour, under a limit of 256Mi. The
    /// readings have 2Mi of noise, and lie from 1 s to `widest` seconds apart.
    fn rates(widest: i32, shape: impl Fn(f64) -> f64) -> Vec<Option<f64>> {
        let find = |seed| {
            let (mut rng, mut readings, mut second) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
            while second < 1800 {
                let memory = Bytes(whole((shape(second.into()) + 2.0 * rng.f64()) * 1_048_576.0));
                let time = Timestamp::from_second(second.into()).unwrap();
                readings.push(Point::new(time, Nanocores(1), memory, None));
                second += rng.i32(1..=widest);
            }
            Growth::find(&readings, Bytes(256 << 20)).map(|it| it.bytes_per_second * 60.0 / 1_048_576.0)
        };
        (0..50).map(find).collect()
    }

    #[test]
    fn a_rise_is_told_with_the_time_that_it_took() {
        let told = |shape: fn(u64) -> u64| {
            let time = |second: u64| Timestamp::from_second(second.cast_signed()).unwrap();
            let point = |second| Point::new(time(second), Nanocores(1), Bytes(shape(second) << 20), None);
            Growth::overall(&(0..=193).map(point).collect::<Vec<_>>(), Bytes(110 << 20)).unwrap().to_string()
        };
        let first = "from 10Mi to 104Mi in 1m32s, by about 61Mi a minute";
        assert_eq!(told(|second| 10 + second.min(94)), format!("{first}, and then no further for 1m40s"));
        assert_eq!(told(|second| 10 + second.saturating_sub(99)), first);
    }

    #[test]
    fn a_leak_has_the_same_rate_at_any_spacing_and_what_falls_back_or_levels_off_is_none() {
        let shapes: [Shape; 10] = [
            ("steady", true, |second| 60.0 + second / 10.0),
            ("under a sawtooth", true, |second| 40.0 + second / 10.0 + second % 50.0 / 2.0),
            ("after a warm-up", true, |second| second.min(60.0) + second / 10.0),
            ("from a late start", true, |second| 160.0 + (second - 1000.0).max(0.0) / 10.0),
            ("flat", false, |_| 240.0),
            ("a quick sawtooth", false, |second| 100.0 + second % 100.0),
            ("a slow sawtooth", false, |second| 100.0 + second % 600.0 / 4.0),
            ("a warm-up", false, |second| 240.0 * (1.0 - (-second / 300.0).exp())),
            ("a cache that fills", false, |second| (second / 5.0).min(240.0)),
            ("one step", false, |second| if second < 1200.0 { 50.0 } else { 240.0 }),
        ];
        for (name, is_leak, shape) in shapes {
            for widest in [1, 15, 60] {
                for rate in rates(widest, shape) {
                    assert_eq!(rate.is_some(), is_leak, "{name}, {widest}");
                    assert!(rate.is_none_or(|rate| (4.5..7.5).contains(&rate)), "{name}, {widest}: {rate:?}");
                }
            }
        }
    }
}
