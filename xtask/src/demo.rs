//! Records a sample pod, and runs a small shop until it has incidents, a rescue and advice to try. It shows the commands that a user
//! would type.

use std::process::Command;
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
  1. Build, and start a local Kubernetes         about 12 minutes the first time, and then 2
  2. Record one pod                              about 30 s
  3. Wait for the shop's deaths and its rescue   about 30 s more
  4. Wait for advice, and try it on one pod      about 2 minutes more
";
const TIMEOUT: Duration = Duration::from_mins(5);
/// Outside a demo, advice lowers nothing before it has seen a whole day.
const ADVISE: [&str; 6] = ["pm", "advise", "-n", "shop", "--min-history", "1m"];
const TRY: &str = "pm try deployment/catalog -n shop --min-history 1m --lower-limits --for 1m --yes";

pub fn run(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    println!("{PLAN}");
    let options = up::Options { metrics_resolution: 5, release: false, s3: false, vm: false };
    up::run(workspace, cluster, &options)?;
    step("Building an image with Python, gunicorn and a JVM", || {
        let mut load = Command::new(workspace.root.join("tests/programs/load"));
        cluster.export_to(&mut load);
        load.arg("programs").read()
    })?;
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
    await_json(cluster, "Waiting for the shop's first two incidents", &incidents, |it| {
        let all = it["items"].as_array().map_or(&[][..], Vec::as_slice);
        all.iter().any(|it| it["spec"]["workload"] != all[0]["spec"]["workload"])
    })?;
    show(&["pm", "top", "-n", "shop", "--once"])?;
    show(&["pm", "why", "-n", "shop", "deployment/orders"])?;
    show(&["pm", "why", "-n", "shop", "deployment/cart"])?;
    await_json(cluster, "Waiting for the Job", &["get", "job/export", "-n", "shop"], |it| {
        it["status"]["succeeded"] == 1
    })?;
    show(&["get", "events", "-n", "shop", "--field-selector=reason=MemoryRaised"])?;

    let of_catalog = [&ADVISE[..], &["--lower-limits", "deployment/catalog"]].concat();
    await_json(cluster, "Waiting for a minute of history", &of_catalog, |it| {
        let row = &it["workloads"][0]["containers"][0];
        row["provisional"] == false && row["advice"]["memory_request"].is_string()
    })?;
    show(&ADVISE)?;
    show(&TRY.split(' ').collect::<Vec<_>>())?;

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
