//! Creates a monitor or a set, or reuses or removes the existing one, and waits until it is ready to record its pods.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::{DeleteParams, PostParams, Preconditions};
use podmonitor_api::{Template, duration};
use podmonitor_client::watch::Seen;
use podmonitor_client::{Namespaced, serves, status_code};
use serde::Serialize;

use super::run::Run;
use crate::installation::INSTALL;
use crate::terminal;

/// A monitor or a set, as the API server holds it.
pub trait Armable: Namespaced {
    const NOUN: &str;
    /// What `report` wants before the name.
    const REPORT_PREFIX: &str;
    /// What its deletion means for the recording.
    const DELETED: &str;

    /// `None` until the operator has answered.
    fn ready(&self) -> Option<&Condition>;
    /// Whether it may still become ready by itself.
    fn is_worth_waiting_for(&self) -> bool;
    fn announcement(&self) -> String;
}

/// `conflict` says why an existing object of that name cannot be reused.
pub fn arm<K: Armable>(
    run: &Run<'_>,
    new: &(impl Namespaced + Serialize),
    conflict: impl FnOnce(&K) -> Result<Option<String>>,
) -> Result<K> {
    let (cluster, name, noun) = (run.cluster, new.name_any(), K::NOUN);
    let is_installed = cluster
        .request("look for the CRD", serves(&cluster.client()?, &K::api_version(&()), &K::plural(&())))?;
    ensure!(is_installed, "this cluster has no CRD {}.{}; {INSTALL}", K::plural(&()), K::group(&()));

    let flags = cluster.flags();
    let how_to_read = format!("Read it with `kubectl pm report {}{name}{flags}`", K::REPORT_PREFIX);
    if let Some(existing) = cluster.get(&name)? {
        if let Some(conflict) = conflict(&existing)? {
            bail!(
                "{noun} {name} exists, and {conflict}. {how_to_read}. To record again, add --replace, choose another \
                 --name, or first run `kubectl delete {}{flags}`",
                run.options.destination()?
            );
        }
    } else {
        cluster
            .request(format!("create {noun} {name}"), cluster.api()?.create(&PostParams::default(), new))?;
    }
    let armed: K = armed(run, &name).with_context(|| format!("{noun} {name} exists, but is not armed"))?;
    if run.options.wait {
        // With --wait, stdout is the report's alone.
        run.say(armed.announcement());
    } else {
        run.state.finish_and_clear();
        terminal::print(|out| writeln!(out, "{}\n{how_to_read}", armed.announcement()))?;
    }
    Ok(armed)
}

fn armed<K: Armable>(run: &Run<'_>, name: &str) -> Result<K> {
    let mut obstacle = "no operator has answered; `kubectl pm doctor` shows why".to_owned();
    let armed = run.cluster.follow_until(name, run.preparation_deadline(), |seen| {
        let Some(object) = present::<K>(run, seen)? else { return Ok(None) };
        let Some(Condition { status, reason, message, .. }) = object.ready() else { return Ok(None) };
        if status == "True" {
            return Ok(Some(object));
        }
        obstacle = format!("{reason}: {message}");
        ensure!(object.is_worth_waiting_for(), "{obstacle}");
        run.show_state(reason, message);
        Ok(None)
    })?;
    armed.context(obstacle)
}

/// The object that a watch saw, or `None` after a failure that may be temporary.
pub fn present<K: Armable>(run: &Run<'_>, seen: Seen<K>) -> Result<Option<K>> {
    match seen {
        Seen::Present(object) => Ok(Some(object)),
        Seen::Deleted(_) | Seen::Absent => bail!(K::DELETED),
        Seen::Failed(failure) => run.cannot_watch(&K::plural(&()), &failure).map(|()| None),
    }
}

/// How the existing settings differ from what the flags ask for.
pub fn mismatch(existing: &Template, wanted: &Template) -> Option<String> {
    let length = |template: &Template| duration::parse(&template.duration.as_ref()?.0).ok();
    if length(wanted).is_some() && length(existing) != length(wanted) {
        return Some("has another duration".to_owned());
    }
    let has_claim = |template: &Template| template.storage.as_ref().is_some_and(|it| it.empty_dir.is_none());
    (has_claim(wanted) && !has_claim(existing)).then(|| "has no storage that outlives it".to_owned())
}

/// For `--replace`. It deletes in the foreground, so that the object's collectors are gone too and their names are free.
pub fn remove<K: Namespaced>(run: &Run<'_>, object: &K) -> Result<()> {
    let (api, name, kind) = (run.cluster.api::<K>()?, object.name_any(), K::kind(&()));
    let params =
        DeleteParams::foreground().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    run.cluster.request(format!("delete {kind} {name}"), async {
        match api.delete(&name, &params).await {
            Err(error) if !matches!(status_code(&error), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    })?;
    let gone = run.cluster.follow_until(&name, run.preparation_deadline(), |seen: Seen<K>| match seen {
        Seen::Present(it) if it.uid() == object.uid() => Ok(None),
        Seen::Failed(failure) => run.cannot_watch(&K::plural(&()), &failure).map(|()| None),
        _ => Ok(Some(())),
    })?;
    gone.context(format!(
        "the earlier run's {kind} {name} is still being deleted; `kubectl describe` shows what holds it"
    ))?;
    run.say(format!("Removed the earlier run's {kind} {name}"));
    Ok(())
}
