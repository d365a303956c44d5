//! What to do next for one annotated pod.

use std::sync::Arc;

use podmonitor_analysis::kernel::rescue::{Demand, GROWTH_MILLIS};
use podmonitor_analysis::readings::{Pair, Values};
use podmonitor_api::agent::{AGENT, BAD_CEILING, CEILING_ANNOTATION, MEMORY_RAISED, RESCUE_FAILED};
use podmonitor_api::ceiling::Ceilings;
use podmonitor_client::event::NewEvent;
use podmonitor_client::pod::{MIRROR_ANNOTATION, Pod};
use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;

use crate::clock::{MINUTE, Now, SECOND};
use crate::store::{Obstacle, PodEntry, Rescue};

/// What a VPA leaves on the pods that it sizes.
pub const VPA_ANNOTATIONS: [&str; 3] = ["vpaObservedContainers", "vpaUpdates", "vpaInPlaceUpdated"];
/// A request to the API server ends before this.
pub const LONGEST_ASK: u64 = 10 * SECOND;
/// A resize that its node defers is taken back after this long. One that is infeasible waits only for the status to
/// show what is in force.
const DEFERRED_MILLIS: i64 = 20_000;
const INFEASIBLE_MILLIS: i64 = 5000;

pub struct Task {
    pub pod: Arc<Pod>,
    pub container: String,
    pub step: Step,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Raise {
        from: Pair,
        to: u64,
    },
    /// To what is in force.
    TakeBack(Pair),
    Announce(NewEvent),
}

pub fn is_near(entry: &PodEntry) -> bool {
    let limit = |name| entry.pod.as_ref()?.memory_limit(name);
    entry.named_runs().any(|(name, run)| {
        run.ended_at.is_none() && limit(name).is_some_and(|it| run.progress.held >= it.0 / 10 * 6)
    })
}

pub fn tasks(entry: &mut PodEntry, now: Now) -> Vec<Task> {
    let Some(pod) = entry
        .pod
        .clone()
        .filter(|it| !entry.is_deleted && !it.has_ended() && it.metadata.deletion_timestamp.is_none())
    else {
        return Vec::new();
    };
    let task = |container: &str, step| Task { pod: Arc::clone(&pod), container: container.to_owned(), step };
    let mut tasks = Vec::new();
    let annotation = pod.annotation(CEILING_ANNOTATION);
    if entry.checked_annotation.as_deref() != annotation {
        entry.checked_annotation = annotation.map(str::to_owned);
        if let Some((mistake, (first, _))) =
            entry.ceilings.as_ref().and_then(|it| mistake(&pod, it)).zip(pod.containers().last())
        {
            let event = NewEvent::warning(
                BAD_CEILING,
                format!("The annotation {CEILING_ANNOTATION} is wrong: {mistake}."),
                "",
            );
            tasks.push(task(&first.name, Step::Announce(event)));
        }
    }
    for (container, _) in pod.containers() {
        let (name, ceiling) = (&container.name, entry.ceiling(&container.name));
        let run = entry.named_runs().filter(|(of, run)| of == name && run.ended_at.is_none()).last();
        let demand = run
            .and_then(|(_, run)| Demand::of(&run.ring.after(now.wall - GROWTH_MILLIS).collect::<Vec<_>>()));
        let rescue = entry.rescues.entry(name.clone()).or_default();
        tasks.extend(
            steps(&pod, name, ceiling.zip(demand), rescue, now).into_iter().map(|step| task(name, step)),
        );
    }
    tasks
}

fn mistake(pod: &Pod, ceilings: &Result<Ceilings, String>) -> Option<String> {
    let ceilings = match ceilings {
        Ok(ceilings) => ceilings,
        Err(mistake) => return Some(mistake.clone()),
    };
    let limit = |name: &str| pod.container(name)?.0.resources.memory_limit();
    let names = || pod.containers().map(|(it, _)| &*it.name);
    let is_above =
        |name: &&str| limit(name).is_some() && ceilings.of(name).is_some_and(|it| Some(it) >= limit(name));
    let of_named = ceilings.names().find_map(|name| match limit(name) {
        _ if pod.container(name).is_none() => Some(format!("the pod has no container {}", printable(name))),
        None => Some(format!("{name} has no memory limit to raise")),
        Some(limit) => {
            (!is_above(&name)).then(|| format!("the ceiling of {name} is below its limit of {limit}"))
        }
    });
    of_named
        .or((!names().any(|name| is_above(&name)))
            .then(|| "no container has a memory limit below it".to_owned()))
}

