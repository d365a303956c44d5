//! One metrics-server's view of the cluster: a task that scrapes, and the samples of each node's last scrape.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};

use crate::kubelet::{Kubelet, PodName, Scrape};
use crate::nodes::Kubelets;
use crate::sample::Sample;

/// The task ends when this is dropped.
pub struct Replica {
    kubelets: watch::Receiver<Kubelets>,
    period: Duration,
    latest: watch::Receiver<Latest>,
}

#[derive(Clone)]
struct Latest {
    /// When the newest of these scrapes began.
    at: Instant,
    nodes: BTreeMap<IpAddr, NodeReadings>,
}

#[derive(Clone, Default)]
struct NodeReadings {
    scrape: Scrape,
    samples: BTreeMap<PodName, Sample>,
}

impl NodeReadings {
    fn advance(&mut self, scrape: Scrape, period: Duration) {
        let samples = scrape.iter().filter_map(|(pod, points)| {
            Some((pod.clone(), Sample::between(self.scrape.get(pod), points, period)?))
        });
        *self = Self { samples: samples.collect(), scrape };
    }
}

impl Replica {
    pub fn start(kubelets: watch::Receiver<Kubelets>, period: Duration) -> Self {
        let nothing = Latest { at: Instant::now(), nodes: BTreeMap::new() };
        Self::spawn(kubelets, nothing, Duration::ZERO, period)
    }

    /// Another replica, whose first scrape comes `delay` after this one's last. It starts with this
    /// one's samples, so that a test need not wait for two long periods.
    pub fn fork(&self, delay: Duration, period: Duration) -> Self {
        let mut latest = self.latest.borrow().clone();
        if period != self.period {
            let samples = latest.nodes.values_mut().flat_map(|node| node.samples.values_mut());
            samples.for_each(|sample| sample.window = period);
        }
        Self::spawn(self.kubelets.clone(), latest, delay, period)
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    /// The newest sample, since a pod of this name may have moved from one node to another.
    pub fn sample(&self, pod: &PodName) -> Option<Sample> {
        let latest = self.latest.borrow();
        latest
            .nodes
            .values()
            .filter_map(|node| node.samples.get(pod))
            .max_by_key(|sample| sample.time)
            .cloned()
    }

    fn spawn(kubelets: watch::Receiver<Kubelets>, latest: Latest, delay: Duration, period: Duration) -> Self {
        let first = latest.at + delay;
        let (sender, latest) = watch::channel(latest);
        tokio::spawn(scrape_until_dropped(kubelets.clone(), first, period, sender));
        Self { kubelets, period, latest }
    }
}

/// Each node is scraped on its own, so a slow one misses ticks and holds up no other.
async fn scrape_until_dropped(
    kubelets: watch::Receiver<Kubelets>,
    first: Instant,
    period: Duration,
    latest: watch::Sender<Latest>,
) {
    let mut ticks = tokio::time::interval_at(first, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut scrapes = FuturesUnordered::new();
    let (mut busy, mut resting_until) = (BTreeSet::new(), BTreeMap::new());
    loop {
        tokio::select! {
            at = ticks.tick() => {
                let kubelets = kubelets.borrow().clone();
                latest.send_modify(|latest| latest.nodes.retain(|node, _| kubelets.contains_key(node)));
                for (node, kubelet) in kubelets {
                    if resting_until.get(&node).is_none_or(|until| at >= *until) && busy.insert(node) {
                        resting_until.insert(node, at + kubelet.rest);
                        scrapes.push(async move { (node, at, scrape_or_forget(node, &kubelet).await) });
                    }
                }
            }
            Some((node, at, scrape)) = scrapes.next() => {
                busy.remove(&node);
                latest.send_modify(|latest| {
                    latest.at = latest.at.max(at);
                    latest.nodes.entry(node).or_default().advance(scrape, period);
                });
            }
            () = latest.closed() => return,
        }
    }
}

/// metrics-server, too, forgets a node's pods when a scrape fails.
async fn scrape_or_forget(node: IpAddr, kubelet: &Kubelet) -> Scrape {
    kubelet.scrape().await.unwrap_or_else(|error| {
        eprintln!("cannot scrape the kubelet at {node}: {error:#}");
        Scrape::new()
    })
}
