//! The rules that go by a profile's hours, versions and resources. The profiles are simulated.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::readings::{Metric, Pair, Values};
use podmonitor_analysis::sizing::{Advice, Container, History, Note, Policy, Quota, Risk, Workload, size};
use podmonitor_recording::profile::{
    BusiestRun, ContainerProfile, Day, Histogram, HourlyPeaks, InForce, Version,
};
use podmonitor_recording::program::{Program, Runtime, declared_in};

const MI: u64 = 1 << 20;

/// From 2026-01-01.
fn hour(number: u64) -> Timestamp {
    Timestamp::from_second((1_767_225_600 + number * 3600).cast_signed()).unwrap()
}

fn cpu(millicores: u64, seconds: u64) -> Histogram {
    let mut cpu = Histogram::default();
    cpu.add(millicores * 1_000_000, seconds);
    cpu
}

/// In Mi.
fn memory(request: u64, limit: u64) -> Values {
    Values {
        cpu: Pair { request: Some(10_000_000), limit: None },
        memory: Pair { request: Some(request * MI), limit: Some(limit * MI) },
    }
}

/// Two replicas of a Deployment that asks for 512Mi within 2Gi.
#[derive(Clone)]
struct Case {
    profile: ContainerProfile,
    workload: Workload,
}

/// `peak` gives each hour's, in Mi.
fn seen(hours: u64, peak: impl Fn(u64) -> u64) -> Case {
    let mut profile =
        ContainerProfile { first_seen: hour(0), last_seen: hour(hours), ..ContainerProfile::default() };
    for number in 0..hours {
        let (of_day, peak) = (u8::try_from(number % 24).unwrap(), peak(number) * MI);
        let peaks = HourlyPeaks::of(of_day, peak);
        let day = Day {
            hours: 1 << of_day,
            seconds: 7200,
            cpu: cpu(5, 7200),
            peak: Some(peak),
            mark: Some(peak),
            peaks,
            ..Day::default()
        };
        profile.merge(&ContainerProfile::part("app", hour(number), day));
    }
    let app = Container { declared: memory(512, 2048), version: Some("new".into()), ..Container::default() };
    Case { profile, workload: Workload { replicas: 2, containers: vec![app], ..Workload::default() } }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut ContainerProfile, &mut Workload)) -> Self {
        change(&mut self.profile, &mut self.workload);
        self
    }

    fn declaring(self, values: Values) -> Self {
        self.with(|_, it| it.containers[0].declared = values)
    }

    fn advice(&self, lowers_limits: bool) -> Advice {
        let mut workload = self.workload.clone();
        workload.containers[0].history =
            History::of_profile(self.profile.clone(), None, hour(400), 95).unwrap();
        workload.apply_defaults();
        let policy = Policy { lowers_limits, min_history: Duration::from_hours(24), ..Policy::default() };
        size(&workload, policy).containers.remove(0)
    }

    /// The memory request and limit that are safe now with `--lower-limits`, and that they are a fixed point.
    #[track_caller]
    fn assert(&self, expected: [u64; 2], tags: &[&str]) {
        let advice = self.advice(true);
        let Pair { request, limit } = advice.safe.memory;
        assert_eq!([request, limit].map(|it| it.unwrap() / MI), expected, "{:?}", advice.notes);
        assert_eq!(advice.notes.iter().filter_map(Note::tag).collect::<Vec<_>>(), tags);
        assert_eq!(self.clone().declaring(advice.safe).advice(true).safe, advice.safe);
    }
}

fn with_one_bad_hour() -> Case {
    seen(240, |hour| if hour == 7 { 400 } else { 200 })
}

#[test]
fn replicas_ask_for_what_they_usually_hold_and_the_rest_for_their_peak() {
    with_one_bad_hour().assert([210, 648], &["below its peak"]);
    assert!(with_one_bad_hour().advice(false).notes.contains(&Note::BelowPeak { above: 1, hours: 240 }));
    with_one_bad_hour().with(|_, it| it.replicas = 1).declaring(memory(900, 2048)).assert([460, 648], &[]);
    let stateful = with_one_bad_hour().with(|_, it| it.name.object.kind = "StatefulSet".into());
    stateful.declaring(memory(900, 2048)).assert([460, 648], &[]);
}

