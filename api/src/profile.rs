//! UsageProfile. The doc comments are what `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "several printer columns have the same type")]

use std::cmp::Reverse;

use jiff::civil::Date;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{CustomResource, KubeSchema, Resource};
use podmonitor_recording::ObjectName;
use podmonitor_recording::profile::Unknown;
pub use podmonitor_recording::profile::{ContainerProfile, Day, Histogram, KEPT_DAYS};
use serde::{Deserialize, Serialize};

use crate::invalid::Invalid;
use crate::names::{is_subdomain, label_value};
use crate::stored::{missing_spec, spec_or_invalid};

/// These two let the operator expire profiles by their metadata alone.
pub const LAST_WRITE_ANNOTATION: &str = "lsalab.nthu/last-write";
pub const SINGLE_RUN_LABEL: &str = "lsalab.nthu/single-run";

pub const MOST_IN_NAMESPACE: usize = 1000;
pub const REMEMBERED_WRITES: usize = 32;
const MOST_CONTAINERS: usize = 64;

/// What a workload has used in the last 14 days. The node agents write it, and `kubectl pm advise` reads it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "lsalab.nthu",
    version = "v1",
    kind = "UsageProfile",
    shortname = "pmp",
    namespaced,
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.workload.kind"),
    printcolumn(name = "Workload", type_ = "string", json_path = ".spec.workload.name"),
    printcolumn(name = "Seen", type_ = "string", json_path = ".spec.seen"),
    printcolumn(name = "Peak CPU", type_ = "string", json_path = ".spec.peakCPU"),
    printcolumn(name = "Peak memory", type_ = "string", json_path = ".spec.peakMemory"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    doc = "What a workload has used in the last 14 days. The node agents write it, and `kubectl pm advise` reads it."
)]
#[serde(rename_all = "camelCase")]
pub struct UsageProfileSpec {
    /// The pods' controller, followed through a ReplicaSet or a Job. A pod without a controller is its own workload.
    pub workload: ObjectName,
    /// For how long it was seen, for people.
    #[serde(default)]
    #[schemars(length(max = 24))]
    pub seen: String,
    /// The highest mean over 15 s of any container, for people.
    #[serde(default, rename = "peakCPU")]
    #[schemars(length(max = 24))]
    pub peak_cpu: String,
    /// The most memory that any container needed, for people.
    #[serde(default)]
    #[schemars(length(max = 24))]
    pub peak_memory: String,
    /// The containers of its pods.
    #[schemars(length(max = MOST_CONTAINERS))]
    pub containers: Vec<ContainerProfile>,
    /// How many parts have been merged in.
    #[serde(default)]
    pub writes: u64,
    /// A random number for each of the newest parts. By it an agent that got no reply sees whether its part arrived.
    #[serde(default)]
    #[schemars(length(max = REMEMBERED_WRITES))]
    pub recent_writes: Vec<u32>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
}

