//! Which samples are taken, and which holes are gaps, over hours of simulated time.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use podmonitor_api::State;
use podmonitor_api::cron::Cron;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::watch::Seen;
use podmonitor_collector::recorder::Input;
use podmonitor_recording::Record;
use serde_json::{Value, json};

use crate::harness::{Harness, no_sample};

const EPOCH: i64 = 1_798_192_800; // 2026-12-25T10:00:00Z

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(EPOCH + second).unwrap()
}

fn pod(uid: &str, started: i64) -> Value {
    let spec = json!({"containers": [{"name": "app"}, {"name": "proxy"}]});
    json!({"metadata": {"uid": uid}, "spec": spec, "status": {"phase": "Running", "startTime": time(started)}})
}

fn harness(pace: Pace) -> Harness {
    fastrand::seed(1);
    let mut harness = Harness::new(time(0), Settings { pace, ..Settings::default() });
    harness.see(&pod("first", -60));
    harness
}

fn sample(second: i64, window: i64, containers: &[&str]) -> (u16, Value) {
    let entry = |name: &&str| json!({"name": name, "usage": {"cpu": "1m", "memory": "1Ki"}});
    (
        200,
        json!({"timestamp": time(second), "window": format!("{window}s"), "containers": containers.iter().map(entry).collect::<Vec<_>>()}),
    )
}

/// metrics-server, on a node whose clock is `skew` ahead.
fn scraping(period: i64, skew: i64) -> impl Fn(Duration) -> (u16, Value) {
    move |now| sample(now.as_secs().cast_signed() / period * period + skew, period, &["app"])
}

fn down(_: Duration) -> (u16, Value) {
    (503, json!("service unavailable"))
}

fn seconds(harness: &Harness) -> Vec<i64> {
    harness.rows().iter().map(|row| row[..20].parse::<Timestamp>().unwrap().as_second() - EPOCH).collect()
}

#[test]
fn every_sample_is_taken_once_for_under_one_and_a_half_requests() {
    for period in [10, 15, 60] {
        let mut harness = harness(Pace::EverySample);
        harness.run_until(7200, scraping(period, 0));
        let seconds = seconds(&harness);
        assert!(
            seconds.iter().copied().eq((0..).map(|n| n * period).take(seconds.len())),
            "{period}: {seconds:?}"
        );
        assert!(*seconds.last().unwrap() >= 7200 - 2 * period);
        assert!(2 * harness.polls <= 3 * seconds.len(), "{period}: {} polls", harness.polls);
        assert!(harness.gaps().is_empty());
    }
}

#[test]
fn collectors_that_start_together_do_not_poll_together() {
    let mut polls_by_second = [0; 300];
    for seed in 0..100 {
        let mut harness = harness(Pace::EverySample);
        fastrand::seed(seed);
        harness.run_until(300, |now| {
            polls_by_second[usize::try_from(now.as_secs()).unwrap()] += 1;
            scraping(15, 0)(now)
        });
    }
    // All poll at their start. After that the mean is 9 a second.
    assert!(polls_by_second[1..].iter().all(|polls| *polls <= 20), "{polls_by_second:?}");
}

#[test]
fn an_interval_is_kept_without_drift_or_gaps_also_across_a_restart() {
    for (period, interval) in [(15, 30), (15, 20), (60, 300), (60, 5)] {
        let mut harness = harness(Pace::Interval(Duration::from_secs(interval)));
        harness.run_until(3010, scraping(period, 0));
        harness.restart();
        harness.see(&pod("first", -60));
        harness.run_until(6000, scraping(period, 0));
        let expected = 6000 / interval.max(period.unsigned_abs());
        assert!(
            expected.abs_diff(harness.rows().len() as u64) <= 1,
            "{period}, {interval}: {:?}",
            seconds(&harness)
        );
        assert_eq!(harness.gaps(), [""; 0], "{period}, {interval}");
        let hint = "the API publishes every 60s, so interval 5s gives nothing more";
        assert_eq!(harness.recorder.status().message.ends_with(hint), interval == 5);
    }
}

#[test]
fn polls_a_second_apart_still_learn_the_period() {
    let mut harness = harness(Pace::Interval(Duration::from_secs(1)));
    harness.run_until(60, scraping(2, 0));
    let message = harness.recorder.status().message;
    assert!(message.ends_with("publishes every 2s, so interval 1s gives nothing more"), "{message}");
}

