//! Decides which profiles go: those that have expired, and past the bounds the least useful of the fullest namespace.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use podmonitor_api::incident::label;
use podmonitor_api::profile::{KEPT_DAYS, LAST_WRITE_ANNOTATION, MOST_IN_NAMESPACE, SINGLE_RUN_LABEL};
use podmonitor_recording::time::elapsed;

const MOST_IN_CLUSTER: usize = 10_000;

pub fn surplus(all: Vec<&ObjectMeta>, now: Timestamp) -> Vec<&ObjectMeta> {
    let max_age = Duration::from_hours(24 * u64::from(KEPT_DAYS));
    let (mut kept, mut surplus): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| elapsed(last_write(it), now) < max_age);
    let expired = surplus.len();
    // The most useful first.
    kept.sort_by_cached_key(|it| (label(it, SINGLE_RUN_LABEL) == "true", std::cmp::Reverse(last_write(it))));
    let mut counts = HashMap::<_, usize>::new();
    let rank = |profile: &ObjectMeta| {
        *counts.entry(profile.namespace.clone()).and_modify(|it| *it += 1).or_default()
    };
    let mut ranked: Vec<_> = kept.iter().copied().map(rank).zip(&kept).collect();
    // Every namespace has its first before any has its second, so no tenant can push out another that has fewer.
    ranked.sort_by_key(|(rank, _)| *rank);
    let room = ranked.partition_point(|(rank, _)| *rank < MOST_IN_NAMESPACE).min(MOST_IN_CLUSTER);
    surplus.extend(ranked[room..].iter().map(|(_, profile)| **profile));
    if let Some(lost) = surplus[expired..].iter().find(|it| label(it, SINGLE_RUN_LABEL) != "true") {
        tracing::warn!(
            "deleting the profile {}/{}, as only {MOST_IN_NAMESPACE} are kept in a namespace and {MOST_IN_CLUSTER} in all",
            lost.namespace.as_deref().unwrap_or_default(),
            lost.name.as_deref().unwrap_or_default()
        );
    }
    surplus
}

fn last_write(profile: &ObjectMeta) -> Timestamp {
    let noted = profile.annotations.as_ref().and_then(|all| all.get(LAST_WRITE_ANNOTATION)?.parse().ok());
    noted.or(profile.creation_timestamp.as_ref().map(|time| time.0)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn profile(namespace: usize, name: &str, days_ago: i64) -> ObjectMeta {
        let (written, is_single_run) =
            (Timestamp::from_second(-days_ago * 86_400).unwrap(), (name == "once").to_string());
        let (annotations, labels) =
            (json!({LAST_WRITE_ANNOTATION: written}), json!({SINGLE_RUN_LABEL: is_single_run}));
        from_value(json!({"namespace": namespace.to_string(), "name": name, "annotations": annotations, "labels": labels})).unwrap()
    }

    fn gone(mut all: Vec<ObjectMeta>) -> Vec<String> {
        all.extend([profile(0, "once", 0), profile(0, "quiet", 13), profile(0, "expired", 14)]);
        surplus(all.iter().collect(), Timestamp::UNIX_EPOCH)
            .iter()
            .map(|it| it.name.clone().unwrap())
            .collect()
    }

    #[test]
    fn the_expired_go_and_at_a_bound_a_single_run_goes_before_the_quietest() {
        assert_eq!(gone(vec![profile(0, "web", 1); 998]), ["expired"]);
        assert_eq!(gone(vec![profile(0, "web", 1); 999]), ["expired", "once"]);
        let others = (0..10_000).map(|index| profile(1 + index % 20, "web", 1));
        let gone = gone(others.collect());
        assert_eq!(
            gone,
            ["expired", "web", "web"],
            "the fullest namespaces give way, though theirs are newer"
        );
    }

    #[test]
    fn a_flood_of_new_profiles_pushes_out_only_its_own() {
        let quiet = (0..500).map(|_| profile(100, "quiet", 13));
        let flood = (0..12_000).map(|index| profile(1 + index % 12, "flood", 0));
        let gone = gone(quiet.chain(flood).collect());
        assert_eq!((&*gone[0], gone.len()), ("expired", 1 + 2502));
        assert!(gone[1..].iter().all(|name| name == "flood"));
    }
}
