use std::time::Duration;

use podmonitor_recording::event::Role;
use podmonitor_recording::{Bytes, Nanocores};

use super::*;
use crate::advice::{Factors, Profiled};
use crate::cause::Cause;
use crate::kernel::Throttling;
use crate::metric::Metric;
use crate::resources::Amounts;

const MI: u64 = 1 << 20;

/// In millicores and Mi, with 0 for none.
fn amounts(cpu: u64, memory: u64) -> Amounts {
    Amounts {
        cpu: (cpu > 0).then_some(Nanocores(cpu * 1_000_000)),
        memory: (memory > 0).then_some(Bytes(memory * MI)),
    }
}

fn values([cpu, memory]: [u64; 2], [cpu_limit, memory_limit]: [u64; 2]) -> Values {
    Values { requests: amounts(cpu, memory), limits: amounts(cpu_limit, memory_limit) }
}

fn workload(requests: [u64; 2], limits: [u64; 2]) -> Workload {
    let app = Container { name: "app".into(), declared: values(requests, limits), ..Container::default() };
    Workload { replicas: 3, containers: vec![app], ..Workload::default() }
}

/// Two days at 120m, with this peak in Mi.
fn used(peak: u64) -> Profiled {
    let peak = Some(Bytes(peak * MI));
    Profiled { seconds_seen: 172_800, cpu: Some(120_000_000), peak, mark: peak, ..Profiled::default() }
}

fn size(workload: &Workload, used: &Profiled) -> Sizing {
    Sizing::of(workload, Duration::from_hours(24), |_, present| {
        let advice = used.advice(present, Factors::default());
        Some(Seen {
            advice,
            seconds: used.seconds_seen,
            completed_runs: used.completed_runs,
            peak: used.peak,
        })
    })
}

/// The patch has the CPU request, the memory request and the memory limit. No CPU limit is ever patched.
#[track_caller]
fn assert_patch(workload: &Workload, used: &Profiled, [cpu, memory, limit]: [u64; 3], tags: &[&str]) {
    let row = size(workload, used).containers.remove(0);
    assert_eq!(row.patch, values([cpu, memory], [0, limit]), "{row:#?}");
    assert_eq!(row.notes.iter().map(Note::tag).collect::<Vec<_>>(), tags, "{row:#?}");
}

#[test]
fn it_lowers_only_after_enough_history_and_raises_at_once() {
    let (large, young) = (workload([500, 1024], [0, 1024]), Profiled { seconds_seen: 3600, ..used(200) });
    assert_patch(&large, &used(200), [120, 230, 230], &[]);
    assert_eq!(
        size(&large, &used(200)).freed,
        Freed { cpu_cores: 1.14, memory_bytes: 3.0 * 794.0 * 1_048_576.0 }
    );
    assert_patch(&large, &young, [0; 3], &["provisional"]);
    let later = size(&large, &young);
    assert_eq!(
        (later.containers[0].advice.memory_limit.as_deref(), later.has_waste()),
        (Some("230Mi"), false)
    );
    assert_patch(&workload([500, 64], [0, 205]), &young, [0, 230, 230], &["near its limit", "provisional"]);
    // A first limit is a lowering too.
    assert_patch(&workload([0, 0], [0, 0]), &young, [120, 230, 0], &["provisional"]);
    assert_patch(&large, &Profiled { seconds_seen: 30, ..young }, [0; 3], &["no data"]);
}

#[test]
fn a_job_needs_three_runs_and_frees_nothing() {
    let job = Workload { is_batch: true, ..workload([500, 1024], [0, 1024]) };
    assert_patch(&job, &Profiled { completed_runs: 2, ..used(200) }, [0; 3], &["provisional"]);
    let thrice = Profiled { completed_runs: 3, seconds_seen: 24, ..used(200) };
    assert_patch(&job, &thrice, [120, 230, 230], &[]);
    assert_eq!(size(&job, &thrice).freed, Freed::default());
}

#[test]
fn a_small_change_is_none_and_a_request_never_passes_its_limit() {
    assert_patch(&workload([130, 250], [0, 250]), &used(200), [0; 3], &[]);
    assert_patch(&workload([120, 100], [0, 220]), &used(200), [0, 220, 0], &[]);
    assert_patch(&workload([120, 250], [0, 1024]), &used(200), [0, 0, 250], &[]);
    assert_patch(&workload([50, 230], [100, 230]), &used(200), [100, 0, 0], &[]);
}

#[test]
fn a_guaranteed_pod_stays_so_and_keeps_its_cpu() {
    assert_patch(&workload([500, 1024], [500, 1024]), &used(200), [0, 230, 230], &["Guaranteed"]);
    assert_patch(&workload([0, 0], [500, 1024]), &used(200), [0, 230, 230], &["Guaranteed"]);
    let mut with_old_helper = workload([500, 1024], [500, 1024]);
    with_old_helper.containers.push(Container { is_injected: true, ..Container::default() });
    assert_patch(&with_old_helper, &used(200), [0, 230, 230], &["Guaranteed"]);
    let by_its_limits = Workload { pod: values([0, 0], [1000, 1024]), ..workload([0, 0], [0, 0]) };
    assert_patch(&by_its_limits, &used(200), [0; 3], &["pod resources"]);
    let cached = Profiled { mark: Some(Bytes(600 * MI)), ..used(200) };
    assert_patch(&workload([500, 1024], [500, 1024]), &cached, [0, 600, 600], &["Guaranteed", "limit kept"]);
}

