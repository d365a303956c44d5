use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::program::{Program, Runtime, declared_in};

use super::*;
use crate::cause::{Cause, MemoryKill};
use crate::kernel::Throttling;
use crate::readings::{ByMetric, Metric, Pair, Source, Values};

const MI: u64 = 1 << 20;
/// With one margin for all, so that the other rules show alone. `tests/sizing.rs` has those of the margins.
const DEFAULT: Policy = Policy {
    cpu_percentile: 95,
    memory_margin_percent: Some(15),
    lowers_limits: false,
    min_history: Duration::from_hours(24),
};
const LOWER: Policy = Policy { lowers_limits: true, ..DEFAULT };
/// By three replicas that go from 1Gi to 230Mi.
const FREED_MEMORY: f64 = 3.0 * 794.0 * 1_048_576.0;

/// In millicores or Mi, with 0 for none.
fn amount(metric: Metric, units: u64) -> Option<u64> {
    (units > 0).then_some(units * metric.unit())
}

fn values(requests: [u64; 2], limits: [u64; 2]) -> Values {
    Values::from_fn(|it| Pair {
        request: amount(it, requests[it as usize]),
        limit: amount(it, limits[it as usize]),
    })
}

fn range(min: [u64; 2], max: [u64; 2]) -> ByMetric<Range> {
    let bounds = values(min, max);
    ByMetric::from_fn(|it| Range { min: bounds[it].request, max: bounds[it].limit, ..Range::default() })
}

fn jvm(options: &str) -> Program {
    Program { runtime: Runtime::Jvm, declared: declared_in([options]) }
}

/// Three replicas, which ran for two days at 120m with a peak of 200Mi.
fn workload(requests: [u64; 2], limits: [u64; 2]) -> Workload {
    let peak = Some(Bytes(200 * MI));
    let history = History {
        seen: Seen { source: Source::Kernel, seconds: 172_800, ..Seen::default() },
        cpu: Cpu { level: Some(120_000_000), ..Cpu::default() },
        memory: Memory { peak, mark: peak, ..Memory::default() },
        program: Some(Program::default()),
        ..History::default()
    };
    let app = Container { name: "app".into(), history, ..Container::default() };
    Workload { replicas: 3, containers: vec![app], ..Workload::default() }.declaring(values(requests, limits))
}

impl Workload {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self.apply_defaults();
        self
    }

    fn declaring(self, values: Values) -> Self {
        self.with(|it| it.containers[0].declared = values)
    }

    fn used(self, change: impl FnOnce(&mut History)) -> Self {
        self.with(|it| change(&mut it.containers[0].history))
    }

    fn peak(self, peak: u64) -> Self {
        self.used(|it| (it.memory.peak, it.memory.mark) = (Some(Bytes(peak * MI)), Some(Bytes(peak * MI))))
    }

    fn killed(self, cause: Cause, limit: Option<u64>) -> Self {
        let limit = limit.map(|limit| Bytes(limit * MI));
        let evidence =
            MemoryKill { is_reported: true, limit_hit: limit, peak: limit, ..MemoryKill::default() };
        self.used(|it| it.memory.kills.push(Kill { cause, limit, is_leak: cause == Cause::Leak, evidence }))
    }

    fn within(self, range: ByMetric<Range>) -> Self {
        self.with(|it| it.constraints.container_ranges = vec![range])
    }

    /// Of memory, in Mi.
    fn quota(self, is_of_limits: bool, used: u64, hard: u64) -> Self {
        let [used, hard] = [used, hard].map(|it| it * MI);
        let quota = Quota { name: "team".into(), metric: Metric::Memory, is_of_limits, hard, used, spare: 0 };
        self.with(|it| it.constraints.quotas.push(quota))
    }

    fn advice(&self, policy: Policy) -> Advice {
        size(self, policy).containers.remove(0)
    }

    /// The CPU request, the memory request and the memory limit that its pods get from a patch.
    #[track_caller]
    fn assert(&self, policy: Policy, [cpu, memory, limit]: [u64; 3], tags: &[&str]) {
        let advice = self.advice(policy);
        let mut expected = values([cpu, memory], [0, limit]);
        expected.cpu.limit = advice.container.present.cpu.limit;
        assert_eq!(advice.safe, expected, "{advice:#?}");
        let notes = advice.notes.iter().filter(|it| !matches!(it, Note::LowRequest(_)));
        assert_eq!(notes.filter_map(Note::tag).collect::<Vec<_>>(), tags, "{advice:#?}");
    }
}

