//! Reads the kubelet's `/metrics/resource`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

/// As metrics-server's `--kubelet-request-timeout`.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodName {
    pub namespace: String,
    pub name: String,
}

impl PodName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

/// A container's counters at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    pub started: Timestamp,
    pub time: Timestamp,
    pub cpu_used: Duration,
    pub memory_bytes: u64,
}

/// A pod's points, by container.
pub type Points = BTreeMap<String, Point>;
pub type Scrape = BTreeMap<PodName, Points>;

#[derive(Clone)]
pub struct Kubelet {
    pub client: kube::Client,
    /// The least time between two scrapes.
    pub rest: Duration,
}

impl Kubelet {
    pub async fn scrape(&self) -> Result<Scrape> {
        let request = http::Request::get("/metrics/resource").body(Vec::new())?;
        let text =
            tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await.context("no answer")??;
        Ok(parse(&text))
    }
}

fn parse(text: &str) -> Scrape {
    let mut scrape = Scrape::new();
    for line in text.lines() {
        read_line(line, &mut scrape);
    }
    // metrics-server takes a zero for a reading that failed, and drops the whole pod.
    scrape
        .retain(|_, points| points.values().all(|point| !point.cpu_used.is_zero() && point.memory_bytes > 0));
    scrape
}

/// Reads `container_METRIC{container="…",namespace="…",pod="…"} VALUE [MILLISECONDS]`.
/// Kubernetes names hold no quote, comma or brace, so there is nothing to unescape.
fn read_line(line: &str, scrape: &mut Scrape) -> Option<()> {
    let (metric, rest) = line.strip_prefix("container_")?.split_once('{')?;
    let (labels, rest) = rest.split_once("} ")?;
    let label = |name: &str| {
        labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'))
    };
    let mut fields = rest.split(' ');
    let value: f64 = fields.next()?.parse().ok()?;
    let points = scrape.entry(PodName::new(label("namespace")?, label("pod")?)).or_default();
    let point = points.entry(label("container")?.to_owned()).or_default();
    match metric {
        "cpu_usage_seconds_total" => {
            point.time = Timestamp::from_millisecond(fields.next()?.parse().ok()?).ok()?;
            point.cpu_used = Duration::try_from_secs_f64(value).ok()?;
        }
        #[expect(
            clippy::cast_possible_truncation,
            clippy::cast_sign_loss,
            reason = "a count, sent as a float"
        )]
        "memory_working_set_bytes" => point.memory_bytes = value as u64,
        "start_time_seconds" => {
            point.started = Timestamp::from_duration(SignedDuration::try_from_secs_f64(value).ok()?).ok()?;
        }
        _ => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WEB: &str = r#"# TYPE container_cpu_usage_seconds_total counter
container_cpu_usage_seconds_total{container="app",namespace="shop",pod="web"} 1.25 1700000010500
container_memory_working_set_bytes{container="app",namespace="shop",pod="web"} 5.0331648e+07 1700000010500
container_start_time_seconds{container="app",namespace="shop",pod="web"} 1.70000000025e+09
pod_cpu_usage_seconds_total{namespace="shop",pod="web"} 9 1700000010500
"#;

    #[test]
    fn three_series_make_a_point() {
        let point = Point {
            started: Timestamp::from_millisecond(1_700_000_000_250).unwrap(),
            time: Timestamp::from_millisecond(1_700_000_010_500).unwrap(),
            cpu_used: Duration::from_millis(1250),
            memory_bytes: 48 << 20,
        };
        assert_eq!(parse(WEB), [(PodName::new("shop", "web"), [("app".to_owned(), point)].into())].into());
    }

    #[test]
    fn a_container_without_a_reading_drops_its_pod() {
        let broken = r#"container_cpu_usage_seconds_total{container="b",namespace="shop",pod="web"} NaN 1"#;
        assert_eq!(parse(&format!("{WEB}{broken}")), Scrape::new());
    }
}
