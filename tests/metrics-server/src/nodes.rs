//! The cluster's nodes, as they come and go, and a client for the kubelet of each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, Config, ResourceExt};
use tokio::sync::watch;

use crate::kubelet::Kubelet;

const KUBELET_PORT: u16 = 10250;
/// Without backoff, so that the server is back as soon as the API server is.
const RETRY: Duration = Duration::from_secs(1);

/// For a node with the label `slow`. An emulated kubelet would spend its CPU on answering.
const SLOW_PERIOD: Duration = Duration::from_secs(15);

/// The kubelets, by their node's address.
pub type Kubelets = BTreeMap<IpAddr, Kubelet>;

/// Returns once there is a node. `config` has the credentials for the API server and the kubelets.
pub async fn watch(config: Config) -> Result<watch::Receiver<Kubelets>> {
    let (nodes, writer) = reflector::store();
    let api = Api::<Node>::all(Client::try_from(config.clone())?);
    let mut events = watcher(api, watcher::Config::default()).reflect(writer).boxed();
    let (sender, mut kubelets) = watch::channel(Kubelets::new());
    tokio::spawn(async move {
        while let Some(event) = events.next().await {
            if let Err(error) = event {
                eprintln!("cannot watch nodes: {error}");
                tokio::time::sleep(RETRY).await;
                continue;
            }
            let rest =
                |node: &Node| if node.labels().contains_key("slow") { SLOW_PERIOD } else { Duration::ZERO };
            let addresses =
                nodes.state().iter().filter_map(|node| Some((address(node)?, rest(node)))).collect();
            sender.send_modify(|kubelets| update(kubelets, &addresses, &config));
        }
    });
    kubelets.wait_for(|kubelets| !kubelets.is_empty()).await.context("the watch of the nodes ended")?;
    Ok(kubelets)
}

/// A node that stays keeps its client, and so its connection.
fn update(kubelets: &mut Kubelets, addresses: &BTreeMap<IpAddr, Duration>, config: &Config) {
    kubelets.retain(|address, _| addresses.contains_key(address));
    for (&address, &rest) in addresses {
        if let Entry::Vacant(entry) = kubelets.entry(address) {
            match connect(address, config.clone()) {
                Ok(client) => _ = entry.insert(Kubelet { client, rest }),
                Err(error) => eprintln!("cannot make a client for the kubelet at {address}: {error:#}"),
            }
        }
    }
}

fn connect(address: IpAddr, mut config: Config) -> Result<Client> {
    config.cluster_url = format!("https://{}", SocketAddr::new(address, KUBELET_PORT)).parse()?;
    Ok(Client::try_from(config)?)
}

fn address(node: &Node) -> Option<IpAddr> {
    let addresses = node.status.as_ref()?.addresses.as_ref()?;
    addresses.iter().find(|address| address.type_ == "InternalIP")?.address.parse().ok()
}
