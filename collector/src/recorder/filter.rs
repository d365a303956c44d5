//! Which of a sample's readings become rows, and which are reported.

use std::collections::BTreeSet;

use podmonitor_recording::Reading;
use podmonitor_recording::text::printable;

use crate::metrics::{PodSample, Rejection};
use podmonitor_client::pod::Pod;

/// A sample may name thousands of containers that do not exist.
const MOST_REPORTED: usize = 16;

#[derive(Debug, Default)]
pub struct ReadingFilter {
    /// What was wrong with the previous sample. A problem that lasts is reported once.
    reported: BTreeSet<(String, &'static str)>,
}

#[derive(Debug, Default)]
pub struct Filtered {
    pub readings: Vec<Reading>,
    /// The container, and why.
    pub newly_rejected: Vec<(String, String)>,
}

impl ReadingFilter {
    /// `wanted` is empty for all containers.
    pub fn apply(&mut self, sample: &PodSample, pod: &Pod, wanted: &[String]) -> Filtered {
        let (mut filtered, mut rejected) = (Filtered::default(), BTreeSet::new());
        let undeclared =
            Err(Rejection { subject: "name", detail: "the pod has no such container".to_owned() });
        for entry in
            sample.containers.iter().filter(|entry| wanted.is_empty() || wanted.contains(&entry.name))
        {
            match if pod.container(&entry.name).is_some() { &entry.usage } else { &undeclared } {
                Ok((cpu, memory)) => {
                    filtered.readings.push(Reading {
                        container: entry.name.clone(),
                        cpu: *cpu,
                        memory: *memory,
                    });
                }
                Err(rejection) if rejected.len() < MOST_REPORTED => {
                    let problem = (printable(&entry.name), rejection.subject);
                    if !self.reported.contains(&problem) {
                        filtered.newly_rejected.push((problem.0.clone(), rejection.detail.clone()));
                    }
                    rejected.insert(problem);
                }
                Err(_) => {}
            }
        }
        self.reported = rejected;
        filtered
    }
}
