//! What the charts add from kernel readings: the parts of memory, and the times of throttling.

use podmonitor_analysis::kernel::Throttling;
use podmonitor_analysis::usage::kernel::KernelUsage;
use podmonitor_recording::kernel::{Field, KernelReading};

use crate::render::chart::{Slice, seconds};

/// About `most` of them, in the order of time.
pub fn slices(kernel: &KernelUsage<'_>, most: usize) -> Vec<Slice> {
    let length = kernel.runs.iter().map(|run| run.readings.len()).sum::<usize>().div_ceil(most).max(1);
    let is_joined = |a: &KernelReading, b: &KernelReading| b.start_millis() <= a.millis + 1000;
    let mut slices = Vec::new();
    for run in &kernel.runs {
        let parts = |it: &KernelReading| Some([it.get(Field::Anon)?, run.files(it), it.get(Field::Cache)?]);
        for readings in run.readings.chunk_by(is_joined).flat_map(|unbroken| unbroken.chunks(length)) {
            let throttling = Throttling::of(readings);
            let throttled = throttling.describe().filter(|_| throttling.throttled_percent >= Some(10.0));
            slices.push(Slice {
                from: seconds(readings[0].time()) - readings[0].window().unwrap_or_default().as_secs_f64(),
                to: seconds(readings[readings.len() - 1].time()),
                parts: readings.iter().filter_map(parts).max_by_key(|[heap, files, _]| heap + files),
                throttled,
            });
        }
    }
    // A crash loop can have more runs than there is room for.
    let step = slices.len().div_ceil(2 * most).max(1);
    slices.into_iter().step_by(step).collect()
}
