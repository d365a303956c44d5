//! When a container's processes are read: often while it is young or its memory moves near its limit, and otherwise seldom.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread::{self, Thread};
use std::time::Duration;

use podmonitor_client::LogOnce;
use podmonitor_recording::Bytes;

use super::files::Proc;
use super::table::Table;
use crate::clock::{self, MINUTE, Now, SECOND};
use crate::store::{Look, PodEntry, Run, SharedStore, Store};

/// After a round that had work.
const BUSY_PERIOD: Duration = Duration::from_millis(400);
/// The pause for each file that was read. It holds this thread to about 1% of a core, whatever the containers do.
const PAUSE_PER_FILE: Duration = Duration::from_millis(2);
const LONGEST_GAP: u64 = 10 * MINUTE;
/// For memory that moves far below the limit, and has been higher before.
const CALM_GAP: u64 = MINUTE;
const SMALLEST_STEP: u64 = 4 << 20;

/// While no run is due, it sleeps until [`wake_if_due`].
pub fn watch(root: PathBuf, store: &SharedStore) {
    let problem = format!("cannot read {}, so no process or runtime is named", root.display());
    let (mut table, mut warning) = (Table::new(Proc::new(root)), LogOnce::default());
    loop {
        let due: Vec<_> = store.read(|store| {
            due(store, clock::now()).map(|(uid, run, look)| (uid.clone(), run.id, look)).collect()
        });
        if due.is_empty() {
            thread::park();
            continue;
        }
        let runs: HashSet<_> = store.read(|store| running(store).map(|(.., run)| run.id).collect());
        warning.update(table.refresh(&runs).err().map(|error| format!("{problem}: {error}")));
        for (uid, id, look) in due {
            let (processes, program) = table.look_at(id);
            store.update(|store, now| {
                let run = store.pods.get_mut(&uid)?.runs.iter_mut().rfind(|run| run.id == id)?;
                run.processes.add(now.wall, processes, program);
                run.progress.last_look = Some(look);
                Some(())
            });
        }
        thread::sleep(BUSY_PERIOD.max(PAUSE_PER_FILE * std::mem::take(&mut table.cost)));
    }
}

pub fn wake_if_due(watcher: &Thread, store: &Store, now: Now) {
    if due(store, now).next().is_some() {
        watcher.unpark();
    }
}

fn running(store: &Store) -> impl Iterator<Item = (&String, &PodEntry, &Run)> {
    let all = store.pods.iter().flat_map(|(uid, entry)| entry.runs.iter().map(move |run| (uid, entry, run)));
    all.filter(|(.., run)| run.ended_at.is_none())
}

fn due(store: &Store, now: Now) -> impl Iterator<Item = (&String, &Run, Look)> {
    running(store).filter_map(move |(uid, entry, run)| {
        let limit = || entry.pod.as_ref()?.memory_limit(run.container.as_ref()?);
        Some((uid, run, next(run, limit, now.mono)?))
    })
}

/// What to remember of a run, if it is due.
fn next(run: &Run, limit: impl FnOnce() -> Option<Bytes>, now: u64) -> Option<Look> {
    let (held, kills) = (run.progress.held, run.progress.totals.oom_kills);
    let Some(last) = run.progress.last_look else {
        return Some(Look { at: now, held, highest: held, kills });
    };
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
    (is_time || kills > last.kills || (moved >= 1 << 20 && is_notable())).then(|| Look {
        at: now,
        held,
        highest: held.max(last.highest),
        kills,
    })
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::kernel::RunId;

    use super::*;

    /// The seconds of an hour at which it is looked at, under a limit of 200Mi.
    fn looks(mebibytes: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut entry = PodEntry::default();
        entry.begin_run(RunId::parse("000000000001").unwrap(), true, Now::default());
        entry.name(&[1]);
        let is_due = |second: &u64| {
            entry.runs[0].progress.held = mebibytes(*second) << 20;
            next(&entry.runs[0], || Some(Bytes(200 << 20)), second * SECOND)
                .inspect(|it| entry.runs[0].progress.last_look = Some(*it))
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
