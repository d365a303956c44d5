//! Takes each container of a workload from its history to its values.

use super::container::settle;
use super::need::{Keep, LimitReason, Need};
use super::note::Note;
use super::policy::Policy;
use super::values::{METRICS, Values};
use super::workload::{Container, Workload};
use super::{cpu, limit, memory, pod};

/// Each list has an item for each container.
pub struct Plan {
    pub needs: Vec<Need>,
    pub values: Vec<Values>,
    pub notes: Vec<Vec<Note>>,
}

impl Plan {
    /// `may_lower` takes the index of a container.
    pub fn new(workload: &Workload, policy: Policy, may_lower: impl Fn(usize) -> bool) -> Self {
        let containers = &workload.containers;
        let needs: Vec<_> = containers.iter().map(|it| need(workload, it, policy)).collect();
        let mut values = workload.present();
        let mut notes = vec![Vec::new(); containers.len()];
        for metric in METRICS {
            let mut fitted = Vec::new();
            for (index, container) in containers.iter().enumerate() {
                let present = container.present.get(metric);
                let wanted = needs[index].pair(metric, present);
                let wanted = if may_lower(index) { wanted } else { present.raised_to(wanted) };
                let settled = settle(workload, container, metric, wanted, &mut notes[index]);
                values[index].set(metric, settled);
                // A patch leaves an injected container as it is, so the others must fit beside that.
                fitted.push(if container.is_injected { present } else { settled });
            }
            let Some(refusal) = pod::fit(workload, metric, &mut fitted) else { continue };
            for (index, pair) in fitted.into_iter().enumerate() {
                if !containers[index].is_injected && pair != values[index].get(metric) {
                    values[index].set(metric, pair);
                    notes[index].push(refusal.clone());
                }
            }
        }
        if let Some(index) = pod::keep_burstable(workload, &mut values) {
            notes[index].push(Note::Burstable);
        }
        let patched: Vec<_> = containers
            .iter()
            .zip(&values)
            .map(|(it, new)| if it.is_injected { it.present } else { *new })
            .collect();
        if let Some(obstacle) = pod::obstacle(workload, &patched) {
            for (index, container) in
                containers.iter().enumerate().filter(|(index, it)| patched[*index] != it.present)
            {
                values[index] = container.present;
                notes[index].push(obstacle.clone());
            }
        }
        Self { needs, values, notes }
    }
}

fn need(workload: &Workload, container: &Container, policy: Policy) -> Need {
    let memory = memory::request(container, policy);
    Need {
        cpu: cpu::request(container, workload.cpu_limit(container)),
        memory,
        limit: match memory {
            Ok((needed, _)) => limit::limit(container, needed, policy),
            Err(_) => (container.present.limits.memory.map(|it| it.0), LimitReason::Stays(Keep::NotAsked)),
        },
    }
}
