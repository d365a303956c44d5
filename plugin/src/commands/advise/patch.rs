//! What each workload's template should say now, as strategic merge patches.
//!
//! A patch has every request and limit of CPU and memory, changed or not. The file takes the place of the last one, so a
//! value that it left out would fall back to the kustomization's base.

use anyhow::{Result, ensure};
use podmonitor_analysis::sizing::{Advice, Sizing};
use podmonitor_analysis::wording::count;
use serde_json::{Value, json};

use super::answer::Answer;

/// YAML documents, and sentences on what they leave out. A workload that was named gets none unless it changes.
pub fn of(answer: &Answer) -> Result<(String, Vec<String>)> {
    let is_named = answer.context.is_named;
    // One that nothing is known of may be left over from a run by hand, which no kustomization has.
    let unseen = answer.unseen.iter().filter(|it| !is_fixed(it));
    let is_covered = |it: &&Sizing| {
        if is_named { it.has_changes() } else { it.containers.iter().any(|row| row.patch().is_some()) }
    };
    let mut covered: Vec<_> = answer.workloads.iter().chain(unseen).filter(is_covered).collect();
    ensure!(
        is_named || !covered.is_empty(),
        "no workload {} can be patched, and kustomize refuses an empty file; check the namespace and the selector",
        answer.context.scope
    );
    covered.sort_by_key(|it| &it.name);
    let documents = covered.iter().map(|workload| serde_saphyr::to_string(&patch(workload)));
    let patches = documents.collect::<Result<Vec<_>, _>>()?.join("---\n");

    let changes = covered.iter().any(|it| it.has_changes());
    let mut sentences =
        Vec::from_iter((!changes).then(|| "There is nothing to patch: no value changes.".to_owned()));
    sentences.extend(answer.legend().into_iter().map(|(tag, sentence)| format!("{tag}: {sentence}")));
    let how =
        "List this file under `patches:` in a kustomize overlay. For `kubectl patch`, name one workload.";
    sentences.extend((covered.len() > 1).then(|| how.to_owned()));
    if let fixed @ 1.. = covered.iter().filter(|it| is_fixed(it) && it.has_changes()).count() {
        let fixed = count(fixed, "workload");
        sentences.push(format!(
            "`kubectl patch` cannot change a Job or a bare pod, so {fixed} here can only go into a kustomization."
        ));
    }
    Ok((patches, sentences))
}

fn is_fixed(workload: &Sizing) -> bool {
    matches!(workload.name.object.kind.as_str(), "Job" | "Pod")
}

fn patch(Sizing { name, containers, .. }: &Sizing) -> Value {
    let mut spec = json!({});
    for (list, is_init) in [("initContainers", true), ("containers", false)] {
        // kustomize puts the containers of a patch first, so all are named to keep their order.
        let listed = containers.iter().filter(|it| it.container.role.is_some() == is_init);
        let own: Vec<_> = listed.filter_map(container).collect();
        if !own.is_empty() {
            spec[list] = own.into();
        }
    }
    let kind = name.object.kind.as_str();
    let template = json!({"template": {"spec": spec}});
    let spec = match kind {
        "Pod" => spec,
        "CronJob" => json!({"jobTemplate": {"spec": template}}),
        _ => template,
    };
    let api_version = name.object.template_version().unwrap_or("v1");
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name.object.name, "namespace": name.namespace}, "spec": spec})
}

fn container(row: &Advice) -> Option<Value> {
    let mut container = json!({"name": row.container.name});
    let fields = [("requests", "cpu"), ("requests", "memory"), ("limits", "memory"), ("limits", "cpu")];
    for ((list, resource), quantity) in fields.into_iter().zip(row.patch()?.quantities()) {
        if let Some(quantity) = quantity {
            container["resources"][list][resource] = quantity.into();
        }
    }
    Some(container)
}
