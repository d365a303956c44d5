//! The same simulated readings give the same advice as a recording and as a profile.

use fastrand::Rng;
use jiff::Timestamp;
use podmonitor_analysis::kernel::{Circumstances, Digester, Trend};
use podmonitor_analysis::sizing::{History, Note, Policy, size};
use podmonitor_analysis::{Key, Recording, Report, Span};
use podmonitor_recording::event::Resources;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::profile::{ContainerProfile, Day};
use podmonitor_recording::{Bytes, Event, EventKind, Target};

const MI: u64 = 1 << 20;
const START: i64 = 1_798_189_200;

/// A run that holds a level or grows, with spikes, page cache and throttling. An agent holds the last two readings
/// back, so those are in neither the recording nor the profile.
fn readings(random: &mut Rng, limit: u64) -> Vec<KernelReading> {
    let seconds = 15 * random.u64(3..60) + 2;
    let base = random.u64(1..limit / 2);
    let growth = if random.u8(..3) == 0 { random.u64(..limit - base) } else { 0 };
    let cache = if random.bool() { random.u64(..limit / 2) } else { 0 };
    let throttled = random.choice([0, 0, 5]).unwrap();
    let (mut cpu, mut mark) = (0, 0);
    let reading = |second: u64| {
        let heap = base * MI + growth * MI * second / seconds;
        let cache = (cache * MI).min(limit * MI - heap);
        let is_spike = random.u8(..) == 0;
        mark = mark.max(if is_spike { random.u64(heap..=limit * MI) } else { 0 }).max(heap + cache);
        if second % 15 == 1 {
            cpu = random.u64(..900_000_000);
        }
        let mut reading = KernelReading::new((START + second.cast_signed()) * 1000, None);
        for (field, value) in [
            (Field::Window, 1000),
            (Field::Cpu, cpu),
            (Field::Periods, 10),
            (Field::ThrottledPeriods, throttled),
            (Field::Anon, heap),
            (Field::Shmem, 0),
            (Field::Cache, cache),
            (Field::Peak, mark),
        ] {
            reading.set(field, Some(value));
        }
        reading
    };
    (1..=seconds).map(reading).collect()
}

fn recording(readings: &[KernelReading], request: u64, limit: u64) -> Recording {
    let target = Target { namespace: "default".into(), pod: "web".into() };
    let memory = |size: u64| ("memory".to_owned(), format!("{size}Mi"));
    let limits = [memory(limit), ("cpu".to_owned(), "2".to_owned())].into();
    let kinds = [
        EventKind::Resources(Resources { requests: [memory(request)].into(), limits, role: None }),
        EventKind::ContainerStarted { restart_count: 0, image: String::new(), container_id: None },
    ];
    let time = Timestamp::from_second(START).unwrap();
    let events =
        kinds.map(|kind| Event { time, target: target.clone(), container: Some("app".into()), kind }).into();
    Recording {
        kernel: [(Key::new(&target, "app"), readings.to_vec())].into(),
        events,
        ..Recording::default()
    }
}

/// As an agent makes it, in stretches.
fn profile(readings: &[KernelReading], limit: Bytes, stretch: usize) -> ContainerProfile {
    let now = readings[readings.len() - 1].time();
    let trend = Trend::of(&readings[..readings.len() - 2], Some(limit), None);
    let day = Day {
        level: trend.level.map(|level| level.0),
        leak: trend.leak_per_hour.map(|rate| rate.0),
        ..Day::default()
    };
    let mut profile = ContainerProfile::part("app", now, day);
    profile.last_growing = trend.is_growing.then_some(now);
    profile.last_level = trend.level.map(|_| now);
    let run =
        Circumstances { has_start: true, has_leftover: false, is_service: true, memory_limit: Some(limit) };
    let mut digester = Digester::default();
    for end in (stretch..readings.len()).step_by(stretch).chain([readings.len()]) {
        let start = readings.partition_point(|it| it.millis <= digester.needs_after());
        digester.take(&readings[start..end], run).inspect(|part| profile.merge(part));
    }
    profile
}

#[test]
fn a_recording_and_a_profile_of_the_same_readings_give_the_same_advice() {
    let mut tags_seen = std::collections::BTreeSet::new();
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let limit = random.u64(32..4096);
        let request = if random.bool() { limit } else { random.u64(1..limit) };
        let readings = readings(random, limit);
        let policy = Policy { lowers_limits: random.bool(), ..Policy::default() };

        let recording = recording(&readings[..readings.len() - 2], request, limit);
        let mut workload =
            Report::with_policy(String::new(), &recording, Span::default(), &[], policy).workloads.remove(0);
        let recorded = &workload.advice["app"];
        let profile = profile(&readings, Bytes(limit * MI), random.usize(1..400));
        workload.recorded.containers[0].history =
            History::of_profile(profile, None, readings[readings.len() - 1].time(), policy.cpu_percentile)
                .unwrap();
        let profiled = &size(&workload.recorded, policy).containers[0];

        let tags = [recorded, profiled].map(|it| it.notes.iter().filter_map(Note::tag).collect::<Vec<_>>());
        assert_eq!(
            recorded.quantities()[1..],
            profiled.quantities()[1..],
            "{seed}: {recorded:#?} {profiled:#?}"
        );
        assert_eq!(tags[0], tags[1], "{seed}");
        // A profile stores CPU in steps of 5%.
        let [exact, stepped] = [recorded, profiled].map(|it| it.values.cpu.request.unwrap_or(0));
        assert!((exact..=exact + exact / 20 + 1_000_000).contains(&stepped), "{seed}: {exact} {stepped}");
        tags_seen.extend(tags.concat());
    }
    let all = [
        "find the leak",
        "limit kept",
        "low request",
        "near its limit",
        "no data",
        "request = limit",
        "throttled",
    ];
    assert_eq!(Vec::from_iter(tags_seen), all);
}
