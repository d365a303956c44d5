//! Causes and leak warnings on simulated memory curves, whose truth is known.

mod shapes;

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::kernel::LeakForecast;
use podmonitor_analysis::{Key, Recording, Report, Span};
use podmonitor_recording::event::{Resources, Termination};
use podmonitor_recording::kernel::{Field, KernelReading, LimitHit, RunEnd};
use podmonitor_recording::{Bytes, Event, EventKind, Target};

use crate::shapes::{Container, FATAL, HEALTHY, LEAKS, START};

/// The cause, and whether it is certain, of an OOM kill at the container's own limit at the end of its life.
fn diagnose(container: &Container) -> (Cause, bool) {
    let mut readings = container.as_the_agent_has_it(&[container.life]).next().unwrap();
    let last = readings.last().unwrap();
    let mut kill = KernelReading::new(last.millis + 300, last.run);
    kill.set(Field::OomKills, Some(1));
    kill.set(Field::Peak, Some(container.limit));
    (kill.limit_hit, kill.end) = (Some(LimitHit::Container), Some(RunEnd::Read));
    readings.push(kill);

    let target = Target { namespace: "shop".into(), pod: "web".into() };
    let event = |time, kind| Event { time, target: target.clone(), container: Some("app".into()), kind };
    let (start, limits) =
        (Timestamp::from_second(START).unwrap(), [("memory".into(), container.limit.to_string())].into());
    let end = Termination { exit_code: 137, started_at: Some(start), ..Termination::default() };
    let recording = Recording {
        kernel: [(Key::new(&target, "app"), readings)].into(),
        events: vec![
            event(start, EventKind::Resources(Resources { limits, ..Resources::default() })),
            event(kill.time(), EventKind::ContainerTerminated(end)),
        ],
        ..Recording::default()
    };
    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let diagnosis = report.containers[0].terminations[0].diagnosis.as_ref().unwrap();
    (diagnosis.cause, diagnosis.certain)
}

/// The share of its life that was left at the first warning. It is asked 50 times, and each hour of the first day.
fn life_left_at_warning(container: &Container) -> Option<f64> {
    let hours = (1..=24).map(|hour| f64::from(hour) * 3600.0).filter(|time| *time < container.life);
    let mut times: Vec<_> =
        (1..=50).map(|step| container.life * f64::from(step) / 50.0).chain(hours).collect();
    times.sort_by(f64::total_cmp);
    let mut views = container.as_the_agent_has_it(&times).zip(&times);
    let first =
        views.find(|(readings, _)| LeakForecast::of(readings, Bytes(container.limit), None).is_some());
    first.map(|(_, time)| 1.0 - time / container.life)
}

#[test]
fn at_least_98_percent_of_causes_are_right_and_no_wrong_one_is_certain() {
    let (mut rng, mut wrong, rounds) = (Rng::with_seed(1), Vec::new(), 100);
    for (name, truth, make) in FATAL {
        for _ in 0..rounds {
            let container = make(&mut rng);
            let (cause, certain) = diagnose(&container);
            if cause != truth {
                wrong.push((certain, format!("{name}, {container}: {cause}")));
            }
        }
    }
    println!("{} wrong of {}", wrong.len(), FATAL.len() * rounds);
    assert!(
        wrong.len() * 50 <= FATAL.len() * rounds && wrong.iter().all(|(certain, _)| !certain),
        "{wrong:#?}"
    );
}

#[test]
fn under_one_percent_of_healthy_containers_get_a_leak_warning() {
    let (mut rng, mut warned, rounds) = (Rng::with_seed(2), BTreeMap::<_, Vec<_>>::new(), 100);
    for (name, make) in HEALTHY {
        for container in (0..rounds).map(|_| make(&mut rng)).filter(|it| life_left_at_warning(it).is_some()) {
            warned.entry(name).or_default().push(container.to_string());
        }
    }
    let count = warned.values().flatten().count();
    println!("{count} warned of {}", HEALTHY.len() * rounds);
    assert!(count * 100 < HEALTHY.len() * rounds, "{warned:#?}");
}

#[test]
fn a_leak_is_announced_before_it_kills_and_a_steady_one_with_a_quarter_of_its_life_left() {
    let (mut rng, mut late) = (Rng::with_seed(3), Vec::new());
    for (name, least_left, make) in LEAKS {
        for container in (0..100).map(|_| make(&mut rng)).filter(|it| it.life >= 60.0) {
            let left = life_left_at_warning(&container);
            if left < Some(least_left) {
                late.push(format!("{name}, {container}: {left:?}"));
            }
        }
    }
    assert!(late.is_empty(), "{late:#?}");
}
