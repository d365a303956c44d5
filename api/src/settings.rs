//! A spec once it is validated and its defaults are filled in.

use std::time::Duration;

use jiff::tz::TimeZone;
use podmonitor_recording::{Bytes, Limits};

use crate::backup::{self, Schedule};
use crate::cron::{self, Cron};
pub use crate::invalid::Invalid;
use crate::invalid::{at_least_a_second, check_name, count};
use crate::monitor::{
    CollectorSpec, DEFAULT_KERNEL_SIZE, DEFAULT_MAX_FILE_SIZE, DEFAULT_MAX_FILES, LogFormat, PodMonitorSpec,
    ReclaimPolicy, ResourceList, StorageSpec, Template,
};
use crate::names;
use crate::scalar::Scalar;

const MAX_CONTAINERS: usize = 64;

/// A Kubernetes quantity in whole units, rounded up.
pub fn quantity(text: &str) -> Option<u64> {
    text.parse().ok().map(|Bytes(units)| units)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Empty for all.
    pub containers: Vec<String>,
    pub pace: Pace,
    pub duration: Option<Duration>,
    pub suspend: bool,
    pub log_format: LogFormat,
    pub limits: Limits,
    pub max_kernel_size: u64,
    pub storage: Storage,
    pub collector: CollectorSpec,
    pub backups: Vec<Schedule>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pace {
    EverySample,
    Interval(Duration),
    Schedule(Cron),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// The spec leaves it to the operator, which puts one of the others in its place.
    Default,
    EmptyDir,
    /// A claim that the operator makes.
    Made {
        size: Scalar,
        class: Option<String>,
        reclaim: ReclaimPolicy,
    },
    /// The user's own claim.
    Given {
        claim: String,
    },
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_template(&Template::default()).expect("the defaults are valid")
    }
}

impl Settings {
    /// Checks all that the schema checks too: an object may have been stored before a rule existed.
    pub fn new(spec: &PodMonitorSpec) -> Result<Self, Invalid> {
        check_name("spec.podName", &spec.pod_name, names::is_subdomain)?;
        if let Some(namespace) = &spec.pod_namespace {
            check_name("spec.podNamespace", namespace, names::is_label)?;
        }
        Self::from_template(&spec.template)
    }

    pub fn from_template(spec: &Template) -> Result<Self, Invalid> {
        let zone = cron::time_zone(spec.time_zone.as_deref().unwrap_or("UTC"))
            .map_err(|error| Invalid::new("spec.timeZone", error))?;
        let output = spec.output.clone().unwrap_or_default();
        let collector = spec.collector.clone().unwrap_or_default();
        check_resources(&collector)?;
        Ok(Self {
            containers: containers(spec)?,
            pace: pace(spec, &zone)?,
            duration: spec.duration.as_ref().map(|it| at_least_a_second("spec.duration", it)).transpose()?,
            suspend: spec.suspend.unwrap_or_default(),
            log_format: output.log_format.unwrap_or_default(),
            limits: Limits {
                file_size: size("maxFileSize", output.max_file_size, 1 << 10, DEFAULT_MAX_FILE_SIZE)?,
                files: count("spec.output.maxFiles", output.max_files.unwrap_or(DEFAULT_MAX_FILES))?,
            },
            max_kernel_size: size("maxKernelSize", output.max_kernel_size, 64 << 10, DEFAULT_KERNEL_SIZE)?,
            storage: spec.storage.as_ref().map_or(Ok(Storage::Default), storage)?,
            collector,
            backups: backup::schedules(spec.backups.as_deref().unwrap_or_default(), &zone)?,
        })
    }
}

fn containers(spec: &Template) -> Result<Vec<String>, Invalid> {
    let containers = spec.containers.clone().unwrap_or_default();
    if containers.len() > MAX_CONTAINERS {
        return Err(Invalid::new("spec.containers", "holds more than 64 names; leave it out to record all"));
    }
    for (index, name) in containers.iter().enumerate() {
        check_name(&format!("spec.containers[{index}]"), name, names::is_label)?;
    }
    Ok(containers)
}

fn pace(spec: &Template, zone: &TimeZone) -> Result<Pace, Invalid> {
    let (field, pace) = match (&spec.interval, &spec.schedule) {
        (None, None) => return Ok(Pace::EverySample),
        (Some(_), Some(_)) => ("spec.schedule", Err("write interval or schedule, not both".to_owned())),
        (None, Some(text)) => ("spec.schedule", Cron::parse(text, zone.clone()).map(Pace::Schedule)),
        (Some(text), None) => match at_least_a_second("spec.interval", text)? {
            interval if interval <= Duration::from_hours(24) => return Ok(Pace::Interval(interval)),
            _ => ("spec.interval", Err(format!("{text} is too long; write 24h or less, or a schedule"))),
        },
    };
    pace.map_err(|problem| Invalid::new(field, problem))
}

