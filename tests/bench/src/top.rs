//! `kubectl pm top` in a real terminal, on 1,000 real containers.

use std::path::Path;
use std::time::{Duration, Instant};

use podmonitor_tests::workload::{self, WAIT_FOR_GO};
use podmonitor_tests::{Node, Terminal, TestNamespace, eventually_within};
use serde_json::json;

use crate::figure::Unit::{Bytes, Millicores, Seconds};
use crate::figure::{Figure, MIB, median};
use crate::process::{Process, millicores_during};

const PODS: usize = 40;
const CONTAINERS: usize = 25;
const ROUNDS: usize = 5;

pub fn measure(plugin: &Path) -> Vec<Figure> {
    let ns = TestNamespace::new("top");
    for round in 0..ROUNDS {
        ns.start_on(
            Node::V1,
            workload::once(
                &format!("changing-{round}"),
                &format!("{WAIT_FOR_GO}; exec dd if=/dev/zero of=/dev/null bs=1k"),
            ),
        );
    }
    let terminal = Terminal::open();
    let start = || terminal.press(&[&format!("clear; {} top -n {}", plugin.display(), ns.name), "Enter"]);
    for number in 0..PODS {
        let containers =
            (0..CONTAINERS).map(|it| json!({"name": format!("c{it}"), "image": "local/pause:1"}));
        ns.start_on(Node::V1, workload::pod(&format!("idle-{number}"), &containers.collect::<Vec<_>>()));
    }
    eventually_within(Duration::from_mins(20), "all run", || {
        std::thread::sleep(Duration::from_secs(5));
        ns.list("pods").iter().all(|pod| pod["status"]["phase"] == "Running").then_some(())
    });
    let seconds_until = |text: &str, times: usize| {
        let start = Instant::now();
        while terminal.screen().matches(text).count() < times {
            assert!(start.elapsed() < Duration::from_mins(1), "the screen lacks {text}");
            std::thread::sleep(Duration::from_millis(20));
        }
        start.elapsed().as_secs_f64()
    };

    // A bar is drawn only from the agent's readings.
    let first_screen = |_| {
        start();
        let seconds = seconds_until("▁", 1);
        terminal.press(&["q"]);
        eventually_within(Duration::from_mins(1), "it has quit", || {
            (!terminal.screen().contains("CONTAINER")).then_some(())
        });
        seconds
    };
    let first_screen = median((0..ROUNDS).map(first_screen));
    start();
    seconds_until("▁", 1);
    let shell = terminal.tmux(&["display", "-p", "#{pane_pid}"]).trim().parse().unwrap();
    let viewer = Process::of_id(shell).child();
    let [millicores] = millicores_during(Duration::from_secs(30), [viewer]);

    // It is throttled, and so first, from when its script is told to go.
    let change = |round| {
        ns.go(&format!("changing-{round}"));
        seconds_until("throttled", round + 1)
    };
    vec![
        Seconds.of("top_first_screen_seconds", first_screen).at_most(1.0),
        Seconds.of("top_change_seconds", median((0..ROUNDS).map(change))).at_most(2.0),
        Bytes.of("top_peak_rss_bytes", viewer.peak_rss()).at_most(50.0 * MIB),
        Millicores.of("top_millicores", millicores).at_most(50.0),
    ]
}