#[test]
fn by_default_no_limit_falls_none_is_set_and_an_equal_request_stays() {
    workload([500, 512], [0, 1024]).assert(DEFAULT, [120, 230, 1024], &[]);
    workload([0, 0], [0, 0]).assert(DEFAULT, [120, 230, 0], &[]);
    let equal = workload([500, 1024], [0, 1024]);
    equal.assert(DEFAULT, [120, 1024, 1024], &["request = limit"]);
    let sizing = size(&equal, DEFAULT);
    let more = Freed { cpu_cores: 0.0, memory_bytes: FREED_MEMORY };
    assert_eq!(sizing.freed_with_lower_limits, [sizing.freed, more].into_iter().sum());
    workload([120, 200], [0, 200]).assert(DEFAULT, [120, 230, 230], &["near its limit"]);
}

#[test]
fn it_lowers_only_after_enough_history_and_raises_at_once() {
    let large = || workload([500, 1024], [0, 1024]);
    let young = |workload: Workload| workload.used(|it| it.seen.seconds = 3600);
    large().assert(LOWER, [120, 230, 230], &[]);
    assert_eq!(size(&large(), LOWER).freed, Freed { cpu_cores: 1.14, memory_bytes: FREED_MEMORY });
    young(large()).assert(LOWER, [500, 1024, 1024], &["provisional"]);
    let later = size(&young(large()), LOWER);
    assert_eq!(later.containers[0].quantities()[2].as_deref(), Some("230Mi"));
    assert!(!later.has_waste());
    young(workload([500, 64], [0, 205])).assert(LOWER, [500, 230, 230], &["near its limit", "provisional"]);
    // A first limit is a lowering too.
    young(workload([0, 0], [0, 0])).assert(LOWER, [120, 230, 0], &["provisional"]);
    large().used(|it| it.seen.seconds = 30).assert(LOWER, [500, 1024, 1024], &["no data"]);
}

#[test]
fn readings_of_zero_are_no_data() {
    let sandboxed = workload([500, 512], [0, 1024]).peak(0).used(|it| it.cpu.level = Some(0));
    sandboxed.assert(LOWER, [500, 512, 1024], &["no data"]);
    assert!(!sandboxed.advice(LOWER).has_values());
}

#[test]
fn readings_of_zero_hide_no_kill() {
    let killed = workload([10, 64], [0, 64]).peak(0).killed(Cause::Spike, Some(64));
    killed.assert(DEFAULT, [10, 80, 80], &["OOM killed"]);
}

#[test]
fn a_pods_own_limits_neither_stop_nor_start_making_it_guaranteed() {
    let within_pod = |requests| workload(requests, [0, 0]).with(|it| it.pod = values([0, 0], [120, 230]));
    within_pod([120, 230]).peak(20).assert(DEFAULT, [120, 230, 0], &["pod resources"]);
    within_pod([120, 100]).assert(DEFAULT, [120, 100, 0], &["pod resources"]);
}

#[test]
fn nothing_changes_while_a_new_pod_would_be_refused_for_what_stays() {
    // Each of these came after the workload.
    workload([0, 0], [0, 0]).quota(true, 0, 4096).assert(DEFAULT, [0; 3], &["quota"]);
    workload([500, 230], [0, 400]).quota(false, 690, 600).assert(DEFAULT, [500, 230, 400], &["quota"]);
    let above_max = workload([500, 230], [0, 400]).within(range([0, 0], [0, 300]));
    above_max.assert(DEFAULT, [500, 230, 400], &["LimitRange"]);
}