#[test]
fn a_day_without_hourly_peaks_counts_as_its_peak_in_every_hour() {
    let stored = with_one_bad_hour().with(|it, _| it.days[0].peaks = HourlyPeaks::default());
    stored.assert([420, 648], &[]);
}

#[test]
fn the_limits_margin_is_wider_for_a_short_history_and_narrower_for_an_equal_request() {
    for (hours, apart, equal) in [(24, 400, 320), (48, 330, 270), (336, 270, 230)] {
        seen(hours, |_| 200).assert([210, apart], &[]);
        seen(hours, |_| 200).declaring(memory(1024, 1024)).assert([equal, equal], &["request = limit"]);
    }
    // A limit within its margin is neither raised nor lowered.
    seen(24, |_| 200).declaring(memory(210, 240)).assert([210, 240], &[]);
}

#[test]
fn a_limit_at_risk_gets_its_whole_margin_or_else_what_the_quota_has_room_for() {
    let tight = seen(24, |_| 200).declaring(memory(200, 210));
    tight.assert([200, 400], &["near its limit"]);
    let quota = Quota {
        name: "team".into(),
        metric: Metric::Memory,
        is_of_limits: true,
        hard: 500 * MI,
        used: 420 * MI,
        spare: 0,
    };
    tight.with(|_, it| it.constraints.quotas.push(quota)).assert([200, 230], &["near its limit"]);
}

#[test]
fn a_new_version_holds_requests_for_an_hour_and_limits_for_a_day_and_its_own_hours_count() {
    let released = |hours: u64, held: u64| {
        let version = |id: &str, from, to| Version {
            id: id.into(),
            first_seen: hour(from),
            last_seen: hour(to),
            seconds: (to - from) * 7200,
            ..Version::default()
        };
        let new = (hours > 0).then(|| version("new", 240 - hours, 240));
        seen(240, |hour| if hour < 240 - hours { 200 } else { held })
            .with(|it, _| it.versions = [version("old", 0, 240 - hours)].into_iter().chain(new).collect())
    };
    released(0, 0).assert([512, 2048], &["provisional"]);
    released(1, 200).assert([210, 2048], &["provisional"]);
    released(2, 300).assert([315, 2048], &["provisional"]);
    released(24, 100).assert([210, 274], &[]);
}

#[test]
fn cache_in_use_and_a_caches_size_hold_a_request_and_raise_none() {
    let reading = seen(48, |_| 200).with(|it, _| it.days[0].working_set = Some(400 * MI));
    reading.assert([400, 460], &["cache in use"]);
    assert_eq!(reading.declaring(memory(210, 300)).advice(false).safe, memory(210, 300));
    let redis = |line: &str| {
        let program = Program { runtime: Runtime::Redis, declared: declared_in([line]) };
        seen(48, |_| 20).with(|_, it| it.containers[0].program_by_spec = Some(program))
    };
    redis("").assert([512, 2048], &["size unknown", "sizes itself"]);
    redis("--maxmemory 200mb").assert([200, 466], &["declared size"]);
}

#[test]
fn what_died_since_it_was_lowered_goes_back_and_does_not_fall_again() {
    let lowered = |after: Values, cause: &str| {
        let died =
            InForce { died: Some(hour(48)), cause: Some(cause.into()), ..after.in_force(hour(47), hour(48)) };
        seen(48, |_| 200)
            .declaring(after)
            .with(|it, _| it.resources = vec![memory(1024, 1024).in_force(hour(0), hour(47)), died])
    };
    let crashing = lowered(memory(277, 277), "HeapExhausted");
    crashing.assert([1024, 1024], &["died since a change"]);
    let advice = crashing.advice(false);
    assert_eq!((advice.risk, advice.go_back_to()), (Some(Risk::Died), Some(memory(1024, 1024))));
    assert!(
        advice.remarks()[0].ends_with("Go back to a memory request of 1024Mi, a memory limit of 1024Mi.")
    );
    crashing.declaring(memory(600, 600)).assert([600, 600], &["died with less"]);
    lowered(memory(210, 1024), "Evicted").assert([1024, 1024], &["died since a change"]);
    assert_eq!(lowered(memory(210, 1024), "Crashed").advice(false).risk, None);
    assert_eq!(lowered(memory(2048, 2048), "Crashed").advice(false).risk, None);
}

