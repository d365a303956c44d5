//! The API reference: a Markdown table of the fields in each CRD's schema.

use serde_json::Value;

/// Kubernetes' own types, which its documentation describes.
const BUILT_IN: [(&str, &str); 2] = [("conditions", "Condition"), ("tolerations", "Toleration")];

pub fn page(crds: &[Value]) -> String {
    let mut lines = vec!["# API reference".to_owned()];
    for spec in crds.iter().map(|crd| &crd["spec"]) {
        let (names, version) = (&spec["names"], &spec["versions"][0]);
        let schema = &version["schema"]["openAPIV3Schema"];
        lines.push(format!("\n## {}\n\n{}\n", text(&names["kind"]), prose(&schema["description"])));
        lines.push(format!(
            "`apiVersion: {group}/{}`. `kubectl explain {}.{group}` gives the same descriptions.",
            text(&version["name"]),
            text(&names["plural"]),
            group = text(&spec["group"]),
        ));
        for part in ["spec", "status"].into_iter().filter(|part| schema["properties"][part].is_object()) {
            lines
                .push(format!("\n### {part}\n\n| Field | Type | Default | Description |\n|---|---|---|---|"));
            rows(&schema["properties"][part], "", &mut lines);
        }
    }
    lines.join("\n") + "\n"
}

/// Required fields come first.
fn rows(schema: &Value, prefix: &str, lines: &mut Vec<String>) {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| !required(name));
    for (name, field) in fields {
        let default = match &field["default"] {
            _ if required(name) => "required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            value => code(value),
        };
        let built_in = BUILT_IN.iter().find(|(field, _)| field == name);
        let kind = built_in.map_or_else(|| kind(field), |(_, kind)| format!("list of {kind}"));
        lines.push(format!("| `{prefix}{name}` | {kind} | {default} | {} |", prose(&field["description"])));
        // A set's template is a monitor's spec, whose fields the page has already listed.
        // A profile's containers are the agents' own notes, which `kubectl explain` has.
        let is_of_profile = field["items"]["properties"]["days"].is_object();
        if built_in.is_none() && name != "template" && !is_of_profile {
            rows(field, &format!("{prefix}{name}."), lines);
            rows(&field["items"], &format!("{prefix}{name}[]."), lines);
        }
    }
}

fn kind(schema: &Value) -> String {
    if let Some(variants) = schema["enum"].as_array() {
        return variants.iter().map(code).collect::<Vec<_>>().join(", ");
    }
    match text(&schema["type"]) {
        "array" => format!("list of {}", kind(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        "string" if schema["format"] == "date-time" => "time".to_owned(),
        "" if schema["x-kubernetes-int-or-string"] == true => "string or integer".to_owned(),
        "" => "any".to_owned(),
        other => other.to_owned(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn code(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("`{value}`"), |text| format!("`{text}`"))
}

/// On one line, and with nothing outside code that Markdown would read as markup, such as a cron's stars.
fn prose(value: &Value) -> String {
    let line = text(value).split_whitespace().collect::<Vec<_>>().join(" ").replace('|', r"\|");
    let spans = line.split('`').enumerate().map(|(index, span)| {
        if index % 2 == 0 { span.replace('*', r"\*").replace('<', r"\<") } else { span.to_owned() }
    });
    spans.collect::<Vec<_>>().join("`")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nested_fields_get_rows_with_their_paths() {
        let format = json!({"type": "string", "enum": ["Text", "CSV"], "default": "Text"});
        let schema = json!({"required": ["pod"], "properties": {
            "outputs": {"type": "array", "items": {"type": "object", "properties": {"format": format}}},
            "pod": {"type": "string", "description": "Which\npod."},
        }});
        let mut lines = Vec::new();
        rows(&schema, "", &mut lines);
        let expected = [
            "| `pod` | string | required | Which pod. |",
            "| `outputs` | list of object |  |  |",
            "| `outputs[].format` | `Text`, `CSV` | `Text` |  |",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn markup_is_escaped_outside_code() {
        assert_eq!(prose(&json!("*/5 | pm-<pod> `a*`")), r"\*/5 \| pm-\<pod> `a*`");
    }
}