#[test]
fn a_raise_leaves_the_room_that_a_rollout_or_a_cron_job_has_but_not_a_finished_jobs() {
    let beside = |kind: &str, must_surge| {
        let other = workload([120, 230], [0, 400]).with(|it| {
            it.name.object.kind = kind.into();
            (it.replicas, it.is_batch, it.constraints.must_surge) =
                (1, it.name.object.is_batch(), must_surge);
        });
        let all = [workload([120, 100], [0, 400]), other].map(|it| it.quota(false, 530, 1000));
        size_all(all.into(), DEFAULT)[0].has_changes()
    };
    let kinds = [("Deployment", false), ("Deployment", true), ("CronJob", false), ("Job", false)];
    assert_eq!(kinds.map(|(kind, must_surge)| beside(kind, must_surge)), [true, false, false, true]);
}

#[test]
fn a_job_needs_three_runs_and_frees_nothing() {
    let batch = workload([500, 1024], [0, 1024]).with(|it| it.is_batch = true);
    let job = |runs| batch.clone().used(|it| it.seen.completed_runs = runs);
    job(2).assert(LOWER, [500, 1024, 1024], &["provisional"]);
    job(3).used(|it| it.seen.seconds = 24).assert(LOWER, [120, 230, 230], &[]);
    assert_eq!(size(&job(3), LOWER).freed, Freed::default());
}

#[test]
fn a_small_change_is_none_and_a_request_never_passes_its_limit() {
    workload([130, 250], [0, 250]).assert(LOWER, [130, 250, 250], &[]);
    workload([120, 100], [0, 220]).assert(LOWER, [120, 220, 220], &[]);
    workload([120, 100], [0, 219]).assert(DEFAULT, [120, 230, 230], &["near its limit"]);
    workload([120, 250], [0, 1024]).assert(LOWER, [120, 250, 250], &[]);
    workload([50, 230], [100, 400]).assert(DEFAULT, [100, 230, 400], &[]);
}

#[test]
fn a_guaranteed_pod_stays_so_and_keeps_its_cpu() {
    let guaranteed = || workload([500, 1024], [500, 1024]);
    guaranteed().assert(DEFAULT, [500, 1024, 1024], &["Guaranteed", "request = limit"]);
    guaranteed().assert(LOWER, [500, 230, 230], &["Guaranteed"]);
    workload([0, 0], [500, 1024]).assert(LOWER, [500, 230, 230], &["Guaranteed"]);
    let old_helper = Container { is_injected: true, ..Container::default() };
    guaranteed().with(|it| it.containers.push(old_helper)).assert(LOWER, [500, 230, 230], &["Guaranteed"]);
    let by_pod = workload([0, 0], [0, 0]).with(|it| it.pod = values([0, 0], [1000, 1024]));
    by_pod.assert(LOWER, [0; 3], &["pod resources"]);
    let cached = guaranteed().used(|it| it.memory.mark = Some(Bytes(600 * MI)));
    cached.assert(LOWER, [500, 600, 600], &["Guaranteed", "request = limit"]);
}

#[test]
fn no_pod_becomes_guaranteed() {
    workload([120, 100], [120, 200]).assert(DEFAULT, [120, 229, 230], &["near its limit", "Burstable"]);
    workload([120, 100], [120, 1024]).assert(LOWER, [120, 229, 230], &["Burstable"]);
    workload([50, 230], [100, 230]).assert(DEFAULT, [99, 230, 230], &["Burstable"]);
}

#[test]
fn what_an_autoscaler_uses_is_left_alone() {
    let scaled = |metric, name: Option<&str>| {
        workload([500, 512], [0, 1024])
            .with(|it| it.constraints.scaled_on = vec![(metric, name.map(Into::into))])
    };
    scaled(Metric::Cpu, None).assert(LOWER, [500, 230, 230], &["HPA"]);
    scaled(Metric::Memory, Some("app")).assert(LOWER, [120, 512, 512], &["HPA"]);
    scaled(Metric::Cpu, Some("proxy")).assert(LOWER, [120, 230, 230], &[]);
    let under_vpa = workload([500, 512], [0, 1024]).with(|it| it.constraints.is_under_vpa = true);
    under_vpa.assert(LOWER, [500, 512, 1024], &["VPA"]);
}

#[test]
fn what_has_levelled_off_above_the_limit_that_killed_it_is_no_leak() {
    let killed = || workload([120, 100], [0, 128]).killed(Cause::Leak, Some(128));
    killed().assert(DEFAULT, [120, 100, 128], &["find the leak"]);
    killed().used(|it| it.memory.level = it.memory.peak).assert(DEFAULT, [120, 230, 230], &["OOM killed"]);
}

