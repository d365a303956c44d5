//! What a ResourceQuota has room for. The API server takes a template that is too large, and then refuses its pods.

use std::collections::BTreeMap;

use super::note::Note;
use super::values::{Pair, Values};
use super::workload::{Quota, Workload};
use crate::readings::metric::Metric;

pub fn refusal(workload: &Workload, metric: Metric, pairs: &[Pair]) -> Option<Note> {
    workload.constraints.quotas.iter().filter(|quota| quota.metric == metric).find_map(|quota| {
        let after = raised(workload, quota, pairs)?;
        let lacking = after.used.saturating_add(after.spare).saturating_sub(quota.hard);
        let Quota { name, is_of_limits, .. } = after;
        (lacking > 0).then_some(Note::Quota { name, metric, is_of_limits, lacking: Some(lacking) })
    })
}

/// Why a pod with these values would be refused even without a raise, as when the quota came after its workload.
pub fn obstacle(workload: &Workload, values: &[Values]) -> Option<Note> {
    workload.constraints.quotas.iter().find_map(|quota| {
        let pairs = || values.iter().map(|it| it.get(quota.metric));
        let is_missing = |pair: Pair| counted(quota, pair).is_none();
        let is_unspecified = is_missing(workload.pod.get(quota.metric)) && pairs().any(is_missing);
        let others = quota.used.saturating_sub(of_present_pod(workload, quota));
        let lacking = others.saturating_add(of_pod(workload, quota, pairs())).saturating_sub(quota.hard);
        let Quota { name, metric, is_of_limits, .. } = quota.clone();
        match (is_unspecified, standing_pods(workload), lacking) {
            (true, ..) => Some(Note::Quota { name, metric, is_of_limits, lacking: None }),
            (_, 1.., 1..) => Some(Note::Quota { name, metric, is_of_limits, lacking: Some(lacking) }),
            _ => None,
        }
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

fn counted(quota: &Quota, pair: Pair) -> Option<u64> {
    if quota.is_of_limits { pair.limit } else { pair.request }
}

fn of_pod(workload: &Workload, quota: &Quota, pairs: impl Iterator<Item = Pair>) -> u64 {
    let of_containers = || workload.total(pairs.map(|pair| counted(quota, pair)));
    counted(quota, workload.pod.get(quota.metric)).unwrap_or_else(of_containers)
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
    /// A quota's status counts only the pods that exist. So the templates are added up too, since one that was raised a
    /// moment ago has not rolled out yet. A rollout or a CronJob's run that has room now keeps it.
    pub fn new(workloads: &[Workload]) -> Self {
        let all = || {
            workloads
                .iter()
                .flat_map(|workload| workload.constraints.quotas.iter().map(move |it| (workload, it)))
        };
        let mut by_templates = BTreeMap::<Entry, u64>::new();
        let mut quotas = BTreeMap::new();
        for (workload, quota) in all() {
            let sum = by_templates.entry(entry(workload, quota)).or_default();
            *sum =
                sum.saturating_add(of_present_pod(workload, quota).saturating_mul(standing_pods(workload)));
            let known = quotas.entry(entry(workload, quota)).or_insert_with(|| quota.clone());
            known.used = known.used.max(*sum);
        }
        for (workload, quota) in all() {
            let is_cron_job = workload.name.object.kind == "CronJob";
            let pods =
                if is_cron_job { workload.replicas } else { u64::from(workload.constraints.must_surge) };
            let passing = of_present_pod(workload, quota).saturating_mul(pods);
            let known = quotas.get_mut(&entry(workload, quota));
            if let Some(known) = known.filter(|it| it.used.saturating_add(passing) <= it.hard) {
                known.spare = known.spare.max(passing);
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
