//! Sizes each series of real traces from its first days, and holds that against the day after.
//!
//! Our figures come from a report on a recording of two replicas, so all rules of the product apply. The peers' come
//! from our model of their published rules.

use std::path::Path;

use jiff::Timestamp;
use podmonitor_analysis::kernel::rescue::Demand;
use podmonitor_analysis::readings::{float, whole};
use podmonitor_analysis::sizing::Policy;
use podmonitor_analysis::{Key, Recording, Report, Span};
use podmonitor_recording::description::PodDescription;
use podmonitor_recording::event::Resources;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::{Event, EventKind, ObjectName, Target};

use crate::figure::Figure;
use crate::figure::Unit::{Count, Ratio};
use crate::traces::{self, Row};

const DAY: i64 = 86_400;
/// 2026-01-01
const START: i64 = 1_767_225_600;
/// The limit before the advice, over the peak so far. One that the advice keeps counts as it is.
const PRESENT_LIMIT: f64 = 3.0;
/// Of a rescue, over the limit.
const CEILING: f64 = 3.0;

/// The rows before a day, and those of that day.
struct Case<'a> {
    past: &'a [Row],
    day: &'a [Row],
}

/// In nanocores and bytes.
struct Sized {
    cpu: f64,
    request: f64,
    limit: f64,
}

pub fn measure(folder: &Path) -> Vec<Figure> {
    let all = traces::read(folder);
    let cases: Vec<_> = all.values().flat_map(|rows| cases(rows)).collect();
    assert!(!cases.is_empty(), "no series in {} has two whole days", folder.display());
    let mut figures = vec![Count.of("backtest_job_days", cases.len() as f64)];
    let mut add = |name: &str, rule: &dyn Fn(&[Row]) -> Sized, targets: [Option<f64>; 4]| {
        let judged: Vec<_> = cases.iter().map(|case| judge(&rule(case.past), case)).collect();
        let keys = [
            "request_vs_mean",
            "time_above_request",
            "days_over_limit",
            "limit_vs_peak",
            "cpu_request_vs_mean",
            "cpu_time_above_request",
            "limits_kept",
        ];
        for (index, key) in keys.into_iter().enumerate() {
            let mean = judged.iter().map(|it| it[index]).sum::<f64>() / judged.len() as f64;
            let figure = Ratio.of(&format!("backtest_{name}{key}"), mean);
            figures.push(match targets.get(index).copied().flatten() {
                Some(target) => figure.at_most(target),
                None => figure,
            });
        }
    };
    add("", &|past| ours(past, 0.5), [1.2, 0.01, 0.01, 2.2].map(Some));
    add("equal_", &|past| ours(past, 1.0), [Some(1.75), None, Some(0.012), None]);
    add("krr_", &krr, [None; 4]);
    add("vpa_", &vpa, [None; 4]);
    figures.extend([("without", 1.0), ("with", CEILING)].map(|(name, ceiling)| {
        Ratio.of(
            &format!("backtest_simulated_{name}_rescue_reserved_vs_mean"),
            least_reserved(&cases, ceiling),
        )
    }));
    figures
}

/// A simulation: the least that a Guaranteed job can reserve over its mean use, with a limit that is some multiple of
/// its peak so far, and be over it on under 0.5% of its days. It takes for granted that no growth outruns a resize and
/// that the node has room. A raise lasts to the end of its day.
fn least_reserved(cases: &[Case<'_>], ceiling: f64) -> f64 {
    let of_case = |Case { past, day }: &Case<'_>, multiple: f64| {
        let first = peak(past) * multiple;
        let (mut limit, mut reserved) = (whole(first), 0.0);
        for row in *day {
            let raised = Demand { held: whole(row.bytes), per_second: 0 }.needs_more_than(limit);
            limit = raised.unwrap_or(limit).min(whole(first * ceiling));
            reserved += float(limit);
        }
        (reserved / day.iter().map(|row| row.bytes).sum::<f64>(), f64::from(peak(day) > first * ceiling))
    };
    let of_multiple = |percent: u32| {
        let all = cases.iter().map(|case| of_case(case, f64::from(percent) / 100.0));
        let (reserved, over) = all.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        (over / (cases.len() as f64) < 0.005).then(|| reserved / cases.len() as f64)
    };
    (30..=300).step_by(2).filter_map(of_multiple).fold(f64::INFINITY, f64::min)
}

fn cases(rows: &[Row]) -> impl Iterator<Item = Case<'_>> {
    let end = move |days: i64| rows.partition_point(|row| row.second <= days * DAY);
    (1..rows[rows.len() - 1].second / DAY)
        .map(move |days| Case { past: &rows[..end(days)], day: &rows[end(days)..end(days + 1)] })
}

