//! Says which process held the memory, and whether one of them grew or their number did.

use std::fmt;

use jiff::Timestamp;
use podmonitor_recording::Bytes;

use super::processes::{Look, Process, Processes};

/// The kernel's counter of kills is read at least this soon after one.
const KILL_LAG_MILLIS: i64 = 1500;

impl Processes {
    /// A sentence, unless no process was seen to hold a notable part of `limit`.
    pub fn account(&self, limit: Option<Bytes>) -> Option<String> {
        account(self.until_the_end(), limit)
    }

    /// The same up to a kill that the container outlived, if its largest process ended then, and that process.
    pub(crate) fn account_of_kill(
        &self,
        time: Timestamp,
        limit: Option<Bytes>,
    ) -> Option<(String, &Process)> {
        let millis = time.as_millisecond();
        let is_around_it = |pair: &[Look]| {
            let victim = &pair[0].largest[0];
            pair[0].millis <= millis
                && pair[1].millis >= millis - KILL_LAG_MILLIS
                && pair[1].find(victim).is_none()
                && is_notable(victim.held, limit)
        };
        let index = self.looks.windows(2).rposition(is_around_it)?;
        Some((account(&self.looks[..=index], limit)?, &self.looks[index].largest[0]))
    }
}

fn is_notable(held: u64, limit: Option<Bytes>) -> bool {
    held >= limit.map_or(16 << 20, |limit| limit.0 / 8)
}

/// Growth counts from the middle of the time since the start or the last fall, by when its processes have started.
fn account(looks: &[Look], limit: Option<Bytes>) -> Option<String> {
    let last = looks.last().filter(|last| is_notable(last.total, limit))?;
    let fall = looks
        .windows(2)
        .rposition(|pair| pair[1].total < pair[0].total / 3 * 2 && pair[1].millis < last.millis);
    let middle = looks[fall.map_or(0, |index| index + 1)].millis.midpoint(last.millis);
    let base = looks.iter().rfind(|look| look.millis <= middle)?;
    let rise = last.total.saturating_sub(base.total);
    // One that was too small to be listed held at most as much as the smallest that was.
    let unlisted = base.largest.last().filter(|_| base.count > base.largest.len()).map_or(0, |it| it.held);
    let gain = |it: &Process| it.held.saturating_sub(base.find(it).map_or(unlisted, |then| then.held));
    let grower = last.largest.iter().max_by_key(|it| gain(it))?;
    let of_old_ones: u64 = last.largest.iter().filter(|it| base.find(it).is_some()).map(gain).sum();

    let share = |it: &Process| {
        let of_limit = limit.filter(|limit| it.held <= limit.0).map(|limit| format!(" of the {limit}"));
        format!("{it} held {}{}", Bytes(it.held), of_limit.unwrap_or_default())
    };
    let (largest, all) = (share(&last.largest[0]), last.count);
    Some(if all == 1 {
        format!("{largest}, and was its only process.")
    } else if rise < last.total / 20 {
        format!("{largest}, the most of its {all} processes.")
    } else if gain(grower) >= rise / 5 * 3 {
        let others = if all == 2 {
            "the other process".to_owned()
        } else {
            format!("the other {} processes", all - 1)
        };
        match rise.saturating_sub(gain(grower)) {
            rest if rest <= (rise / 10).max(1 << 20) => {
                format!("{}, and {others} did not grow.", share(grower))
            }
            rest => format!("{}, and grew most: {others} grew by only {}.", share(grower), Bytes(rest)),
        }
    } else if all >= base.count + 2 && of_old_ones < rise / 3 {
        format!(
            "The number of its processes grew from {} to {all}, and none grew much: {largest}, the most.",
            base.count
        )
    } else {
        format!("Several of its {all} processes grew: {largest}, the most.")
    })
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (PID {})", self.name, self.pid)
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::program::{Program, Runtime};

    use super::*;

    const LIMIT: Option<Bytes> = Some(Bytes(160 << 20));

    /// `held` gives the Mi of the processes from PID 1 on at each second, with 0 for one that does not run.
    fn seen(seconds: u64, held: impl Fn(u64) -> Vec<u64>) -> Processes {
        let mut processes = Processes::default();
        for second in 0..=seconds {
            let all = held(second).into_iter().zip(1..).filter(|(held, _)| *held > 0);
            let all = all.map(|(held, pid)| Process {
                pid,
                name: "python3".into(),
                runtime: Runtime::Python,
                held: held << 20,
            });
            processes.add(second.cast_signed() * 1000, all.collect(), Program::default());
        }
        assert!(processes.bytes() < 8 << 10);
        processes
    }

    #[test]
    fn one_growing_process_is_told_from_several_and_from_a_growing_number() {
        let said = |held: fn(u64) -> Vec<u64>| seen(100, held).account(LIMIT).unwrap();
        assert_eq!(
            said(|second| if second < 3 { vec![9] } else { vec![9, 9, 31 + second, 9] }),
            "python3 (PID 3) held 131Mi of the 160Mi, and the other 3 processes did not grow."
        );
        assert!(said(|second| vec![100, 10 + second / 2]).starts_with("python3 (PID 2) held 60Mi"));
        assert!(
            said(|second| vec![8; 1 + usize::try_from(second / 6).unwrap()]).contains("processes grew from")
        );
        assert!(said(|second| vec![10 + second / 3; 4]).starts_with("Several of its 4 processes grew"));
        assert!(said(|second| vec![9, 10 + second % 51 * 2]).ends_with("the other process did not grow."));
        assert!(said(|_| vec![100, 50]).ends_with("the most of its 2 processes."));
        assert!(said(|second| vec![if second < 100 { 50 + second } else { 2 }]).contains("149Mi"));
        assert_eq!(seen(100, |_| vec![1, 1]).account(LIMIT), None);
    }

    #[test]
    fn a_kill_is_put_down_only_to_a_large_process_that_ended_then() {
        let workers =
            seen(65, |second| if second <= 60 { vec![9, 9, 20 + 2 * second] } else { vec![9, 9, 0, 9] });
        let victim = |all: &Processes, second| {
            Some(all.account_of_kill(Timestamp::from_second(second).unwrap(), LIMIT)?.1.pid)
        };
        assert_eq!([victim(&workers, 61), victim(&workers, 30), victim(&workers, 64)], [Some(3), None, None]);
        assert_eq!(victim(&seen(65, |second| if second <= 60 { vec![1, 2] } else { vec![1] }), 61), None);
    }
}
