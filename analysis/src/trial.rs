//! Whether new resources did harm, from one pod that had them beside its siblings that did not.

use std::time::Duration;

use podmonitor_recording::{Bytes, Nanocores};
use serde::Serialize;

use crate::budget::Verdict;
use crate::readings::{MILLICORE, Values, median};
use crate::wording::duration;

/// Below this a container counts as idle.
const LEAST_WORK: u64 = 20 * MILLICORE;
/// A start may take twice as long as the siblings' did, and this much more.
const START_SLACK: Duration = Duration::from_secs(15);
/// How many points more of its periods may be throttled than of its siblings'.
const THROTTLING_SLACK: f64 = 10.0;

/// What one container did, once its pod had started.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Behaviour {
    pub cpu: Option<Nanocores>,
    pub peak: Option<Bytes>,
    /// Only the kernel's readings have it. Without those, the peak may be page cache.
    pub throttled_percent: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub name: String,
    pub old: Values,
    pub new: Values,
    pub own: Behaviour,
    pub siblings: Vec<Behaviour>,
}

#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// Those that keep running.
    pub containers: Vec<Container>,
    /// From the start of its last container until it was ready, or until now.
    pub start: Option<Duration>,
    pub was_ready: bool,
    pub lost_readiness: bool,
    pub siblings_starts: Vec<Duration>,
    /// One of them restarted or lost its readiness meanwhile.
    pub siblings_faltered: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Such as `readiness`.
    pub about: String,
    #[serde(serialize_with = "by_name")]
    pub verdict: Verdict,
    /// A sentence.
    pub detail: String,
}

pub fn name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Within => "held",
        Verdict::CannotTell => "cannot_tell",
        Verdict::Over => "harm",
    }
}

pub fn by_name<S: serde::Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(name(*verdict))
}

impl Finding {
    pub fn new(about: impl Into<String>, verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { about: about.into(), verdict, detail: detail.into() }
    }
}

impl Trial {
    /// On all but its deaths.
    pub fn findings(&self) -> Vec<Finding> {
        let of_containers = self
            .containers
            .iter()
            .filter(|_| self.was_ready)
            .flat_map(|it| [it.memory(), it.throttling(), it.work()]);
        [self.readiness()].into_iter().chain(of_containers).collect()
    }

    fn readiness(&self) -> Finding {
        let usual = median(self.siblings_starts.iter().copied());
        let of_siblings =
            usual.map(|it| format!(", and its siblings took {}", duration(it))).unwrap_or_default();
        let is_slow = self.start.zip(usual).is_some_and(|(own, usual)| own > usual * 2 + START_SLACK);
        let (verdict, detail) = match (self.start.map(duration), self.was_ready) {
            _ if self.lost_readiness && self.siblings_faltered => {
                (Verdict::CannotTell, "It lost its readiness, but its siblings faltered too.".to_owned())
            }
            _ if self.lost_readiness => {
                (Verdict::Over, "It lost its readiness, and its siblings did not.".to_owned())
            }
            (None, _) => (Verdict::CannotTell, "Its containers did not all start.".to_owned()),
            (Some(time), true) => {
                (Verdict::Within, format!("It was ready {time} after its start{of_siblings}."))
            }
            (Some(time), false) => {
                (Verdict::CannotTell, format!("It was not ready {time} after its start{of_siblings}."))
            }
        };
        Finding::new("readiness", if is_slow { Verdict::Over } else { verdict }, detail)
    }
}

impl Container {
    fn finding(&self, what: &str, verdict: Verdict, detail: String) -> Finding {
        Finding::new(format!("{} {what}", self.name), verdict, detail)
    }

    fn memory(&self) -> Finding {
        let Some(peak) = self.own.peak else {
            return self.finding(
                "memory",
                Verdict::CannotTell,
                "It was not measured. Try it for longer.".to_owned(),
            );
        };
        let limit = self.new.memory.limit.map(Bytes);
        let is_near = self.new.memory.has_lower_limit_than(self.old.memory)
            && limit.is_some_and(|limit| peak.0 >= limit.0 / 20 * 19);
        let (verdict, remark) = match (is_near, self.own.throttled_percent) {
            (false, _) => (Verdict::Within, ""),
            (true, Some(_)) => (Verdict::Over, " That is too close."),
            (true, None) => (
                Verdict::CannotTell,
                " That is too close, unless it is page cache, which samples do not tell.",
            ),
        };
        let of_limit = limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let of_siblings = self
            .siblings
            .iter()
            .filter_map(|it| it.peak)
            .max()
            .map(|it| format!(", and its siblings' {it}"))
            .unwrap_or_default();
        self.finding("memory", verdict, format!("Its peak was {peak}{of_limit}{of_siblings}.{remark}"))
    }

