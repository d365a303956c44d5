//! The custom resource definitions: the derived schemas, with defaults, CEL rules and columns added.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::PodMonitor;
use crate::backup::DEFAULT_RETENTION;
use crate::schema::{column, drop_nullable, field, rule, rule_on, wide};
use crate::set::{DEFAULT_KEEP_DELETED_FOR, DEFAULT_MAX_MONITORS, PodMonitorSet};
use crate::settings::{DEFAULT_MAX_FILE_SIZE, DEFAULT_MAX_FILES};

const STATE: &str = r#".status.conditions[?(@.type=="Ready")].reason"#;
const LABEL: &str = "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')";
const SUBDOMAIN: &str = "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')";
const DURATION: &str = "self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h|d))+$')";
const CRON: &str = "self.matches('^ *(@[a-zA-Z]+|[^ ]+( +[^ ]+){4,5}) *$')";
const CRON_MESSAGE: &str =
    "write a cron of five fields, such as \"*/5 * * * *\", six with seconds first, or @hourly";
const NAME_MESSAGE: &str = "write a name of lower-case letters, digits and '-'";

/// Every definition, in the order in which to apply them.
pub fn all() -> Vec<Value> {
    vec![pod_monitor(), pod_monitor_set()]
}

fn pod_monitor() -> Value {
    let mut crd = json!(PodMonitor::crd());
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = json!([
        column("Pod", "string", ".spec.podName"),
        column("Collector", "string", ".status.collectorPod"),
        column("State", "string", STATE),
        column("CPU", "string", ".status.usage.cpu"),
        column("Memory", "string", ".status.usage.memory"),
        column("OOMs", "integer", ".status.oomKills"),
        column("Sampled", "date", ".status.usage.sampleTime"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide(column("Samples", "integer", ".status.samples")),
        wide(column("Restarts", "integer", ".status.restarts")),
        wide(column("Storage", "string", ".status.storage")),
    ]);
    let root = &mut version["schema"]["openAPIV3Schema"];
    drop_nullable(root);
    let spec = field(root, "spec");
    constrain_template(spec);
    field(spec, "storage.reclaimPolicy")["default"] = json!("Retain");
    rule(field(spec, "podName"), SUBDOMAIN, "write the pod's name alone, as `kubectl get pods` shows it");
    rule(field(spec, "podNamespace"), LABEL, NAME_MESSAGE);
    freeze(spec);
    crd
}

fn pod_monitor_set() -> Value {
    let mut crd = json!(PodMonitorSet::crd());
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = json!([
        column("Target", "string", ".status.target"),
        column("Matched", "integer", ".status.matched"),
        column("Recording", "integer", ".status.recording"),
        column("Kept", "integer", ".status.kept"),
        column("Skipped", "integer", ".status.skipped"),
        column("State", "string", STATE),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide(column("Elsewhere", "integer", ".status.monitoredElsewhere")),
    ]);
    let root = &mut version["schema"]["openAPIV3Schema"];
    drop_nullable(root);
    let spec = field(root, "spec");
    // With a monitor's own defaults, so that a monitor made from the template compares equal to it.
    constrain_template(field(spec, "template"));
    field(spec, "template")["default"] = json!({});
    field(spec, "maxMonitors")["default"] = json!(DEFAULT_MAX_MONITORS);
    field(spec, "keepDeletedFor")["default"] = json!(DEFAULT_KEEP_DELETED_FOR);
    let is_duration = format!("type(self) == string && {DURATION}");
    rule(
        field(spec, "keepDeletedFor"),
        &is_duration,
        "write a duration with its unit, such as 0s, 24h or 7d",
    );
    rule(spec, "has(self.selector) != has(self.targetRef)", "write either selector or targetRef");
    crd
}

/// The defaults and rules of the fields of [`crate::Template`].
fn constrain_template(spec: &mut Value) {
    field(spec, "timeZone")["default"] = json!("UTC");
    field(spec, "suspend")["default"] = json!(false);
    field(spec, "output")["default"] = json!({});
    field(spec, "output.logFormat")["default"] = json!("Text");
    field(spec, "output.maxFileSize")["default"] = json!(DEFAULT_MAX_FILE_SIZE);
    field(spec, "output.maxFiles")["default"] = json!(DEFAULT_MAX_FILES);

    field(spec, "containers")["x-kubernetes-list-type"] = json!("set");
    rule(&mut field(spec, "containers")["items"], LABEL, NAME_MESSAGE);
    rule(
        field(spec, "interval"),
        &duration_where("duration(self) >= duration('1s') && duration(self) <= duration('24h')"),
        "write a duration with its unit, from 1s to 24h, such as 15s",
    );
    rule(
        field(spec, "duration"),
        &duration_where("duration(self) >= duration('1s')"),
        "write a duration with its unit, 1s or more, such as 30m, 2h or 7d",
    );
    rule(field(spec, "schedule"), CRON, CRON_MESSAGE);
    rule_on(
        spec,
        ".schedule",
        "!has(self.interval) || !has(self.schedule)",
        "write interval or schedule, not both",
    );
    rule(
        field(spec, "output.maxFileSize"),
        &format!("{} && !quantity(string(self)).isGreaterThan(quantity('1Gi'))", quantity_from("1Ki")),
        "write a size from 1Ki to 1Gi, such as 16Mi",
    );

    constrain_backups(field(spec, "backups"));

    let storage = field(spec, "storage");
    rule(field(storage, "size"), &quantity_from("1Mi"), "write a size of 1Mi or more, such as 1Gi");
    rule(field(storage, "claimName"), SUBDOMAIN, NAME_MESSAGE);
    rule(
        storage,
        "has(self.size) != has(self.claimName)",
        "write either size, for a new claim, or claimName",
    );
    rule(
        storage,
        "!has(self.claimName) || !has(self.storageClassName) && (!has(self.reclaimPolicy) || self.reclaimPolicy == 'Retain')",
        "your own claim is used as it is and never deleted; leave out storageClassName and reclaimPolicy",
    );
}

fn constrain_backups(backups: &mut Value) {
    backups["x-kubernetes-list-type"] = json!("map");
    backups["x-kubernetes-list-map-keys"] = json!(["name"]);
    let entry = &mut backups["items"];
    field(entry, "retention")["default"] = json!(DEFAULT_RETENTION);
    rule(field(entry, "name"), LABEL, NAME_MESSAGE);
    rule(field(entry, "cron"), CRON, CRON_MESSAGE);
    rule(field(entry, "backupSecretName"), SUBDOMAIN, NAME_MESSAGE);
    rule(
        field(entry, "backupURL"),
        "self.matches('^s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9._=-]+)*/?$')",
        "write s3://bucket/prefix, with letters, digits and . _ = - between the slashes",
    );
    rule(
        field(entry, "retention"),
        &format!("{DURATION} && (self.contains('d') || duration(self) >= duration('1s'))"),
        "write a duration with its unit, 1s or more, such as 168h or 30d",
    );
}

/// A rule on an optional field alone would let it be added and removed, so these stand on the parent.
fn freeze(spec: &mut Value) {
    let immutable = |parent: &mut Value, name: &str| {
        let unchanged = format!(
            "has(self.{name}) == has(oldSelf.{name}) && (!has(self.{name}) || self.{name} == oldSelf.{name})"
        );
        rule_on(
            parent,
            &format!(".{name}"),
            &unchanged,
            &format!("{name} is immutable; make a new monitor instead"),
        );
    };
    immutable(spec, "podName");
    immutable(spec, "podNamespace");
    rule_on(
        spec,
        ".storage",
        "has(self.storage) == has(oldSelf.storage)",
        "storage cannot be added or removed; copy the recording out, then make a new monitor",
    );
    let storage = field(spec, "storage");
    immutable(storage, "claimName");
    immutable(storage, "storageClassName");
    rule(
        field(storage, "size"),
        "!isQuantity(string(self)) || !quantity(string(self)).isLessThan(quantity(string(oldSelf)))",
        "size can only grow; write the old size or a larger one",
    );
}

/// CEL's `duration()` does not know days, so the operator checks the range of those.
fn duration_where(range: &str) -> String {
    format!("type(self) == string && {DURATION} && (self.contains('d') || {range})")
}

fn quantity_from(least: &str) -> String {
    format!("isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('{least}'))")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if !property["description"].is_string() {
                found.push(path.clone());
            }
            undescribed(property, &path, found);
            undescribed(&property["items"], &path, found);
        }
    }

    /// This also catches a rule or a default put on a misspelt path, which would make a bare new field.
    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for crd in all() {
            undescribed(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "", &mut found);
        }
        assert_eq!(found, [""; 0]);
    }
}