#[test]
fn what_an_autoscaler_uses_is_left_alone() {
    let with = |metric, name: Option<&str>| Workload {
        scaled_on: vec![(metric, name.map(Into::into))],
        ..workload([500, 512], [0, 1024])
    };
    assert_patch(&with(Metric::Cpu, None), &used(200), [0, 230, 230], &["HPA"]);
    assert_patch(&with(Metric::Memory, Some("app")), &used(200), [120, 0, 512], &["HPA"]);
    assert_patch(&with(Metric::Cpu, Some("proxy")), &used(200), [120, 230, 230], &[]);
    assert_patch(
        &Workload { is_under_vpa: true, ..workload([500, 512], [0, 1024]) },
        &used(200),
        [0; 3],
        &["VPA"],
    );
}

#[test]
fn no_doubt_about_the_peak_lets_a_limit_fall() {
    let (large, mut java) = (workload([120, 1024], [0, 1024]), workload([120, 1024], [0, 1024]));
    java.containers[0].sized_by = Some("-Xmx".into());
    assert_patch(&java, &used(200), [0, 230, 0], &["sizes itself"]);
    for doubt in [
        Profiled { is_growing: true, ..used(200) },
        Profiled { has_failed: true, ..used(200) },
        Profiled { has_missed_start: true, mark: None, ..used(200) },
        Profiled { mark: Some(Bytes(1024 * MI)), ..used(200) },
        Profiled { kills: vec![(Cause::NodeMemory, None)], has_failed: true, ..used(200) },
    ] {
        assert_patch(&large, &doubt, [0, 230, 0], &["limit kept"]);
    }
}

#[test]
fn a_kill_raises_a_leak_gets_no_figure_and_throttling_keeps_the_request() {
    let small = workload([120, 200], [0, 200]);
    let killed =
        Profiled { kills: vec![(Cause::Spike, Some(Bytes(200 * MI)))], seconds_seen: 5, ..used(200) };
    assert_patch(&small, &killed, [0, 250, 250], &["OOM killed"]);
    assert_eq!(size(&workload([120, 250], [0, 250]), &killed).risk(), None);
    let leaking = Profiled { leak_per_hour: Some(Bytes(300 * MI)), ..used(200) };
    assert_patch(&small, &leaking, [0; 3], &["find the leak"]);
    let advice = size(&small, &leaking).containers.remove(0).advice;
    assert!(advice.memory_limit.is_none() && advice.memory_basis.contains("5.0Mi a minute"), "{advice:?}");
    let throttled = Profiled { throttling: Throttling::counted(Some(1000), Some(500), 100_000), ..used(200) };
    assert_patch(&workload([300, 230], [400, 230]), &throttled, [0; 3], &["throttled"]);
}

#[test]
fn a_limit_range_is_kept_and_its_defaults_count_as_present() {
    let within = |range, workload| Workload { container_ranges: vec![range], ..workload };
    let bounds = Range { min: amounts(200, 256), max: amounts(0, 2048), ..Range::default() };
    assert_patch(
        &within(bounds, workload([500, 1024], [0, 1024])),
        &used(200),
        [200, 256, 256],
        &["LimitRange"],
    );
    assert_patch(
        &within(bounds, workload([200, 1900], [0, 1900])),
        &used(1890),
        [0, 2048, 2048],
        &["near its limit", "LimitRange"],
    );
    assert_patch(&within(bounds, workload([200, 1024], [0, 4096])), &used(3000), [0; 3], &["LimitRange"]);
    let ratio = Range { ratios: [Some(4000), None], ..Range::default() };
    assert_patch(&within(ratio, workload([500, 230], [1000, 230])), &used(200), [250, 0, 0], &["LimitRange"]);
    let defaults = Range { defaults: values([120, 230], [0, 512]), ..Range::default() };
    assert_patch(&within(defaults, workload([0, 0], [0, 0])), &used(200), [0, 230, 230], &[]);
}

#[test]
fn the_whole_pod_must_still_be_admitted_and_an_injected_container_is_not_patched() {
    let mut pair = workload([120, 100], [0, 0]);
    pair.containers.insert(
        0,
        Container { name: "proxy".into(), role: Some(Role::Sidecar), ..pair.containers[0].clone() },
    );
    assert_patch(
        &Workload { pod: values([0, 0], [0, 400]), ..pair.clone() },
        &used(200),
        [0; 3],
        &["pod resources"],
    );
    assert_patch(&Workload { pod: values([0, 0], [0, 460]), ..pair.clone() }, &used(200), [0, 230, 230], &[]);
    let range = Range { max: amounts(0, 400), ..Range::default() };
    assert_patch(&Workload { pod_ranges: vec![range], ..pair.clone() }, &used(200), [0; 3], &["LimitRange"]);
    let mut beside_java =
        Workload { pod_ranges: vec![Range { min: amounts(0, 256), ..Range::default() }], ..pair.clone() };
    beside_java.containers[1].sized_by = Some("-Xmx".into());
    assert_eq!(size(&beside_java, &used(200)).containers[0].patch.limits, Amounts::default());
    pair.containers[0].is_injected = true;
    assert_patch(&pair, &used(200), [0; 3], &["injected"]);
    assert_eq!(size(&pair, &used(200)).containers[0].advice.memory_request.as_deref(), Some("230Mi"));
}