#[test]
fn a_schedule_has_a_gap_only_where_a_firing_went_without_a_sample() {
    let mut harness = harness(Pace::Schedule(Cron::parse("*/5 * * * *", TimeZone::UTC).unwrap()));
    for firing in 1..=6 {
        // The node's clock is ten minutes ahead, which a schedule on the collector's must not mind.
        if firing == 4 {
            harness.run_until(firing * 300, down);
        } else {
            harness.run_until(firing * 300, scraping(15, 600));
        }
        harness.step(Input::ScheduleFired);
    }
    assert_eq!(seconds(&harness)[..3], [900, 1200, 1800]);
    assert_eq!(harness.gaps(), ["10:20:00 10:30:00 MetricsUnavailable"]);
}

#[test]
fn an_outage_is_polled_gently_and_recovered_from_within_a_period() {
    let mut harness = harness(Pace::EverySample);
    harness.run_until(60, scraping(15, 0));
    let (polls, last) = (harness.polls, *seconds(&harness).last().unwrap());
    harness.run_until(660, down);
    assert!((40..=85).contains(&(harness.polls - polls)), "{} polls", harness.polls - polls);
    assert_eq!(harness.recorder.status().state, State::MetricsUnavailable);
    // A restarted metrics-server has no sample at first, which is not what the gap is for.
    harness.run_until(690, |_| no_sample());
    harness.run_until(705, scraping(15, 0));
    assert_eq!(harness.recorder.status().state, State::Recording);
    assert_eq!(harness.gaps(), [format!("10:00:{last} 10:11:30 MetricsUnavailable")]);
}

#[test]
fn a_long_window_hides_no_outage_and_is_no_gap_without_one() {
    for (is_down, gaps) in [(true, &["10:01:00 10:03:00 MetricsUnavailable"][..]), (false, &[])] {
        let mut harness = harness(Pace::EverySample);
        harness.run_until(74, scraping(15, 0));
        harness.run_until(180, |now| if is_down { down(now) } else { sample(60, 15, &["app"]) });
        // A metrics-server that was frozen compares its new scrape with the one before the freeze.
        harness.run_until(195, |_| sample(180, 120, &["app"]));
        assert_eq!(harness.gaps(), gaps);
    }
}

#[test]
fn a_short_absence_is_no_gap_and_a_long_one_is() {
    let mut harness = harness(Pace::EverySample);
    for (until, absence) in [(29, 3), (89, 200)] {
        harness.run_until(until, scraping(15, 0));
        harness.mono += Duration::from_secs(absence);
        harness.restart();
        harness.see(&pod("first", -60));
    }
    harness.run_until(330, scraping(15, 0));
    assert_eq!(harness.gaps(), ["10:01:15 10:04:45 CollectorDown"]);
}

#[test]
fn time_lost_before_the_first_sample_and_after_the_last_is_a_gap() {
    let mut harness = harness(Pace::EverySample);
    harness.run_until(300, down);
    harness.run_until(359, scraping(15, 0));
    harness.run_until(600, down);
    harness.step(Input::Pod(Box::new(Seen::Absent)));
    assert_eq!(
        harness.event_fields("Gap", &["from", "reason"]),
        ["10:00:00 MetricsUnavailable", "10:05:45 MetricsUnavailable"]
    );
}

#[test]
fn a_pod_that_was_replaced_in_an_absence_does_not_get_the_old_ones_sample() {
    let mut harness = harness(Pace::EverySample);
    harness.run_until(29, scraping(15, 0));
    harness.mono = Duration::from_secs(130);
    harness.restart();
    harness.see(&pod("second", 125));
    harness.run_until(150, |_| sample(120, 15, &["app"]));
    harness.run_until(164, scraping(15, 0));
    assert_eq!(seconds(&harness), [0, 15, 150]);
    assert_eq!(harness.gaps(), ["10:00:15 10:02:05 CollectorDown"]);
}

#[test]
fn a_clock_that_steps_back_loses_no_sample_however_far_it_steps() {
    for step in [45, 600, 86_400] {
        let mut harness = harness(Pace::EverySample);
        harness.run_until(299, scraping(15, 0));
        // One second off the grid, since real readings would differ where these made-up ones do not.
        harness.run_until(599, |now| {
            if now.as_secs() < 300 { scraping(15, 0)(now) } else { scraping(15, -step - 1)(now) }
        });
        let served = (0..600).step_by(15).map(|second| if second < 300 { second } else { second - step - 1 });
        assert_eq!(seconds(&harness), served.collect::<Vec<_>>(), "{step}");
        let jumps: Vec<_> =
            harness.events("ClockStepped").iter().map(|e| json!([e["from"], e["to"]])).collect();
        assert_eq!(jumps, [json!([time(285), time(299 - step)])]);
        assert_eq!(harness.gaps(), [""; 0]);
    }
}

