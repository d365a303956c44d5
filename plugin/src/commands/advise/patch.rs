//! The changes that are safe now, as strategic merge patches.

use anyhow::Result;
use podmonitor_analysis::sizing::{Row, Sizing, Values};
use podmonitor_analysis::wording::count;
use serde_json::{Value, json};

use super::answer::Answer;
use super::workloads::KINDS;

/// YAML documents, one for each workload that has a change.
pub fn of(answer: &Answer) -> Result<String> {
    let changed = answer.workloads.iter().filter(|it| it.containers.iter().any(is_patched));
    let documents = changed.map(|workload| serde_saphyr::to_string(&patch(workload)));
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

/// Sentences on what the patches leave out.
pub fn omissions(answer: &Answer, is_empty: bool) -> Vec<String> {
    let mut sentences = Vec::from_iter(is_empty.then(|| "There is nothing to patch.".to_owned()));
    sentences.extend(answer.legend().into_iter().map(|(tag, sentence)| format!("{tag}: {sentence}")));
    if answer.workloads.iter().filter(|it| it.containers.iter().any(is_patched)).count() > 1 {
        sentences.push(
            "List this file under `patches:` in a kustomize overlay. For `kubectl patch`, name one workload."
                .to_owned(),
        );
    }
    let is_fixed = |it: &&Sizing| {
        matches!(it.name.kind.as_deref(), Some("Job" | "Pod")) && it.containers.iter().any(is_patched)
    };
    let fixed = answer.workloads.iter().filter(is_fixed).count();
    sentences.extend((fixed > 0).then(|| {
        format!(
            "`kubectl patch` cannot change a Job or a bare pod, so {} here can only go into a kustomization.",
            count(fixed, "workload")
        )
    }));
    sentences
}

fn is_patched(row: &Row) -> bool {
    row.patch != Values::default()
}

fn patch(Sizing { name, containers, .. }: &Sizing) -> Value {
    let mut spec = json!({});
    for (list, is_init) in [("initContainers", true), ("containers", false)] {
        let own: Vec<_> =
            containers.iter().filter(|row| row.role.is_some() == is_init && !row.is_injected()).collect();
        // kustomize puts the containers of a patch first, so all are named to keep their order.
        if own.iter().copied().any(is_patched) {
            spec[list] = own.into_iter().map(container).collect();
        }
    }
    let kind = name.kind.as_deref().unwrap_or_default();
    let template = json!({"template": {"spec": spec}});
    let spec = match kind {
        "Pod" => spec,
        "CronJob" => json!({"jobTemplate": {"spec": template}}),
        _ => template,
    };
    let api_version =
        KINDS.iter().find(|(known, _)| *known == kind).map_or("v1", |(_, (api_version, _))| api_version);
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name.name, "namespace": name.namespace}, "spec": spec})
}

fn container(row: &Row) -> Value {
    let mut container = json!({"name": row.container});
    let fields = [("requests", "cpu"), ("requests", "memory"), ("limits", "memory"), ("limits", "cpu")];
    for ((list, resource), quantity) in fields.into_iter().zip(row.patch.quantities()) {
        if let Some(quantity) = quantity {
            container["resources"][list][resource] = quantity.into();
        }
    }
    container
}
