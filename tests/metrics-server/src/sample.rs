//! Turns two scrapes into a sample, by metrics-server's rules.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::kubelet::{Point, Points};

/// A container this old, but younger than a period, is measured from its start.
const YOUNGEST: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub time: Timestamp,
    pub window: Duration,
    pub containers: BTreeMap<String, Usage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub nanocores: u64,
    pub memory_bytes: u64,
}

impl Sample {
    /// `None` unless every container that runs now has an earlier point to be compared with.
    pub fn between(before: Option<&Points>, now: &Points, period: Duration) -> Option<Self> {
        let mut containers = BTreeMap::new();
        let mut spans = Vec::new();
        for (name, point) in now {
            let base = baseline(before.and_then(|points| points.get(name)), point, period)?;
            let window = elapsed(base.time, point.time)?;
            let used = point.cpu_used.checked_sub(base.cpu_used)?;
            let nanocores =
                (used.as_nanos() * 1_000_000_000).checked_div(window.as_nanos())?.try_into().ok()?;
            containers.insert(name.clone(), Usage { nanocores, memory_bytes: point.memory_bytes });
            spans.push((point.time, window));
        }
        let (time, window) = spans.into_iter().min()?;
        Some(Self { time, window, containers })
    }

    /// The same readings as prometheus-adapter gives them.
    pub fn on_demand(mut self, now: Timestamp) -> Self {
        for usage in self.containers.values_mut() {
            usage.nanocores -= usage.nanocores % 1_000_000;
        }
        Self { time: now, window: Duration::from_mins(5), ..self }
    }
}

fn baseline(before: Option<&Point>, now: &Point, period: Duration) -> Option<Point> {
    if elapsed(now.started, now.time).is_some_and(|age| (YOUNGEST..period).contains(&age)) {
        return Some(Point { time: now.started, cpu_used: Duration::ZERO, ..*now });
    }
    before.copied().filter(|before| before.started == now.started)
}

fn elapsed(from: Timestamp, to: Timestamp) -> Option<Duration> {
    to.duration_since(from).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(15);

    /// Containers as (name, started, time, milliseconds of CPU used).
    fn points(containers: &[(&str, i64, i64, u64)]) -> Points {
        let point = |&(name, started, time, cpu): &(&str, i64, i64, u64)| {
            let [started, time] = [started, time].map(|second| Timestamp::from_second(second).unwrap());
            (name.to_owned(), Point { started, time, cpu_used: Duration::from_millis(cpu), memory_bytes: 1 })
        };
        containers.iter().map(point).collect()
    }

    fn after_a_and_b(now: &[(&str, i64, i64, u64)]) -> Option<Sample> {
        Sample::between(Some(&points(&[("a", 0, 100, 500), ("b", 0, 100, 500)])), &points(now), PERIOD)
    }

    #[test]
    fn cpu_is_the_mean_and_the_time_is_the_earliest() {
        let sample = after_a_and_b(&[("a", 0, 116, 500), ("b", 0, 115, 2000)]).unwrap();
        assert_eq!((sample.time.as_second(), sample.window), (115, PERIOD));
        assert_eq!(["a", "b"].map(|name| sample.containers[name].nanocores), [0, 100_000_000]);
    }

    #[test]
    fn one_scrape_gives_no_sample() {
        assert_eq!(Sample::between(None, &points(&[("a", 0, 100, 500)]), PERIOD), None);
    }

    #[test]
    fn a_restart_costs_the_whole_pod_its_sample() {
        assert_eq!(after_a_and_b(&[("a", 0, 115, 600), ("b", 111, 115, 900)]), None);
    }

    #[test]
    fn a_container_that_is_down_is_left_out() {
        let sample = after_a_and_b(&[("a", 0, 115, 600)]).unwrap();
        assert_eq!(sample.containers.keys().collect::<Vec<_>>(), ["a"]);
    }

    #[test]
    fn a_container_of_twelve_seconds_is_measured_from_its_start() {
        let sample = Sample::between(None, &points(&[("a", 103, 115, 1200)]), PERIOD).unwrap();
        assert_eq!((sample.window.as_secs(), sample.containers["a"].nanocores), (12, 100_000_000));
    }

    #[test]
    fn on_demand_has_the_time_of_the_request_and_whole_millicores() {
        let now = Timestamp::from_second(120).unwrap();
        let sample = after_a_and_b(&[("a", 0, 115, 600)]).unwrap().on_demand(now);
        assert_eq!((sample.time, sample.containers["a"].nanocores), (now, 6_000_000));
    }
}
