//! Records a sample pod, and runs a small shop until it has incidents and advice. It shows the commands that a user
//! would type.

use std::time::Duration;

use anyhow::{Result, bail};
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

pub fn run(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    println!("{PLAN}");
    let options = up::Options { metrics_resolution: 5, release: false, s3: false, vm: false };
    up::run(workspace, cluster, &options)?;
    let show = |args: &[&str]| {
        println!("\n$ kubectl {}", args.join(" "));
        cluster.kubectl(args).current_dir(&workspace.root).run()
    };
    if !cluster.kubectl(&["get", "namespace", "shop"]).succeeds() {
        show(&["create", "namespace", "shop"])?;
    }
    show(&["apply", "-n", "shop", "-f", "samples/shop.yaml"])?;
    show(&["apply", "-f", "samples/web.yaml"])?;
    show(&["apply", "-f", "samples/podmonitor.yaml"])?;
    let report = ["pm", "report", "web", "--source=metrics"];
    await_json(cluster, "Waiting for two samples", &report, |it| {
        it["containers"][0]["samples"].as_u64() >= Some(2)
    })?;
    show(&["get", "pm"])?;
    show(&["logs", "pm-web"])?;
    show(&["exec", "pm-web", "--", "cat", "/data/usage.log"])?;

    let incidents = ["get", "pmi", "-n", "shop"];
    await_json(cluster, "Waiting for the shop's first incident", &incidents, |it| {
        it["items"][0].is_object()
    })?;
    show(&incidents)?;
    show(&["pm", "why", "-n", "shop"])?;

    await_json(cluster, "Waiting for a minute of history, and three runs of the CronJob", &ADVISE, is_final)?;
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

/// A command that fails, as `report` does until the collector runs, is tried again.
fn await_json(cluster: &Cluster, title: &str, args: &[&str], is_done: fn(&Value) -> bool) -> Result<()> {
    println!();
    let answer = || cluster.kubectl(args).arg("--output=json").json();
    step(title, || {
        if wait_until(TIMEOUT, || Ok(answer().is_ok_and(|answer| is_done(&answer))))? {
            return Ok(());
        }
        cluster.kubectl(&["get", "pm,pods,events", "--all-namespaces"]).run()?;
        bail!("it did not come; the last answer was {}", answer()?)
    })
}

fn is_final(answer: &Value) -> bool {
    let is_ready = |row: &Value| {
        row["provisional"] == false && (row["advice"]["memory_request"].is_string() || row["risk"] == "leak")
    };
    let workloads = answer["workloads"].as_array().map_or(&[][..], Vec::as_slice);
    workloads.len() == SHOP_WORKLOADS && workloads.iter().all(|workload| is_ready(&workload["containers"][0]))
}
