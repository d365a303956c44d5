//! Decides which incidents to delete. Whoever has the most loses one first, so a crash loop cannot push out a rare death.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use podmonitor_api::{duration, incident};
use podmonitor_recording::time::elapsed;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Bounds {
    /// How many to keep for one container of a workload: the first, and the newest. The agents stop at 20
    #[arg(long = "incidents-per-container", env = "PODMONITOR_INCIDENTS_PER_CONTAINER", value_name = "COUNT", default_value_t = incident::KEPT_FOR_CONTAINER, value_parser = clap::value_parser!(u16).range(1..i64::from(incident::MOST_FOR_CONTAINER)))]
    per_container: u16,

    /// How many to keep in a namespace. The agents stop at 400
    #[arg(long = "incidents-per-namespace", env = "PODMONITOR_INCIDENTS_PER_NAMESPACE", value_name = "COUNT", default_value_t = incident::KEPT_IN_NAMESPACE, value_parser = clap::value_parser!(u16).range(1..i64::from(incident::MOST_IN_NAMESPACE)))]
    per_namespace: u16,

    /// How many to keep in the cluster. Past that, the namespace with the most loses one
    #[arg(long = "incidents-per-cluster", env = "PODMONITOR_INCIDENTS_PER_CLUSTER", value_name = "COUNT", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    per_cluster: u32,

    /// How long to keep each
    #[arg(long = "incident-max-age", env = "PODMONITOR_INCIDENT_MAX_AGE", value_name = "DURATION", default_value = "7d", value_parser = duration::parse)]
    pub max_age: Duration,
}

/// The incidents of each workload's container, oldest first.
#[derive(Default)]
struct Namespace<'a> {
    groups: BTreeMap<[&'a str; 3], Vec<&'a ObjectMeta>>,
    count: usize,
}

pub fn surplus(all: Vec<&ObjectMeta>, bounds: Bounds, now: Timestamp) -> Vec<&ObjectMeta> {
    let (mut kept, mut surplus): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| elapsed(created(it), now) < bounds.max_age);
    kept.sort_by_key(|it| (created(it), &it.name));
    let mut namespaces = BTreeMap::<_, Namespace<'_>>::new();
    for metadata in kept {
        let namespace = namespaces.entry(&metadata.namespace).or_default();
        let group = namespace.groups.entry(incident::workload_container(metadata)).or_default();
        group.push(metadata);
        if group.len() > bounds.per_container as usize {
            surplus.push(take_least_useful(group));
        } else {
            namespace.count += 1;
        }
    }
    for namespace in namespaces.values_mut() {
        surplus
            .extend((bounds.per_namespace as usize..namespace.count).filter_map(|_| namespace.remove_one()));
    }
    let count = namespaces.values().map(|namespace| namespace.count).sum();
    let fullest = |_| namespaces.values_mut().max_by_key(|namespace| namespace.count)?.remove_one();
    surplus.extend((bounds.per_cluster as usize..count).filter_map(fullest));
    surplus
}

impl<'a> Namespace<'a> {
    /// Of containers that have equally many, the one that has been quiet for longest loses one.
    fn remove_one(&mut self) -> Option<&'a ObjectMeta> {
        let groups = self.groups.values_mut().filter(|group| !group.is_empty());
        let fullest =
            groups.max_by_key(|group| (group.len(), Reverse(group.last().map(|it| created(it)))))?;
        self.count -= 1;
        Some(take_least_useful(fullest))
    }
}

/// The first shows when it began, so it goes only to leave the newest. The first of each cause and version goes after
/// the repeats, and the newest of a series, which has its count, after those between.
fn take_least_useful<'a>(group: &mut Vec<&'a ObjectMeta>) -> &'a ObjectMeta {
    let kind = |it| [incident::CAUSE_LABEL, incident::VERSION_LABEL].map(|key| incident::label(it, key));
    let worth = |index: &usize| {
        let it = group[*index];
        let is_first = group[..*index].iter().all(|earlier| kind(earlier) != kind(it));
        (is_first, group[index + 1..].iter().all(|later| incident::series(later) != incident::series(it)))
    };
    group.remove((1..group.len() - 1).min_by_key(worth).unwrap_or(0))
}

