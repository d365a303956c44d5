//! Wins the election, fills the caches, and runs the controllers until told to stop.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context as _, bail};
use backon::{ExponentialBuilder, Retryable};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, Resource};
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::{explain, serves, termination};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::args::Options;
use crate::caches::{Caches, INSTALL_CRDS};
use crate::context::Context;
use crate::lease::Election;
use crate::metadata::{Metadata, managed_selector};
use crate::monitor::Monitors;
use crate::pruning::EXPIRY_PERIOD;
use crate::set::Sets;
use crate::telemetry::Telemetry;
use crate::{account, controller, incidents, label, profiles, pruning, server, set};

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut terminated = pin!(termination()?);
    let client = options.connection.client().await?;
    let context = Context { client, options, caches: Caches::default(), telemetry: Telemetry::new()? };
    let context: &'static Context = Box::leak(Box::new(context));
    let Context { client, options, telemetry, .. } = context;
    if let Some(address) = options.listen {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; change --listen"))?;
        tokio::spawn(server::serve(listener, context));
    }
    tokio::spawn(check_crd(client.clone()));
    let identity = options.identity.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut election = Election::new(client, &options.namespace, identity);
    tokio::select! {
        () = election.win(|| telemetry.is_ready.store(true, Ordering::Relaxed)) => tracing::info!(version = %env!("CARGO_PKG_VERSION"), "leading"),
        () = &mut terminated => return Ok(()),
    }
    telemetry.leader.set(1);
    telemetry.is_ready.store(false, Ordering::Relaxed);
    // The controllers are dropped in mid-step. That is safe, since a kill may do the same.
    tokio::select! {
        biased;
        () = election.hold() => bail!("lost the Lease; exiting, so that two operators never act at once"),
        () = terminated => tracing::info!("stopping; the collectors go on"),
        () = Box::pin(lead(context)) => bail!("the controllers stopped"),
    }
    election.resign().await;
    Ok(())
}

/// The watches also warn of a missing CRD, but they start only once this replica leads. On a cluster with nothing
/// installed it never does, since the namespace for the Lease is missing too.
async fn check_crd(client: Client) {
    let (api_version, plural) = (StoredMonitor::api_version(&()), StoredMonitor::plural(&()));
    if let Ok(false) = serves(&client, &api_version, &plural).await {
        tracing::warn!("this cluster has no {plural}.{}; {INSTALL_CRDS}", StoredMonitor::group(&()));
    }
}

/// The caches begin only now, so they hold every write of the previous leader.
async fn lead(context: &'static Context) {
    let Context { client, options, caches, telemetry } = context;
    let for_accounts = Notify::new();
    let for_labels = Notify::new();
    let sets = Sets::new(context);

    let labelled = Config::default().labels(&managed_selector());
    // These are watched by name, because RBAC allows the operator only that name. It also finds the account that the manifests install.
    let named = Config::default().fields(&format!("metadata.name={}", names::COLLECTOR));
    let control = async {
        let monitors = Monitors::new(context, is_openshift(client).await);
        caches.wait_until_ready_for_monitors().await;
        telemetry.is_ready.store(true, Ordering::Relaxed);
        let control_sets = async {
            let _ = caches.sets.wait_until_ready().await;
            let each = controller::for_each(context, &caches.sets, set::DEBOUNCE, async |it, &mut ()| {
                sets.reconcile(it).await
            });
            tokio::join!(each, label::run(context, &for_labels));
        };
        let control_monitors =
            controller::for_each(context, &caches.monitors, Duration::ZERO, async |it, state| {
                monitors.reconcile(it, state).await
            });
        tokio::join!(control_monitors, account::remove_unused(context, &for_accounts), control_sets);
    };
    tokio::join!(
        caches.monitors.fill(Api::all(client.clone()), Config::default(), |change| {
            if may_be_deletion(change) {
                for_accounts.notify_one();
            }
            caches.monitors.wake_one(change, |monitor| monitor.metadata.name.as_deref());
            caches.sets.wake_namespace(change);
        }),
        caches.sets.fill(Api::all(client.clone()), Config::default(), |change| {
            if may_be_deletion(change) {
                sets.forget_unused();
            }
            for_labels.notify_one();
            caches.sets.wake_one(change, |set| set.metadata.name.as_deref());
        }),
        caches.pods.fill(Api::all(client.clone()), labelled.clone(), |change| {
            if may_be_deletion(change) {
                for_accounts.notify_one();
            }
            caches.monitors.wake_one(change, monitor_name);
        }),
        caches
            .claims
            .fill(Api::all(client.clone()), labelled, |it| caches.monitors.wake_one(it, monitor_name)),
        caches.accounts.fill(Api::all(client.clone()), named.clone(), |change| {
            for_accounts.notify_one();
            caches.monitors.wake_namespace(change);
        }),
        caches
            .bindings
            .fill(Api::all(client.clone()), named, |change| caches.monitors.wake_namespace(change)),
        pruning::run(client, &caches.incidents, EXPIRY_PERIOD.min(options.incidents.max_age), |all, now| {
            incidents::surplus(all, options.incidents, now)
        }),
        pruning::run(client, &caches.profiles, EXPIRY_PERIOD, profiles::surplus),
        control
    );
}

fn may_be_deletion<K>(change: &Event<K>) -> bool {
    !matches!(change, Event::Apply(_))
}

/// A retained claim has no owner, so the annotation comes first.
fn monitor_name<K: Resource>(child: &K) -> Option<&str> {
    child.annotation(names::MONITOR_ANNOTATION).or(child.monitor().map(|owner| owner.name.as_str()))
}

/// OpenShift gives each pod an `fsGroup` from its namespace's range, and refuses any other.
async fn is_openshift(client: &Client) -> bool {
    let backoff =
        ExponentialBuilder::new().with_max_delay(Duration::from_secs(15)).with_jitter().without_max_times();
    let list = (|| client.list_api_groups()).retry(backoff).notify(|error, _| {
        tracing::warn!("cannot list the API groups, and will keep trying: {}", explain(error));
    });
    list.await.is_ok_and(|list| list.groups.iter().any(|group| group.name == "security.openshift.io"))
}