#[test]
fn no_doubt_about_the_peak_lets_a_limit_fall() {
    let large = || workload([120, 512], [0, 1024]);
    let java = |options| large().with(|it| it.containers[0].program_by_spec = Some(jvm(options)));
    java("-Xmx$(HEAP)").assert(LOWER, [120, 230, 1024], &["sizes itself"]);
    java("-XX:MaxRAMPercentage=25").assert(LOWER, [120, 256, 1024], &["declared size", "sizes itself"]);
    java("-Xmx1g").assert(LOWER, [120, 512, 1024], &["declared size", "limit kept"]);
    java("-Xmx300m").assert(LOWER, [120, 300, 439], &["declared size"]);
    // A script may have worked this out from the limit.
    large().used(|it| it.program = Some(jvm("-Xmx300m"))).assert(
        LOWER,
        [120, 300, 1024],
        &["declared size", "sizes itself"],
    );
    large().used(|it| it.program = Some(jvm(""))).assert(LOWER, [120, 230, 1024], &["sizes itself"]);
    let says_unknown = |workload: Workload| workload.advice(LOWER).notes.contains(&Note::ProcessesUnknown);
    assert!(says_unknown(large().used(|it| it.program = None)) && !says_unknown(large()));
    for doubtful in [
        large().used(|it| (it.memory.is_growing, it.seen.seconds) = (true, 86_399)),
        large().used(|it| it.memory.doubt = Some(Doubt::Failed { is_unexplained: false })),
        large().used(|it| it.memory.doubt = Some(Doubt::MissedStart)),
        large().used(|it| it.memory.mark = Some(Bytes(1024 * MI))),
        // The limit was raised to cure this.
        large().killed(Cause::Spike, Some(64)),
    ] {
        doubtful.assert(Policy { min_history: Duration::ZERO, ..LOWER }, [120, 230, 1024], &["limit kept"]);
    }
}

#[test]
fn a_kill_raises_a_leak_gets_no_figure_and_throttling_keeps_the_request() {
    let small = || workload([120, 200], [0, 200]);
    let brief = small().killed(Cause::Spike, Some(200)).used(|it| it.seen.seconds = 5);
    brief.assert(DEFAULT, [120, 250, 250], &["OOM killed"]);
    assert_eq!(workload([120, 250], [0, 250]).killed(Cause::Spike, Some(200)).advice(DEFAULT).risk, None);
    workload([120, 230], [0, 400]).killed(Cause::NodeMemory, None).assert(DEFAULT, [120, 230, 400], &[]);
    let leaking = small().used(|it| it.memory.leak_per_hour = Some(Bytes(300 * MI)));
    leaking.assert(DEFAULT, [120, 200, 200], &["find the leak"]);
    let advice = leaking.advice(DEFAULT);
    assert_eq!(advice.quantities()[2], None);
    assert!(advice.memory_basis().contains("5.0Mi a minute"), "{advice:?}");
    let throttling = Some(Throttling::counted(Some(1000), Some(500), 100_000));
    let throttled = workload([300, 230], [400, 230]).used(|it| it.cpu.throttling = throttling);
    throttled.assert(DEFAULT, [300, 230, 230], &["throttled"]);
}

#[test]
fn what_levels_off_under_a_higher_limit_was_no_leak() {
    let raised = || workload([120, 230], [0, 400]).killed(Cause::Leak, Some(128));
    raised().assert(DEFAULT, [120, 230, 400], &[]);
    raised().used(|it| it.memory.is_growing = true).assert(DEFAULT, [120, 230, 400], &["find the leak"]);
    raised().killed(Cause::Leak, Some(400)).assert(DEFAULT, [120, 230, 400], &["find the leak"]);
}

