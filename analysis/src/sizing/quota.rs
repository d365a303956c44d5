//! What a ResourceQuota has room for. The API server takes a template that is too large, and then refuses its pods.

use std::collections::BTreeMap;

use super::note::Note;
use super::values::{Pair, Values};
use super::workload::{Quota, Workload};
use crate::metric::Metric;

pub fn refusal(workload: &Workload, metric: Metric, pairs: &[Pair]) -> Option<Note> {
    workload.constraints.quotas.iter().filter(|quota| quota.metric == metric).find_map(|quota| {
        let after = raised(workload, quota, pairs)?;
        let lacking = after.used.saturating_add(after.spare).saturating_sub(quota.hard);
        let Quota { name, is_of_limits, .. } = after;
        (lacking > 0).then_some(Note::Quota { name, metric, is_of_limits, lacking })
    })
}

/// The quota once the workload has these values, if they take more of it.
fn raised(workload: &Workload, quota: &Quota, pairs: &[Pair]) -> Option<Quota> {
    let old = of_present_pod(workload, quota);
    let new = of_pod(workload, quota, pairs.iter().copied());
    let more = new.checked_sub(old).filter(|more| *more > 0)?;
    let passing = match standing_pods(workload) {
        0 => new.saturating_mul(workload.replicas.max(1)),
        // At the end of a rollout, the last old pod runs beside all the new ones.
        _ if workload.constraints.must_surge => old,
        _ => 0,
    };
    let used = quota.used.saturating_add(more.saturating_mul(standing_pods(workload)));
    Some(Quota { used, spare: quota.spare.max(passing), ..quota.clone() })
}

fn of_pod(workload: &Workload, quota: &Quota, pairs: impl Iterator<Item = Pair>) -> u64 {
    let counted = |pair: Pair| if quota.is_of_limits { pair.limit } else { pair.request };
    counted(workload.pod.get(quota.metric)).unwrap_or_else(|| workload.total(pairs.map(counted)))
}

fn of_present_pod(workload: &Workload, quota: &Quota) -> u64 {
    of_pod(workload, quota, workload.containers.iter().map(|it| it.present.get(quota.metric)))
}

fn standing_pods(workload: &Workload) -> u64 {
    if workload.is_batch { 0 } else { workload.replicas }
}

/// What the workloads that share a quota have taken of it so far. What they free is not counted, since their patches may
/// be applied in any order.
pub struct Ledger(BTreeMap<Entry, Quota>);

/// The namespace, the quota's name, and what the entry counts.
type Entry = (String, String, &'static str, bool);

fn entry(workload: &Workload, quota: &Quota) -> Entry {
    (workload.name.namespace.clone(), quota.name.clone(), quota.metric.name(), quota.is_of_limits)
}

impl Ledger {
    /// A quota's status counts only the pods that exist. So the templates are added up too: one that was raised a moment
    /// ago has not rolled out yet, and a Job needs room for its next run.
    pub fn new(workloads: &[Workload]) -> Self {
        let mut by_templates = BTreeMap::<Entry, u64>::new();
        let mut quotas = BTreeMap::new();
        for workload in workloads {
            for quota in &workload.constraints.quotas {
                let pod = of_present_pod(workload, quota);
                let sum = by_templates.entry(entry(workload, quota)).or_default();
                *sum = sum.saturating_add(pod.saturating_mul(standing_pods(workload)));
                let known = quotas.entry(entry(workload, quota)).or_insert_with(|| quota.clone());
                known.used = known.used.max(*sum);
                if workload.is_batch {
                    known.spare = known.spare.max(pod.saturating_mul(workload.replicas));
                }
            }
        }
        Self(quotas)
    }

    /// Gives the workload its quotas as they stand now.
    pub fn show(&self, workload: &mut Workload) {
        let quotas =
            workload.constraints.quotas.iter().filter_map(|quota| self.0.get(&entry(workload, quota)));
        workload.constraints.quotas = quotas.cloned().collect();
    }

    pub fn take(&mut self, workload: &Workload, values: &[Values]) {
        for quota in &workload.constraints.quotas {
            let pairs: Vec<_> = values.iter().map(|it| it.get(quota.metric)).collect();
            self.0.extend(raised(workload, quota, &pairs).map(|after| (entry(workload, quota), after)));
        }
    }
}
