//! The command line. An upgrade changes a collector pod's image and nothing else, so what the operator passes
//! must mean the same to every later release.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use podmonitor_api::settings::Settings;
use podmonitor_api::{LogFormat, OutputSpec, PodMonitorSpec, Scalar, Template, duration};
use podmonitor_client::Connection;
use podmonitor_recording::Bytes;

/// The kubelet keeps up to five files of 10 MiB of a container's log, and counts them against the same limit.
const LOG_ROOM: u64 = 64 << 20;

/// Records the CPU and memory of every container of one pod, from metrics.k8s.io.
#[derive(Debug, clap::Parser)]
#[command(name = "pm-collector", version, after_help = "Example:\n  pm-collector --pod web --data-dir ./web")]
pub struct Args {
    /// The pod to record. It need not exist yet
    #[arg(long, env = "PODMONITOR_POD")]
    pub pod: String,

    /// The pod's namespace [default: the context's]
    #[arg(long, short, env = "PODMONITOR_NAMESPACE")]
    pub namespace: Option<String>,

    /// The folder of the recording. An existing recording is continued
    #[arg(long, env = "PODMONITOR_DATA_DIR", value_name = "DIR")]
    pub data_dir: PathBuf,

    #[command(flatten)]
    pub connection: Connection,

    /// How much to log on stderr: error, warn, info or debug
    #[arg(long, env = "PODMONITOR_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// Exit with an error when the main loop is stuck for this long, such as on a hung volume
    #[arg(long, env = "PODMONITOR_STUCK_AFTER", value_name = "DURATION", default_value = "2m", value_parser = limit)]
    pub stuck_after: Duration,

    #[command(flatten, next_help_heading = "Settings, as in a PodMonitor's spec")]
    pub standalone: Standalone,

    /// The PodMonitor, in the collector's own namespace, that holds the settings and takes the status
    #[arg(long, env = "PODMONITOR_MONITOR", value_name = "NAME", conflicts_with = "Standalone", help_heading = OPERATOR)]
    pub monitor: Option<String>,

    /// Its UID, which tells it from a later monitor of the same name
    #[arg(long, env = "PODMONITOR_MONITOR_UID", value_name = "UID", requires = "monitor", help_heading = OPERATOR)]
    pub monitor_uid: Option<String>,

    /// The UID of the collector's own pod
    #[arg(long, env = "PODMONITOR_POD_UID", value_name = "UID", default_value = "none", help_heading = OPERATOR)]
    pub pod_uid: String,

    /// The pod's limit on ephemeral storage, if the recording counts against it
    #[arg(long, env = "PODMONITOR_EPHEMERAL_LIMIT", value_name = "SIZE", help_heading = OPERATOR)]
    ephemeral_limit: Option<Bytes>,
}

const OPERATOR: &str = "Set by the operator";

#[derive(Debug, clap::Args)]
pub struct Standalone {
    /// The containers to record [default: all]
    #[arg(long, short, env = "PODMONITOR_CONTAINERS", value_name = "NAMES", value_delimiter = ',')]
    containers: Option<Vec<String>>,

    /// The time between samples [default: every sample]
    #[arg(long, env = "PODMONITOR_INTERVAL", value_name = "DURATION")]
    interval: Option<String>,

    /// When to take a sample, in place of --interval
    #[arg(long, env = "PODMONITOR_SCHEDULE", value_name = "CRON")]
    schedule: Option<String>,

    /// The time zone of --schedule [default: UTC]
    #[arg(long, env = "PODMONITOR_TIME_ZONE", value_name = "ZONE")]
    time_zone: Option<String>,

    /// Exit this long after the first sample [default: at SIGINT or SIGTERM]
    #[arg(long, env = "PODMONITOR_DURATION")]
    duration: Option<String>,

    /// The format of stdout and stderr: Text, JSON or CSV [default: Text]
    #[arg(long, env = "PODMONITOR_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,

    /// The size at which usage.log is closed and a new one begun [default: 16Mi]
    #[arg(long, env = "PODMONITOR_MAX_FILE_SIZE", value_name = "SIZE")]
    max_file_size: Option<String>,

    /// How many usage files are kept [default: 8]
    #[arg(long, env = "PODMONITOR_MAX_FILES", value_name = "COUNT")]
    max_files: Option<i32>,
}

impl Args {
    /// The settings of a collector that has no monitor.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let own = &self.standalone;
        let template = Template {
            containers: own.containers.clone(),
            interval: own.interval.clone().map(Scalar),
            schedule: own.schedule.clone(),
            time_zone: own.time_zone.clone(),
            duration: own.duration.clone().map(Scalar),
            output: Some(OutputSpec {
                log_format: own.log_format,
                max_file_size: own.max_file_size.clone().map(Scalar),
                max_files: own.max_files,
                max_kernel_size: None,
            }),
            ..Template::default()
        };
        let spec =
            PodMonitorSpec { pod_name: self.pod.clone(), pod_namespace: self.namespace.clone(), template };
        Settings::new(&spec).map_err(|invalid| anyhow!("{}: {}", flag(&invalid.field), invalid.problem))
    }

    /// What is left of the ephemeral-storage limit for the recording.
    pub fn space(&self) -> Option<Bytes> {
        self.ephemeral_limit.map(|Bytes(limit)| Bytes(limit - LOG_ROOM.min(limit / 2)))
    }
}

/// The flag that stands for a field of the spec.
fn flag(field: &str) -> String {
    let name = match field.rsplit('.').next().unwrap_or(field) {
        "podName" => "pod",
        "podNamespace" => "namespace",
        other => other.split('[').next().unwrap_or(other),
    };
    let kebab = name.chars().flat_map(|c| [c.is_uppercase().then_some('-'), Some(c.to_ascii_lowercase())]);
    "--".chars().chain(kebab.flatten()).collect()
}

fn limit(text: &str) -> Result<Duration, String> {
    match duration::parse(text).map_err(|error| error.to_string())? {
        limit if limit >= Duration::from_secs(30) => Ok(limit),
        _ => Err("the main loop may wait for 20s when it is idle; write 30s or more".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;

    fn args(more: &[&str]) -> Args {
        Args::parse_from([&["pm-collector", "--pod", "web", "--data-dir", "d"], more].concat())
    }

    #[test]
    fn every_flag_has_help_and_a_variable() {
        for flag in Args::command().get_arguments() {
            assert!(flag.get_help().is_some() && flag.get_env().is_some(), "{}", flag.get_id());
        }
    }

    #[test]
    fn a_bad_setting_is_named_by_its_flag() {
        for flag in ["--max-file-size", "--time-zone", "--namespace", "--containers"] {
            let error = args(&[flag, "No/pe"]).settings().unwrap_err().to_string();
            assert!(error.starts_with(&format!("{flag}: ")), "{error}");
        }
    }

    #[test]
    fn the_container_log_has_its_share_of_the_limit() {
        let space = |limit| args(&["--ephemeral-limit", limit]).space().unwrap().to_string();
        assert_eq!([space("1Gi"), space("20Mi")], ["960Mi", "10Mi"]);
    }
}
