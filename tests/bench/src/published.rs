//! The samples that the metrics API published, found by asking far more often than it publishes. What a
//! collector was served cannot show a sample that it never asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use podmonitor_tests::{Monitor, Recording, api, eventually_some};
use serde_json::Value;
use test_metrics_server::Served;

const POLL: Duration = Duration::from_secs(1);

/// Each pod's distinct samples, as first seen.
#[derive(Default)]
pub struct Published(BTreeMap<String, Vec<Served>>);

impl Published {
    /// Follows `paths` for `window`. Each is that of a pod's metrics, or of a list of them.
    pub fn during(window: Duration, paths: &[String]) -> Self {
        let (mut published, start) = (Self::default(), Instant::now());
        while start.elapsed() < window {
            for reply in paths.iter().map(|path| api::get(path)) {
                let samples = reply["items"].as_array().map_or(std::slice::from_ref(&reply), Vec::as_slice);
                for sample in samples {
                    published.note(sample);
                }
            }
            std::thread::sleep(POLL);
        }
        published
    }

    fn note(&mut self, sample: &Value) {
        let Some(pod) = sample["metadata"]["name"].as_str() else { return };
        let seen = self.0.entry(pod.to_owned()).or_default();
        if seen.last().and_then(Served::sample).is_none_or(|last| last["timestamp"] != sample["timestamp"]) {
            seen.push(Served {
                at: Timestamp::now(),
                code: 200,
                body: sample.to_string(),
                user: String::new(),
            });
        }
    }

    /// When each of the pod's samples appeared. The first was there already, so it has no such time.
    pub fn arrivals(&self, pod: &str) -> Vec<Timestamp> {
        self.0[pod][1..].iter().map(|sample| sample.at).collect()
    }

    /// How many of the pod's samples the monitor has missed, doubled or changed.
    pub fn wrong_in(&self, monitor: &Monitor<'_>, pod: &str) -> usize {
        let expected = Recording::rows_served(&self.0[pod][1..]);
        let last = time(expected.last().expect("nothing was published"));
        let recorded = eventually_some("the recording reaches the end of the window", || {
            Some(monitor.recording().rows).filter(|rows| rows.last().is_some_and(|row| time(row) >= last))
        });
        wrong(&expected, &recorded)
    }
}

fn time(row: &str) -> &str {
    row.split(',').next().unwrap_or_default()
}

/// The number of times, within the span of `expected`, whose rows differ.
fn wrong(expected: &[String], recorded: &[String]) -> usize {
    let span = time(&expected[0])..=time(&expected[expected.len() - 1]);
    let times: BTreeSet<_> =
        expected.iter().chain(recorded).map(|row| time(row)).filter(|at| span.contains(at)).collect();
    let differs = |at: &&str| {
        let is_then = |row: &&String| time(row) == *at;
        expected.iter().filter(is_then).ne(recorded.iter().filter(is_then))
    };
    times.into_iter().filter(differs).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_wrong_if_missed_doubled_changed_or_made_up() {
        let rows = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let wrong_in = |recorded| wrong(&rows("2,a 2,b 4,a 6,a"), &rows(recorded));
        assert_eq!(wrong_in("1,a 2,a 2,b 4,a 6,a 7,a"), 0);
        let faults = ["2,a 2,b 6,a", "2,a 2,b 4,a 4,a 6,a", "2,a 4,a 6,a", "2,a 2,b 4,a 5,a 6,a"];
        assert_eq!(faults.map(wrong_in), [1; 4]);
    }
}
