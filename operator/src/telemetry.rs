//! What the operator tells of itself: its metrics, and whether it is ready.

use std::sync::atomic::AtomicBool;

use podmonitor_api::{State, incident};
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    register_int_gauge_vec_with_registry as register_gauge,
};

use crate::caches::Caches;
use crate::metadata::Metadata;

pub struct Telemetry {
    reconciles: IntCounterVec,
    errors: IntCounterVec,
    durations: HistogramVec,
    pub leader: IntGauge,
    /// A leader is once its caches are synced. A standby has none, and must not hold up a rolling update, so it is once
    /// it has seen another replica lead.
    pub is_ready: AtomicBool,
}

impl Telemetry {
    pub fn new() -> prometheus::Result<Self> {
        let counter = |name: &str, help: &str| IntCounterVec::new(Opts::new(name, help), &["controller"]);
        let failed = "Reconciles that failed, and are tried again.";
        let durations =
            HistogramOpts::new("podmonitor_reconcile_duration_seconds", "How long a reconcile took.")
                .buckets(vec![0.001, 0.01, 0.1, 1.0, 10.0]);
        Ok(Self {
            reconciles: counter("podmonitor_reconciles_total", "Reconciles.")?,
            errors: counter("podmonitor_reconcile_errors_total", failed)?,
            durations: HistogramVec::new(durations, &["controller"])?,
            leader: IntGauge::new("podmonitor_leader", "1 while this replica holds the Lease.")?,
            is_ready: AtomicBool::new(false),
        })
    }

    pub async fn time<T, E>(&self, name: &str, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let _timer = self.durations.with_label_values(&[name]).start_timer();
        let outcome = work.await;
        self.reconciles.with_label_values(&[name]).inc();
        self.errors.with_label_values(&[name]).inc_by(outcome.is_err().into());
        outcome
    }

    /// What is about objects is counted from the caches now, so a deleted one leaves no series behind.
    pub fn render(&self, caches: &Caches) -> prometheus::Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.reconciles.clone()))?;
        registry.register(Box::new(self.errors.clone()))?;
        registry.register(Box::new(self.durations.clone()))?;
        registry.register(Box::new(self.leader.clone()))?;
        count_monitors(caches, &registry)?;
        count_incidents(caches, &registry)?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}

fn count_monitors(caches: &Caches, registry: &Registry) -> prometheus::Result<()> {
    let states =
        register_gauge!("podmonitor_monitors", "Monitors, by STATE.", &["state", "ready"], registry)?;
    let help = "When the schedule last succeeded, or 0 if it never has.";
    let labels = ["monitor_namespace", "monitor", "schedule"];
    let backups =
        register_gauge!("podmonitor_backup_last_success_timestamp_seconds", help, &labels, registry)?;
    for monitor in caches.monitors.state() {
        let state = monitor.status.state().unwrap_or(State::Starting);
        states.with_label_values(&[state.to_string(), state.is_ready().to_string()]).inc();
        for schedule in monitor.spec.iter().flat_map(|spec| spec.template.backups.iter().flatten()) {
            let time = monitor.status.last_backup_times.get(&schedule.name).map_or(0, |it| it.0.as_second());
            backups.with_label_values(&[monitor.namespace(), monitor.name(), &schedule.name]).set(time);
        }
    }
    Ok(())
}

/// Pruning holds the count level in a crash loop, so it is the time of the newest that shows a new incident.
fn count_incidents(caches: &Caches, registry: &Registry) -> prometheus::Result<()> {
    let gauge = |name, help| register_gauge!(name, help, &["namespace", "workload", "cause"], registry);
    let counts = gauge("podmonitor_incidents", "The PodIncidents that the cluster holds.")?;
    let times = gauge("podmonitor_last_incident_timestamp_seconds", "When the newest of them was made.")?;
    for it in caches.incidents.state() {
        let [kind, name, _] = incident::workload_container(&it.metadata);
        let workload = format!("{}/{name}", kind.to_lowercase());
        let labels = [it.namespace_name(), &workload, it.label(incident::CAUSE_LABEL).unwrap_or_default()];
        counts.with_label_values(&labels).inc();
        let time = times.with_label_values(&labels);
        time.set(time.get().max(it.created().as_second()));
    }
    Ok(())
}
