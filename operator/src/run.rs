//! Wins the election, fills the caches, and runs the controllers until told to stop.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::runtime::reflector::Store;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use podmonitor_api::set::StoredSet;
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::{Backoff, explain, serves, termination};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::args::{Collectors, Options};
use crate::cache::{Change, INSTALL_CRDS, mirror};
use crate::children::{Claim, CollectorPod};
use crate::lease::Election;
use crate::metadata::ours;
use crate::telemetry::Telemetry;
use crate::triggers::Triggers;
use crate::{account, monitor, server, set, workload};

/// What the controllers know of the cluster, and how they reach it.
pub struct World {
    pub client: Client,
    /// The operator's own.
    pub namespace: String,
    pub collectors: Collectors,
    pub is_openshift: bool,
    pub telemetry: Arc<Telemetry>,
    pub monitors: Store<StoredMonitor>,
    pub sets: Store<StoredSet>,
    pub pods: Store<CollectorPod>,
    pub claims: Store<Claim>,
    pub accounts: Store<ServiceAccount>,
    pub bindings: Store<RoleBinding>,
}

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

/// The caches would tell of it too, but only a leader has those, and a bare cluster has no place for the Lease.
async fn check_crd(client: Client) {
    let (api_version, plural) = (StoredMonitor::api_version(&()), StoredMonitor::plural(&()));
    if let Ok(false) = serves(&client, &api_version, &plural).await {
        tracing::warn!("this cluster has no {plural}.{}; {INSTALL_CRDS}", StoredMonitor::group(&()));
    }
}

/// The caches begin only now, so they hold every write of the previous leader.
async fn lead(client: Client, options: &Options, telemetry: Arc<Telemetry>) {
    let ((triggers, queue), (set_triggers, set_queue)) = (Triggers::new(), Triggers::new());
    let (sweep, set_deletions, set_changes) = (Notify::new(), Notify::new(), Notify::new());
    let labelled = Config::default().labels(&ours());
    // By name, which RBAC can hold the operator to. It also finds the account that the manifests install.
    let named = Config::default().fields(&format!("metadata.name={}", names::COLLECTOR));

    let (monitors, fill_monitors) = mirror(Api::all(client.clone()), Config::default(), |change| {
        wake_unless_applied(&sweep, &change);
        triggers.own(&change);
        set_triggers.namespace(&change);
    });
    let (sets, fill_sets) = mirror(Api::all(client.clone()), Config::default(), |change| {
        wake_unless_applied(&set_deletions, &change);
        set_changes.notify_one();
        set_triggers.own(&change);
    });
    let (pods, fill_pods) = mirror(Api::all(client.clone()), labelled.clone(), |change| {
        wake_unless_applied(&sweep, &change);
        triggers.child(&change);
    });
    let (claims, fill_claims) = mirror(Api::all(client.clone()), labelled, |change| triggers.child(&change));
    let (accounts, fill_accounts) = mirror(Api::all(client.clone()), named.clone(), |change| {
        sweep.notify_one();
        triggers.namespace(&change);
    });
    let (bindings, fill_bindings) =
        mirror(Api::all(client.clone()), named, |change| triggers.namespace(&change));

    let control = async {
        let is_openshift = is_openshift(&client).await;
        let _ = tokio::join!(
            monitors.wait_until_ready(),
            pods.wait_until_ready(),
            claims.wait_until_ready(),
            accounts.wait_until_ready(),
            bindings.wait_until_ready(),
        );
        let (namespace, collectors) = (options.namespace.clone(), options.collectors.clone());
        telemetry.monitors.get_or_init(|| monitors.clone());
        let world = Arc::new(World {
            client,
            namespace,
            collectors,
            is_openshift,
            telemetry,
            monitors,
            sets,
            pods,
            claims,
            accounts,
            bindings,
        });
        // Monitors do not wait for the sets' CRD.
        let control_sets = async {
            let _ = world.sets.wait_until_ready().await;
            tokio::join!(
                set::control(
                    Arc::clone(&world),
                    set_triggers.clone(),
                    set_queue,
                    &set_deletions,
                    options.concurrency
                ),
                workload::control(&world, &options.kinds, &set_changes),
            );
        };
        tokio::join!(
            monitor::control(Arc::clone(&world), queue, options.concurrency),
            account::sweep(&world, &sweep),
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
        Box::pin(control)
    );
}

fn wake_unless_applied<K>(sweep: &Notify, change: &Change<'_, K>) {
    if !matches!(change, Change::Applied(_)) {
        sweep.notify_one();
    }
}

/// OpenShift gives each pod an `fsGroup` from its namespace's range, and refuses any other.
async fn is_openshift(client: &Client) -> bool {
    let mut backoff = Backoff::default();
    loop {
        match client.list_api_groups().await {
            Ok(list) => return list.groups.iter().any(|group| group.name == "security.openshift.io"),
            Err(error) => {
                tracing::warn!("cannot list the API groups, and will keep trying: {}", explain(&error));
            }
        }
        tokio::time::sleep(backoff.next_wait(Duration::from_secs(30))).await;
    }
}
