//! Which of a reply's readings become rows, and which are reported.

use std::collections::BTreeSet;

use podmonitor_recording::Reading;
use podmonitor_recording::text::printable;

use crate::pod::Pod;
use crate::reply::{Rejection, Reply};

/// A reply may name thousands of containers that do not exist.
const MOST_REPORTED: usize = 16;

#[derive(Debug, Default)]
pub struct Sieve {
    /// What was wrong with the previous reply. Trouble that lasts is reported once.
    reported: BTreeSet<(String, &'static str)>,
}

#[derive(Debug, Default)]
pub struct Sifted {
    pub readings: Vec<Reading>,
    /// The container, and why.
    pub newly_rejected: Vec<(String, String)>,
}

impl Sieve {
    /// `wanted` is empty for all containers.
    pub fn sift(&mut self, reply: &Reply, pod: &Pod, wanted: &[String]) -> Sifted {
        let (mut sifted, mut rejected) = (Sifted::default(), BTreeSet::new());
        let undeclared =
            Err(Rejection { subject: "name", detail: "the pod has no such container".to_owned() });
        for entry in reply.containers.iter().filter(|entry| wanted.is_empty() || wanted.contains(&entry.name))
        {
            match if pod.declares(&entry.name) { &entry.usage } else { &undeclared } {
                Ok((cpu, memory)) => {
                    sifted.readings.push(Reading {
                        container: entry.name.clone(),
                        cpu: *cpu,
                        memory: *memory,
                    });
                }
                Err(rejection) if rejected.len() < MOST_REPORTED => {
                    let trouble = (printable(&entry.name), rejection.subject);
                    if !self.reported.contains(&trouble) {
                        sifted.newly_rejected.push((trouble.0.clone(), rejection.detail.clone()));
                    }
                    rejected.insert(trouble);
                }
                Err(_) => {}
            }
        }
        self.reported = rejected;
        sifted
    }
}