#[test]
fn a_duration_ends_on_the_samples_clock_and_what_follows_is_no_gap() {
    let mut harness = harness(Pace::EverySample);
    let lasting = |seconds| Settings { duration: Some(Duration::from_secs(seconds)), ..Settings::default() };
    harness.set(lasting(60));
    harness.run_until(600, scraping(15, 3600));
    assert_eq!(seconds(&harness), [3600, 3615, 3630, 3645, 3660]);
    assert_eq!(harness.recorder.status().state, State::Finished);
    harness.set(lasting(6000));
    harness.run_until(629, scraping(15, 3600));
    assert_eq!((harness.rows().len(), harness.gaps().len()), (7, 0));
}

#[test]
fn a_sample_that_a_power_cut_tore_is_completed() {
    let mut harness = harness(Pace::EverySample);
    let source = |_| sample(0, 15, &["app", "proxy"]);
    harness.run_until(1, source);
    let whole = harness.rows();
    let Some(Record::Sample(_, last)) = harness.records.last_mut() else { panic!() };
    last.readings.pop();
    harness.restart();
    harness.see(&pod("first", -60));
    harness.run_until(30, source);
    assert_eq!((harness.rows(), harness.recorder.summary().samples), (whole, 1));
}

#[test]
fn a_kill_between_a_gap_and_its_sample_leaves_no_time_unexplained_or_explained_twice() {
    for (absence, later) in [(0, None), (15, Some("10:02:00 10:02:15 CollectorDown"))] {
        let mut harness = harness(Pace::EverySample);
        harness.run_until(29, scraping(15, 0));
        harness.mono = Duration::from_mins(2);
        harness.restart();
        harness.see(&pod("first", -60));
        harness.answer(&sample(120, 15, &["app"]));
        assert!(matches!(harness.records.pop(), Some(Record::Sample(..))));

        harness.mono += Duration::from_secs(absence);
        harness.restart();
        harness.see(&pod("first", -60));
        harness.run_until(200, scraping(15, 0));
        assert_eq!(harness.gaps(), [&["10:00:15 10:02:00 CollectorDown"], later.as_slice()].concat());
    }
}

#[test]
fn a_containers_exit_brings_a_poll_at_once_and_its_answer_is_kept_though_the_pod_has_ended() {
    let mut harness = harness(Pace::EverySample);
    harness.run_until(16, scraping(15, 0));
    let mut ending = pod("first", -60);
    ending["status"]["containerStatuses"] =
        json!([{"name": "app", "state": {"terminated": {"exitCode": 1}}}]);
    harness.see(&ending);
    assert!(harness.recorder.next_poll().unwrap() <= harness.mono);
    ending["status"]["phase"] = json!("Failed");
    harness.see(&ending);
    harness.answer(&sample(15, 15, &["app"]));
    assert_eq!(seconds(&harness), [0, 15]);
}

#[test]
fn one_odd_window_does_not_change_the_message() {
    let mut harness = harness(Pace::Interval(Duration::from_secs(5)));
    harness.run_until(299, scraping(60, 0));
    let before = harness.recorder.status();
    harness.answer(&sample(300, 12, &["app"]));
    assert_eq!(harness.recorder.status(), before);
}

/// A simulated prometheus-adapter: each reply has the time of its request, and a window of five minutes.
fn adapter(now: Duration) -> (u16, Value) {
    sample(now.as_secs().cast_signed(), 300, &["app"])
}

#[test]
fn an_adapter_that_is_asked_twice_in_one_second_is_still_polled_every_15_seconds() {
    let mut harness = harness(Pace::EverySample);
    harness.run_until(100, adapter);
    for _ in 0..2 {
        harness.answer(&adapter(harness.mono));
    }
    harness.restart();
    harness.see(&pod("first", -60));
    harness.run_until(1000, adapter);
    let seconds = seconds(&harness);
    assert!(
        seconds.windows(2).all(|pair| pair[1] - pair[0] <= 16) && *seconds.last().unwrap() > 980,
        "{seconds:?}"
    );
    assert_eq!(harness.gaps(), [""; 0]);
}

#[test]
fn an_adapter_that_loses_a_running_pod_has_an_outage() {
    for (state, cause) in [("running", "MetricsUnavailable"), ("waiting", "NoSample")] {
        let mut harness = harness(Pace::EverySample);
        let mut pod = pod("first", -60);
        pod["status"]["containerStatuses"] = json!([{"name": "app", "state": {state: {}}}]);
        harness.see(&pod);
        harness.run_until(100, adapter);
        harness.run_until(220, |_| no_sample());
        assert_eq!(harness.recorder.status().message.contains("Prometheus is down"), state == "running");
        harness.run_until(300, adapter);
        assert_eq!(harness.event_fields("Gap", &["reason"]), [cause]);
    }
}
