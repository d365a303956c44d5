//! `pm-agent`: reads the cgroup of every container on one node each second, and serves the readings.
//!
//! Data goes one way. The [`sampler`] thread turns cgroup files into readings, the [`store`] keeps 15 minutes of them
//! and gets their names from [`pods`], and [`http`] serves them to collectors and to Prometheus. [`incidents`]
//! saves those of each death, and [`warnings`] tells of trouble in containers that still run. [`profiles`] merges
//! them into the history of each workload. [`processes`] adds what runs in each container. [`live`] shows all
//! that to `kubectl pm top`, and [`rescue`] gives a container more memory before it is killed.

mod agent;
mod allowance;
mod args;
mod clock;
mod http;
mod incidents;
mod live;
mod pods;
mod processes;
mod profiles;
mod quota;
mod rescue;
mod sampler;
mod store;
mod warnings;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use podmonitor_cgroup::Tree;
use podmonitor_client::{logging, termination};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::agent::Agent;
use crate::args::Args;
use crate::incidents::Incidents;
use crate::profiles::Profiles;
use crate::sampler::Sampler;
use crate::store::SharedStore;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.log.init();
    logging::exit_code(run(args).await)
}

async fn run(args: Args) -> Result<()> {
    let terminated = termination()?;
    // Each container keeps up to eight files open.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let tree = Tree::open(&args.cgroup_root).with_context(|| {
        format!(
            "cannot use {}; mount the node's /sys/fs/cgroup there, or set --cgroup-root",
            args.cgroup_root.display()
        )
    })?;
    tracing::info!(version = %env!("CARGO_PKG_VERSION"), "reading cgroup {:?} on node {}", tree.version(), args.node);

    let store = forever(SharedStore::new(usize::try_from(args.ring_size.0)?));
    let thread = |name: &str| std::thread::Builder::new().name(name.to_owned());
    let processes = args
        .proc_root
        .map(|root| thread("processes").spawn(move || processes::watch(root, store)))
        .transpose()?;
    let (sampler, (mut finder, announcer)) = (Sampler::new(tree), warnings::channel());
    thread("sampler").spawn(move || {
        sampler.run(store, |store, now| {
            finder.look(store, now);
            if let Some(watcher) = &processes {
                processes::wake_if_due(watcher.thread(), store, now);
            }
        });
    })?;
    let agent = forever(Agent::new(args.node, args.connection.client().await?, store));
    let listener = http::listen((args.address, args.port).into())
        .with_context(|| format!("cannot listen on {}, port {}", args.address, args.port))?;
    let incidents = forever(Incidents::new(agent));
    let mut profiles = Profiles::new(agent);
    tokio::select! {
        () = terminated => {}
        () = pods::follow(agent, incidents) => {}
        () = incidents.add_kills() => {}
        () = profiles.run() => {}
        () = warnings::announce(agent, announcer) => {}
        () = live::serve(args.live_port, store) => {}
        () = rescue::watch(agent), if args.rescue => {}
        () = http::serve(listener, agent) => {}
    }
    profiles.write_all().await;
    Ok(())
}

/// For what the tasks share until the agent exits.
fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
