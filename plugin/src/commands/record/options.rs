//! The flags of `record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podmonitor_api::set::{PodMonitorSetSpec, TargetRef};
use podmonitor_api::settings::Settings;
use podmonitor_api::{EmptyDir, Scalar, StorageSpec, Template, duration, names};
use podmonitor_recording::ObjectName;

use crate::args::source::Source;
use crate::args::subject::{self, Subject};
use crate::commands::report::ReportOptions;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A pod, or deployment/NAME, statefulset/NAME, daemonset/NAME, job/NAME or cronjob/NAME
    #[arg(value_name = "POD|KIND/NAME", value_parser = subject::parse, required_unless_present = "selector")]
    pub subject: Option<Subject>,

    /// Record the pods with these labels, such as app=web
    #[arg(short = 'l', long, value_parser = subject::selector, conflicts_with = "subject")]
    pub selector: Option<LabelSelector>,

    /// The most pods whose recordings a set holds [default: 50]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..=1000))]
    pub max_monitors: Option<i32>,

    /// The name of the monitor or the set [default: the pod's, the workload's, or the labels' values]
    #[arg(long, value_parser = subject::name)]
    pub name: Option<String>,

    /// Finish this long after the first sample, such as 10m or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse)]
    pub duration: Option<Duration>,

    /// The size of a PersistentVolumeClaim that outlives the monitor, such as 1Gi, or emptyDir [default: a claim
    /// that is deleted with the monitor; with --wait, emptyDir]
    #[arg(long, value_name = "SIZE")]
    pub storage: Option<String>,

    /// Record from this machine into this folder, with no CRD and no operator
    #[arg(long, value_name = "DIR", conflicts_with_all = ["name", "storage", "max_monitors"])]
    pub local: Option<PathBuf>,

    /// First remove the earlier run: its monitor or set with their volumes, or its files in the --local folder
    #[arg(long)]
    pub replace: bool,

    /// Show live usage until the pod or the Job ends, then the report
    #[arg(long)]
    pub wait: bool,

    /// Give up after this long, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub timeout: Option<Duration>,

    #[command(flatten)]
    pub report: ReportOptions,
}

impl Options {
    /// The name of the monitor or the set.
    pub fn object_name(&self) -> Result<String> {
        let name = self.name.clone().or_else(|| match &self.subject {
            Some(Subject::Pod(name) | Subject::Workload(ObjectName { name, .. })) => Some(name.clone()),
            None => subject::name_for(self.selector.as_ref()?),
        });
        name.context("no name for the set follows from this selector; give one with --name")
    }

    pub fn destination(&self) -> Result<Source> {
        match (&self.local, &self.subject) {
            (Some(folder), _) => Ok(Source::Disk(folder.clone())),
            (None, Some(Subject::Pod(_))) => self.object_name().map(Source::Monitor),
            (None, _) => self.object_name().map(Source::Set),
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::from_template(&self.template()).map_err(|invalid| {
            let flag = if invalid.field == "spec.duration" { "--for" } else { "--storage" };
            anyhow!("{flag}: {}", invalid.problem)
        })
    }

    pub fn set_spec(&self) -> PodMonitorSetSpec {
        let workload = if let Some(Subject::Workload(it)) = &self.subject { Some(it) } else { None };
        PodMonitorSetSpec {
            selector: self.selector.clone(),
            target_ref: workload.and_then(|it| {
                Some(TargetRef {
                    api_version: it.template_version()?.into(),
                    kind: it.kind.clone(),
                    name: it.name.clone(),
                })
            }),
            template: Some(self.template()),
            max_monitors: self.max_monitors,
            keep_deleted_for: None,
        }
    }

    pub fn template(&self) -> Template {
        // A claim is slower to start, and the verdict of --wait says so if anything was lost.
        let storage = self.storage.as_deref().or(self.wait.then_some(names::EMPTY_DIR));
        Template {
            duration: self.duration.map(|length| Scalar(duration::format(length))),
            storage: storage.map(|storage| match storage {
                names::EMPTY_DIR => StorageSpec { empty_dir: Some(EmptyDir {}), ..StorageSpec::default() },
                size => StorageSpec { size: Some(size.into()), ..StorageSpec::default() },
            }),
            ..Template::default()
        }
    }
}
