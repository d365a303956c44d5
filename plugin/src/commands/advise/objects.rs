//! The objects that `advise` reads: a cluster's, page by page so that a large one takes little memory, or saved ones.

use std::fmt;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use kube::api::{ListMeta, ListParams, ObjectList};
use kube::core::Request;
use podmonitor_client::{serves, status_code};
use podmonitor_recording::text::printable;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::cluster::{Cluster, refusal};

const PAGE: u32 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version, name }
    }

    fn plural(self) -> String {
        self.name.to_lowercase() + "s"
    }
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

/// A page without its items.
#[derive(Deserialize)]
struct Head {
    metadata: ListMeta,
}

impl Objects<'_> {
    /// Calls `each` for every object. A kind that the cluster does not have has none.
    pub fn list<T: DeserializeOwned + Clone + Send + 'static>(
        &self,
        kind: Kind,
        each: impl FnMut(T),
    ) -> Result<()> {
        self.try_list(kind, "", each)?.map_err(|error| self.refusal(kind, &error))
    }

    pub fn refusal(&self, kind: Kind, error: &kube::Error) -> anyhow::Error {
        refusal(format!("list {} {self}", kind.plural()), error)
    }

    /// The inner error is the API server's. `labels` only saves it work: saved objects come whatever their labels.
    pub fn try_list<T: DeserializeOwned + Clone + Send + 'static>(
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
        let group = |api_version: &str| api_version.rsplit_once('/').map(|(group, _)| group.to_owned());
        let is_of_kind = |it: &&Value| {
            it["kind"] == kind.name && it["apiVersion"].as_str().map(group) == Some(group(kind.api_version))
        };
        for object in saved.iter().filter(is_of_kind) {
            let name = printable(object["metadata"]["name"].as_str().unwrap_or_default());
            each(
                serde_path_to_error::deserialize(object)
                    .with_context(|| format!("the {} {name} {self} is damaged; save it again", kind.name))?,
            );
        }
        Ok(Ok(()))
    }
}

fn list_pages<T: DeserializeOwned + Clone + Send + 'static>(
    cluster: &Cluster,
    namespace: Option<&str>,
    kind: Kind,
    labels: &str,
    mut each: impl FnMut(T),
) -> Result<kube::Result<()>> {
    let client = cluster.client()?;
    let api_version = kind.api_version;
    let plural = &kind.plural();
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
        Ok(if is_absent { Ok(()) } else { outcome })
    })
}
