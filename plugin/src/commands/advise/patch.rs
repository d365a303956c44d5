//! What each workload's template should say now, as strategic merge patches.
//!
//! A patch has every request and limit of CPU and memory, changed or not. The file takes the place of the last one, so a
//! value that it left out would fall back to the kustomization's base.

use anyhow::{Result, ensure};
use podmonitor_analysis::sizing::{Row, Sizing};
use podmonitor_analysis::wording::count;
use serde_json::{Value, json};

use super::answer::Answer;

/// YAML documents, and sentences on what they leave out. A workload that was named gets none unless it changes.
pub fn of(answer: &Answer, is_named: bool) -> Result<(String, Vec<String>)> {
    // One that nothing is known of may be left over from a run by hand, which no kustomization has.
    let unseen = answer.unseen.iter().filter(|it| !is_fixed(it));
    let is_covered = |it: &&Sizing| {
        if is_named { it.has_changes() } else { it.containers.iter().any(|row| row.patch.is_some()) }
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
    if covered.len() > 1 {
        sentences.push(
            "List this file under `patches:` in a kustomize overlay. For `kubectl patch`, name one workload."
                .to_owned(),
        );
    }
    let fixed = covered.iter().filter(|it| is_fixed(it) && it.has_changes()).count();
    sentences.extend((fixed > 0).then(|| {
        format!(
            "`kubectl patch` cannot change a Job or a bare pod, so {} here can only go into a kustomization.",
            count(fixed, "workload")
        )
    }));
    Ok((patches, sentences))
}

fn is_fixed(workload: &Sizing) -> bool {
    matches!(workload.name.object.kind.as_str(), "Job" | "Pod")
}

fn patch(Sizing { name, containers, .. }: &Sizing) -> Value {
    let mut spec = json!({});
    for (list, is_init) in [("initContainers", true), ("containers", false)] {
        let own: Vec<_> =
            containers.iter().filter(|row| row.role.is_some() == is_init && row.patch.is_some()).collect();
        // kustomize puts the containers of a patch first, so all are named to keep their order.
        if !own.is_empty() {
            spec[list] = own.into_iter().map(container).collect();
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

fn container(row: &Row) -> Value {
    let mut container = json!({"name": row.container});
    let fields = [("requests", "cpu"), ("requests", "memory"), ("limits", "memory"), ("limits", "cpu")];
    for ((list, resource), quantity) in fields.into_iter().zip(row.patch.unwrap_or_default().quantities()) {
        if let Some(quantity) = quantity {
            container["resources"][list][resource] = quantity.into();
        }
    }
    container
}
