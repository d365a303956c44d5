//! `--max-memory` and `--max-cpu`.

use super::comparison::Figure;
use super::verdict::{Outcome, Verdict, too_few};
use crate::readings::Metric;
use crate::usage::Container;

pub fn check(container: &Container<'_>, metric: Metric, most: u64, min_samples: usize) -> Outcome {
    let usage = container.best_usage();
    let (name, figure) = match metric {
        Metric::Cpu => (Figure::CpuP95, usage.cpu.map(|cpu| cpu.p95)),
        Metric::Memory => (Figure::PeakMemory, container.peak_memory(container.source()).map(|it| it.0)),
    };
    let is_kill = metric == Metric::Memory && figure > usage.memory.map(|memory| memory.max);
    let describe = |figure, relation| {
        let looks_equal = figure != most && metric.show(figure) == metric.show(most);
        let show = |value| if looks_equal { metric.show_exactly(value) } else { metric.show(value) };
        let kill = if is_kill { " (its limit, at an OOM kill)" } else { "" };
        format!("{name} {}{kill} is {relation} {}", show(figure), show(most))
    };
    let unknown_peak = unknown_peak(container).filter(|_| metric == Metric::Memory);
    match (figure, container.timeline.ceiling(metric)) {
        (Some(figure), _) if figure > most => (Verdict::Over, describe(figure, "over")),
        (Some(figure), _) if container.has_enough(min_samples) && unknown_peak.is_none() => {
            (Verdict::Within, describe(figure, "within"))
        }
        (_, Some(limit)) if limit <= most => {
            let [limit, most] = [limit, most].map(|it| metric.show(it));
            (Verdict::Within, format!("its {} limit of {limit} is within {most}", metric.name()))
        }
        _ => {
            let why = unknown_peak.map(str::to_owned).or_else(|| container.absence());
            let why = why.unwrap_or_else(|| too_few(usage.samples, container.source(), min_samples));
            (Verdict::CannotTell, format!("{name}: {why}"))
        }
    }
}

/// Why the samples are no evidence of the peak, if they are not.
fn unknown_peak(container: &Container<'_>) -> Option<&'static str> {
    if container.kernel_in_use().is_some_and(|kernel| kernel.has_missed_end) {
        return Some("a short run ended before its peak was read");
    }
    let mut kills = container.endings().filter_map(|end| Some((end, end.memory_kill()?)));
    kills.find_map(|(end, kill)| match (kill.is_reported, kill.limit_hit, end.memory_limit_bytes) {
        (true, Some(_), _) => None,
        (true, None, None) => Some("it was OOM killed with no known limit"),
        (true, None, Some(_)) => Some("it was OOM killed, and nothing shows how much it held then"),
        (false, ..) => Some("it was probably OOM killed, at a limit that is over the budget"),
    })
}
