//! Lists objects of a kind that need not be installed: a cluster's, page by page so that a large one takes little memory, or saved ones.

use std::fmt;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use kube::api::{ListMeta, ListParams, ObjectList};
use kube::core::Request;
use podmonitor_api::StoredMonitor;
use podmonitor_client::{explain, serves, status_code};
use podmonitor_recording::text::printable;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::cluster::{Cluster, refusal};
use crate::terminal;

const PAGE: u32 = 500;

/// An API version and a kind.
pub type Kind = (&'static str, &'static str);

fn plural((_, kind): Kind) -> String {
    kind.to_lowercase() + "s"
}

pub enum Objects<'a> {
    /// With no namespace, of all.
    Cluster(&'a Cluster, Option<String>),
    /// With the names of their sources.
    Saved(Vec<Value>, String),
}

impl fmt::Display for Objects<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(_, Some(namespace)) => write!(f, "in namespace {namespace}"),
            Self::Cluster(_, None) => f.write_str("in all namespaces"),
            Self::Saved(_, sources) => write!(f, "in {}", printable(sources)),
        }
    }
}

pub trait Object: DeserializeOwned + Clone + Send + 'static {}
impl<T: DeserializeOwned + Clone + Send + 'static> Object for T {}

/// A page without its items.
#[derive(Deserialize)]
struct Head {
    metadata: ListMeta,
}

impl Objects<'_> {
    /// Calls `each` for every object. A kind that the cluster does not have has none.
    /// `labels` only saves the API server work: saved objects come whatever their labels.
    pub fn list<T: Object>(&self, kind: Kind, labels: &str, each: impl FnMut(T)) -> Result<()> {
        self.try_list(kind, labels, each)?
            .map_err(|error| refusal(format!("list {} {self}", plural(kind)), &error))
    }

    /// If the API server refuses, it warns of this `loss` and gives `false`.
    pub fn list_or_warn<T: Object>(
        &self,
        kind: Kind,
        labels: &str,
        loss: &str,
        each: impl FnMut(T),
    ) -> Result<bool> {
        let listed = self.try_list(kind, labels, each)?;
        Ok(listed.inspect_err(|error| terminal::warn(&format!("{loss}: {}", explain(error)))).is_ok())
    }

    /// The monitors that have begun to record.
    pub fn monitors(&self, is_wanted: impl Fn(&StoredMonitor) -> bool) -> Result<Vec<StoredMonitor>> {
        let mut all = Vec::new();
        let loss = "no recording was used: cannot list podmonitors";
        self.list_or_warn(("lsalab.nthu/v1", "PodMonitor"), "", loss, |it: StoredMonitor| {
            all.extend((it.spec.is_ok() && it.status.recording_id.is_some() && is_wanted(&it)).then_some(it));
        })?;
        Ok(all)
    }

    /// The inner error is the API server's.
    pub fn try_list<T: Object>(
        &self,
        kind: Kind,
        labels: &str,
        mut each: impl FnMut(T),
    ) -> Result<kube::Result<()>> {
        let saved = match self {
            Self::Cluster(cluster, namespace) => {
                return list_pages(cluster, namespace.as_deref(), kind, labels, each);
            }
            Self::Saved(saved, _) => saved,
        };
        let (api_version, kind) = kind;
        let group = |api_version: &str| api_version.rsplit_once('/').map(|(group, _)| group.to_owned());
        let is_of_kind = |it: &&Value| {
            it["kind"] == kind && it["apiVersion"].as_str().map(group) == Some(group(api_version))
        };
        for object in saved.iter().filter(is_of_kind) {
            let name = printable(object["metadata"]["name"].as_str().unwrap_or_default());
            let damaged = || format!("the {kind} {name} {self} is damaged; save it again");
            each(serde_path_to_error::deserialize(without_nulls(object)).with_context(damaged)?);
        }
        Ok(Ok(()))
    }
}

/// To the API server a key with no value, such as `emptyDir:` in a manifest, is the same as no key.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, it)| !it.is_null());
            set.map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

fn list_pages<T: Object>(
    cluster: &Cluster,
    namespace: Option<&str>,
    kind: Kind,
    labels: &str,
    mut each: impl FnMut(T),
) -> Result<kube::Result<()>> {
    let client = cluster.client()?;
    let (api_version, _) = kind;
    let plural = &plural(kind);
    let root = if api_version == "v1" { "api" } else { "apis" };
    let namespace = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let request = Request::new(format!("/{root}/{api_version}{namespace}/{plural}"));
    let fetch = async |token: Option<String>| {
        let params = ListParams { continue_token: token, ..ListParams::default().labels(labels).limit(PAGE) };
        client.request_text(request.list(&params).map_err(kube::Error::BuildRequest)?).await
    };
    let pages = async {
        let mut next = Some(fetch(None).await?);
        // The API server makes the next page while this one is parsed.
        while let Some(text) = next {
            let Head { metadata } = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
            let token = metadata.continue_.filter(|token| !token.is_empty());
            let parse = spawn_blocking(move || serde_json::from_str::<ObjectList<T>>(&text));
            next = OptionFuture::from(token.map(|token| fetch(Some(token)))).await.transpose()?;
            let page = parse.await.map_err(|error| kube::Error::Service(error.into()))?;
            page.map_err(kube::Error::SerdeError)?.items.into_iter().for_each(&mut each);
        }
        Ok(())
    };
    cluster.wait(async {
        let outcome = pages.await;
        // The API server refuses a user before it says that there is no such resource.
        let is_absent = match outcome.as_ref().err().and_then(status_code) {
            Some(403) => !serves(&client, api_version, plural).await.unwrap_or(true),
            code => code == Some(404),
        };
        if is_absent { Ok(()) } else { outcome }
    })
}
