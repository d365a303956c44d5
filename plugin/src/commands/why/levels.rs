//! Takes back a leak where the workload's profile shows that a later run has levelled off.

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use kube::Api;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::sizing::{History, Policy};
use podmonitor_api::profile::{StoredProfile, name_for};

use super::answer::MOST_ROWS;
use crate::cluster::Cluster;

/// A profile that cannot be read changes nothing: the leak was not certain.
pub fn review<'a>(cluster: &Cluster, deaths: impl Iterator<Item = &'a mut Death>) -> Result<()> {
    let client = cluster.client()?;
    let leaks =
        deaths.filter(|it| it.diagnosis.cause == Cause::Leak).into_group_map_by(|it| it.workload.clone());
    let review = async |(workload, mut leaks): (WorkloadName, Vec<&mut Death>)| {
        let api = Api::<StoredProfile>::namespaced(client.clone(), &workload.namespace);
        let profile = api.get(&name_for(&workload.object)).await.ok()?.spec.ok()?;
        for container in profile.containers {
            let (name, time) = (container.name.clone(), container.last_level);
            let level =
                History::of_profile(container, None, Timestamp::now(), Policy::default().cpu_percentile)
                    .and_then(|it| it.memory.level);
            let earlier = leaks.iter_mut().filter(|it| it.key.container == name && Some(it.time) < time);
            for (death, level) in earlier.filter_map(|death| Some((death, level?))) {
                death.diagnosis.review_by_level(death.exit_code, death.memory_limit, level);
            }
        }
        Some(())
    };
    let workloads = leaks.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).take(MOST_ROWS);
    cluster.wait(join_all(workloads.map(review))).map(drop)
}