/// In the order of the keys.
fn judge(sized: &Sized, Case { past, day }: &Case<'_>) -> [f64; 7] {
    let mean = |value: &dyn Fn(&Row) -> f64| day.iter().map(value).sum::<f64>() / day.len() as f64;
    [
        sized.request / mean(&|row| row.bytes),
        mean(&|row| f64::from(row.bytes > sized.request)),
        f64::from(peak(day) > sized.limit),
        sized.limit / peak(day),
        sized.cpu / mean(&|row| row.nanocores),
        mean(&|row| f64::from(row.nanocores > sized.cpu)),
        f64::from(sized.limit + 1.0 >= peak(past) * PRESENT_LIMIT),
    ]
}

fn peak(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.bytes).fold(0.0, f64::max)
}

/// With `--lower-limits`, for a present request of this share of the limit.
fn ours(past: &[Row], request_share: f64) -> Sized {
    let limit = whole(peak(past) * PRESENT_LIMIT);
    let memory = |bytes: u64| [("memory".to_owned(), bytes.to_string())].into();
    let (mut recording, mut mark, mut before) = (Recording::default(), 0, 0);
    let reading = |row: &Row| {
        mark = whole(row.bytes).max(mark);
        KernelReading::new((START + row.second) * 1000, None)
            .with(
                Field::Window,
                (row.second - std::mem::replace(&mut before, row.second)).unsigned_abs() * 1000,
            )
            .with(Field::Cpu, whole(row.nanocores))
            .with(Field::Memory, whole(row.bytes))
            .with(Field::Anon, whole(row.bytes))
            .with(Field::Shmem, 0)
            .with(Field::Cache, 0)
            .with(Field::Peak, mark)
    };
    let readings: Vec<_> = past.iter().map(reading).collect();
    for pod in ["job-1", "job-2"] {
        let target = Target { namespace: "default".into(), pod: pod.into() };
        let workload = ObjectName::new("apps/v1", "Deployment", "job");
        let resources = Resources {
            requests: memory(whole(float(limit) * request_share)),
            limits: memory(limit),
            role: None,
        };
        let events = [
            (None, EventKind::PodDescribed(PodDescription { workload, ..PodDescription::default() })),
            (Some("app".into()), EventKind::Resources(resources)),
            (
                Some("app".into()),
                EventKind::ContainerStarted { restart_count: 0, image: String::new(), container_id: None },
            ),
        ];
        let time = Timestamp::from_second(START).unwrap();
        recording.events.extend(events.map(|(container, kind)| Event {
            time,
            target: target.clone(),
            container,
            kind,
        }));
        recording.kernel.insert(Key::new(&target, "app"), readings.clone());
    }
    let policy = Policy { lowers_limits: true, ..Policy::default() };
    let report = Report::with_policy(String::new(), &recording, Span::default(), &[], policy);
    assert_eq!(report.workloads[0].recorded.replicas, 2);
    let values = report.workloads[0].advice["app"].values;
    let [cpu, request, limit] =
        [values.cpu.request, values.memory.request, values.memory.limit].map(|it| float(it.unwrap()));
    Sized { cpu, request, limit }
}

/// The p95 of CPU, and the peak of memory × 1.15.
fn krr(past: &[Row]) -> Sized {
    let memory = peak(past) * 1.15;
    Sized {
        cpu: percentile(past.iter().map(|row| (row.nanocores, 1.0)), 0.95),
        request: memory,
        limit: memory,
    }
}

/// The p90 of CPU and of the daily peaks of memory, each with a half-life of a day, × 1.15.
fn vpa(past: &[Row]) -> Sized {
    let weight = |row: &Row| (row.second as f64 / DAY as f64).exp2();
    let days = past.chunk_by(|a, b| (a.second - 1) / DAY == (b.second - 1) / DAY);
    let memory = percentile(days.map(|day| (peak(day), weight(&day[0]))), 0.9) * 1.15;
    Sized {
        cpu: percentile(past.iter().map(|row| (row.nanocores, weight(row))), 0.9) * 1.15,
        request: memory,
        limit: memory,
    }
}

/// Of values with their weights.
fn percentile(values: impl Iterator<Item = (f64, f64)>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rest = values.iter().map(|(_, weight)| weight).sum::<f64>() * share;
    let reaches = |(_, weight): &&(f64, f64)| {
        rest -= weight;
        rest <= 0.0
    };
    values.iter().find(reaches).unwrap().0
}
