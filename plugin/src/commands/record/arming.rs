//! Creates a monitor or a set, or reuses the existing one, and waits until it is armed: ready to record its pods.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use podmonitor_client::watch::{Seen, WatchFailure, follow};
use podmonitor_client::{Namespaced, serves};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::display::LiveOutput;
use crate::cluster::{ASK_DOCTOR, Cluster};
use crate::installation::INSTALL;

/// Without --timeout: enough to bind a volume and pull an image.
const LONGEST_ARMING: Duration = Duration::from_mins(2);

/// A monitor or a set, as the API server holds it.
pub trait Armable: Namespaced {
    const NOUN: &str;
    const SHORT_NAME: &str;
    /// What `report` wants before the name.
    const REPORT_PREFIX: &str;
    /// What its deletion means for the recording.
    const DELETED: &str;

    /// `None` until the operator has answered.
    fn readiness(&self) -> Option<Readiness<'_>>;
}

/// `Waiting` and `Refused` hold the condition's reason and message.
pub enum Readiness<'a> {
    Armed,
    Waiting(&'a str, &'a str),
    Refused(&'a str, &'a str),
}

/// `conflict` says why an existing object of that name cannot be reused.
pub fn arm<K: Armable, New: Namespaced + Serialize>(
    cluster: &Cluster,
    new: &New,
    conflict: impl FnOnce(&K) -> Result<Option<String>>,
    deadline: Option<Instant>,
) -> Result<K> {
    let (client, api, name, noun) = (cluster.client()?, cluster.api::<K>()?, new.name_any(), K::NOUN);
    let is_installed =
        cluster.request("look for the CRD", serves(&client, &K::api_version(&()), &K::plural(&())))?;
    ensure!(is_installed, "this cluster has no CRD {}.{}; {INSTALL}", K::plural(&()), K::group(&()));

    if let Some(existing) = cluster.request(format!("read {noun} {name}"), api.get_opt(&name))? {
        if let Some(conflict) = conflict(&existing)? {
            let (prefix, kind, flags) = (K::REPORT_PREFIX, K::SHORT_NAME, cluster.flags());
            bail!(
                "{noun} {name} exists, and {conflict}. Read it with `kubectl pm report {prefix}{name}{flags}`. To \
                 record again, add --replace, choose another --name, or first run `kubectl delete {kind} {name}{flags}`"
            );
        }
    } else {
        cluster
            .request(format!("create {noun} {name}"), cluster.api()?.create(&PostParams::default(), new))?;
    }
    let deadline = deadline.unwrap_or_else(|| Instant::now() + LONGEST_ARMING);
    cluster
        .wait(armed(api, &name, deadline))
        .with_context(|| format!("{noun} {name} exists, but is not armed"))
}

async fn armed<K: Armable>(api: Api<K>, name: &str, deadline: Instant) -> Result<K> {
    let (mut updates, live) = (follow(api, name), LiveOutput::new());
    let mut obstacle = "no operator has answered; `kubectl pm doctor` shows why".to_owned();
    while let Ok(Some(seen)) = timeout_at(deadline, updates.next()).await {
        let Some(object) = present(seen, &live)? else { continue };
        match object.readiness() {
            Some(Readiness::Armed) => return Ok(object),
            Some(Readiness::Refused(reason, message)) => bail!("{reason}: {message}"),
            Some(Readiness::Waiting(reason, message)) => {
                obstacle = format!("{reason}: {message}");
                live.state(reason, message);
            }
            None => {}
        }
    }
    Err(anyhow!(obstacle))
}

/// The object that a watch saw, or `None` after a failure that may be temporary.
pub fn present<K: Armable>(seen: Seen<K>, live: &LiveOutput) -> Result<Option<K>> {
    match seen {
        Seen::Present(object) => Ok(Some(object)),
        Seen::Deleted(_) | Seen::Absent => bail!(K::DELETED),
        Seen::Failed(failure) => {
            fail_if_forbidden(&failure)?;
            live.state(format!("Cannot watch the {}, and will keep trying", K::NOUN), &failure.message);
            Ok(None)
        }
    }
}

pub fn fail_if_forbidden(failure: &WatchFailure) -> Result<()> {
    ensure!(!failure.is_forbidden(), "{}; {ASK_DOCTOR}", failure.message);
    Ok(())
}
