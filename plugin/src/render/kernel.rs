//! The words for what kernel readings show.

use podmonitor_analysis::budget::Check;
use podmonitor_analysis::usage::kernel::KernelUsage;
use podmonitor_analysis::{Container, Report, Source};

/// Sentences about one container, under labels.
pub fn details(container: &Container<'_>) -> Vec<(&'static str, String)> {
    let Some(kernel) = &container.kernel else { return Vec::new() };
    let all = [("Peak", peak(kernel)), ("Held", parts(kernel)), ("Used", cpu(kernel))];
    all.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

fn peak(kernel: &KernelUsage<'_>) -> Option<String> {
    let peak = kernel.peak_bytes?;
    let sentence = match kernel.highest_reading_bytes.filter(|_| kernel.peaks_in_spikes()) {
        Some(level) => format!("{peak}, in spikes. No reading here caught more than {level}."),
        None => format!("{peak}."),
    };
    let caveat = match (kernel.high_water_bytes, kernel.mark_above_need()) {
        (None, _) => " This kernel has no high-water mark, so it is the peak of the readings.".to_owned(),
        (_, Some(mark)) => format!(" With cache it reached {mark}, so its need lies between the two."),
        _ => String::new(),
    };
    Some(sentence + &caveat)
}

fn parts(kernel: &KernelUsage<'_>) -> Option<String> {
    let (heap, files, cache) = (kernel.heap_bytes?, kernel.files_in_memory_bytes?, kernel.cache_bytes?);
    let files = if files.0 == 0 { "no".to_owned() } else { format!("{files} of") };
    let cache = if cache.0 == 0 { "no".to_owned() } else { format!("{cache} of") };
    Some(format!("Up to {heap} of heap, {files} shared memory or files in memory, and {cache} cache."))
}

fn cpu(kernel: &KernelUsage<'_>) -> Option<String> {
    let throttling = kernel.throttling.describe().map(|throttled| format!(" It was {throttled}."));
    Some(format!("{:.2} CPU seconds.{}", kernel.cpu_seconds?, throttling.unwrap_or_default()))
}

/// A check's detail, with its source where the report has more than one.
pub fn check(check: &Check, report: &Report<'_>) -> String {
    match check.source.filter(|_| report.containers.iter().any(|it| it.source() == Source::Kernel)) {
        Some(source) => format!("{} (from {}s)", check.detail, source.noun()),
        None => check.detail.clone(),
    }
}

/// What a report without any kernel readings cannot show.
pub fn absence(report: &Report<'_>) -> Option<&'static str> {
    let text = "These are samples of the metrics API. The node agent would add the spikes between them, throttling, \
        short runs and killed child processes.";
    (!report.containers.is_empty() && report.containers.iter().all(|it| it.kernel.is_none())).then_some(text)
}
