//! Records a sample pod, and runs a small shop until it has incidents and advice. It shows the commands that a user
//! would type.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::process::Run;
use crate::progress::{step, wait_until};
use crate::up;
use crate::workspace::Workspace;

const PLAN: &str = "\
The demo has four steps. These times are for two cores:
  1. Build, and start a local Kubernetes   about 10 minutes the first time, and then 1
  2. Record one pod                        about 30 s
  3. Wait until the shop's leak kills it   about 30 s more
  4. Wait for advice on the whole shop     about 2 minutes more
";
const TIMEOUT: Duration = Duration::from_mins(5);
/// Outside a demo, advice lowers nothing before it has seen a whole day.
const ADVISE: [&str; 6] = ["pm", "advise", "-n", "shop", "--min-history", "1m"];
const SHOP_WORKLOADS: usize = 5;
const READ_FILE: [&str; 5] = ["exec", "pm-web", "--", "cat", "/data/usage.log"];

pub fn run(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    println!("{PLAN}");
    up::run(
        workspace,
        cluster,
        &up::Options { metrics_resolution: 5, release: false, s3: false, vm: false },
    )?;
    let show = |args: &[&str]| {
        println!("\n$ kubectl {}", args.join(" "));
        kubectl(cluster, args).current_dir(&workspace.root).run()
    };
    if !cluster.kubectl(&["get", "namespace", "shop"]).succeeds() {
        show(&["create", "namespace", "shop"])?;
    }
    show(&["apply", "-n", "shop", "-f", "samples/shop.yaml"])?;
    show(&["apply", "-f", "samples/web.yaml"])?;
    show(&["apply", "-f", "samples/podmonitor.yaml"])?;
    println!();
    step("Waiting for two samples", || await_recording(cluster))?;
    show(&["get", "pm"])?;
    show(&["logs", "pm-web"])?;
    show(&READ_FILE)?;

    println!();
    step("Waiting for the shop's first incident", || {
        await_json(cluster, &["get", "pmi", "-n", "shop"], |list| list["items"][0].is_object())
    })?;
    show(&["get", "pmi", "-n", "shop"])?;
    show(&["pm", "why", "-n", "shop"])?;

    println!();
    step("Waiting for a minute of history, and three runs of the CronJob", || {
        await_json(cluster, &ADVISE, is_final)
    })?;
    show(&ADVISE)?;

    println!();
    if up::metrics_server_override().is_none() {
        println!(
            "The recording has the kubelet's real readings, served by this project's test metrics server."
        );
        println!("On a cluster of your own they come from metrics-server, every 15 to 60 s.\n");
    }
    println!("Everything goes on. To look around:     eval \"$(cargo xtask env)\"");
    println!("To stop and remove the cluster:         cargo xtask down");
    Ok(())
}

/// With the plugin on its `PATH`.
fn kubectl(cluster: &Cluster, args: &[&str]) -> Command {
    let mut kubectl = cluster.kubectl(args);
    cluster.export_to(&mut kubectl);
    kubectl
}

fn await_json(cluster: &Cluster, args: &[&str], is_done: fn(&Value) -> bool) -> Result<()> {
    let answer = || kubectl(cluster, args).arg("--output=json").read();
    let has_come = wait_until(TIMEOUT, || Ok(is_done(&serde_json::from_str(&answer()?)?)))?;
    ensure!(has_come, "it did not come\n{}", cluster.kubectl(&["get", "pods,events", "-n", "shop"]).read()?);
    Ok(())
}

fn is_final(answer: &Value) -> bool {
    let is_ready = |row: &Value| {
        row["provisional"] == false && (row["advice"]["memory_request"].is_string() || row["risk"] == "leak")
    };
    let workloads = answer["workloads"].as_array().map_or(&[][..], Vec::as_slice);
    workloads.len() == SHOP_WORKLOADS && workloads.iter().all(|workload| is_ready(&workload["containers"][0]))
}

fn await_recording(cluster: &Cluster) -> Result<()> {
    let mut shown = String::new();
    let is_recording = wait_until(TIMEOUT, || {
        let monitor = serde_json::from_str(&cluster.kubectl(&["get", "pm", "web", "--output=json"]).read()?)?;
        let state = state(&monitor);
        if state != shown {
            eprintln!("    {state}");
            state.clone_into(&mut shown);
        }
        // The file is read, because the count in the status is written only once a minute.
        Ok(state == "Recording" && cluster.kubectl(&READ_FILE).read().is_ok_and(|csv| samples(&csv) >= 2))
    })?;
    ensure!(
        is_recording,
        "the monitor did not record\n{}",
        cluster.kubectl(&["describe", "pm", "web"]).read()?
    );
    Ok(())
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