    fn throttling(&self) -> Finding {
        let is_tighter = self.new.cpu.has_lower_limit_than(self.old.cpu);
        let usual = self.siblings.iter().filter_map(|it| it.throttled_percent).reduce(f64::max);
        let (verdict, detail) = match self.own.throttled_percent {
            _ if self.new.cpu.limit.is_none() => (Verdict::Within, "It has no CPU limit.".to_owned()),
            None if is_tighter => (
                Verdict::CannotTell,
                "Its CPU limit is lower, and samples do not show throttling.".to_owned(),
            ),
            None => (Verdict::Within, "Its CPU limit is no lower.".to_owned()),
            Some(own) => {
                let is_worse = is_tighter && own > usual.unwrap_or(0.0) + THROTTLING_SLACK;
                let of_siblings =
                    usual.map(|it| format!(", and its siblings in {it:.0}%")).unwrap_or_default();
                (
                    if is_worse { Verdict::Over } else { Verdict::Within },
                    format!("It was throttled in {own:.0}% of its CPU periods{of_siblings}."),
                )
            }
        };
        self.finding("throttling", verdict, detail)
    }

    fn work(&self) -> Finding {
        let (verdict, detail) = match (self.own.cpu, median(self.siblings.iter().filter_map(|it| it.cpu))) {
            (None, _) => (Verdict::CannotTell, "It was not measured. Try it for longer.".to_owned()),
            (Some(own), None) => (
                Verdict::CannotTell,
                format!("It took {own} of CPU, and no sibling was measured to compare with."),
            ),
            (Some(own), Some(usual)) => {
                let (verdict, remark) = match usual.0 {
                    _ if own.0 > usual.0.saturating_mul(2).saturating_add(5 * LEAST_WORK) => (
                        Verdict::CannotTell,
                        " That is far more, as when a runtime is still warming up, or is short of heap and collects garbage.",
                    ),
                    ..LEAST_WORK => (Verdict::Within, " They were idle, so no load was tested."),
                    _ if own.0 < usual.0 / 2 => (
                        Verdict::CannotTell,
                        " It did not do as much work, so it may need more under theirs.",
                    ),
                    _ => (Verdict::Within, ""),
                };
                (verdict, format!("It took {own} of CPU, and its siblings {usual}.{remark}"))
            }
        };
        self.finding("work", verdict, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readings::Pair;

    /// Both limits were halved, and it does as its sibling does.
    fn worst(change: fn(&mut Trial)) -> (Verdict, String) {
        let limits = |cpu: u64, memory: u64| Values {
            cpu: Pair { request: None, limit: Some(cpu * MILLICORE) },
            memory: Pair { request: None, limit: Some(memory << 20) },
        };
        let own = Behaviour {
            cpu: Some(Nanocores(100 * MILLICORE)),
            peak: Some(Bytes(200 << 20)),
            throttled_percent: Some(2.0),
        };
        let app = Container {
            name: "app".into(),
            old: limits(1000, 1024),
            new: limits(500, 512),
            own,
            siblings: vec![own],
        };
        let start = Duration::from_secs(10);
        let mut trial = Trial {
            containers: vec![app],
            start: Some(start),
            was_ready: true,
            siblings_starts: vec![start],
            ..Trial::default()
        };
        change(&mut trial);
        let worst = trial.findings().into_iter().rev().max_by_key(|it| it.verdict).unwrap();
        (worst.verdict, worst.about)
    }

    #[test]
    fn it_held_only_if_it_did_as_well_as_its_siblings_under_as_much_work() {
        let (harm, unknown) = (
            |about: &str| (Verdict::Over, about.to_owned()),
            |about: &str| (Verdict::CannotTell, about.to_owned()),
        );
        assert_eq!(worst(|_| {}).0, Verdict::Within);
        assert_eq!(worst(|it| it.start = Some(Duration::from_secs(36))), harm("readiness"));
        assert_eq!(worst(|it| it.was_ready = false), unknown("readiness"));
        assert_eq!(worst(|it| it.lost_readiness = true), harm("readiness"));
        assert_eq!(
            worst(|it| (it.lost_readiness, it.siblings_faltered) = (true, true)),
            unknown("readiness")
        );
        assert_eq!(worst(|it| it.containers[0].own.peak = Some(Bytes(500 << 20))), harm("app memory"));
        assert_eq!(worst(|it| it.containers[0].own.throttled_percent = Some(13.0)), harm("app throttling"));
        assert_eq!(worst(|it| it.containers[0].own.throttled_percent = None), unknown("app throttling"));
        assert_eq!(worst(|it| it.containers[0].own.cpu = Some(Nanocores(MILLICORE))), unknown("app work"));
        assert_eq!(
            worst(|it| it.containers[0].own.cpu = Some(Nanocores(301 * MILLICORE))),
            unknown("app work")
        );
        assert_eq!(worst(|it| it.containers[0].siblings.clear()), unknown("app work"));
    }
}
