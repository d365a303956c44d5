//! The causes that simulated kernel readings make certain.

use serde_json::{Value, json};

use crate::fixture::{Fixture, MI};
use crate::kernel_rows::{Second, heap};

fn started() -> Fixture {
    Fixture::new().pod_of(0, "Deployment/web").limits(0, "1", "100Mi").restart(0, 0)
}

fn with_volume() -> Fixture {
    started().event(0, Some("app"), json!({"type": "ContainerDescribed", "memory_volumes": ["scratch"]}))
}

/// It is killed after two minutes, for the limit `hit`. The runtime misses that, as it can on cgroup v2.
fn killed(fixture: Fixture, hit: &'static str, usage: impl Fn(u64) -> Second) -> Fixture {
    let spike = if hit == "container" { 100 } else { 0 };
    let last = Second { spike, kill: Some(hit), files: usage(120).files, ..Second::default() };
    fixture
        .readings("app", 0..8, "read", |second| if second < 120 { usage(second) } else { last })
        .end(8, 137, "Error")
}

#[test]
fn each_way_to_reach_its_own_limit_has_its_cause() {
    let leak = killed(started(), "container", |second| heap(39 + second / 2));
    leak.assert_cause("Leak", false, &["30Mi a minute"]);
    assert_eq!(
        (&leak.first()["oom_kills"], &leak.first()["advice"]["memory_limit"]),
        (&json!(1), &Value::Null)
    );
    leak.report(&["--no-oom"]).assert(1, "1 OOM kill (from kernel readings)");
    killed(started(), "container", |_| heap(20)).assert_cause("Spike", true, &["It held 20Mi"]);
    killed(started(), "container", |_| heap(95)).assert_cause("OutOfMemory", true, &["already held 95Mi"]);
    let files = killed(started(), "container", |second| Second { files: second * 3 / 4, ..heap(5) });
    files.assert_cause("Tmpfs", true, &["Delete the pod"]);
    files.report(&[]).assert(0, "find what writes the files in memory");
}

#[test]
fn shared_memory_that_ends_with_its_processes_is_no_files() {
    killed(with_volume(), "container", |_| Second { shared: 90, ..heap(5) }).assert_cause(
        "OutOfMemory",
        true,
        &[],
    );
    // A database's buffers are not mapped while no worker that has used them is alive.
    let unmapped = |second| Second { files: if second < 120 { 90 } else { 0 }, ..heap(5) };
    killed(with_volume(), "container", unmapped).assert_cause("OutOfMemory", true, &[]);
}

#[test]
fn the_node_is_not_blamed_for_certain_when_the_mark_is_at_the_limit() {
    let blamed_on_the_node = |cache| {
        let last = Second { spike: 100, kill: Some("neither"), ..Second::default() };
        let usage = |second| if second < 120 { Second { cache, ..heap(4) } } else { last };
        started().readings("app", 0..8, "read", usage).end(8, 137, "OOMKilled")
    };
    blamed_on_the_node(0).assert_cause("Spike", false, &[]);
    blamed_on_the_node(96).assert_cause("NodeMemory", false, &["its cache may account for"]);
}

#[test]
fn an_old_mark_at_the_limit_does_not_make_a_stop_an_oom_kill() {
    let fixture = started().readings("app", 0..8, "read", |_| Second { spike: 100, ..heap(9) });
    fixture.end(8, 143, "OOMKilled").assert_cause("ChildKilled", false, &[]);
}

#[test]
fn a_reading_of_a_killed_process_that_is_giving_its_memory_back_does_not_hide_the_leak() {
    let usage = |second| match second {
        ..118 => heap(40 + second / 2),
        118 => Second { spike: 100, kill: Some("container"), ..heap(60) },
        _ => heap(30),
    };
    started().readings("app", 0..8, "read", usage).end(8, 137, "OOMKilled").assert_cause("Leak", false, &[]);
}

