//! `--no-oom`.

use super::verdict::{Outcome, Verdict};
use crate::readings::Key;
use crate::usage::Container;
use crate::wording::{count, time};

pub fn check(container: &Container<'_>, incident_kills: &[Key], events_known: bool) -> Outcome {
    let kills = |is_reported: bool| {
        let all = container.endings();
        all.filter(move |end| end.memory_kill().is_some_and(|kill| kill.is_reported == is_reported))
    };
    let lost = container.terminations.iter().filter(|end| end.is_lost()).count();
    let unseen = u64::from(container.unseen_ends) + lost as u64;
    // The kernel also counts the kills of runs whose end no status showed.
    let counted = container.kernel.as_ref().map_or(0, |kernel| kernel.kills);
    let in_incidents = incident_kills.iter().filter(|key| **key == container.key).count();
    let suspected = kills(false).next_back().map(|end| time(end.time));
    let doubt = match (kills(true).count().max(counted).max(in_incidents), suspected) {
        (kills @ 1.., _) => return (Verdict::Over, count(kills, "OOM kill")),
        (_, Some(time)) => {
            format!("it was killed close to its memory limit at {time}, but no OOM kill was reported")
        }
        _ if !events_known => "OOM kills are in events.log, which is missing or damaged".to_owned(),
        _ if unseen > 0 => {
            format!("{} unaccounted for, which may have been an OOM kill", count(unseen, "end"))
        }
        _ => return (Verdict::Within, "no OOM kill".to_owned()),
    };
    (Verdict::CannotTell, doubt)
}
