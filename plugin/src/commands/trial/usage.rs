//! What the trial's pod and its siblings use: by the kernel where the user may reach its node's agent, and otherwise by
//! the metrics API.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use podmonitor_analysis::kernel::{Run, Throttling, mean_cpu};
use podmonitor_analysis::trial::Behaviour;
use podmonitor_analysis::{Key, Point};
use podmonitor_client::pod::Pod;
use podmonitor_recording::kernel::KernelReading;
use podmonitor_recording::{Bytes, Nanocores};

use crate::cluster::Cluster;
use crate::live::{self, Lack, samples};

#[derive(Default)]
pub struct Usage {
    /// Why a node gave no kernel readings, if one did not.
    pub lack: Option<Lack>,
    readings: BTreeMap<Key, Vec<KernelReading>>,
    /// The agent keeps only 15 minutes.
    peaks: BTreeMap<Key, u64>,
    samples: BTreeMap<Key, Vec<Point>>,
}

impl Usage {
    /// What cannot be read now is left as it was.
    pub fn update(&mut self, cluster: &Cluster, pods: &[&Pod], selector: &str) -> Result<()> {
        if self.lack != Some(Lack::Forbidden) {
            let (readings, mut lacks) = cluster.wait(live::readings(&cluster.client()?, pods))?;
            self.readings.extend(readings);
            self.lack = lacks.pop().map(|(_, lack)| lack);
        }
        for (key, readings) in &self.readings {
            let peak = self.peaks.entry(key.clone()).or_default();
            *peak = Run::of(readings).needs(true).flatten().fold(*peak, u64::max);
        }
        let listed =
            cluster.wait(samples::list(&cluster.client()?, Some(&cluster.namespace()?), selector))?;
        for (key, point) in listed.into_iter().flatten() {
            let known = self.samples.entry(key).or_default();
            known.extend(known.last().is_none_or(|last| last.time < point.time).then_some(point));
        }
        Ok(())
    }

    /// Its CPU counts from `since` on, which leaves out a start.
    pub fn of(&self, key: &Key, since: Timestamp) -> Behaviour {
        let readings = self
            .readings
            .get(key)
            .map_or(&[][..], |all| &all[all.partition_point(|it| it.time() <= since)..]);
        if !readings.is_empty() {
            let throttling = Throttling::of(readings);
            return Behaviour {
                cpu: mean_cpu(readings).map(Nanocores),
                peak: self.peaks.get(key).copied().map(Bytes),
                throttled_percent: Some(
                    throttling.throttled_percent.filter(|_| throttling.throttled).unwrap_or(0.0),
                ),
            };
        }
        let all = self.samples.get(key).map_or(&[][..], Vec::as_slice);
        let later: Vec<_> = all.iter().filter(|it| it.time > since).map(|it| it.cpu.0).collect();
        Behaviour {
            cpu: later.iter().sum::<u64>().checked_div(later.len() as u64).map(Nanocores),
            peak: all.iter().map(|it| it.memory).max(),
            throttled_percent: None,
        }
    }
}