#[test]
fn it_goes_back_to_the_last_values_that_it_did_not_die_with() {
    // Each has its hours, and the hour of a death.
    let after = |sets: &[(Values, [u64; 2], Option<u64>)]| {
        let in_force = |(values, [from, to], died): &(Values, [u64; 2], Option<u64>)| InForce {
            died: died.map(hour),
            cause: died.map(|_| "HeapExhausted".into()),
            ..values.in_force(hour(*from), hour(*to))
        };
        let workload = seen(48, |_| 200).declaring(sets.last().unwrap().0);
        workload.with(|it, _| it.resources = sets.iter().map(in_force).collect()).advice(false)
    };
    let (good, bad) = (memory(512, 1024), memory(277, 277));
    for sets in [
        &[(good, [0, 47], Some(1)), (bad, [47, 48], Some(48))][..],
        &[(good, [0, 46], None), (bad, [46, 47], Some(47)), (memory(300, 300), [47, 48], Some(48))],
        &[(good, [10, 47], None), (bad, [0, 48], Some(48))],
    ] {
        assert_eq!(
            (after(sets).go_back_to(), after(sets).safe.memory),
            (Some(good), good.memory),
            "{sets:?}"
        );
    }
    let always = after(&[(good, [0, 47], Some(46)), (bad, [47, 48], Some(48))]);
    assert_eq!((always.go_back_to(), always.notes[0].tag()), (None, Some("out of heap")));
}

#[test]
fn four_busy_pods_of_a_hundred_keep_their_cpu_but_one_that_lived_only_through_a_rush_does_not_count() {
    let with_busy_pod = |seconds| {
        seen(48, |_| 200).with(|profile, workload| {
            workload.replicas = 100;
            profile.days[0].cpu.merge(&cpu(800, 10_000));
            for (id, cpu) in
                [("idle", cpu(5, 172_800)), ("busy", cpu(800, seconds)), ("calm", cpu(6, 172_800))]
            {
                let busiest =
                    Some(BusiestRun { id: id.into(), last_seen: hour(47), cpu, ..BusiestRun::default() });
                profile.merge(&ContainerProfile {
                    busiest,
                    first_seen: hour(47),
                    ..ContainerProfile::default()
                });
            }
        })
    };
    let advice = with_busy_pod(172_800).advice(false);
    assert!((800..840).contains(&(advice.safe.cpu.request.unwrap() / 1_000_000)));
    assert!(advice.notes.iter().any(|it| it.tag() == Some("pods differ")));
    assert_eq!(with_busy_pod(600).advice(false).safe.cpu.request, Some(10_000_000));
}

#[test]
fn growth_takes_a_wider_margin_only_if_it_goes_past_what_earlier_days_held() {
    let margin = |peak: fn(u64) -> u64| {
        let growing = seen(48, peak).with(|it, _| it.last_growing = Some(it.last_seen));
        let advice = growing.declaring(memory(1024, 1024)).advice(true);
        advice.safe.memory.limit.unwrap() * 100 / advice.container.history.memory.peak.unwrap().0
    };
    assert_eq!([margin(|hour| 100 + hour % 24 * 4), margin(|hour| 100 + hour * 2)], [138, 200]);
}

#[test]
fn a_rescue_raises_the_template_even_if_the_peak_stayed_below_its_limit() {
    let rescued = seen(48, |_| 200)
        .with(|it, _| (it.days[0].rescues, it.days[0].rescued_from) = (Some(2), Some(240 * MI)));
    rescued.declaring(memory(240, 240)).assert([270, 270], &["rescued", "request = limit"]);
}

#[test]
fn a_day_in_the_future_is_ignored() {
    let day = Day { hours: 1, seconds: 60, peak: Some(9000 * MI), ..Day::default() };
    let future = ContainerProfile::part("app", hour(448), day);
    let case = seen(48, |_| 200).with(|it, _| it.merge(&future));
    case.assert([210, 330], &[]);
    assert!(case.advice(false).container.history.seen.span.unwrap().1 <= hour(48));
}
