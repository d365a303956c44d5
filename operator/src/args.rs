//! The command line. What decides which code a collector pod runs is here, and never in a monitor's spec.

use std::net::SocketAddr;
use std::time::Duration;

use kube::api::GroupVersionKind;

use podmonitor_api::settings::Settings;
use podmonitor_api::{CollectorSpec, Scalar, StorageSpec, Template, duration, names};
use podmonitor_client::Connection;
use podmonitor_client::logging::LogFlags;

use crate::incidents::Bounds;
use crate::kinds::parse_kind;

/// Keeps a collector pod running for each PodMonitor.
#[derive(Debug, clap::Parser)]
#[command(name = "pm-operator", version)]
pub enum Command {
    /// Run the controllers
    Run(Box<Options>),
    /// Print the custom resource definitions, as a JSON array
    Crds,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub connection: Connection,

    /// The operator's namespace. It holds the Lease, and its monitors may record pods of other namespaces
    #[arg(long, env = "PODMONITOR_NAMESPACE", default_value = names::SYSTEM_NAMESPACE)]
    pub namespace: String,

    /// This replica's name in the Lease. No other running replica may have it [default: a random one]
    #[arg(long, env = "PODMONITOR_IDENTITY", value_name = "NAME")]
    pub identity: Option<String>,

    /// How many objects of a kind are reconciled at once
    #[arg(long, env = "PODMONITOR_CONCURRENCY", value_name = "COUNT", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,

    /// More kinds whose objects get a set when labelled lsalab.nthu/monitor=true. Their CRDs may come later
    #[arg(long = "watch-kind", env = "PODMONITOR_WATCH_KINDS", value_name = "GROUP/VERSION/KIND", value_delimiter = ',', value_parser = parse_kind)]
    pub kinds: Vec<GroupVersionKind>,

    /// Where to serve /healthz, /readyz and /metrics, such as 0.0.0.0:8080 [default: nowhere]
    #[arg(long, env = "PODMONITOR_LISTEN", value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,

    #[command(flatten)]
    pub log: LogFlags,

    #[command(flatten, next_help_heading = "Collectors")]
    pub collectors: Collectors,

    #[command(flatten, next_help_heading = "Incidents")]
    pub incidents: Bounds,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Collectors {
    /// The collectors' image. Running collectors are moved to it in place, a few at a time
    #[arg(long = "collector-image", env = "PODMONITOR_COLLECTOR_IMAGE", default_value = names::COLLECTOR_IMAGE)]
    pub image: String,

    /// How long a collector has to report from a new image before the old one is put back
    #[arg(long, env = "PODMONITOR_UPGRADE_TIMEOUT", value_name = "DURATION", default_value = "2m", value_parser = duration::parse)]
    pub upgrade_timeout: Duration,

    /// Secrets to pull that image with. Each namespace with monitors needs its own copy
    #[arg(
        long = "collector-pull-secrets",
        env = "PODMONITOR_COLLECTOR_PULL_SECRETS",
        value_name = "NAMES",
        value_delimiter = ','
    )]
    pub pull_secrets: Vec<String>,

    /// Defaults for spec.collector, as JSON, such as {"nodeSelector": {"pool": "tools"}}
    #[arg(long = "collector-defaults", env = "PODMONITOR_COLLECTOR_DEFAULTS", value_name = "JSON", default_value = "{}", value_parser = defaults)]
    pub defaults: CollectorSpec,

    /// More labels for new collector pods, as a JSON object
    #[arg(long = "collector-labels", env = "PODMONITOR_COLLECTOR_LABELS", value_name = "JSON", default_value = "{}", value_parser = pairs)]
    pub labels: Pairs,

    /// More annotations for new collector pods, as a JSON object
    #[arg(long = "collector-annotations", env = "PODMONITOR_COLLECTOR_ANNOTATIONS", value_name = "JSON", default_value = "{}", value_parser = pairs)]
    pub annotations: Pairs,

    /// Give each new monitor that has no spec.storage a claim of this size, which outlives the monitor [default: one of 1Gi, which does not]
    #[arg(long, env = "PODMONITOR_DEFAULT_STORAGE_SIZE", value_name = "SIZE", value_parser = storage_size)]
    pub default_storage_size: Option<Scalar>,
}

pub type Pairs = std::collections::BTreeMap<String, String>;

fn pairs(text: &str) -> Result<Pairs, String> {
    serde_json::from_str(text)
        .map_err(|error| format!(r#"{error}; write an object such as {{"team": "sre"}}"#))
}

fn defaults(text: &str) -> Result<CollectorSpec, String> {
    let collector = serde_json::from_str(text)
        .map_err(|error| format!("{error}; see `kubectl explain pm.spec.collector`"))?;
    validated(&Template { collector: Some(collector), ..Template::default() })
        .map(|settings| settings.collector)
}

fn storage_size(text: &str) -> Result<Scalar, String> {
    let storage = StorageSpec { size: Some(text.into()), ..StorageSpec::default() };
    validated(&Template { storage: Some(storage), ..Template::default() }).map(|_| text.into())
}

fn validated(template: &Template) -> Result<Settings, String> {
    Settings::from_template(template).map_err(|invalid| invalid.problem)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_has_help_and_a_variable() {
        for flag in Command::command().find_subcommand("run").unwrap().get_arguments() {
            assert!(flag.get_help().is_some() && flag.get_env().is_some(), "{}", flag.get_id());
        }
    }
}
