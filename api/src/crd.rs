//! The custom resource definitions. The types' attributes give nearly all of them, and this adds the rest.

use kube::CustomResourceExt;
use kube::core::Rule;
use serde_json::{Value, json};

use crate::incident::PodIncident;
use crate::monitor::PodMonitor;
use crate::profile::UsageProfile;
use crate::rules::{self, rule};
use crate::set::PodMonitorSet;

/// Every definition, in the order in which to apply them.
pub fn all() -> Vec<Value> {
    let [mut monitor, mut set, incident, profile] =
        [PodMonitor::crd(), PodMonitorSet::crd(), PodIncident::crd(), UsageProfile::crd()]
            .map(|crd| json!(crd));
    restrict_storage(spec_schema(&mut monitor));
    for template in [spec_schema(&mut monitor), &mut spec_schema(&mut set)["properties"]["template"]] {
        // No attribute reaches the items of a list.
        add_rule(&mut template["properties"]["containers"]["items"], &rules::dns_label());
    }
    let mut all = vec![monitor, set, incident, profile];
    all.iter_mut().for_each(drop_nullable);
    all
}

fn spec_schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
}

/// These hold for a monitor but not for a set's template. Both use one type, so an attribute cannot say them.
fn restrict_storage(spec: &mut Value) {
    let message = "storage cannot be added or removed; copy the recording out, then make a new monitor";
    add_rule(spec, &rule("has(self.storage) == has(oldSelf.storage)", message).field_path(".storage"));
    let storage = &mut spec["properties"]["storage"];
    add_rule(storage, &rules::immutable("claimName"));
    add_rule(storage, &rules::immutable("storageClassName"));
    let message = "emptyDir is immutable; make a new monitor instead";
    add_rule(storage, &rule("has(self.emptyDir) == has(oldSelf.emptyDir)", message).field_path(".emptyDir"));
    let grows = "!isQuantity(string(self)) || !quantity(string(self)).isLessThan(quantity(string(oldSelf)))";
    let message = "size can only grow; write the old size or a larger one";
    add_rule(&mut storage["properties"]["size"], &rule(grows, message));
    storage["properties"]["reclaimPolicy"]["default"] = json!("Retain");
}

fn add_rule(schema: &mut Value, rule: &Rule) {
    match &mut schema["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(json!(rule)),
        none => *none = json!([rule]),
    }
}

/// Without `nullable`, the API server drops a null or replaces it with the default, so no rule has to handle one.
fn drop_nullable(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            members.remove("nullable");
            members.values_mut().for_each(drop_nullable);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nullable);
        }
        _ => {}
    }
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
