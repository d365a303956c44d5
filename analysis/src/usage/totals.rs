//! What several containers used together: those of one pod, or all in a report.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_recording::time::elapsed;
use podmonitor_recording::{Bytes, Nanocores};
use serde::{Serialize, Serializer};

use super::container::Container;
use super::coverage::median_spacing;
use super::statistics::Series;
use crate::readings::{millicores, whole};

/// From each container's best source. The usage is the sum over the containers that ran at the same moment, so a rollout does not count twice.
#[derive(Debug, Serialize)]
pub struct Total {
    pub samples: usize,
    #[serde(rename = "cpu_mean_millicores", serialize_with = "as_millicores")]
    pub cpu_mean: Option<Nanocores>,
    #[serde(rename = "cpu_max_millicores", serialize_with = "as_millicores")]
    pub cpu_max: Option<Nanocores>,
    #[serde(rename = "memory_max_bytes")]
    pub memory_max: Option<Bytes>,
    pub core_hours: Option<f64>,
    pub restarts: u64,
    pub oom_kills: usize,
}

#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
fn as_millicores<S: Serializer>(cpu: &Option<Nanocores>, serializer: S) -> Result<S::Ok, S::Error> {
    cpu.map(|cpu| millicores(cpu.0)).serialize(serializer)
}

impl Total {
    pub(crate) fn new(containers: &[Container<'_>]) -> Self {
        let mut total = Self {
            samples: containers.iter().map(|c| c.usage.samples).sum(),
            core_hours: containers.iter().filter_map(core_hours).reduce(|a, b| a + b),
            restarts: containers.iter().map(|c| c.restarts).sum(),
            oom_kills: containers.iter().map(|c| c.oom_kills).sum(),
            cpu_max: containers.iter().filter_map(|c| Some(Nanocores(c.best_usage().cpu?.max))).max(),
            memory_max: containers.iter().filter_map(Container::highest).max(),
            cpu_mean: None,
        };
        let busy = total.add_peaks(containers).as_secs_f64();
        let mean = |core_hours: f64| Nanocores(whole(core_hours * 3600e9 / busy));
        total.cpu_mean = total.core_hours.filter(|_| busy > 0.0).map(mean);
        total
    }

    /// Walks all series at once, in the order of time. Returns for how long any of them ran.
    fn add_peaks(&mut self, containers: &[Container<'_>]) -> Duration {
        let all = containers.iter().enumerate().map(|(index, it)| steps(it).map(move |step| (index, step)));
        let merged = all.kmerge_by(|(_, (a, _)), (_, (b, _))| a < b);
        let mut levels = vec![None; containers.len()];
        let (mut sum, mut running, mut busy) = ([0_u128; 2], 0_usize, Duration::ZERO);
        for ((index, (time, level)), (_, (until, _))) in merged.tuple_windows() {
            let before = std::mem::replace(&mut levels[index], level);
            running = running + usize::from(level.is_some()) - usize::from(before.is_some());
            let [added, dropped] = [level, before].map(|it| it.unwrap_or_default().map(u128::from));
            sum = [0, 1].map(|metric| sum[metric] + added[metric] - dropped[metric]);
            if running > 0 && until > time {
                busy = busy.saturating_add(elapsed(time, until));
                let [cpu, memory] = sum.map(|sum| u64::try_from(sum).unwrap_or(u64::MAX));
                self.cpu_max = self.cpu_max.max(Some(Nanocores(cpu)));
                self.memory_max = self.memory_max.max(Some(Bytes(memory)));
            }
        }
        busy
    }
}

fn core_hours(container: &Container<'_>) -> Option<f64> {
    Some(container.best_usage().cpu?.mean / 1e9 * container.curve().1.covered_seconds / 3600.0)
}

/// CPU and memory, or `None` while there is no sample.
type Level = Option<[u64; 2]>;

/// Each level holds from its time on. As for coverage, a sample stands for the time since the one before it, and
/// after a gap for its own window.
fn steps<'a>(container: &'a Container<'_>) -> impl Iterator<Item = (Timestamp, Level)> + 'a {
    let Series { points, coverage, .. } = container.series(container.source());
    let is_last_of_run =
        move |index: usize| index + 1 == points.len() || coverage.breaks_after(points[index].time);
    let spacing = median_spacing(points);
    points.iter().enumerate().flat_map(move |(index, point)| {
        let previous = index.checked_sub(1);
        let earliest = previous.map_or(Timestamp::MIN, |previous| points[previous].time);
        let start = if previous.is_none_or(is_last_of_run) {
            point.time.checked_sub(point.window().unwrap_or(spacing)).unwrap_or(point.time).max(earliest)
        } else {
            earliest
        };
        let end = is_last_of_run(index).then_some((point.time, None));
        [(start, Some([point.cpu.0, point.memory.0]))].into_iter().chain(end)
    })
}