fn created(metadata: &ObjectMeta) -> Timestamp {
    metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    const BOUNDS: Bounds = Bounds {
        per_container: 10,
        per_namespace: 200,
        per_cluster: 5000,
        max_age: Duration::from_secs(1000),
    };

    fn incident(namespace: &str, label: &str, value: &str, second: i64) -> ObjectMeta {
        let name = format!("{value}{second}");
        let time = Timestamp::from_second(second).unwrap();
        from_value(json!({"namespace": namespace, "name": name, "creationTimestamp": time, "labels": {label: value}})).unwrap()
    }

    /// It is now second 1000.
    fn names_kept(all: &[ObjectMeta], bounds: Bounds) -> Vec<String> {
        let surplus = surplus(all.iter().rev().collect(), bounds, Timestamp::from_second(1000).unwrap());
        all.iter().filter(|it| !surplus.contains(it)).map(|it| it.name.clone().unwrap()).collect()
    }

    /// Each is a namespace, a workload, and the seconds at which its incidents were made.
    fn kept(workloads: &[(&str, &str, std::ops::Range<i64>)], bounds: Bounds) -> Vec<String> {
        let all = workloads.iter().flat_map(|(namespace, name, seconds)| {
            seconds.clone().map(|second| incident(namespace, incident::WORKLOAD_NAME_LABEL, name, second))
        });
        names_kept(&all.collect::<Vec<_>>(), bounds)
    }

    #[test]
    fn a_container_keeps_its_first_and_its_newest_until_they_are_too_old() {
        let three = Bounds { per_container: 3, ..BOUNDS };
        assert_eq!(
            kept(&[("a", "web", 0..9), ("b", "web", 5..7)], three),
            ["web1", "web7", "web8", "web5", "web6"]
        );
        assert_eq!(kept(&[("a", "web", 1..9)], Bounds { per_container: 1, ..BOUNDS }), ["web8"]);
    }

    #[test]
    fn repeats_do_not_push_out_the_first_death_with_a_cause() {
        let causes = (1..).zip(["Crashed", "Leak", "Crashed", "Crashed", "Crashed"]);
        let all: Vec<_> = causes.map(|(at, cause)| incident("a", incident::CAUSE_LABEL, cause, at)).collect();
        assert_eq!(
            names_kept(&all, Bounds { per_container: 3, ..BOUNDS }),
            ["Crashed1", "Leak2", "Crashed5"]
        );
    }

    #[test]
    fn the_fullest_workload_and_the_fullest_namespace_give_way() {
        let all = [("a", "loop", 10..20), ("a", "rare", 1..2), ("a", "new", 30..31), ("b", "db", 2..4)];
        let within = |per_namespace, per_cluster| kept(&all, Bounds { per_namespace, per_cluster, ..BOUNDS });
        assert_eq!(within(4, 100), ["loop10", "loop19", "rare1", "new30", "db2", "db3"]);
        assert_eq!(within(100, 5), ["loop19", "rare1", "new30", "db2", "db3"]);
        assert_eq!(within(2, 100), ["loop19", "new30", "db2", "db3"]);
    }

    #[test]
    fn a_flood_of_new_incidents_pushes_out_only_its_own() {
        let flood = ["b", "c", "d"].map(|namespace| (namespace, "flood", 900..910));
        let all = [&[("a", "old", 1..4)], &flood[..]].concat();
        let kept = kept(&all, Bounds { per_cluster: 15, ..BOUNDS });
        assert_eq!((&kept[..3], kept.len()), (&["old1", "old2", "old3"].map(String::from)[..], 15));
    }
}