#[test]
fn a_job_that_grows_until_it_completes_is_sized_by_its_peak() {
    let grows = |runs| {
        workload([120, 100], [0, 100]).used(|it| {
            (it.memory.leak_per_hour, it.memory.is_growing) = (Some(Bytes(9000 * MI)), true);
            (it.memory.rescues, it.seen.completed_runs) = (Some((6, Bytes(100 * MI))), runs);
        })
    };
    let job = |runs| grows(runs).with(|it| it.is_batch = true);
    job(1).assert(DEFAULT, [120, 230, 230], &["rescued"]);
    job(1).killed(Cause::Leak, Some(64)).assert(DEFAULT, [120, 230, 230], &["rescued"]);
    for leaking in [job(0), grows(1), job(1).killed(Cause::Leak, Some(100))] {
        leaking.assert(DEFAULT, [120, 100, 100], &["find the leak"]);
    }
}

#[test]
fn a_crash_of_a_program_with_a_heap_of_its_own_is_pointed_out() {
    let crashed = |program| {
        let time = jiff::Timestamp::UNIX_EPOCH;
        let mut resources = values([120, 230], [0, 400]).in_force(time, time);
        (resources.died, resources.cause) = (Some(time), Some(Cause::Crashed.to_string()));
        workload([120, 230], [0, 400])
            .used(|it| (it.program, it.resources) = (Some(program), vec![resources]))
    };
    crashed(jvm("")).assert(DEFAULT, [120, 230, 400], &["crashed"]);
    crashed(Program::default()).assert(DEFAULT, [120, 230, 400], &[]);
}

#[test]
fn a_limit_range_is_kept_and_its_defaults_count_as_present() {
    let bounds = range([200, 256], [0, 2048]);
    workload([500, 1024], [0, 1024]).within(bounds).assert(LOWER, [200, 256, 256], &["LimitRange"]);
    let at_max = workload([200, 1900], [0, 1900]).within(bounds).peak(1890);
    at_max.assert(LOWER, [200, 2048, 2048], &["near its limit", "LimitRange"]);
    let past_max = workload([200, 1024], [0, 4096]).within(bounds).peak(3000);
    past_max.assert(LOWER, [200, 1024, 4096], &["LimitRange"]);
    let ratio = ByMetric { cpu: Range { ratio: Some(4000), ..Range::default() }, ..ByMetric::default() };
    workload([500, 230], [1000, 230]).within(ratio).assert(LOWER, [250, 230, 230], &["LimitRange"]);
    let defaults = |it| Range { defaults: values([120, 230], [0, 512])[it], ..Range::default() };
    let defaulted = workload([0, 0], [0, 0]).within(ByMetric::from_fn(defaults));
    assert_eq!(defaulted.advice(DEFAULT).patch(), Some(Values::default()));
    assert_eq!(defaulted.advice(LOWER).patch(), Some(values([0, 230], [0, 230])));
}

#[test]
fn the_whole_pod_must_still_be_admitted_and_an_injected_container_is_not_patched() {
    let pair = || {
        workload([120, 100], [0, 0]).with(|it| {
            let proxy =
                Container { name: "proxy".into(), role: Some(Role::Sidecar), ..it.containers[0].clone() };
            it.containers.insert(0, proxy);
        })
    };
    pair().with(|it| it.pod = values([0, 0], [0, 400])).assert(DEFAULT, [120, 100, 0], &["pod resources"]);
    pair().with(|it| it.pod = values([0, 0], [0, 460])).assert(LOWER, [120, 230, 230], &[]);
    let within = |range| pair().with(|it| it.constraints.pod_ranges = vec![range]);
    within(range([0, 0], [0, 400])).assert(LOWER, [120, 100, 0], &["LimitRange"]);
    let beside_java =
        within(range([0, 256], [0, 0])).with(|it| it.containers[1].program_by_spec = Some(jvm("")));
    assert_eq!(beside_java.advice(LOWER).safe, values([120, 230], [0, 0]));
    let injected = pair().with(|it| it.containers[0].is_injected = true);
    injected.assert(LOWER, [120, 230, 230], &["injected"]);
    assert_eq!(injected.advice(LOWER).patch(), None);
}

