//! The sampler on a stand-in node, with cgroup v1 and v2. The tests on real kernels are in `tests/agent`.

use podmonitor_cgroup::Version::{self, V1, V2};
use podmonitor_recording::kernel::{Field, KernelReading, LimitHit, RunEnd};

use super::test_node::{Figures, MI, POD, TestNode};

const APP: u64 = 1;
const OTHER: u64 = 2;
const NEXT: u64 = 3;

/// The CPU time of all of a run's readings, in milliseconds.
fn cpu_millis(readings: &[KernelReading]) -> u64 {
    let nanos = readings.iter().filter_map(|it| Some(it.get(Field::Cpu)? * it.get(Field::Window)? / 1000));
    (nanos.sum::<u64>() + 500_000) / 1_000_000
}

fn column(readings: &[KernelReading], field: Field) -> Vec<Option<u64>> {
    readings.iter().map(|reading| reading.get(field)).collect()
}

/// A new container that works for 5 s and then idles, with one of its files as `damage` leaves it.
fn run_with(version: Version, file: &str, damage: fn(String) -> Option<String>) -> Vec<KernelReading> {
    let mut node = TestNode::new(version, Figures::default());
    for second in 1..15 {
        let step = second.min(5);
        let figures = Figures { cache: 3, ..Figures::new(100 * step, 10 + step, 20 + step) };
        for (controller, name, text) in figures.files(version) {
            if let Some(text) = if name == file { damage(text) } else { Some(text) } {
                node.write_file(APP, controller, name, &text);
            }
        }
        node.pass(1000);
    }
    node.readings(APP)
}

#[test]
fn a_damaged_file_gives_unknown_values_and_never_wrong_ones() {
    let faults: [fn(String) -> Option<String>; 4] = [
        |_| None,
        |_| Some(String::new()),
        |text| Some(text[..text.len() - 2].to_owned()),
        |text| Some(text.lines().flat_map(|line| ["new_", line, "\n"]).collect()),
    ];
    for version in [V1, V2] {
        let whole = run_with(version, "", Some);
        assert_eq!((whole.len(), cpu_millis(&whole)), (14, 500));
        assert_eq!(whole[13].get(Field::CpuStall), (version == V2).then_some(0));
        // The last two files are those of the limit, which is in no reading.
        let files = Figures::default().files(version);
        for (_, file, _) in &files[..files.len() - 2] {
            for (index, damage) in faults.into_iter().enumerate() {
                let damaged = run_with(version, file, damage);
                assert_eq!(damaged.len(), whole.len());
                for (damaged, whole) in damaged.iter().zip(&whole) {
                    let differing = Field::ALL.into_iter().filter(|it| damaged.get(*it) != whole.get(*it));
                    let values: Vec<_> = differing.map(|field| damaged.get(field)).collect();
                    let is_unknown = !values.is_empty() && values.iter().all(Option::is_none);
                    assert!(
                        is_unknown,
                        "{version:?}, damage {index} of {file}: {values:?} at {}",
                        whole.millis
                    );
                }
            }
        }
        let with_new_key = run_with(version, "memory.stat", |text| Some(format!("anon_new 7\n{text}")));
        assert_eq!(with_new_key, whole);
    }
}

#[test]
fn a_counter_that_goes_back_is_unknown_once_and_then_counts_on() {
    for version in [V1, V2] {
        let mut node = TestNode::unread(version);
        for (cpu_millis, killed) in [(5000, 2), (5100, 2), (300, 1), (500, 1)] {
            node.write(APP, Figures { killed, ..Figures::new(cpu_millis, 10, 20) });
            node.pass(1000);
        }
        // The first reading has no window, since the container was there before the agent.
        let readings = node.readings(APP);
        assert_eq!(column(&readings, Field::Cpu), [None, Some(100_000_000), None, Some(200_000_000)]);
        assert_eq!(column(&readings, Field::Periods), [None, Some(10), None, Some(20)]);
        assert_eq!(column(&readings, Field::OomKills), [None, Some(0), None, Some(0)]);
    }
}