impl UsageProfileSpec {
    /// Merges a container's part in, and keeps the profile within its days and its size.
    pub fn merge(&mut self, part: &ContainerProfile, today: Date) {
        match self.containers.iter_mut().find(|known| known.name == part.name) {
            Some(known) => known.merge(part),
            None => self.containers.push(part.clone()),
        }
        self.containers.retain_mut(|container| {
            container.trim(today);
            !container.days.is_empty()
        });
        self.containers.sort_by_key(|container| Reverse(container.last_seen));
        self.containers.truncate(MOST_CONTAINERS);
        self.containers.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

/// A profile as a cluster holds it. It always deserializes, so that a damaged one hides no other.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = UsageProfile)]
pub struct StoredProfile {
    #[serde(default)]
    pub metadata: ObjectMeta,
    #[serde(default = "missing_spec", deserialize_with = "spec_or_invalid")]
    pub spec: Result<UsageProfileSpec, Invalid>,
}

/// Such as `deployment-web`.
pub fn name_for(workload: &ObjectName) -> String {
    let plain = format!("{}-{}", workload.kind.to_lowercase(), workload.name);
    if is_subdomain(&plain) {
        return plain;
    }
    // The name of a label's value ends in a hash of all of it.
    label_value(&format!("{plain}/")).to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;
    use podmonitor_recording::program::{Program, Runtime};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_month_of_the_widest_histograms_and_every_kill_is_fourteen_days_within_eight_kibibytes() {
        let workload = ObjectName { kind: "StatefulSet".into(), name: "n".repeat(253) };
        let mut profile = UsageProfileSpec {
            workload,
            recent_writes: vec![u32::MAX; REMEMBERED_WRITES],
            ..Default::default()
        };
        let (most, kills) =
            (Some(1 << 40), ["Leak", "Spike", "TooSmallAtStart", "Tmpfs", "OutOfMemory", "ChildKilled"]);
        for today in date(2026, 1, 1).series(1.day()).take(30) {
            let mut day = Day {
                date: today,
                hours: 0xff_ffff,
                seconds: 86_400_000,
                periods: 1 << 30,
                peak: most,
                mark: most,
                mapped: most,
                peaks: "1048576 ".repeat(24).try_into().unwrap(),
                ..Day::default()
            };
            day.kills = kills.map(|cause| (cause.to_owned(), 1 << 40)).into();
            (0..200).for_each(|step| day.cpu.add(10_000_000 + step * step * step * 8000, 400_000));
            let truth = day.cpu.percentile(95);
            profile.merge(
                &ContainerProfile { name: "c".repeat(63), days: vec![day], ..Default::default() },
                today,
            );
            assert_eq!(profile.containers[0].total().cpu.percentile(95), truth);
        }
        assert_eq!(profile.containers[0].days.len(), 14);
        assert!(serde_json::to_vec(&profile).unwrap().len() <= 8 << 10);
    }

    #[test]
    fn a_large_rough_service_with_a_release_each_day_keeps_every_hourly_peak_within_the_bound() {
        let mut profile = UsageProfileSpec::default();
        for (today, number) in date(2026, 1, 1).series(1.day()).zip(0..30_u64) {
            let (time, most) = (format!("{today}T12:00:00Z"), 1_u64 << 34);
            let cpu = format!("20:{}", ["15000"; 80].join(" "));
            let part = json!({"name": "app", "firstSeen": time, "lastSeen": time, "lastLevel": time,
                "days": [{"date": today, "hours": 0xff_ffff, "seconds": 1_200_000, "runs": 0, "cpu": cpu, "periods": 12_000_000,
                    "throttled": 1000, "peak": most, "mark": most, "mapped": most, "workingSet": most, "peaks": "16384 ".repeat(24)}],
                "versions": [{"id": format!("{number:08}"), "firstSeen": time, "lastSeen": time, "seconds": 1_200_000, "runs": 0}],
                "resources": [{"cpuRequest": most, "memoryRequest": most, "memoryLimit": most + number / 8, "firstSeen": time, "lastSeen": time}],
                "busiest": {"id": "id-0123456789ab", "lastSeen": time, "cpu": cpu}});
            let part: ContainerProfile = serde_json::from_value(part).unwrap();
            profile.merge(&part, today);
            assert_eq!(profile.containers[0].total().cpu.percentile(95), part.total().cpu.percentile(95));
        }
        let app = &profile.containers[0];
        assert_eq!(
            (app.days.iter().filter(|day| !day.peaks.is_empty()).count(), app.versions.len()),
            (14, 4)
        );
        assert!(serde_json::to_vec(&profile).unwrap().len() <= 8 << 10);
    }

    #[test]
    fn fields_of_a_later_release_outlast_a_merge() {
        let time = "2026-01-01T00:00:00Z";
        let container = |later: &str| {
            json!({"name": "app", "firstSeen": time, "lastSeen": time, later: [1],
            "days": [{"date": "2026-01-01", "hours": 1, "seconds": 1, "runs": 0, "cpu": "1", "periods": 0, "throttled": 0, later: 2}],
            "versions": [{"id": "a", "firstSeen": time, "lastSeen": time, "seconds": 1, "runs": 0, later: "3"}],
            "resources": [{"firstSeen": time, "lastSeen": time, later: {"a": 4}}]})
        };
        let stored = json!({"workload": {"kind": "Job", "name": "a"}, "containers": [container("later")], "later": true});
        let mut profile: UsageProfileSpec = serde_json::from_value(stored).unwrap();
        profile.merge(&serde_json::from_value(container("other")).unwrap(), date(2026, 1, 1));
        let written = json!(profile);
        assert_eq!(written["containers"][0]["days"][0]["seconds"], 2);
        assert_eq!(written.to_string().matches("later").count(), 5, "{written:#}");
    }

    #[test]
    fn a_script_that_runs_before_a_jvm_does_not_replace_it_but_a_day_of_another_program_does() {
        let seen = |runtime, hour: i64| ContainerProfile {
            program: Some(Program { runtime, declared: Vec::new() }),
            program_seen: jiff::Timestamp::from_second(hour * 3600).ok(),
            ..Default::default()
        };
        let mut profile = seen(Runtime::Other, 0);
        let after = [(Runtime::Jvm, 1), (Runtime::Other, 2), (Runtime::Python, 26)].map(|(runtime, hour)| {
            profile.merge(&seen(runtime, hour));
            profile.merge(&ContainerProfile::default());
            profile.program.as_ref().unwrap().runtime
        });
        assert_eq!(after, [Runtime::Jvm, Runtime::Jvm, Runtime::Python]);
    }

    #[test]
    fn many_replicas_for_an_hour_are_not_a_day() {
        let day = Day { hours: 0b100, seconds: 24 * 3600, ..Day::default() };
        let seen = |last| {
            ContainerProfile {
                last_seen: jiff::Timestamp::from_second(last).unwrap(),
                days: vec![day.clone()],
                ..Default::default()
            }
            .seconds_seen()
        };
        assert_eq!([seen(1_000_000), seen(299)], [3600, 300]);
    }

    #[test]
    fn any_workload_has_a_valid_name_of_its_own() {
        let name = |kind: &str, name: &str| name_for(&ObjectName { kind: kind.into(), name: name.into() });
        let names = [
            name("Job", "a.b"),
            name("Job", "A_b"),
            name("Job", "a_b"),
            name("Job", &"a".repeat(253)),
            name("", ""),
        ];
        assert!(names[0] == "job-a.b" && names.iter().all(|name| is_subdomain(name)), "{names:?}");
        assert_eq!(std::collections::HashSet::from(names).len(), 5);
    }
}
