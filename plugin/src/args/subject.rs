//! What a command is pointed at: a pod, a workload, or the pods with some labels.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use podmonitor_api::names;
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::group;

/// Each kind, and kubectl's short name.
const WORKLOADS: [(&str, &str); 5] = [
    ("Deployment", "deploy"),
    ("StatefulSet", "sts"),
    ("DaemonSet", "ds"),
    ("Job", "job"),
    ("CronJob", "cj"),
];
/// A pod's name begins with its workload's, which a controller may cut short.
const SURE_PREFIX: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Pod(String),
    Workload(ObjectName),
}

/// What `why` and `top` take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Node(String),
    Subject(Subject),
}

impl Scope {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.split_once('/') {
            Some(("node" | "nodes" | "no", node)) => name(node).map(Self::Node),
            _ => parse(text).map(Self::Subject),
        }
    }

    pub fn node(&self) -> Option<&str> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    pub fn subject(&self) -> Option<&Subject> {
        if let Self::Subject(subject) = self { Some(subject) } else { None }
    }
}

/// Whether a pod of this name may be the workload's.
pub fn may_own(ObjectName { name, .. }: &ObjectName, pod: &str) -> bool {
    pod.starts_with(&name[..name.floor_char_boundary(SURE_PREFIX)])
}

/// An object's name. It becomes part of a URL, so it is checked before anything is asked.
pub fn name(text: &str) -> Result<String, String> {
    if names::is_subdomain(text) {
        return Ok(text.to_owned());
    }
    Err(format!("{text:?} is not a Kubernetes name; use lower-case letters, digits, '-' and '.'"))
}

pub fn parse(text: &str) -> Result<Subject, String> {
    let Some((kind, name)) = text.split_once('/') else { return name(text).map(Subject::Pod) };
    let (word, name) = (kind.to_ascii_lowercase(), self::name(name)?);
    if ["pod", "pods", "po"].contains(&&*word) {
        return Ok(Subject::Pod(name));
    }
    let known = WORKLOADS.into_iter().find_map(|(kind, short)| {
        let workload = ObjectName { kind: kind.to_owned(), name: name.clone() };
        // `kubectl get -o name` prints deployment.apps/web.
        let word = word.strip_suffix(&format!(".{}", group(workload.template_version()?))).unwrap_or(&word);
        (word == short || word.strip_suffix('s').unwrap_or(word).eq_ignore_ascii_case(kind))
            .then_some(workload)
    });
    known.map(Subject::Workload).ok_or(format!(
        "{kind:?} is not pod, deployment, statefulset, daemonset, job or cronjob; for another kind, use -l, \
         or write a PodMonitorSet with a targetRef"
    ))
}

/// In kubectl's syntax.
pub fn selector(text: &str) -> Result<LabelSelector, String> {
    let (mut labels, mut expressions, mut in_list) = (BTreeMap::new(), Vec::new(), false);
    let terms = text.split(|c| {
        in_list = c == '(' || (in_list && c != ')');
        c == ',' && !in_list
    });
    for term in terms.map(str::trim) {
        let (key, operator, values) = requirement(term).ok_or_else(|| {
            format!("{term:?} selects no label; write app=web, app!=web, 'app in (web,api)', app or '!app'")
        })?;
        if operator == "In" && values.len() == 1 && !labels.contains_key(key) {
            labels.insert(key.to_owned(), values.concat());
        } else {
            let values = (!values.is_empty()).then(|| values.into_iter().map(str::to_owned).collect());
            expressions.push(LabelSelectorRequirement { key: key.into(), operator: operator.into(), values });
        }
    }
    Ok(LabelSelector {
        match_labels: (!labels.is_empty()).then_some(labels),
        match_expressions: (!expressions.is_empty()).then_some(expressions),
    })
}

fn requirement(term: &str) -> Option<(&str, &'static str, Vec<&str>)> {
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(' ')?;
        let operator = [("in", "In"), ("notin", "NotIn")].iter().find(|(known, _)| *known == word)?.1;
        (key, operator, list.strip_suffix(')')?.split(',').map(str::trim).collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value.trim()])
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, "In", vec![value.trim()])
    } else {
        term.strip_prefix('!').map_or((term, "Exists", Vec::new()), |key| (key, "DoesNotExist", Vec::new()))
    };
    let key = key.trim();
    let is_key = match key.split_once('/') {
        Some((prefix, name)) => names::is_subdomain(prefix) && is_label(name),
        None => is_label(key),
    };
    (is_key && values.iter().all(|value| value.is_empty() || is_label(value)))
        .then_some((key, operator, values))
}

fn is_label(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
}

/// A set's name: the values that the selector asks for, if they make one.
pub fn name_for(selector: &LabelSelector) -> Option<String> {
    let values: Vec<_> = selector.match_labels.as_ref()?.values().map(|value| value.to_lowercase()).collect();
    name(&values.join("-").replace('_', "-")).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kinds_go_by_the_names_that_kubectl_takes() {
        let kind = |text| match parse(text) {
            Ok(Subject::Workload(target)) => target.kind,
            Ok(Subject::Pod(_)) => "Pod".to_owned(),
            Err(_) => "none".to_owned(),
        };
        let texts = ["a", "po/a", "deploy/a", "deployment.apps/a", "sts/a", "ds/a", "Jobs/a", "cj/a"];
        let kinds = ["Pod", "Pod", "Deployment", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];
        assert_eq!(texts.map(kind), kinds);
        assert_eq!(["svc/a", "job.apps/a", "job/", "job/a/b", "/a"].map(kind), ["none"; 5]);
    }

    #[test]
    fn selectors_parse_as_in_kubectl() {
        let parsed = selector("app==My_web, tier in (a, b),x.io/y!=z,!old,new").unwrap();
        let expressions = json!([
            {"key": "tier", "operator": "In", "values": ["a", "b"]},
            {"key": "x.io/y", "operator": "NotIn", "values": ["z"]},
            {"key": "old", "operator": "DoesNotExist"},
            {"key": "new", "operator": "Exists"},
        ]);
        assert_eq!(json!(parsed), json!({"matchLabels": {"app": "My_web"}, "matchExpressions": expressions}));
        assert_eq!(name_for(&parsed).as_deref(), Some("my-web"));
        for text in ["", "a=b,", "=b", "a in (b", "a of (b)", "a=b c", "a>1"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }
}