#[test]
fn no_bytes_in_any_file_stop_the_readings() {
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers = ["0", "1", "4096", "18446744073709551615", "9223372036854775807", "-1", "max", "", "1 1\n"];
    for version in [V1, V2] {
        let mut node = TestNode::new(version, Figures::default());
        for step in 0..300 {
            let newest = step / 10 + 2;
            for cgroup in [POD, newest - 1, newest] {
                for (controller, name, text) in Figures::default().files(version) {
                    let pieces =
                        text.split('0').flat_map(|piece| [piece, numbers[rng.usize(..numbers.len())]]);
                    node.write_file(cgroup, controller, name, &pieces.collect::<String>());
                }
            }
            if step % 10 == 9 {
                node.remove(newest - 1);
            }
            node.pass(rng.u64(1..700));
        }
        for readings in (1..=30).map(|cgroup| node.readings(cgroup)) {
            assert!(readings.is_sorted_by(|a, b| a.millis < b.millis && a.end.is_none()));
            assert!(readings.last().unwrap().end.is_some());
        }
    }
}

/// A pod whose containers `APP` and `OTHER` have each been read with 100 ms of CPU time and 10Mi.
fn pair(version: Version) -> TestNode {
    let mut node = TestNode::new(version, Figures::default());
    for figures in [Figures::default(), Figures::new(100, 10, 10)] {
        node.write(APP, figures);
        node.write(OTHER, figures);
        node.write(POD, Figures::new(2 * figures.cpu_millis, 2 * figures.anon, 2 * figures.peak));
        node.pass(1000);
    }
    node
}

#[test]
fn a_restart_begins_a_new_run_and_leaves_the_other_container_unbroken() {
    for version in [V1, V2] {
        let mut node = pair(version);
        // The sampler learns of the end and of the new start at the same moment.
        node.remove(APP);
        node.write(NEXT, Figures::new(40, 5, 5));
        node.write(POD, Figures::new(300, 15, 20));
        node.pass(1000);
        node.write(NEXT, Figures::new(70, 6, 6));
        node.pass(1000);

        let [old, new, other] = [APP, NEXT, OTHER].map(|cgroup| node.readings(cgroup));
        assert_eq!([&old, &new, &other].map(|run| cpu_millis(run)), [160, 70, 100], "{version:?}");
        assert_eq!((old.len(), old[2].end.is_some()), (3, true));
        assert_eq!(column(&new, Field::Peak), [Some(5 * MI), Some(6 * MI)]);
        assert_eq!(column(&other[1..], Field::Window), [Some(1000); 3]);
    }
}

#[test]
fn a_removed_cgroup_gets_its_last_reading_from_the_pods() {
    for version in [V1, V2] {
        let mut node = TestNode::new(version, Figures::default());
        node.write(OTHER, Figures::new(100, 10, 10));
        node.write(POD, Figures::new(100, 10, 10));
        node.pass(1000);
        node.write(APP, Figures::default());
        node.pass(100);
        node.remove(APP);
        node.write(POD, Figures::new(350, 10, 160));
        node.pass(300);
        let last = node.last(APP);
        assert_eq!((last.end, last.get(Field::Peak)), (Some(RunEnd::Read), Some(150 * MI)));
        assert_eq!((cpu_millis(&node.readings(APP)), last.get(Field::Memory)), (250, None));

        // The pod's mark is the first run's, so it says nothing of a smaller second one.
        node.write(NEXT, Figures::default());
        node.pass(100);
        node.remove(NEXT);
        node.write(POD, Figures::new(380, 10, 160));
        node.pass(100);
        assert_eq!((node.last(NEXT).end, node.last(NEXT).get(Field::Peak)), (Some(RunEnd::Missed), None));
        assert_eq!(cpu_millis(&node.readings(NEXT)), 30);
    }
}

