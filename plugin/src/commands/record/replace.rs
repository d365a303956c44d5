//! `--replace`: removes the earlier run, and waits until it is gone. What records something else is left alone.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Preconditions};
use podmonitor_api::StoredMonitor;
use podmonitor_api::names::{MANAGED_BY_LABEL, MONITOR_ANNOTATION, OPERATOR, TARGET_ANNOTATION};
use podmonitor_api::set::{PodMonitorSetSpec, SET_UID_LABEL, StoredSet};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_client::{Namespaced, status_code};
use tokio::time::{Instant, timeout_at};

use super::arming::fail_if_forbidden;
use crate::cluster::Cluster;
use crate::terminal;

/// Without --timeout: enough for a collector's last backup.
const LONGEST_REMOVAL: Duration = Duration::from_mins(2);

pub fn in_folder(path: &Path, remove: fn(&Path) -> Result<bool>) -> Result<()> {
    if remove(path)? {
        terminal::say(format!("Removed the earlier run from {}", path.display()));
    }
    Ok(())
}

pub fn monitor(cluster: &Cluster, name: &str, pod: &str, deadline: Option<Instant>) -> Result<()> {
    let existing =
        cluster.request(format!("read monitor {name}"), cluster.api::<StoredMonitor>()?.get_opt(name))?;
    if let Some(monitor) = existing {
        let records_pod =
            monitor.spec.as_ref().is_ok_and(|spec| spec.pod_name == pod && spec.pod_namespace.is_none());
        if !records_pod || monitor.labels().contains_key(SET_UID_LABEL) {
            bail!(
                "monitor {name} is not an earlier run of pod {pod}, so it was not replaced; choose another --name"
            );
        }
        remove(cluster, &monitor, deadline)?;
    }
    // A retained claim outlives its monitor, and the next monitor would continue its recording.
    let (claims, target) =
        (cluster.api::<PersistentVolumeClaim>()?, format!("{}/{pod}", cluster.namespace()?));
    let list = async {
        match claims.list(&ListParams::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"))).await {
            // An old claim then stays. That is safe, because the budget covers only this run's pod.
            Err(error) if status_code(&error) == Some(403) => Ok(Vec::new()),
            other => other.map(|list| list.items),
        }
    };
    for claim in cluster.request("list the PersistentVolumeClaims", list)? {
        let has = |key: &str, value: &str| claim.annotations().get(key).is_some_and(|it| it == value);
        if has(MONITOR_ANNOTATION, name) && has(TARGET_ANNOTATION, &target) {
            remove(cluster, &claim, deadline)?;
        }
    }
    Ok(())
}

pub fn set(
    cluster: &Cluster,
    name: &str,
    wanted: &PodMonitorSetSpec,
    deadline: Option<Instant>,
) -> Result<()> {
    let Some(set) = cluster.request(format!("read set {name}"), cluster.api::<StoredSet>()?.get_opt(name))?
    else {
        return Ok(());
    };
    if !set
        .spec
        .as_ref()
        .is_ok_and(|it| (&it.selector, &it.target_ref) == (&wanted.selector, &wanted.target_ref))
    {
        bail!("set {name} records other pods, so it was not replaced; choose another --name");
    }
    remove(cluster, &set, deadline)
}

/// Deletes in the foreground, so that its collectors are gone too and their names are free.
fn remove<K: Namespaced>(cluster: &Cluster, object: &K, deadline: Option<Instant>) -> Result<()> {
    let (api, name, kind) = (cluster.api::<K>()?, object.name_any(), K::kind(&()));
    let params =
        DeleteParams::foreground().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    let delete = async {
        match api.delete(&name, &params).await {
            Err(error) if !matches!(status_code(&error), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    };
    cluster.request(format!("delete {kind} {name}"), delete)?;
    let deadline = deadline.unwrap_or_else(|| Instant::now() + LONGEST_REMOVAL);
    cluster.wait(async {
        let mut updates = follow(api.clone(), &name);
        while let Ok(Some(seen)) = timeout_at(deadline, updates.next()).await {
            match seen {
                Seen::Present(it) if it.uid() == object.uid() => {}
                Seen::Failed(failure) => fail_if_forbidden(&failure)?,
                _ => return Ok(()),
            }
        }
        bail!(
            "the earlier run's {kind} {name} is still being deleted; `kubectl describe` shows what holds it"
        )
    })?;
    terminal::say(format!("Removed the earlier run's {kind} {name}"));
    Ok(())
}
