//! How many series of real traces get a leak warning, under a limit that none of them reaches.

use std::path::Path;

use podmonitor_analysis::kernel::{LeakForecast, Life};
use podmonitor_analysis::readings::whole;
use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};

use crate::figure::Figure;
use crate::figure::Unit::{Count, Ratio};
use crate::traces::{self, Row};

const LIMIT_OVER_PEAK: f64 = 1.15;
/// What the agent keeps in full.
const RING_MILLIS: i64 = 900_000;

pub fn measure(folder: &Path) -> Vec<Figure> {
    let all = traces::read(folder);
    let warnings = all.iter().filter_map(|(name, series)| Some((name, first_warning(series)?)));
    let warned = warnings
        .inspect(|(name, (second, forecast))| eprintln!("At {second} s, {name} {forecast}"))
        .count() as f64;
    vec![
        Count.of("traces_series", all.len() as f64),
        Count.of("traces_warned", warned),
        Ratio.of("traces_warned_share", warned / all.len() as f64).at_most(0.01),
    ]
}

/// It asks at every row, with what the agent would hold then.
fn first_warning(series: &[Row]) -> Option<(i64, LeakForecast)> {
    let peak = series.iter().map(|row| row.bytes).fold(0.0, f64::max);
    let limit = Bytes(whole(peak * LIMIT_OVER_PEAK));
    let reading = |row: &Row| {
        KernelReading::new(row.second * 1000, None).with(Field::Anon, whole(row.bytes)).with(Field::Shmem, 0)
    };
    let (readings, mut life) = (series.iter().map(reading).collect::<Vec<_>>(), Life::default());
    readings.iter().enumerate().find_map(|(index, now)| {
        life.push(now);
        let ring = &readings[readings.partition_point(|it| it.millis < now.millis - RING_MILLIS)..=index];
        Some((now.millis / 1000, LeakForecast::of(&life.followed_by(ring.iter().copied()), limit, None)?))
    })
}
