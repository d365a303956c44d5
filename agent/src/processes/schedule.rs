//! When a container's processes are read: often while it is young or its memory moves near its limit, and otherwise seldom.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use podmonitor_client::LogOnce;
use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::RunId;

use super::files::Proc;
use super::table::Table;
use crate::clock::{self, MINUTE, SECOND};
use crate::store::{Run, SharedStore};

const PERIOD: Duration = Duration::from_secs(1);
/// After a round that had work.
const BUSY_PERIOD: Duration = Duration::from_millis(400);
/// The pause for each file that was read. It holds this thread to about 1% of a core, whatever the containers do.
const PAUSE_PER_FILE: Duration = Duration::from_millis(2);
const LONGEST_GAP: u64 = 10 * MINUTE;
/// For memory that moves far below the limit, and has been higher before.
const CALM_GAP: u64 = MINUTE;
const SMALLEST_STEP: u64 = 4 << 20;

/// How a run was at the last look at it.
#[derive(Clone, Copy, Default)]
struct Seen {
    at: u64,
    held: u64,
    highest: u64,
    kills: u64,
}

pub fn watch(root: PathBuf, store: &SharedStore) {
    let problem = format!("cannot read {}, so no process or runtime is named", root.display());
    let (mut table, mut seen, mut warning) =
        (Table::new(Proc::new(root)), HashMap::new(), LogOnce::default());
    loop {
        let (now, mut runs, mut due) = (clock::now().mono, Vec::new(), Vec::new());
        store.read(|store| {
            for (uid, entry) in &store.pods {
                for run in entry.runs.iter().filter(|run| run.ended_at.is_none()) {
                    runs.push(run.id);
                    let limit = || entry.pod.as_ref()?.memory_limit(run.container.as_ref()?);
                    due.extend(
                        next(seen.get(&run.id).copied(), run, limit, now).map(|it| (uid.clone(), run.id, it)),
                    );
                }
            }
        });
        let period = if due.is_empty() { PERIOD } else { BUSY_PERIOD };
        if !due.is_empty() {
            let runs = HashSet::from_iter(runs);
            seen.retain(|run: &RunId, _| runs.contains(run));
            warning.update(table.refresh(&runs).err().map(|error| format!("{problem}: {error}")));
        }
        for (uid, id, state) in due {
            seen.insert(id, state);
            let (processes, program) = table.look_at(id);
            store.update(|store, now| {
                let run = store.pods.get_mut(&uid)?.runs.iter_mut().rfind(|run| run.id == id)?;
                run.processes.add(now.wall, processes, program);
                Some(())
            });
        }
        std::thread::sleep(period.max(PAUSE_PER_FILE * std::mem::take(&mut table.cost)));
    }
}

/// What to remember of a run, if it is due.
fn next(last: Option<Seen>, run: &Run, limit: impl FnOnce() -> Option<Bytes>, now: u64) -> Option<Seen> {
    let (held, kills) = (run.progress.held, run.progress.totals.oom_kills);
    let Some(last) = last else { return Some(Seen { at: now, held, highest: held, kills }) };
    let gap = (last.at.saturating_sub(run.found_at) * 2).max(SECOND / 2);
    // All older runs are due at once, since each round lists all of the node's processes.
    let is_time = now / LONGEST_GAP > last.at / LONGEST_GAP
        || (run.has_start && gap < LONGEST_GAP && now >= last.at + gap);
    // A pause container never gets a name.
    let is_time = is_time && (run.container.is_some() || !run.may_be_sandbox);
    let moved = held.abs_diff(last.held);
    let is_notable = || {
        let limit = limit().map(|limit| limit.0);
        if let Some(limit) = limit.filter(|limit| held.max(last.held) >= limit / 4 * 3) {
            return moved >= limit / 50;
        }
        let step = limit.map_or(held / 8, |limit| (limit / 16).min(held / 4)).max(SMALLEST_STEP);
        held >= last.highest + step || (moved >= step && now >= last.at + CALM_GAP)
    };
    (is_time || kills > last.kills || (moved >= 1 << 20 && is_notable())).then(|| Seen {
        at: now,
        held,
        highest: held.max(last.highest),
        kills,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Now;
    use crate::store::PodEntry;

    /// The seconds of an hour at which it is looked at, under a limit of 200Mi.
    fn looks(mebibytes: impl Fn(u64) -> u64) -> Vec<u64> {
        let (mut entry, mut last) = (PodEntry::default(), None);
        entry.begin_run(RunId::parse("000000000001").unwrap(), true, Now::default());
        entry.name(&[1]);
        let is_due = |second: &u64| {
            entry.runs[0].progress.held = mebibytes(*second) << 20;
            next(last, &entry.runs[0], || Some(Bytes(200 << 20)), second * SECOND)
                .inspect(|it| last = Some(*it))
                .is_some()
        };
        (0..3600).filter(is_due).collect()
    }

    #[test]
    fn a_calm_container_is_read_seldom_and_one_that_nears_its_limit_often() {
        let idle = looks(|_| 190);
        assert!(idle.starts_with(&[0, 1, 3, 9]) && idle.len() < 15, "{idle:?}");
        assert_eq!(looks(|second| second % 3), idle);
        assert!(looks(|second| 20 + second % 10 * 10).len() < 80);
        let leak = looks(|second| 20 + second.saturating_sub(3420));
        assert!(leak.iter().filter(|second| **second > 3560).count() >= 9, "{leak:?}");
    }
}
