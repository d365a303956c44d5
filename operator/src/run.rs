//! Wins the election, fills the caches, and runs the controllers until told to stop.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, bail};
use backon::{ExponentialBuilder, Retryable};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use podmonitor_api::profile::UsageProfile;
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::{explain, serves, termination};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::args::Options;
use crate::caches::Caches;
use crate::lease::Election;
use crate::metadata::managed_selector;
use crate::reflector::{Change, INSTALL_CRDS, reflect};
use crate::telemetry::Telemetry;
use crate::triggers::Triggers;
use crate::{account, incidents, label, monitor, profiles, pruning, server, set};

/// Nothing tells of an incident or a profile that has become too old.
const EXPIRY_PERIOD: Duration = Duration::from_mins(1);

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut terminated = pin!(termination()?);
    let client = options.connection.client().await?;
    let telemetry = Arc::new(Telemetry::new()?);
    if let Some(address) = options.listen {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; change --listen"))?;
        tokio::spawn(server::serve(listener, Arc::clone(&telemetry)));
    }
    tokio::spawn(check_crd(client.clone()));
    let identity = options.identity.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut election = Election::new(&client, &options.namespace, identity);
    tokio::select! {
        () = election.win(|| telemetry.is_standby.store(true, Ordering::Relaxed)) => tracing::info!(version = %env!("CARGO_PKG_VERSION"), "leading"),
        () = &mut terminated => return Ok(()),
    }
    telemetry.leader.set(1);
    // The controllers are dropped in mid-step. That is safe, since a kill may do the same.
    tokio::select! {
        biased;
        () = election.hold() => bail!("lost the Lease; exiting, so that two operators never act at once"),
        () = terminated => tracing::info!("stopping; the collectors go on"),
        () = lead(client, &options, telemetry) => bail!("the controllers stopped"),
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
async fn lead(client: Client, options: &Options, telemetry: Arc<Telemetry>) {
    let ((triggers, queue), (set_triggers, set_queue)) = (Triggers::new(), Triggers::new());
    let (account_cleanup, set_deletions, set_changes) = (Notify::new(), Notify::new(), Notify::new());
    let labelled = Config::default().labels(&managed_selector());
    // These are watched by name, because RBAC allows the operator only that name. It also finds the account that the manifests install.
    let named = Config::default().fields(&format!("metadata.name={}", names::COLLECTOR));

    let (monitors, fill_monitors) = reflect(Api::all(client.clone()), Config::default(), |change| {
        notify_if_deleted(&account_cleanup, &change);
        triggers.own(&change);
        set_triggers.namespace(&change);
    });
    let (sets, fill_sets) = reflect(Api::all(client.clone()), Config::default(), |change| {
        notify_if_deleted(&set_deletions, &change);
        set_changes.notify_one();
        set_triggers.own(&change);
    });
    let (pods, fill_pods) = reflect(Api::all(client.clone()), labelled.clone(), |change| {
        notify_if_deleted(&account_cleanup, &change);
        triggers.child(&change);
    });
    let (claims, fill_claims) = reflect(Api::all(client.clone()), labelled, |change| triggers.child(&change));
    let (accounts, fill_accounts) = reflect(Api::all(client.clone()), named.clone(), |change| {
        account_cleanup.notify_one();
        triggers.namespace(&change);
    });
    let (bindings, fill_bindings) =
        reflect(Api::all(client.clone()), named, |change| triggers.namespace(&change));
    let incident_changes = Notify::new();
    let (incidents, fill_incidents) =
        reflect(Api::all(client.clone()), Config::default(), |_| incident_changes.notify_one());
    telemetry.incidents.get_or_init(|| incidents.clone());
    // Most changes are an agent's next write, after which there is nothing to prune.
    let new_profiles = Notify::new();
    let (profiles, fill_profiles) =
        reflect(Api::<PartialObjectMeta<UsageProfile>>::all(client.clone()), Config::default(), |change| {
            if !matches!(change, Change::Applied(profile) if profile.metadata.generation > Some(1)) {
                new_profiles.notify_one();
            }
        });

    let caches = Caches { monitors, pods, claims, accounts, bindings };
    let control = async {
        let config = monitor::Config {
            namespace: options.namespace.clone(),
            collectors: options.collectors.clone(),
            is_openshift: is_openshift(&client).await,
        };
        caches.wait_until_ready().await;
        telemetry.monitors.get_or_init(|| caches.monitors.clone());
        let for_monitors = monitor::Context::new(client.clone(), caches.clone(), config);
        let for_sets =
            set::Context::new(client.clone(), sets.clone(), caches.monitors.clone(), set_triggers.clone());
        // Monitors do not wait for the sets' CRD.
        let control_sets = async {
            let _ = sets.wait_until_ready().await;
            tokio::join!(
                set::run(for_sets, &telemetry, set_queue, &set_deletions, options.concurrency),
                label::run(&client, &sets, &telemetry, &options.kinds, &set_changes),
            );
        };
        tokio::join!(
            monitor::run(for_monitors, &telemetry, queue, options.concurrency),
            account::remove_unused(&client, &caches, &options.namespace, &account_cleanup),
            control_sets
        );
    };
    tokio::join!(
        fill_monitors,
        fill_sets,
        fill_pods,
        fill_claims,
        fill_accounts,
        fill_bindings,
        fill_incidents,
        fill_profiles,
        pruning::run(
            &client,
            &incidents,
            (&incident_changes, EXPIRY_PERIOD.min(options.incidents.max_age)),
            |all, now| incidents::surplus(all, options.incidents, now)
        ),
        pruning::run(&client, &profiles, (&new_profiles, EXPIRY_PERIOD), profiles::surplus),
        Box::pin(control)
    );
}

fn notify_if_deleted<K>(notify: &Notify, change: &Change<'_, K>) {
    if !matches!(change, Change::Applied(_)) {
        notify.notify_one();
    }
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