/// Of a field of `spec.output`, which may be from `least` to 1Gi.
fn size(field: &str, text: Option<Scalar>, least: u64, default: &str) -> Result<u64, Invalid> {
    let text = text.unwrap_or_else(|| default.into());
    quantity(&text.0).filter(|bytes| (least..=1 << 30).contains(bytes)).ok_or_else(|| {
        let problem = format!("{text} is not a size from {} to 1Gi; write {default}, say", Bytes(least));
        Invalid::new(format!("spec.output.{field}"), problem)
    })
}

fn storage(spec: &StorageSpec) -> Result<Storage, Invalid> {
    let reclaim = spec.reclaim_policy.unwrap_or_default();
    let is_bare = spec.storage_class_name.is_none() && reclaim == ReclaimPolicy::Retain;
    match (&spec.size, &spec.claim_name, spec.empty_dir) {
        (Some(size), None, None) if quantity(&size.0).is_some_and(|bytes| bytes >= 1 << 20) => {
            Ok(Storage::Made { size: size.clone(), class: spec.storage_class_name.clone(), reclaim })
        }
        (Some(size), None, None) => Err(Invalid::new(
            "spec.storage.size",
            format!("{size} is not a size of 1Mi or more; write 1Gi, say"),
        )),
        (None, Some(claim), None) if is_bare => {
            check_name("spec.storage.claimName", claim, names::is_subdomain)?;
            Ok(Storage::Given { claim: claim.clone() })
        }
        (None, None, Some(_)) if is_bare => Ok(Storage::EmptyDir),
        _ => Err(Invalid::new(
            "spec.storage",
            "write either size, for a new claim, or claimName alone, or emptyDir alone",
        )),
    }
}

fn check_resources(collector: &CollectorSpec) -> Result<(), Invalid> {
    let resources = collector.resources.clone().unwrap_or_default();
    for (side, list) in [("requests", resources.requests), ("limits", resources.limits)] {
        let ResourceList { cpu, memory, ephemeral_storage } = list.unwrap_or_default();
        for (name, value) in [("cpu", cpu), ("memory", memory), ("ephemeral-storage", ephemeral_storage)] {
            if let Some(value) = value.filter(|value| quantity(&value.0).is_none()) {
                let problem = format!("{value} is not a quantity; write one such as 100m or 32Mi");
                return Err(Invalid::new(format!("spec.collector.resources.{side}.{name}"), problem));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(mut spec: Value) -> Result<Settings, Invalid> {
        spec.as_object_mut().unwrap().entry("podName").or_insert("web".into());
        Settings::new(&serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn the_schemas_defaults_are_those_of_a_bare_spec() {
        let output =
            json!({"logFormat": "Text", "maxFileSize": DEFAULT_MAX_FILE_SIZE, "maxFiles": DEFAULT_MAX_FILES});
        assert_eq!(settings(json!({"output": output, "timeZone": "UTC"})), settings(json!({})));
        assert_eq!(settings(json!({})), Ok(Settings::default()));
    }

    #[test]
    fn days_are_durations() {
        let settings = settings(json!({"interval": "1d", "duration": "7d"})).unwrap();
        assert_eq!(settings.pace, Pace::Interval(Duration::from_hours(24)));
        assert_eq!(settings.duration, Some(Duration::from_hours(168)));
    }

    #[test]
    fn a_bad_spec_names_its_field_and_the_remedy() {
        for (spec, field, remedy) in [
            (json!({"podName": "Web/1"}), "podName", "lower-case"),
            (json!({"containers": ["app", ""]}), "containers[1]", "lower-case"),
            (json!({"containers": vec!["a"; 65]}), "containers", "leave it out"),
            (json!({"interval": 15}), "interval", "such as 30s"),
            (json!({"interval": "0s"}), "interval", "1s or more"),
            (json!({"interval": "2d"}), "interval", "24h or less"),
            (json!({"interval": "5s", "schedule": "@daily"}), "schedule", "not both"),
            (json!({"schedule": "often"}), "schedule", "five fields"),
            (json!({"timeZone": "Taipei"}), "timeZone", "Asia/Taipei"),
            (json!({"duration": "0d"}), "duration", "1s or more"),
            (json!({"output": {"maxFileSize": "2048Mi"}}), "output.maxFileSize", "16Mi"),
            (
                json!({"output": {"maxKernelSize": "1Ki"}}),
                "output.maxKernelSize",
                "from 64Ki to 1Gi; write 32Mi",
            ),
            (json!({"output": {"maxFiles": -1}}), "output.maxFiles", "1 to 1000"),
            (json!({"storage": {}}), "storage", "either size"),
            (json!({"storage": {"claimName": "c", "reclaimPolicy": "Delete"}}), "storage", "claimName alone"),
            (json!({"storage": {"size": "1Mi", "emptyDir": {}}}), "storage", "emptyDir alone"),
            (
                json!({"collector": {"resources": {"limits": {"cpu": "x"}}}}),
                "collector.resources.limits.cpu",
                "100m",
            ),
        ] {
            let invalid = settings(spec).unwrap_err();
            assert_eq!(invalid.field, format!("spec.{field}"));
            assert!(invalid.problem.contains(remedy), "{invalid}");
        }
    }
}
