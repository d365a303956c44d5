//! Which of a sample's readings become rows, and which are reported.

use std::collections::BTreeSet;

use podmonitor_client::pod::Pod;
use podmonitor_recording::Reading;
use podmonitor_recording::text::printable;

use crate::metrics::{PodSample, Rejection};

/// A sample may name thousands of containers that do not exist.
const MOST_REPORTED: usize = 16;

#[derive(Debug, Default)]
pub struct ReadingFilter {
    /// What was wrong with the previous sample. A problem that lasts is reported once.
    reported: BTreeSet<(String, &'static str)>,
}

/// A container, and why its reading is newly rejected.
type Rejected = (String, String);

impl ReadingFilter {
    /// `wanted` is empty for all containers.
    pub fn apply(
        &mut self,
        sample: &PodSample,
        pod: &Pod,
        wanted: &[String],
    ) -> (Vec<Reading>, Vec<Rejected>) {
        let earlier = std::mem::take(&mut self.reported);
        let mut readings = Vec::new();
        let mut rejected = Vec::new();
        let undeclared = Err(Rejection { subject: "name", detail: "the pod has no such container".into() });
        for (name, usage) in sample.containers.iter().filter(|it| wanted.is_empty() || wanted.contains(it.0))
        {
            match if pod.container(name).is_some() { usage } else { &undeclared } {
                &Ok((cpu, memory)) => readings.push(Reading { container: name.clone(), cpu, memory }),
                Err(rejection) if self.reported.len() < MOST_REPORTED => {
                    let problem = (printable(name), rejection.subject);
                    if !earlier.contains(&problem) {
                        rejected.push((problem.0.clone(), rejection.detail.clone()));
                    }
                    self.reported.insert(problem);
                }
                Err(_) => {}
            }
        }
        (readings, rejected)
    }
}