fn steps(pod: &Pod, name: &str, wanted: Option<(Bytes, Demand)>, rescue: &mut Rescue, now: Now) -> Vec<Step> {
    let memory = |resources| Values::declared(resources).memory;
    let spec = pod.container(name).map(|(it, _)| memory(&it.resources)).unwrap_or_default();
    let in_force = pod.status_of(name).and_then(|it| it.resources.as_ref()).map(memory);
    let is_last = pod.resized_by() == Some(AGENT);
    // Someone may have resized its CPU since.
    let is_own = is_last || rescue.asked.is_some_and(|(asked, _)| asked == spec);
    let mut steps = Vec::from_iter(
        in_force
            .and_then(|it| it.limit)
            .filter(|_| is_own)
            .and_then(|limit| announcement(name, limit, rescue)),
    );

    let refusal = pod.condition("PodResizePending");
    let is_pending = in_force.is_some_and(|it| it != spec);
    if let Some((refusal, in_force)) = refusal.zip(in_force).filter(|_| is_own && is_pending) {
        let words = printable(refusal.message.as_deref().unwrap_or_default());
        let is_deferred = refusal.reason.as_deref() == Some("Deferred");
        let (obstacle, pause) = if is_deferred || words.contains("enough") {
            (Obstacle::Node(words), MINUTE / 2)
        } else {
            (Obstacle::Fixed(words), 10 * MINUTE)
        };
        steps.extend(hinder(name, rescue, obstacle));
        let age = refusal.last_transition_time.map_or(i64::MAX, |time| now.wall - time.as_millisecond());
        if age >= if is_deferred { DEFERRED_MILLIS } else { INFEASIBLE_MILLIS }
            && now.mono >= rescue.busy_until
        {
            (rescue.asked, rescue.refused, rescue.busy_until) = (None, spec.limit, now.mono + pause);
            steps.push(Step::TakeBack(in_force));
        }
        return steps;
    }

    let asked = rescue.asked.filter(|(_, time)| now.mono < time + LONGEST_ASK).map(|(pair, _)| pair);
    let from = [Some(spec), in_force, asked].into_iter().flatten().max_by_key(|it| it.limit).unwrap_or(spec);
    let Some(((ceiling, demand), limit)) = wanted.zip(from.limit).filter(|_| now.mono >= rescue.busy_until)
    else {
        return steps;
    };
    let Some(to) = demand.needs_more_than(limit) else {
        // By then the incident of a kill has its reason, and that of a later one must not.
        if now.mono > rescue.busy_until + 2 * MINUTE {
            (rescue.obstacle, rescue.refused) = (None, None);
        }
        return steps;
    };
    let half_refused =
        rescue.refused.filter(|it| *it > limit).map(|it| limit.midpoint(it).max(limit + limit / 32));
    let to = to.min(half_refused.map_or(to, |it| it.next_multiple_of(1 << 20)));
    let is_others = !is_last && (is_pending || refusal.or(pod.condition("PodResizeInProgress")).is_some());
    let obstacle = (why_fixed(pod, name, in_force.is_some()).map(|it| Obstacle::Fixed(it.to_owned())))
        .or(VPA_ANNOTATIONS.iter().any(|key| pod.annotation(key).is_some()).then_some(Obstacle::Vpa))
        .or(is_others.then_some(Obstacle::OtherResize))
        .or((limit >= ceiling.0).then_some(Obstacle::Ceiling(ceiling)));
    if let Some(obstacle) = obstacle {
        rescue.busy_until = now.mono;
        steps.extend(hinder(name, rescue, obstacle));
    } else {
        rescue.busy_until = now.mono + LONGEST_ASK;
        rescue.limits.get_or_insert([limit; 2])[1] = in_force.and_then(|it| it.limit).unwrap_or(limit);
        steps.push(Step::Raise { from, to: to.min(ceiling.0) });
    }
    steps
}

/// Once its status shows a raise.
fn announcement(name: &str, limit: u64, rescue: &mut Rescue) -> Option<Step> {
    let [_, announced] = rescue.limits.as_mut().filter(|[_, announced]| limit > *announced)?;
    let [from, to] = [std::mem::replace(announced, limit), limit].map(Bytes);
    rescue.raises += 1;
    let message = format!(
        "Container {name} was about to reach its memory limit, which was raised from {from} to {to}."
    );
    Some(Step::Announce(NewEvent::warning(MEMORY_RAISED, message, limit.to_string())))
}

/// Takes note of an obstacle. A new kind gets an Event.
pub fn hinder(name: &str, rescue: &mut Rescue, obstacle: Obstacle) -> Option<Step> {
    let is_new =
        rescue.obstacle.as_ref().map(std::mem::discriminant) != Some(std::mem::discriminant(&obstacle));
    let event = NewEvent::warning(
        RESCUE_FAILED,
        format!("Container {name} needs more memory, and gets none: {obstacle}."),
        "",
    );
    rescue.obstacle = Some(obstacle);
    is_new.then_some(Step::Announce(event))
}