#[test]
fn a_killed_child_is_told_of_with_what_filled_the_limit() {
    let child = |before: fn(u64) -> Second| {
        let usage =
            |second: u64| Second { kill: (second == 120).then_some("container"), ..before(second.min(120)) };
        with_volume().readings("app", 0..9, "", usage).first()["child_kills"][0].to_string()
    };
    assert!(child(|second| heap(39 + second / 2)).contains("A higher limit only delays it"));
    assert!(
        child(|second| Second { files: second * 3 / 4, ..heap(5) }).contains("Files in memory took 88Mi")
    );
    assert!(!child(|_| Second { shared: 90, ..heap(5) }).contains("Files in memory"));
    assert!(child(|_| heap(20)).contains("Raise its limit"));
}

#[test]
fn a_kill_that_left_no_process_was_not_outlived_however_late_the_status_is() {
    let usage = |second| Second {
        kill: (second == 120).then_some("container"),
        ..heap(if second > 120 { 0 } else { 99 })
    };
    assert_eq!(started().readings("app", 0..9, "", usage).first()["child_kills"], json!([]));
}

#[test]
fn a_crash_tells_of_the_growth_before_it() {
    let crashed =
        started().readings("app", 0..8, "read", |second| heap(20 + second / 2)).end(8, 134, "Error");
    crashed.assert_cause("Crashed", true, &["had grown steadily from 20Mi"]);
}

#[test]
fn a_cache_that_fills_before_a_spike_is_no_leak() {
    killed(started(), "container", |second| Second { cache: second * 2 / 3, ..heap(20) }).assert_cause(
        "Spike",
        true,
        &[],
    );
}

#[test]
fn a_run_that_finds_its_limit_full_of_files_is_tmpfs_too() {
    let end = json!({"type": "ContainerTerminated", "exit_code": 128, "reason": "StartError",
        "message": "container init was OOM-killed (memory limit too low?)", "container_id": "containerd://000000000000"});
    let fixture = started().readings("app", 0..1, "read", |_| Second { leftover: 98, ..heap(1) });
    fixture.event(1, Some("app"), end).assert_cause(
        "Tmpfs",
        true,
        &["left by earlier runs", "init was OOM-killed"],
    );
}

#[test]
fn a_kill_for_another_limit_never_raises_its_own() {
    let node = killed(started(), "neither", |_| heap(40));
    node.assert_cause("NodeMemory", true, &["A higher limit would not help"]);
    assert_eq!(node.first()["advice"]["memory_limit"], "100Mi");

    let shared = Fixture::new().pod_of(0, "Pod/web").event(
        0,
        None,
        json!({"type": "Resources", "limits": {"memory": "96Mi"}}),
    );
    let shared =
        shared
            .event(0, Some("cache"), json!({"type": "Resources"}))
            .readings("cache", 0..9, "", |_| heap(90));
    killed(shared.restart(0, 0), "pod", |_| heap(2)).assert_cause(
        "PodLimit",
        true,
        &["cache held the most: 90Mi"],
    );
}

#[test]
fn a_killed_child_fails_the_gate_and_does_not_make_a_later_exit_an_oom_kill() {
    let usage = |second| {
        if second % 50 == 0 { Second { spike: 100, kill: Some("container"), ..heap(10) } } else { heap(10) }
    };
    let fixture = started().readings("app", 0..8, "read", usage).end(8, 0, "OOMKilled");
    let app = fixture.first();
    assert_eq!(json!([app["oom_kills"], app["terminations"][0]["cause"]]), json!([2, null]));
    assert_eq!(
        json!([app["child_kills"][1]["cause"], app["child_kills"][1]["exit_code"]]),
        json!(["ChildKilled", null])
    );
    fixture.report(&["--no-oom"]).assert(1, "had a process OOM killed, and lived on");
}

