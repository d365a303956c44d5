//! How a Job ended.

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use kube::ResourceExt;
use podmonitor_recording::text::printable;

/// The condition that says that the Job is over.
pub fn ending(job: &Job) -> Option<&JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|it| it.status == "True" && ["Complete", "Failed"].contains(&&*it.type_))
}

/// A sentence that says why the Job failed, if it did.
pub fn failure(job: &Job) -> Option<String> {
    let end = ending(job).filter(|end| end.type_ == "Failed")?;
    let parts = [&end.reason, &end.message].into_iter().flatten();
    let cause: String = parts.flat_map(|text| [": ", text.trim_end_matches('.')]).collect();
    Some(printable(&format!("Job {} failed{cause}.", job.name_any())))
}
