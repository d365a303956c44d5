//! Tells whose memory limit an OOM kill was for: the container's, the pod's, or neither.

use podmonitor_cgroup::Counters;
use podmonitor_recording::kernel::LimitHit;

/// What a container's and its pod's cgroups say about their limits at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct LimitState {
    pub own: Counters,
    pub pod: Counters,
}

/// The most that readings have shown of a container, or the sum of that for a pod.
#[derive(Clone, Copy, Debug, Default)]
pub struct Highest {
    usage: u64,
    cache: u64,
    /// What the last reading held that cannot be reclaimed.
    held: u64,
}

impl Highest {
    pub fn note(&mut self, counters: &Counters) {
        self.usage = self.usage.max(counters.usage.unwrap_or(0));
        self.cache = self.cache.max(counters.cache.unwrap_or(0));
        self.held = counters.held().unwrap_or(self.held);
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            usage: self.usage.saturating_add(other.usage),
            cache: self.cache.saturating_add(other.cache),
            held: self.held.saturating_add(other.held),
        }
    }

    /// Page cache fills a cgroup up to its limit without any shortage of memory.
    fn may_be_cache(self, limit: u64) -> bool {
        self.usage >= limit / 10 * 9 && self.cache >= limit / 10 && self.held < limit / 100 * 85
    }
}

/// `before` is from the container's start, or from after the pod's last kill. `None` means that it cannot be told.
pub fn limit_hit(before: &LimitState, now: &LimitState, own: Highest, pod: Highest) -> Option<LimitHit> {
    if now.pod.ooms.is_some() { on_v2(before, now) } else { on_v1(before, now, own, pod) }
}

/// The counter `oom` rises on the cgroup whose limit was hit, and on those above it.
fn on_v2(before: &LimitState, now: &LimitState) -> Option<LimitHit> {
    let own = has_risen(before.own.ooms.or(Some(0)), now.own.ooms);
    let at_pod = has_risen(before.pod.hits, now.pod.hits);
    match (own, at_pod, has_risen(before.pod.ooms, now.pod.ooms)?) {
        (_, _, false) => Some(LimitHit::Neither),
        (Some(true), ..) | (None, Some(false), true) => Some(LimitHit::Container),
        (_, Some(true), _) => Some(LimitHit::Pod),
        _ => None,
    }
}

/// There is no such counter, so the high-water marks are compared with the limits.
fn on_v1(before: &LimitState, now: &LimitState, own: Highest, pod: Highest) -> Option<LimitHit> {
    let is_at = |peak: Option<u64>, limit: u64| peak >= Some(limit - limit / 50);
    let levels = [(before.own, now.own, own, LimitHit::Container), (before.pod, now.pod, pod, LimitHit::Pod)];
    for (before, now, highest, hit) in levels {
        let Some(limit) = now.limit else { continue };
        let came_to_it = is_at(now.peak, limit) && !is_at(before.peak, limit);
        if came_to_it || has_risen(before.hits.or(Some(0)), now.hits) == Some(true) {
            return (!highest.may_be_cache(limit)).then_some(hit);
        }
    }
    // The pod's mark is at least the container's, so it can stand in for one whose cgroup is gone.
    let own_peak = now.own.hits.and(now.own.peak).or(now.pod.peak);
    let was_below = |peak: Option<u64>, limit: Option<u64>| limit.is_none_or(|limit| !is_at(peak, limit));
    // A pod's count of hits that works and has not risen rules its limit out, but only beside the container's own.
    let has_counts = now.pod.hits > Some(0) && now.own.hits.is_some();
    let is_pod_ruled_out = was_below(now.pod.peak, now.pod.limit) || has_counts;
    (now.pod.peak.is_some() && was_below(own_peak, now.own.limit) && is_pod_ruled_out)
        .then_some(LimitHit::Neither)
}

fn has_risen(before: Option<u64>, now: Option<u64>) -> Option<bool> {
    Some(now? > before?)
}