pub fn why_fixed(pod: &Pod, name: &str, has_status: bool) -> Option<&'static str> {
    let (container, role) = pod.container(name)?;
    let reasons = [
        (pod.annotation(MIRROR_ANNOTATION).is_some(), "it is a static pod"),
        (matches!(role, Some(Role::Init | Role::Ephemeral)), "it is an init or a debug container"),
        (container.restarts_for_more_memory(), "its resizePolicy would restart it"),
        (
            pod.spec.resources.as_ref().is_some_and(|it| !it.limits.is_empty() || !it.requests.is_empty()),
            "its pod has spec.resources of its own",
        ),
        (!has_status, "its status shows no resources, and rescue needs Kubernetes 1.34"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    const MI: u64 = 1 << 20;

    fn memory(request: u64, limit: u64) -> Value {
        json!({"requests": {"memory": format!("{request}Mi")}, "limits": {"memory": format!("{limit}Mi")}})
    }

    /// It has 50Mi within 100Mi in force.
    fn pod(change: impl FnOnce(&mut Value)) -> Pod {
        let app = json!([{"name": "app", "resources": memory(50, 100)}]);
        let mut pod =
            json!({"metadata": {}, "spec": {"containers": app}, "status": {"containerStatuses": app}});
        change(&mut pod);
        from_value(pod).unwrap()
    }

    fn resized(pod: &mut Value, manager: &str) {
        pod["spec"]["containers"][0]["resources"] = memory(80, 130);
        pod["metadata"]["managedFields"] = json!([{"manager": manager, "subresource": "resize"}]);
    }

    /// While it holds 96Mi.
    fn next(pod: &Pod, ceiling: u64, rescue: &mut Rescue, second: u64) -> Vec<Step> {
        let now = Now { mono: second * SECOND, wall: (second * SECOND).cast_signed() };
        steps(pod, "app", Some((Bytes(ceiling * MI), Demand { held: 96 * MI, per_second: 0 })), rescue, now)
    }

    #[test]
    fn it_asks_once_up_to_the_ceiling_and_announces_what_is_in_force() {
        let (rescue, from) = (&mut Rescue::default(), Pair { request: Some(50 * MI), limit: Some(100 * MI) });
        assert_eq!(next(&pod(|_| {}), 110, rescue, 1), [Step::Raise { from, to: 110 * MI }]);
        assert_eq!(next(&pod(|_| {}), 110, rescue, 2), []);
        let raised = pod(|it| {
            resized(it, AGENT);
            it["status"]["containerStatuses"][0]["resources"] = memory(80, 130);
        });
        assert!(format!("{:?}", next(&raised, 200, rescue, 30)).contains("raised from 100Mi to 130Mi"));
        assert_eq!((next(&raised, 200, rescue, 31), rescue.raised_from()), (vec![], Some(100 * MI)));
    }

    #[test]
    fn what_it_must_leave_alone_gets_one_event_with_the_reason() {
        let restarts = json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
        for (pod, ceiling, words) in [
            (pod(|_| {}), 100, "ceiling of 100Mi"),
            (
                pod(|it| it["metadata"]["annotations"] = json!({"vpaUpdates": ""})),
                200,
                "VerticalPodAutoscaler",
            ),
            (pod(|it| it["spec"]["containers"][0]["resizePolicy"] = restarts), 200, "resizePolicy"),
            (pod(|it| it["spec"]["resources"] = memory(50, 100)), 200, "spec.resources"),
            (
                pod(|it| {
                    it["status"]["conditions"] = json!([{"type": "PodResizePending", "status": "True"}]);
                }),
                200,
                "someone else",
            ),
        ] {
            let rescue = &mut Rescue::default();
            let steps = next(&pod, ceiling, rescue, 1);
            assert!(
                matches!(&steps[..], [Step::Announce(event)] if event.message.contains(words)),
                "{steps:?}"
            );
            assert_eq!(next(&pod, ceiling, rescue, 2), []);
        }
    }

    #[test]
    fn only_its_own_deferred_resize_is_taken_back_also_by_a_new_agent() {
        let deferred = |manager| {
            pod(|it| {
                resized(it, manager);
                it["status"]["conditions"] = json!([{"type": "PodResizePending", "status": "True", "reason": "Deferred", "lastTransitionTime": "1970-01-01T00:00:00Z"}]);
            })
        };
        let takes_back = |manager, second| {
            next(&deferred(manager), 200, &mut Rescue::default(), second)
                .iter()
                .any(|it| matches!(it, Step::TakeBack(_)))
        };
        assert_eq!(
            [takes_back(AGENT, 19), takes_back(AGENT, 20), takes_back("kubectl", 99)],
            [false, true, false]
        );
        let rescue = &mut Rescue::default();
        next(&deferred(AGENT), 200, rescue, 20);
        assert!(
            matches!(next(&pod(|_| {}), 200, rescue, 50)[..], [Step::Raise { to, .. }] if to == 115 * MI)
        );
    }

    #[test]
    fn a_ceiling_that_can_do_nothing_is_a_mistake() {
        let found = ["1Gi", "app=100Mi", "web=1Gi", "app=64Mi", "64Mi"]
            .map(|text| mistake(&pod(|_| {}), &text.parse()));
        let expected = [
            None,
            None,
            Some("the pod has no container web"),
            Some("the ceiling of app is below its limit of 100Mi"),
            Some("no container has a memory limit below it"),
        ];
        assert_eq!(found.each_ref().map(Option::as_deref), expected);
    }
}
