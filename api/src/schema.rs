//! Edits of a CRD as JSON, for what cannot be derived from the types.

use serde_json::{Value, json};

pub fn field<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(schema, |schema, name| &mut schema["properties"][name])
}

pub fn rule(schema: &mut Value, rule: &str, message: &str) {
    add_rule(schema, json!({"rule": rule, "message": message}));
}

pub fn rule_on(schema: &mut Value, path: &str, rule: &str, message: &str) {
    add_rule(schema, json!({"rule": rule, "message": message, "fieldPath": path}));
}

fn add_rule(schema: &mut Value, rule: Value) {
    match &mut schema["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}

pub fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

pub fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

/// Without `nullable` the API server drops a null or replaces it with the default, so no rule meets one.
pub fn drop_nullable(schema: &mut Value) {
    let Value::Object(members) = schema else { return };
    members.remove("nullable");
    if let Some(Value::Array(variants)) = members.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
    members.values_mut().for_each(drop_nullable);
}
