//! One collector beside its peers, and what it makes of sources that publish every 10, 15 and 60 s.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use podmonitor_tests::workload::{IDLE, container, pod};
use podmonitor_tests::{Monitor, TestNamespace, eventually};
use serde_json::json;
use test_metrics_server::{API_PATH, Script};

use crate::daemon_set::without_agent;
use crate::figure::Unit::{Bytes, Count, Millicores, Ratio};
use crate::figure::{Figure, MIB, millicores};
use crate::operator;
use crate::peers::{Prometheus, TopLoop};
use crate::process::Process;
use crate::published::Published;

/// Longer than a watch lasts, so that the cost of renewing one is counted.
const WINDOW: Duration = Duration::from_mins(5);
/// Seconds between a source's samples. The peers are set beside the first one's collector.
const PERIODS: [u16; 3] = [15, 10, 60];

pub fn measure(prometheus: &Path, image: &Path) -> Vec<Figure> {
    let _no_agent = without_agent();
    let (ns, prometheus) = (TestNamespace::new("footprint"), Prometheus::start(prometheus));
    let monitors = record(&ns);
    let top = TopLoop::start(&ns.name, &monitors[0].name);
    eventually("kubectl top has printed a sample", || top.has_recorded());
    operator::wait_for_deletions();

    let (collector, operator) = (Process::of_pod(&monitors[0].pod()), operator::in_pod());
    let processes = [collector, prometheus.process(), top.process(), operator];
    let paths =
        monitors.each_ref().map(|monitor| format!("{API_PATH}/namespaces/{}/pods/{}", ns.name, monitor.name));
    let (start, before) = (Instant::now(), processes.map(Process::cpu));
    let earlier_wakeups = collector.wakeups();
    let published = Published::during(WINDOW, &paths);
    let [cpu, prometheus_cpu, top_cpu, operator_cpu] =
        std::array::from_fn(|n| millicores(processes[n].cpu().saturating_sub(before[n]), start.elapsed()));
    let wakeups = (collector.wakeups() - earlier_wakeups) as f64 * 60.0 / start.elapsed().as_secs_f64();
    let prometheus_rss = prometheus.process().rss();

    let mut figures = vec![
        Ratio.of("collector_rss_vs_prometheus", collector.rss() / prometheus_rss).at_most(1.0 / 5.0),
        Bytes.of("collector_anonymous_bytes", collector.anonymous()).at_most(2.0 * MIB),
        Ratio.of("collector_cpu_vs_prometheus", cpu / prometheus_cpu).at_most(1.0 / 2.0),
        Ratio.of("collector_cpu_vs_kubectl_top", cpu / top_cpu).at_most(1.0 / 100.0),
        Ratio.of("operator_idle_rss_vs_prometheus", operator.rss() / prometheus_rss).at_most(1.0 / 3.0),
        // The archive is the gzipped layers and a few kilobytes of JSON.
        Bytes.of("collector_image_bytes", fs::metadata(image).unwrap().len() as f64).at_most(7e6),
        Bytes.of("collector_rss_bytes", collector.rss()),
        Bytes.of("operator_idle_rss_bytes", operator.rss()),
        Bytes.of("prometheus_rss_bytes", prometheus_rss),
        Ratio.of("collector_wakeups_per_minute", wakeups),
        Millicores.of("collector_millicores", cpu),
        Millicores.of("operator_idle_millicores", operator_cpu),
        Millicores.of("prometheus_millicores", prometheus_cpu),
        Millicores.of("kubectl_top_millicores", top_cpu),
    ];
    prometheus.assert_recorded(&ns.name);
    figures.extend(sampling(&ns, &monitors, &published));
    figures
}

/// A pod of three containers for each period, and its monitor of the same name, once all record.
fn record(ns: &TestNamespace) -> [Monitor<'_>; 3] {
    let name = |period| format!("every-{period}s");
    for period in PERIODS {
        ns.apply(&pod(&name(period), &["app", "logs", "proxy"].map(|name| container(name, IDLE))));
    }
    PERIODS.map(|period| {
        let name = name(period);
        // The period is set only once there is a sample, or the first would take two long periods.
        ns.wait_scrapes(&name, 0);
        ns.script(&name, &Script::default().period(period));
        let monitor = ns.monitor(&name, &json!({"podName": name}));
        monitor.wait_state("Recording");
        monitor
    })
}

fn sampling(ns: &TestNamespace, monitors: &[Monitor<'_>], published: &Published) -> Vec<Figure> {
    let (mut figures, mut wrong, mut samples, mut most_requests) = (Vec::new(), 0, 0, 0.0_f64);
    for (monitor, period) in monitors.iter().zip(PERIODS) {
        let arrivals = published.arrivals(&monitor.name);
        wrong += published.wrong_in(monitor, &monitor.name);
        samples += arrivals.len();
        // A collector has settled once it has had a sample of the period.
        let polls: Vec<_> = ns.served(&monitor.name).iter().map(|served| served.at).collect();
        let settled = &polls[polls.partition_point(|at| *at <= arrivals[0])..];
        let requests = rate(settled) / rate(&arrivals);
        most_requests = most_requests.max(requests);
        figures.push(Ratio.of(&format!("requests_per_sample_{period}s"), requests));
    }
    figures.extend([
        Ratio.of("requests_per_sample", most_requests).at_most(1.5),
        Count.of("samples_wrong", wrong as f64).at_most(0.0),
        Count.of("samples_published", samples as f64),
    ]);
    figures
}

/// Per second, from the first to the last. A plain count of so few would depend on where the window falls.
fn rate(times: &[Timestamp]) -> f64 {
    let steps = times.len() - 1;
    steps as f64 / times[steps].duration_since(times[0]).as_secs_f64()
}
