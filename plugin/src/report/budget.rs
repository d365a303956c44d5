//! Whether each container stayed within a budget. What is over is over at any number of samples; what is
//! within must be shown to be.

use podmonitor_recording::event::Role;
use podmonitor_recording::{Bytes, Nanocores, quantity};
use serde::Serialize;

use super::comparison::{Pair, change_percent};
use super::{Container, Report};
use crate::metric::Metric;
use crate::wording::count;

/// A share in millionths, so that exactly 10% more is within 10%.
const WHOLE: u128 = 1_000_000;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Budget, for each container")]
pub struct Budget {
    /// The highest peak of memory, such as 512Mi. An OOM kill counts as a peak at the limit
    #[arg(long, value_name = "QUANTITY", value_parser = memory)]
    max_memory: Option<Bytes>,

    /// The highest p95 of CPU, such as 500m or 2
    #[arg(long, value_name = "QUANTITY", value_parser = cpu)]
    max_cpu: Option<Nanocores>,

    /// How far CPU p95 and peak memory may rise above the baseline's, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "Baseline")]
    max_increase: Option<u64>,

    /// Allow no OOM kill
    #[arg(long)]
    no_oom: bool,

    /// With fewer samples, the answer is "cannot tell"
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    min_samples: usize,
}

fn memory(text: &str) -> Result<Bytes, String> {
    if text.ends_with('m') {
        return Err(format!("m means thousandths of a byte; write {}Mi", text.trim_end_matches('m')));
    }
    text.parse().map_err(|error| format!("it {error}; write one such as 512Mi or 2Gi"))
}

fn cpu(text: &str) -> Result<Nanocores, String> {
    if text.ends_with(['i', 'M', 'G']) {
        return Err("that is a unit of memory; write one such as 500m or 2".to_owned());
    }
    text.parse().map_err(|error| format!("it {error}; write one such as 500m or 2"))
}

fn percent(text: &str) -> Result<u64, &'static str> {
    let millionths = text.strip_suffix('%').and_then(|number| quantity::decimal(number, 4).ok());
    millionths.ok_or("write a percentage with its sign, such as 10%")
}

/// In rising order of weight: the gravest check decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Within,
    CannotTell,
    Over,
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Within => "within",
            Self::CannotTell => "cannot tell",
            Self::Over => "over",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub subject: String,
    pub verdict: Verdict,
    pub detail: String,
}

type Outcome = (Verdict, String);

impl Budget {
    pub fn is_set(&self) -> bool {
        self.max_memory.is_some() || self.max_cpu.is_some() || self.max_increase.is_some() || self.no_oom
    }