#[test]
fn a_sigkill_near_the_limit_is_no_oom_kill_if_the_kernel_counted_none() {
    let fixture = started()
        .samples("app", 0..8, |_| (20.0, 97 * MI))
        .readings("app", 0..8, "read", |_| heap(97))
        .end(8, 137, "Error");
    fixture.assert_cause("Unknown", false, &["The kernel counted no OOM kill"]);
    fixture.report(&["--no-oom"]).assert(0, "no OOM kill");
    fixture.report(&["--no-oom", "--source", "metrics"]).assert(3, "killed close to its memory limit");
}

#[test]
fn a_run_is_never_judged_by_the_readings_of_another() {
    let first = started().readings("app", 0..8, "read", |second| heap(39 + second / 2)).end(8, 1, "Error");
    let second = first.restart(9, 1).samples("app", 10..16, |_| (20.0, 10 * MI)).end_of_run(
        1,
        9..16,
        137,
        "OOMKilled",
    );
    second.assert_cause("Spike", false, &["10Mi"]);
}

#[test]
fn a_kill_for_a_probe_shows_the_throttling_at_that_time() {
    let fixture =
        started().with_probe().readings("app", 0..8, "read", |_| Second { throttled: 9, ..heap(9) });
    let kill = [(7, "Pod Killing: Container app failed liveness probe, will be restarted")];
    fixture.end(8, 137, "Error").listed(8, &kill).assert_cause(
        "ProbeFailed",
        true,
        &["(90%). Its CPU limit may be"],
    );
}

#[test]
fn a_stored_kernel_log_keeps_its_readings_and_its_kills() {
    let report =
        crate::fixture::run(&["report", "-o", "json", "--from", "../recording/tests/format-1-kernel"]).json();
    let app = &report["containers"][0];
    assert_eq!([&app["kernel"]["readings"], &app["oom_kills"]], [305, 5]);
    // The last kill is in the last row, so nothing shows yet that the container outlived it.
    let kills = [3, 4].map(|index| ["cause", "certain"].map(|key| &app["child_kills"][index][key]));
    assert_eq!(json!(kills), json!([["ChildKilled", true], ["ChildKilled", false]]));
}

#[test]
fn a_cache_that_fills_is_sized_above_its_limit_or_may_be_no_leak() {
    let redis = |declared: Value| {
        let described =
            json!({"type": "ContainerDescribed", "program": {"runtime": "redis", "declared": declared}});
        killed(started().event(0, Some("app"), described), "container", |second| heap(39 + second / 2))
    };
    let maxmemory = |size: u64| json!([{"setting": "maxmemory", "value": size * MI}]);
    let above = redis(maxmemory(200));
    above.assert_cause("SizedAboveLimit", true, &["Set maxmemory 67mb", "raise the limit to 266Mi"]);
    assert_eq!(above.first()["advice"]["memory_limit"], "266Mi");
    above.report(&[]).assert_lacks("leak");
    redis(maxmemory(90)).assert_cause("SizedAboveLimit", false, &["overhead"]);
    redis(maxmemory(20)).assert_cause("Leak", false, &["outside the cache"]);
    redis(json!([])).assert_cause("Leak", false, &["its cache filling up, set maxmemory 67mb"]);
}

#[test]
fn sigbus_is_put_down_to_dev_shm_only_if_that_was_full() {
    let bus_error = |fixture: Fixture, files| {
        fixture
            .readings("app", 0..8, "read", |second| Second { files: second.min(files), ..heap(5) })
            .end(8, 135, "Error")
    };
    bus_error(started(), 64).assert_cause(
        "SharedMemoryFull",
        true,
        &["/dev/shm holds 64Mi", "medium: Memory", "raise that to 300Mi"],
    );
    bus_error(started(), 30).assert_cause("Crashed", true, &["SIGBUS"]);
    let with_volume = |size: u64| {
        started().event(
            0,
            Some("app"),
            json!({"type": "ContainerDescribed", "shm_volume": true, "shm_size_limit": size * MI}),
        )
    };
    bus_error(with_volume(30), 30).assert_cause("SharedMemoryFull", true, &["Raise the sizeLimit"]);
    bus_error(with_volume(90), 64).assert_cause("Crashed", true, &[]);
}
