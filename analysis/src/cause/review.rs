//! Revises what [`super::judge`] said, by what only a later reader knows: the log, and how the next runs went.

use podmonitor_recording::Bytes;
use podmonitor_recording::program::Program;

use super::evidence::SIGKILL_EXIT;
use super::exit::crash_remedy;
use super::heap::HeapEvidence;
use super::log_error::LogError;
use super::types::{Cause, Diagnosis};

/// What became of the log of a run.
#[derive(Clone, Debug)]
pub enum Log<'a> {
    Gone,
    /// The answer is from a file.
    NotSaved,
    Read(Option<LogError<'a>>),
}

impl Diagnosis {
    /// For one that an older agent stored. It could call a leak certain, and blame the node for a container at its limit.
    #[must_use]
    pub fn as_stored(mut self, peak_and_limit: Option<(Bytes, Bytes)>) -> Self {
        self.certain &= self.cause != Cause::Leak;
        let is_at_limit = |(peak, limit): &(Bytes, Bytes)| peak.0 > limit.0 / 50 * 49;
        let is_certain_of_node = self.cause == Cause::NodeMemory && self.certain;
        let Some((peak, limit)) = peak_and_limit.filter(is_at_limit).filter(|_| is_certain_of_node) else {
            return self;
        };
        let fact = format!(
            "The agent put the kill down to the node, but it had needed {peak} of its limit of {limit}."
        );
        let remedy = "Raise its limit, or make it use less. The node's kernel log says whose limit was hit.";
        Self::probable(Cause::OutOfMemory, vec![fact], remedy)
    }

    /// What was killed at `limit` as it grew, and has since levelled off above that, was only filling up.
    pub fn review_by_level(&mut self, exit_code: Option<i32>, limit: Option<Bytes>, level: Bytes) {
        if self.cause == Cause::Leak && limit.is_some_and(|limit| level > limit) {
            self.evidence
                .push(format!("A later run has levelled off at {level}, so it was only filling up."));
            (self.cause, self.certain) = (Cause::OutOfMemory, exit_code == Some(SIGKILL_EXIT));
            self.remedy = format!("Keep its limit above {level}. `kubectl pm advise` gives a figure.");
        }
    }

    /// Whether an error in the log may be what ended it.
    pub fn may_be_in_log(&self) -> bool {
        self.cause.is_crash() || matches!(self.cause, Cause::ProbeFailed | Cause::Unknown)
    }

    /// None of the log's own words are added.
    pub fn review_by_log(&mut self, log: &Log<'_>, exit_code: Option<i32>, mut heap: HeapEvidence) {
        if !self.cause.is_crash() {
            return;
        }
        let error = if let Log::Read(error) = log { error.as_ref() } else { None };
        if let Some((runtime, is_certain)) = error.and_then(LogError::full_heap) {
            let said = "The runtime said in its log that its heap was full.".to_owned();
            if self.cause == Cause::HeapExhausted {
                self.evidence.insert(0, said);
            } else {
                heap.program.declared.retain(|size| size.setting.runtime() == runtime);
                heap.program = Program { runtime, ..heap.program };
                let evidence = [said].into_iter().chain(self.evidence.first().cloned()).collect();
                heap.exhausted(evidence).into_iter().for_each(|diagnosis| *self = diagnosis);
            }
            self.certain = is_certain;
            return;
        }
        let is_telling = error.is_some_and(LogError::is_telling);
        if self.cause == Cause::HeapExhausted && is_telling {
            let code = exit_code.unwrap_or_default();
            *self = Self::probable(
                Cause::Crashed,
                vec![format!("It ended with exit code {code}, after an error in its log.")],
                "",
            );
        }
        let step = match log {
            Log::Gone => {
                self.evidence.push("Its log is gone: the kubelet keeps only a container's last runs, and only while the pod exists.".to_owned());
                "To see the error, ask again soon after its next end, or look wherever your cluster ships its logs."
            }
            Log::NotSaved => {
                "A saved incident holds no log. In the cluster, `kubectl pm why` shows the error of a recent end."
            }
            Log::Read(Some(_)) => "Mend the error that it logged.",
            Log::Read(None) => {
                "It logged no error in a known form; `kubectl pm why --tail 100` shows more lines."
            }
        };
        if self.cause == Cause::Crashed {
            self.remedy = crash_remedy(exit_code.unwrap_or_default(), step);
        }
    }
}
