//! Which pods are Running. metrics-server knows no others.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams, PartialObjectMeta};
use kube::core::{ObjectList, Request};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Resource, ResourceExt};

use crate::kubelet::PodName;

/// Without backoff, so that the server is back as soon as the API server is.
const RETRY: Duration = Duration::from_secs(1);

pub struct Pods {
    client: Client,
    running: Store<PartialObjectMeta<Pod>>,
}

impl Pods {
    pub async fn watch(client: Client) -> Result<Self> {
        let (running, writer) = reflector::store();
        let config = watcher::Config::default().fields("status.phase=Running");
        let events = watcher(Api::<PartialObjectMeta<Pod>>::all(client.clone()), config).reflect(writer);
        tokio::spawn(events.for_each(|event| async move {
            if let Err(error) = event {
                eprintln!("cannot watch pods: {error}");
                tokio::time::sleep(RETRY).await;
            }
        }));
        running.wait_until_ready().await?;
        Ok(Self { client, running })
    }

    pub fn is_running(&self, pod: &PodName) -> bool {
        self.running.get(&ObjectRef::new(&pod.name).within(&pod.namespace)).is_some()
    }

    /// The Running pods that a list's query selects. The API server is asked, since it knows selectors.
    pub async fn select(&self, namespace: Option<&str>, query: &str) -> Result<Vec<PodName>> {
        let path = Pod::url_path(&(), namespace);
        let mut request = Request::new(&path).list_metadata(&ListParams::default())?;
        let selectors = query.split('&').filter(|pair| pair.contains("Selector="));
        *request.uri_mut() = format!("{path}?{}", selectors.collect::<Vec<_>>().join("&")).parse()?;
        let list: ObjectList<PartialObjectMeta<Pod>> = self.client.request(request).await?;
        let names =
            list.iter().map(|pod| PodName::new(&pod.namespace().unwrap_or_default(), &pod.name_any()));
        Ok(names.filter(|pod| self.is_running(pod)).collect())
    }
}
