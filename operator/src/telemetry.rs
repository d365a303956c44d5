//! What the operator tells of itself: its metrics, and whether it is ready.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::runtime::reflector::Store;
use podmonitor_api::{State, StoredMonitor, incident};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

use crate::incidents::IncidentMeta;
use crate::metadata::Metadata;

pub struct Telemetry {
    reconciles: IntCounterVec,
    errors: IntCounterVec,
    durations: HistogramVec,
    pub leader: IntGauge,
    /// It has seen another replica lead. A standby has no caches, and must not hold up a rolling update.
    pub is_standby: AtomicBool,
    /// Set once the caches are synced.
    pub monitors: OnceLock<Store<StoredMonitor>>,
    pub incidents: OnceLock<Store<IncidentMeta>>,
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Self> {
        let counter = |name: &str, help: &str| IntCounterVec::new(Opts::new(name, help), &["controller"]);
        let durations =
            HistogramOpts::new("podmonitor_reconcile_duration_seconds", "How long a reconcile took.");
        Ok(Self {
            reconciles: counter("podmonitor_reconciles_total", "Reconciles.")?,
            errors: counter(
                "podmonitor_reconcile_errors_total",
                "Reconciles that failed, and are tried again.",
            )?,
            durations: HistogramVec::new(
                durations.buckets(vec![0.001, 0.01, 0.1, 1.0, 10.0]),
                &["controller"],
            )?,
            leader: IntGauge::new("podmonitor_leader", "1 while this replica holds the Lease.")?,
            is_standby: AtomicBool::new(false),
            monitors: OnceLock::new(),
            incidents: OnceLock::new(),
        })
    }

    pub fn is_ready(&self) -> bool {
        if self.leader.get() == 1 {
            self.monitors.get().is_some()
        } else {
            self.is_standby.load(Ordering::Relaxed)
        }
    }

    pub async fn time<T, E>(
        &self,
        controller: &str,
        reconcile: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let _timer = self.durations.with_label_values(&[controller]).start_timer();
        let outcome = reconcile.await;
        self.reconciles.with_label_values(&[controller]).inc();
        self.errors.with_label_values(&[controller]).inc_by(outcome.is_err().into());
        outcome
    }

    /// What is about monitors is counted from the cache now, so a deleted monitor leaves no series behind.
    pub fn render(&self) -> prometheus::Result<String> {
        let states =
            IntGaugeVec::new(Opts::new("podmonitor_monitors", "Monitors, by STATE."), &["state", "ready"])?;
        let help = "When the schedule last succeeded, or 0 if it never has.";
        let backups = Opts::new("podmonitor_backup_last_success_timestamp_seconds", help);
        let backups = IntGaugeVec::new(backups, &["monitor_namespace", "monitor", "schedule"])?;
        for monitor in self.monitors.get().map(Store::state).unwrap_or_default() {
            let state = monitor.status.state().unwrap_or(State::Starting);
            states.with_label_values(&[state.to_string(), state.is_ready().to_string()]).inc();
            for schedule in monitor.spec.iter().flat_map(|spec| spec.template.backups.iter().flatten()) {
                let time =
                    monitor.status.last_backup_times.get(&schedule.name).map_or(0, |time| time.0.as_second());
                backups.with_label_values(&[monitor.namespace(), monitor.name(), &schedule.name]).set(time);
            }
        }
        let [incidents, last_incidents] = self.incident_metrics()?;
        let all: [Box<dyn Collector>; 8] = [
            Box::new(incidents),
            Box::new(last_incidents),
            Box::new(self.reconciles.clone()),
            Box::new(self.errors.clone()),
            Box::new(self.durations.clone()),
            Box::new(self.leader.clone()),
            Box::new(states),
            Box::new(backups),
        ];
        let registry = Registry::new();
        all.into_iter().try_for_each(|metric| registry.register(metric))?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }

    /// Pruning holds the count level in a crash loop, so it is the time of the newest that shows a new incident.
    fn incident_metrics(&self) -> prometheus::Result<[IntGaugeVec; 2]> {
        let gauge = |name: &str, help: &str| {
            IntGaugeVec::new(Opts::new(name, help), &["namespace", "workload", "cause"])
        };
        let counts = gauge("podmonitor_incidents", "The PodIncidents that the cluster holds.")?;
        let times = gauge("podmonitor_last_incident_timestamp_seconds", "When the newest of them was made.")?;
        for it in self.incidents.get().map(Store::state).unwrap_or_default() {
            let [kind, name, _] = incident::workload_container(&it.metadata);
            let labels = [
                it.metadata.namespace.as_deref().unwrap_or_default(),
                &format!("{}/{name}", kind.to_lowercase()),
                incident::label(&it.metadata, incident::CAUSE_LABEL),
            ];
            counts.with_label_values(&labels).inc();
            let time = times.with_label_values(&labels);
            time.set(time.get().max(it.created().as_second()));
        }
        Ok([counts, times])
    }
}