#[test]
fn a_raise_that_a_quota_has_no_room_for_is_left_out() {
    let low = || workload([120, 100], [0, 400]);
    low().quota(false, 300, 690).assert(DEFAULT, [120, 230, 400], &[]);
    let full = low().quota(false, 300, 689);
    full.assert(DEFAULT, [120, 100, 400], &["quota"]);
    assert_eq!(full.advice(DEFAULT).risk, Some(Risk::LowRequest));
    assert!(full.advice(DEFAULT).remarks()[0].contains("team lacks 1Mi of requests.memory"));
    // A rollout needs room for one more pod, and a Job for all of its own.
    let surging = |hard| low().quota(false, 300, hard).with(|it| it.constraints.must_surge = true);
    surging(789).assert(DEFAULT, [120, 100, 400], &["quota"]);
    surging(790).assert(DEFAULT, [120, 230, 400], &[]);
    low().quota(false, 0, 689).with(|it| it.is_batch = true).assert(DEFAULT, [120, 100, 400], &["quota"]);
    // The limit alone still saves it.
    let tight = |request| workload([120, request], [0, 200]);
    tight(100).quota(false, 300, 300).assert(DEFAULT, [120, 100, 230], &["near its limit", "quota"]);
    tight(200).quota(false, 600, 600).assert(DEFAULT, [120, 200, 200], &["near its limit", "quota"]);
    tight(100).quota(true, 600, 600).assert(DEFAULT, [120, 100, 200], &["near its limit", "quota"]);
}

#[test]
fn workloads_share_a_quotas_room_even_before_a_raise_has_rolled_out() {
    let named = |name: &str, request, limit| {
        workload([120, request], [0, limit])
            .quota(false, 600, 1000)
            .with(|it| it.name.object.name = name.into())
    };
    let requests = |all| -> Vec<_> {
        let sizings = size_all(all, DEFAULT).into_iter();
        sizings.map(|it| (it.name.object.name, it.containers[0].safe.memory.request.unwrap() / MI)).collect()
    };
    let expected = [("at-risk".to_owned(), 230), ("low".to_owned(), 100)];
    assert_eq!(requests(vec![named("low", 100, 400), named("at-risk", 100, 200)]), expected);
    assert_eq!(requests(vec![named("at-risk", 230, 230), named("low", 100, 400)])[0], expected[1]);
}

fn assert_notes_are_true(advice: &Advice) {
    let [old, new] = [advice.container.present, advice.values];
    for note in &advice.notes {
        let is_true = match note {
            Note::LimitKept(_) => new.memory.limit == old.memory.limit,
            Note::LowerLimit => advice.lowers_limit(),
            Note::RequestIsLimit => old.memory.is_equal() && new.memory.is_equal(),
            Note::Guaranteed => new.cpu == old.cpu,
            Note::NearLimit => new.memory.limit > old.memory.limit,
            Note::LowRequest(metric) => new[*metric].request >= old[*metric].request,
            _ => true,
        };
        assert!(is_true, "{note:?} in {advice:#?}");
    }
    assert!(advice.risk.is_none() || advice.notes[0].tag().is_some(), "{advice:#?}");
}

#[test]
fn whatever_the_values_the_default_does_no_harm_and_advice_is_a_fixed_point() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let mut pair = |choices: [u64; 6]| {
            let [a, b] = [(); 2].map(|()| random.choice(choices).unwrap());
            if b == 0 { [a, b] } else { [a.min(b), b] }
        };
        let [cpu, cpu_limit] = pair([0, 5, 50, 120, 125, 500]);
        let [memory, limit] = pair([0, 16, 200, 220, 230, 1024]);
        let before = workload([cpu, memory], [cpu_limit, limit]).peak(random.u64(1..1200));
        let by_history = |policy| Policy { memory_margin_percent: None, ..policy };
        for policy in [DEFAULT, LOWER, by_history(DEFAULT), by_history(LOWER)] {
            assert_notes_are_true(&before.advice(policy));
            let old = before.containers[0].present;
            let patch = before.advice(policy).patch().unwrap();
            let after = before.clone().declaring(patch);
            let new = after.containers[0].present;
            assert_eq!(after.advice(policy).patch(), Some(patch), "{before:#?}");
            assert_eq!(before.is_guaranteed_with(&[old]), before.is_guaranteed_with(&[new]), "{before:#?}");
            assert!(!old.memory.is_equal() || new.memory.is_equal(), "{before:#?}");
            assert!(new.memory.limit.is_none() || new.memory.request <= new.memory.limit, "{before:#?}");
            assert!(policy.lowers_limits || !before.advice(policy).lowers_limit(), "{before:#?}");
        }
    }
}
