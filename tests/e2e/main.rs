//! End-to-end tests that can share a cluster, each in a namespace of its own.

mod admission;
mod advise;
mod backups;
mod causes;
mod collector_process;
mod connection;
mod gate;
mod incident_guards;
mod incidents;
mod lifecycle;
mod metrics_faults;
mod naming;
mod plugin;
mod plugin_sets;
mod policy;
mod recording;
mod repair;
mod rights;
mod sets;
mod settings;
mod storage;
mod telemetry;
mod validation;
mod volume_faults;
mod webhooks;
mod why;
