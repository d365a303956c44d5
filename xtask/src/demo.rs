//! Records a sample pod and shows the result, with the commands that a user would type.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::process::Run;
use crate::progress::step;
use crate::up;
use crate::workspace::Workspace;

const TIMEOUT: Duration = Duration::from_mins(3);
const POLL: Duration = Duration::from_secs(1);
const READ_FILE: [&str; 5] = ["exec", "pm-web", "--", "cat", "/data/usage.log"];

pub fn run(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    up::run(
        workspace,
        cluster,
        &up::Options { metrics_resolution: 5, release: false, s3: false, vm: false },
    )?;
    let show = |args: &[&str]| {
        println!("\n$ kubectl {}", args.join(" "));
        cluster.kubectl(args).current_dir(&workspace.root).run()
    };
    show(&["apply", "-f", "samples/web.yaml"])?;
    show(&["apply", "-f", "samples/podmonitor.yaml"])?;
    println!();
    step("Waiting for two samples", || await_recording(cluster))?;
    show(&["get", "pm"])?;
    show(&["logs", "pm-web"])?;
    show(&READ_FILE)?;

    println!();
    if up::metrics_server_override().is_none() {
        println!("These are the kubelet's real readings, served by this project's test metrics server.");
        println!("On a cluster of your own they come from metrics-server, every 15 to 60 s.\n");
    }
    println!("The recording goes on. To look around:  eval \"$(cargo xtask env)\"");
    println!("To stop and remove the cluster:         cargo xtask down");
    Ok(())
}

fn await_recording(cluster: &Cluster) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    let mut shown = String::new();
    while Instant::now() < deadline {
        let monitor = serde_json::from_str(&cluster.kubectl(&["get", "pm", "web", "--output=json"]).read()?)?;
        let state = state(&monitor);
        if state != shown {
            eprintln!("    {state}");
            state.clone_into(&mut shown);
        }
        // The file is read, because the count in the status is written only once a minute.
        if state == "Recording" && cluster.kubectl(&READ_FILE).read().is_ok_and(|csv| samples(&csv) >= 2) {
            return Ok(());
        }
        thread::sleep(POLL);
    }
    bail!("the monitor did not record\n{}", cluster.kubectl(&["describe", "pm", "web"]).read()?)
}

fn state(monitor: &Value) -> &str {
    let mut conditions = monitor["status"]["conditions"].as_array().into_iter().flatten();
    let ready = conditions.find(|condition| condition["type"] == "Ready");
    ready.and_then(|ready| ready["reason"].as_str()).unwrap_or("Starting")
}

/// A sample has a row for each container, all with its timestamp.
fn samples(csv: &str) -> usize {
    let mut timestamps: Vec<_> = csv.lines().skip(1).map(|row| row.split(',').next()).collect();
    timestamps.dedup();
    timestamps.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_of_one_timestamp_are_one_sample() {
        assert_eq!(samples("timestamp,container\n1,app\n1,proxy\n2,app\n"), 2);
    }
}
