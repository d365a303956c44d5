//! Lists a kind page by page, so that a large cluster takes little memory.

use std::fmt;

use anyhow::Result;
use futures::future::OptionFuture;
use kube::api::{ListMeta, ListParams, ObjectList};
use kube::core::Request;
use podmonitor_client::{serves, status_code};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::cluster::{Cluster, refusal};

const PAGE: u32 = 500;

pub struct Scope<'a> {
    pub cluster: &'a Cluster,
    /// `None` for all.
    pub namespace: Option<String>,
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "in namespace {namespace}"),
            None => f.write_str("in all namespaces"),
        }
    }
}

/// A page without its items.
#[derive(Deserialize)]
struct Head {
    metadata: ListMeta,
}

/// An API version, and the plural of a kind.
pub type Collection = (&'static str, &'static str);

impl Scope<'_> {
    /// Calls `each` for every object. A kind that the cluster does not have has none.
    pub fn list<T: DeserializeOwned + Clone + Send + 'static>(
        &self,
        collection: Collection,
        each: impl FnMut(T),
    ) -> Result<()> {
        self.try_list(collection, each)?
            .map_err(|error| refusal(format!("list {} {self}", collection.1), &error))
    }

    /// The inner error is the API server's.
    pub fn try_list<T: DeserializeOwned + Clone + Send + 'static>(
        &self,
        (api_version, plural): Collection,
        mut each: impl FnMut(T),
    ) -> Result<kube::Result<()>> {
        let (client, root) = (self.cluster.client()?, if api_version == "v1" { "api" } else { "apis" });
        let namespace = self.namespace.as_ref().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let request = Request::new(format!("/{root}/{api_version}{namespace}/{plural}"));
        let fetch = async |token: Option<String>| {
            let params = ListParams { continue_token: token, ..ListParams::default().limit(PAGE) };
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
        self.cluster.wait(async {
            let outcome = pages.await;
            // The API server refuses a user before it says that there is no such resource.
            let is_absent = match outcome.as_ref().err().and_then(status_code) {
                Some(403) => !serves(&client, api_version, plural).await.unwrap_or(true),
                code => code == Some(404),
            };
            Ok(if is_absent { Ok(()) } else { outcome })
        })
    }
}
