//! The collectors' new lines. They are only for show, so a failure to get them ends nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::{self, BoxStream, SelectAll};
use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::LogParams;
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::READY;
use podmonitor_api::names::COLLECTOR_CONTAINER;

const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Logs {
    pub lines: SelectAll<BoxStream<'static, String>>,
    collectors: BTreeSet<String>,
}

impl Logs {
    /// Adds the monitor's collector, once that runs.
    pub fn follow(&mut self, pods: &Api<Pod>, monitor: &StoredMonitor) {
        let collector = monitor.status.collector_pod.clone().filter(|_| monitor.status.is(READY));
        let Some(collector) = collector.filter(|it| self.collectors.insert(it.clone())) else { return };
        let container = Some(COLLECTOR_CONTAINER.to_owned());
        let params = LogParams { container, follow: true, tail_lines: Some(0), ..LogParams::default() };
        let pods = pods.clone();
        let attempts = stream::iter([Duration::ZERO]).chain(stream::repeat(RETRY)).filter_map(move |pause| {
            let (pods, collector, params) = (pods.clone(), collector.clone(), params.clone());
            async move {
                tokio::time::sleep(pause).await;
                pods.log_stream(&collector, &params).await.ok()
            }
        });
        let lines = attempts.flat_map(|log| log.lines().scan((), |(), line| std::future::ready(line.ok())));
        self.lines.push(lines.boxed());
    }
}