    /// Plain init containers count only if the report is of containers that were `named`.
    pub fn judge(&self, report: &Report<'_>, named: bool) -> Judgement {
        let counted: Vec<_> =
            report.containers.iter().filter(|c| named || c.role != Some(Role::Init)).collect();
        let mut checks = Vec::new();
        let mut add = |subject: &str, (verdict, detail)| {
            checks.push(Check { subject: subject.to_owned(), verdict, detail });
        };
        for container in &counted {
            let outcomes = [
                self.max_memory.map(|Bytes(most)| self.ceiling(container, Metric::Memory, most)),
                self.max_cpu.map(|Nanocores(most)| self.ceiling(container, Metric::Cpu, most)),
                self.no_oom.then(|| no_kill(container, report.events_known)),
            ];
            outcomes.into_iter().flatten().for_each(|outcome| add(&container.key.to_string(), outcome));
        }
        if let (Some(most), Some(comparison)) = (self.max_increase, &report.comparison) {
            let is_counted = |pair: &&Pair| counted.iter().any(|c| c.key.container == pair.container);
            for pair in comparison.containers.iter().filter(is_counted) {
                for metric in [Metric::Cpu, Metric::Memory] {
                    add(&pair.container, self.increase(pair, metric, most));
                }
            }
            if comparison.baseline_lost {
                add("baseline", (Verdict::CannotTell, "a part of it was lost".to_owned()));
            }
        }
        for omission in &report.omissions {
            add("recording", (Verdict::CannotTell, omission.clone()));
        }
        if report.lost {
            add("recording", (Verdict::CannotTell, "a part of it was lost".to_owned()));
        } else if counted.is_empty() {
            add("recording", (Verdict::CannotTell, "it holds no container to judge".to_owned()));
        }
        Judgement {
            verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::CannotTell),
            checks,
        }
    }

    fn ceiling(&self, container: &Container<'_>, metric: Metric, most: u64) -> Outcome {
        let (name, figure) = (
            figure_name(metric),
            match metric {
                Metric::Cpu => container.usage.cpu.map(|cpu| cpu.p95),
                Metric::Memory => container.peak_memory().map(|peak| peak.0),
            },
        );
        let is_kill = metric == Metric::Memory && figure > container.usage.memory.map(|memory| memory.max);
        let describe = |figure, relation| {
            let looks_equal = figure != most && metric.show(figure) == metric.show(most);
            let [figure, most] = [figure, most]
                .map(|value| if looks_equal { metric.show_exactly(value) } else { metric.show(value) });
            format!(
                "{name} {figure}{} is {relation} {most}",
                if is_kill { " (its limit, at an OOM kill)" } else { "" }
            )
        };
        let is_peak_unknown =
            metric == Metric::Memory && container.kills().any(|kill| kill.memory_limit_bytes.is_none());
        match (figure, container.history.ceiling(metric)) {
            (Some(figure), _) if figure > most => (Verdict::Over, describe(figure, "over")),
            (Some(figure), _) if container.usage.samples >= self.min_samples && !is_peak_unknown => {
                (Verdict::Within, describe(figure, "within"))
            }
            (_, Some(limit)) if limit <= most => (
                Verdict::Within,
                format!(
                    "its {} limit of {} is within {}",
                    metric.name(),
                    metric.show(limit),
                    metric.show(most)
                ),
            ),
            _ if is_peak_unknown => {
                (Verdict::CannotTell, format!("{name}: it was OOM killed with no known limit"))
            }
            _ => (
                Verdict::CannotTell,
                format!(
                    "{name}: {}",
                    container.absence().unwrap_or_else(|| self.too_few(container.usage.samples))
                ),
            ),
        }
    }

    fn increase(&self, pair: &Pair, metric: Metric, most: u64) -> Outcome {
        let (name, Pair { baseline, current, .. }) = (figure_name(metric), pair);
        let cannot_tell = |why: &str| (Verdict::CannotTell, format!("{name}: {why}"));
        let Some(before) = baseline.figure(metric) else {
            return cannot_tell("the baseline has no samples of it");
        };
        let Some(after) = current.figure(metric) else { return cannot_tell("it has no samples") };
        let change =
            change_percent(before, after).map(|change| format!(" ({change:+.1}%)")).unwrap_or_default();
        let allowed = quantity::Decimal { units: most, places: 4 };
        let detail = format!(
            "{name} {} → {}{change}, with +{allowed}% allowed",
            metric.show(before),
            metric.show(after)
        );
        let is_over = u128::from(after) * WHOLE > u128::from(before) * (WHOLE + u128::from(most));
        let fewest = baseline.usage.samples.min(current.usage.samples);
        match pair.inconclusive.filter(|_| metric == Metric::Cpu) {
            // Throttling now can only hide more of a rise. Throttling then may have made up all of it.
            Some(why) if !is_over || baseline.usage.cpu_at_limit => {
                cannot_tell(&format!("inconclusive: {why}"))
            }
            _ if is_over => (Verdict::Over, detail),
            _ if fewest < self.min_samples => cannot_tell(&self.too_few(fewest)),
            _ => (Verdict::Within, detail),
        }
    }

    fn too_few(&self, samples: usize) -> String {
        format!("{}, and --min-samples is {}", count(samples, "sample"), self.min_samples)
    }
}

fn no_kill(container: &Container<'_>, events_known: bool) -> Outcome {
    match container.oom_kills {
        0 if events_known => (Verdict::Within, "no OOM kill".to_owned()),
        0 => (Verdict::CannotTell, "OOM kills are in events.log, which is missing or damaged".to_owned()),
        kills => (Verdict::Over, count(kills, "OOM kill")),
    }
}

pub fn figure_name(metric: Metric) -> &'static str {
    match metric {
        Metric::Cpu => "CPU p95",
        Metric::Memory => "peak memory",
    }
}
