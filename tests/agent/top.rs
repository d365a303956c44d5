//! The live view, through a real port-forward, and the other commands that use it.

use podmonitor_api::agent::{AGENT, LIVE_PORT, LIVE_ROLE, PORT};
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{
    Finally, Node, Terminal, TestNamespace, User, assert_has, eventually, eventually_some, kubectl,
    try_kubectl, workload,
};
use serde_json::{Value, json};

/// `busy` wants more than its CPU limit of 100m.
fn busy_and_idle(topic: &str) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    ns.start_on(Node::V1, workload::once("busy", "while :; do :; done"));
    ns.start_on(Node::V1, workload::idle("idle"));
    for pod in ["busy", "idle"] {
        ns.wait_phase(pod, "Running");
    }
    ns
}

#[test]
fn throttling_shows_at_once_to_whoever_has_the_role_and_others_get_samples() {
    let ns = busy_and_idle("live");
    let user = User::with(&ns, "--clusterrole=view");
    let first = |source: &str| {
        let has_figures = |it: &Value| it["source"] == source && it["pod"] == "busy";
        Some(user.json("top", 0)["containers"][0].take()).filter(has_figures)
    };
    assert_eq!(eventually_some("there are samples", || first("metrics"))["throttled_percent"], Value::Null);
    assert_has!(user.run("top", 0).1, format!("--role {LIVE_ROLE}"));
    assert_has!(user.run("why idle", 0).0.replace('\n', " "), "known only from Events");
    assert_has!(user.run("report busy", 2).1, "you may not reach the node agent");

    let account = format!("--serviceaccount={}:default", ns.name);
    kubectl(&["create", "rolebinding", &ns.name, "-n", AGENT, "--role", LIVE_ROLE, &account]);
    let _unbind = Finally(|| drop(try_kubectl(&["delete", "rolebinding", &ns.name, "-n", AGENT])));
    let busy = eventually_some("it is throttled", || {
        first("kernel").filter(|it| it["warnings"] == json!(["throttled"]))
    });
    assert!(busy["node"] == "node" && busy["throttled_percent"].as_f64() > Some(25.0), "{busy:#}");
    assert_eq!(user.json("top idle", 0)["containers"].as_array().unwrap().len(), 1);
    eventually("why says so", || user.run("why busy", 0).0.contains("It is throttled now"));
    eventually("why says so of the node", || ns.pm(&["why", "node/node"]).contains("busy/app is running"));
    let report = user.json("report busy", 0);
    assert!(report["containers"][0]["kernel"]["throttled_periods"].as_u64() > Some(0), "{report:#}");
    assert_eq!(ns.names("pods"), ["busy", "idle"]);
}

#[test]
fn no_other_pod_reaches_the_live_port() {
    let ns = TestNamespace::new("live-port");
    ns.start_on(Node::V1, workload::idle("client"));
    ns.wait_phase("client", "Running");
    let address = agent_pod()["status"]["podIP"].take();
    let connects = |port: u16| {
        ns.try_kubectl(&[
            "exec",
            "client",
            "--",
            "nc",
            "-w",
            "5",
            address.as_str().unwrap(),
            &port.to_string(),
            "-e",
            "true",
        ])
        .is_ok()
    };
    assert_eq!([PORT, LIVE_PORT].map(connects), [true, false]);
}

#[test]
fn in_a_real_terminal_it_opens_steps_back_resizes_and_gives_the_terminal_back() {
    let (ns, terminal) = (busy_and_idle("terminal"), Terminal::open());
    let start = format!("stty -g; kubectl pm top -n {}; echo exit $?; stty -g; echo done$?", ns.name);
    terminal.press(&[&start, "Enter"]);
    let screen = terminal.wait_for("throttled");
    assert!(screen.lines().nth(2).unwrap().starts_with("busy/app"), "{screen}");
    terminal.press(&["Enter"]);
    terminal.wait_for("Largest processes");
    terminal.press(&["w"]);
    terminal.wait_for("Press Enter to go back");
    terminal.press(&["Enter"]);
    terminal.wait_for("Largest processes");
    terminal.press(&["/", "idle", "Enter"]);
    terminal.wait_for("1 container by");
    terminal.press(&["["; 20]);
    assert_has!(terminal.wait_for("0 containers by"), "paused at");
    terminal.tmux(&["resize-window", "-x", "150", "-y", "40"]);
    terminal.wait_for("NODE");
    terminal.press(&["C-c"]);
    let screen = terminal.wait_for("done0");
    let modes: Vec<_> = screen
        .lines()
        .filter(|line| line.matches(':').count() > 20)
        .map(|line| line.rsplit(' ').next().unwrap())
        .collect();
    assert!(screen.contains("exit 0") && !screen.contains("CONTAINER"), "{screen}");
    assert!(modes.len() == 2 && modes[0][..40] == modes[1][..40], "{screen}");
    assert_eq!(terminal.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
}