#[test]
fn a_last_reading_never_has_what_may_be_another_containers() {
    for version in [V1, V2] {
        // The other one had the spike, the CPU time and the kill.
        let mut node = pair(version);
        node.remove(APP);
        node.write(OTHER, Figures { killed: 1, ..Figures::new(900, 10, 200) });
        node.write(POD, Figures { killed: 1, ..Figures::new(1000, 10, 210) });
        node.pass(500);
        let last = node.last(APP);
        assert_eq!((last.end, last.get(Field::Peak)), (Some(RunEnd::Missed), Some(10 * MI)));
        assert_eq!((cpu_millis(&node.readings(APP)), last.has_kill()), (100, false));

        // Both are gone, so nothing tells whose they were.
        let mut node = pair(version);
        node.remove(APP);
        node.remove(OTHER);
        node.write(POD, Figures { killed: 1, ..Figures::new(1000, 0, 210) });
        node.pass(500);
        for last in [node.last(APP), node.last(OTHER)] {
            let values = [Field::Cpu, Field::Peak, Field::OomKills].map(|field| last.get(field));
            assert_eq!((last.end, values), (Some(RunEnd::Missed), [None, Some(10 * MI), None]));
        }
    }
}

/// Whose limit is blamed, for a container with a limit of 100Mi in a pod with that of `before`. Without `own` the
/// container's cgroup is gone.
fn blamed(version: Version, before: Figures, own: Option<Figures>, pod: Figures) -> Option<LimitHit> {
    let mut node = TestNode::new(version, before);
    node.write(APP, Figures { limit: 100, cache: before.cache, ..Figures::new(10, 5, 5) });
    node.pass(1000);
    match own {
        Some(own) => node.write(APP, Figures { limit: 100, killed: 1, cpu_millis: 20, ..own }),
        None => node.remove(APP),
    }
    node.write(POD, Figures { limit: before.limit, killed: u64::from(version == V2), cpu_millis: 20, ..pod });
    node.pass(1000);
    node.last(APP).limit_hit
}

#[test]
fn a_kill_is_put_down_to_the_limit_that_was_hit() {
    let fresh = Figures { limit: 150, ..Figures::default() };
    let at = |peak, hits| Figures { peak, hits, ..fresh };
    for version in [V1, V2] {
        for (limit, own, pod, expected) in [
            (150, at(100, (1, 0)), at(100, (0, 1)), LimitHit::Container),
            (80, at(80, (0, 0)), at(80, (1, 0)), LimitHit::Pod),
            (150, at(60, (0, 0)), at(60, (0, 0)), LimitHit::Neither),
        ] {
            let verdicts = [Some(own), None].map(|own| blamed(version, Figures { limit, ..fresh }, own, pod));
            assert_eq!(verdicts, [Some(expected); 2], "{version:?}");
        }
    }
    // Page cache fills a cgroup to its limit, so on v1 being there proves nothing.
    let cached = Figures { cache: 90, ..fresh };
    assert_eq!(blamed(V1, cached, Some(at(100, (9, 0))), at(100, (0, 0))), None);
    // An earlier run reached the pod's limit.
    let earlier = at(150, (3, 0));
    assert_eq!(blamed(V1, earlier, Some(at(60, (0, 0))), earlier), Some(LimitHit::Neither));
    assert_eq!(blamed(V1, earlier, None, earlier), None);
}

#[test]
fn a_limit_that_a_slow_runtime_sets_late_is_the_one_that_was_hit() {
    let mut node = TestNode::new(V1, Figures::default());
    node.write(APP, Figures::default());
    (0..4).for_each(|_| node.pass(1000));
    node.write(APP, Figures { limit: 32, ..Figures::new(10, 3, 3) });
    node.pass(1000);
    node.remove(APP);
    node.write(POD, Figures::new(50, 0, 32));
    node.pass(1000);
    assert_eq!(node.last(APP).limit_hit, Some(LimitHit::Container));
}

#[test]
fn each_of_many_kills_is_put_down_to_the_limit_whenever_it_comes() {
    for (version, pause) in [V1, V2].into_iter().flat_map(|version| (1..8).map(move |pause| (version, pause)))
    {
        let mut node = TestNode::new(version, Figures::default());
        for killed in 0..3 {
            node.write(
                APP,
                Figures { limit: 100, killed, hits: (killed, 0), ..Figures::new(killed, 5, 100) },
            );
            node.write(POD, Figures { killed, hits: (0, killed), ..Figures::new(killed, 5, 100) });
            (0..pause).for_each(|_| node.pass(1000));
        }
        let hits: Vec<_> =
            node.readings(APP).iter().filter(|it| it.has_kill()).map(|it| it.limit_hit).collect();
        assert_eq!(hits, [Some(LimitHit::Container); 2], "{version:?}, {pause} s apart");
    }
}

