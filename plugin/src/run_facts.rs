//! What `record --wait` saw of a run that the recording does not hold.

use std::collections::BTreeSet;

use jiff::Timestamp;
use podmonitor_analysis::{Recording, keep_only_pods, wording};

#[derive(Debug, Default)]
pub struct RunFacts {
    /// A sentence, if the Job failed.
    pub failure: Option<String>,
    /// How many pods a Job had.
    pub pods: usize,
    pub omission: Option<String>,
    /// The pods of this run, where the recording may also hold earlier ones.
    pub uids: Option<BTreeSet<String>>,
    pub began: Option<Timestamp>,
    /// The wait ended before the run did.
    pub is_partial: bool,
}

impl RunFacts {
    /// Drops what belongs to earlier runs, and notes what is missing from this one.
    pub fn apply_to(&self, recording: &mut Recording) {
        if let Some(uids) = &self.uids {
            keep_only_pods(recording, uids);
        }
        recording.omissions.retain(|omission| omission.until.is_none() || omission.until >= self.began);
        recording.omissions.extend(self.omission.clone().map(Into::into));
        if self.pods > 0 && recording.pods() < self.pods {
            let (all, recorded) = (wording::count(self.pods, "pod"), recording.pods());
            recording.omissions.push(format!("the Job had {all}, and the recording holds {recorded}").into());
        }
    }
}
