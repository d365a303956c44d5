//! One metrics-server's view of the node: a task that scrapes, and the samples of its last scrape.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};

use crate::kubelet::{Kubelet, PodName, Scrape};
use crate::sample::Sample;

/// The task ends when this is dropped.
pub struct Replica {
    kubelet: Kubelet,
    period: Duration,
    latest: watch::Receiver<Latest>,
}

#[derive(Clone)]
struct Latest {
    at: Instant,
    scrape: Scrape,
    samples: BTreeMap<PodName, Sample>,
}

impl Replica {
    pub fn start(kubelet: Kubelet, period: Duration) -> Self {
        let nothing = Latest { at: Instant::now(), scrape: Scrape::new(), samples: BTreeMap::new() };
        Self::spawn(kubelet, nothing, Duration::ZERO, period)
    }

    /// Another replica, whose first scrape comes `delay` after this one's last. It starts with this
    /// one's samples, so that a test need not wait for two long periods.
    pub fn fork(&self, delay: Duration, period: Duration) -> Self {
        let mut latest = self.latest.borrow().clone();
        if period != self.period {
            latest.samples.values_mut().for_each(|sample| sample.window = period);
        }
        Self::spawn(self.kubelet.clone(), latest, delay, period)
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    pub fn sample(&self, pod: &PodName) -> Option<Sample> {
        self.latest.borrow().samples.get(pod).cloned()
    }

    fn spawn(kubelet: Kubelet, latest: Latest, delay: Duration, period: Duration) -> Self {
        let first = latest.at + delay;
        let (sender, latest) = watch::channel(latest);
        tokio::spawn(scrape_until_dropped(kubelet.clone(), first, period, sender));
        Self { kubelet, period, latest }
    }
}

async fn scrape_until_dropped(
    kubelet: Kubelet,
    first: Instant,
    period: Duration,
    latest: watch::Sender<Latest>,
) {
    let mut ticks = tokio::time::interval_at(first, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        let at = tokio::select! {
            at = ticks.tick() => at,
            () = latest.closed() => return,
        };
        // metrics-server, too, forgets a node's pods when a scrape fails.
        let scrape = kubelet.scrape().await.unwrap_or_else(|error| {
            eprintln!("cannot scrape the kubelet: {error:#}");
            Scrape::new()
        });
        latest.send_modify(|latest| {
            let samples = scrape.iter().filter_map(|(pod, points)| {
                Some((pod.clone(), Sample::between(latest.scrape.get(pod), points, period)?))
            });
            *latest = Latest { at, samples: samples.collect(), scrape };
        });
    }
}
