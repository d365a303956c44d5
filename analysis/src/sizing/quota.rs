//! What a ResourceQuota has room for. The API server takes a template that is too large, and then refuses its pods.

use std::collections::BTreeMap;

use super::note::Note;
use super::workload::{Quota, Workload};
use crate::readings::{Metric, Values};

pub fn refusal(workload: &Workload, metric: Metric, values: &[Values]) -> Option<Note> {
    workload.constraints.quotas.iter().filter(|quota| quota.metric == metric).find_map(|quota| {
        let after = quota.raised(workload, values)?;
        quota.lacks(after.used.saturating_add(after.spare))
    })
}

/// Why a pod with these values would be refused even without a raise, as when the quota came after its workload.
pub fn obstacle(workload: &Workload, values: &[Values]) -> Option<Note> {
    workload.constraints.quotas.iter().find_map(|quota| {
        if quota.counted(&workload.pod).is_none() && values.iter().any(|it| quota.counted(it).is_none()) {
            return Some(quota.note(None));
        }
        let others = quota.used.saturating_sub(quota.of_pod(workload, &workload.present()));
        let needed = others.saturating_add(quota.of_pod(workload, values));
        quota.lacks(needed).filter(|_| standing_pods(workload) > 0)
    })
}

impl Quota {
    /// As it is once the workload has these values, if they take more of it.
    fn raised(&self, workload: &Workload, values: &[Values]) -> Option<Self> {
        let old = self.of_pod(workload, &workload.present());
        let new = self.of_pod(workload, values);
        let more = new.checked_sub(old).filter(|more| *more > 0)?;
        let passing = match standing_pods(workload) {
            0 => new.saturating_mul(workload.replicas.max(1)),
            // At the end of a rollout, the last old pod runs beside all the new ones.
            _ if workload.constraints.must_surge => old,
            _ => 0,
        };
        let used = self.used.saturating_add(more.saturating_mul(standing_pods(workload)));
        Some(Self { used, spare: self.spare.max(passing), ..self.clone() })
    }

    fn counted(&self, values: &Values) -> Option<u64> {
        if self.is_of_limits { values[self.metric].limit } else { values[self.metric].request }
    }

    fn of_pod(&self, workload: &Workload, values: &[Values]) -> u64 {
        self.counted(&workload.pod).unwrap_or_else(|| workload.total(values, |it| self.counted(it)))
    }

    fn lacks(&self, needed: u64) -> Option<Note> {
        (needed > self.hard).then(|| self.note(Some(needed - self.hard)))
    }

    fn note(&self, lacking: Option<u64>) -> Note {
        Note::Quota { name: self.name.clone(), metric: self.metric, is_of_limits: self.is_of_limits, lacking }
    }
}

fn standing_pods(workload: &Workload) -> u64 {
    if workload.is_batch { 0 } else { workload.replicas }
}

/// What the workloads that share a quota have taken of it so far. What they free is not counted, since their patches may
/// be applied in any order.
pub struct Ledger(BTreeMap<Entry, Quota>);

/// The namespace, the quota's name, and what the entry counts.
type Entry = (String, String, Metric, bool);

fn entry(workload: &Workload, quota: &Quota) -> Entry {
    (workload.name.namespace.clone(), quota.name.clone(), quota.metric, quota.is_of_limits)
}

impl Ledger {
    /// A quota's status counts only the pods that exist. So the templates are added up too, since one that was raised a
    /// moment ago has not rolled out yet. A rollout or a CronJob's run that has room now keeps it.
    pub fn new(workloads: &[Workload]) -> Self {
        let mut sharers = BTreeMap::<_, (&Quota, Vec<_>)>::new();
        for workload in workloads {
            for quota in &workload.constraints.quotas {
                sharers.entry(entry(workload, quota)).or_insert((quota, Vec::new())).1.push(workload);
            }
        }
        let as_it_stands = |(entry, (quota, sharers)): (Entry, (&Quota, Vec<&Workload>))| {
            let taken = |pods: fn(&Workload) -> u64| {
                sharers.iter().map(move |it| quota.of_pod(it, &it.present()).saturating_mul(pods(it)))
            };
            let used = taken(standing_pods).fold(0, u64::saturating_add).max(quota.used);
            let spare = taken(passing_pods).filter(|it| used.saturating_add(*it) <= quota.hard).max();
            (entry, Quota { used, spare: spare.unwrap_or(0), ..quota.clone() })
        };
        Self(sharers.into_iter().map(as_it_stands).collect())
    }

    /// Gives the workload its quotas as they stand now.
    pub fn show(&self, workload: &mut Workload) {
        let quotas = workload.constraints.quotas.iter().filter_map(|it| self.0.get(&entry(workload, it)));
        workload.constraints.quotas = quotas.cloned().collect();
    }

    pub fn take(&mut self, workload: &Workload, values: &[Values]) {
        let quotas = workload.constraints.quotas.iter().filter_map(|it| it.raised(workload, values));
        self.0.extend(quotas.map(|after| (entry(workload, &after), after)));
    }
}

fn passing_pods(workload: &Workload) -> u64 {
    if workload.name.object.kind == "CronJob" {
        workload.replicas
    } else {
        workload.constraints.must_surge.into()
    }
}