#[test]
fn on_v1_a_pod_that_was_at_its_limit_is_not_ruled_out_for_a_container_that_is_gone() {
    let earlier = Figures { limit: 150, hits: (3, 0), ..Figures::new(0, 0, 150) };
    let mut node = TestNode::new(V1, earlier);
    node.write(APP, Figures::new(10, 5, 5));
    node.pass(1000);
    node.remove(APP);
    node.pass(1000);
    assert_eq!((node.last(APP).end, node.last(APP).limit_hit), (Some(RunEnd::Missed), None));
}

#[test]
fn the_processes_of_one_kill_count_once() {
    for version in [V1, V2] {
        let mut node = TestNode::new(version, Figures::default());
        for (killed, millis) in [(0, 1000), (2, 100), (3, 100), (6, 800)] {
            node.write(APP, Figures { killed, ..Figures::new(killed, 5, 5) });
            node.pass(millis);
        }
        assert_eq!(column(&node.readings(APP), Field::OomKills), [Some(0), Some(1), Some(0), Some(1)]);
    }
}

#[test]
fn the_pause_container_is_not_read_and_one_that_is_named_late_is_read_again() {
    let mut node = pair(V2);
    node.name(&[APP]);
    (0..12).for_each(|_| node.pass(1000));
    assert_eq!((node.readings(APP).len(), node.readings(OTHER).len()), (14, 0));
    node.name(&[APP, OTHER]);
    (0..2).for_each(|_| node.pass(1000));
    assert_eq!(column(&node.readings(OTHER), Field::Window), [None, Some(1000)]);
}

#[test]
fn an_idle_container_shows_reclaimed_memory_within_ten_seconds_and_a_burst_at_once() {
    for version in [V1, V2] {
        let (mut node, idle) = (TestNode::new(version, Figures::default()), Figures::new(100, 10, 50));
        let mut after = |figures, seconds| {
            node.write(APP, figures);
            (0..seconds).for_each(|_| node.pass(1000));
            [Field::Anon, Field::Cache, Field::Peak].map(|field| node.last(APP).get(field).unwrap() / MI)
        };
        assert_eq!(after(Figures { cache: 30, ..idle }, 5), [10, 30, 50]);
        assert_eq!(after(Figures { cache: 4, ..idle }, 10), [10, 4, 50]);
        // A change that leaves the usage as it was takes up to a minute.
        assert_eq!(after(Figures { anon: 8, cache: 6, ..idle }, 60), [8, 6, 50]);
        assert_eq!(after(Figures { cpu_millis: 101, peak: 90, ..idle }, 1), [10, 0, 90]);
    }
}

#[test]
fn a_container_that_inotify_missed_is_found_by_the_scan_after_its_status() {
    let mut node = pair(V2);
    (0..70).for_each(|_| node.pass(1000));
    node.write(NEXT, Figures::new(100, 10, 50));
    node.lose_changes();
    node.name(&[APP, NEXT]);
    (0..30).for_each(|_| node.pass(1000));
    assert_eq!(node.last(NEXT).get(Field::Anon), Some(10 * MI));
}

#[test]
fn of_a_pod_of_idle_containers_only_its_own_cpu_time_is_read_and_a_burst_in_one_shows_at_once() {
    for version in [V1, V2] {
        let mut node = TestNode::unread(version);
        node.write(POD, Figures::new(200, 20, 20));
        node.write(APP, Figures::new(100, 10, 10));
        node.write(OTHER, Figures::new(100, 10, 10));
        (0..5).for_each(|_| node.pass(1000));
        // No kernel would leave the pod's time as it was.
        node.write(OTHER, Figures::new(150, 10, 90));
        node.pass(1000);
        assert_eq!(node.last(OTHER).get(Field::Peak), Some(10 * MI));
        node.write(POD, Figures::new(250, 20, 100));
        node.pass(1000);
        let cpu_and_peak =
            |container| [Field::Cpu, Field::Peak].map(|it| node.last(container).get(it).unwrap());
        assert_eq!([APP, OTHER].map(cpu_and_peak), [[0, 10 * MI], [50_000_000, 90 * MI]]);
    }
}
