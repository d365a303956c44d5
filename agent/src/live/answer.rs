//! Answers an ask from the store, which is locked for one pod at a time so that the sampler never waits for long.

use std::collections::BTreeSet;
use std::fmt::Write;

use podmonitor_analysis::live::{Detail, KEPT_MILLIS, RECENT_MILLIS, Row, Step, Trouble};
use podmonitor_client::live::{self, Ask, Frame, Reply};
use podmonitor_client::owner::workload_by_name;
use podmonitor_client::pod::Pod;
use podmonitor_recording::Bytes;
use podmonitor_recording::event::OOM_KILLED;
use podmonitor_recording::kernel::{KernelReading, KernelRow};

use crate::clock::{self, SECOND};
use crate::store::{PodEntry, Rescue, Run, SharedStore};

/// By then the sampler has read all containers.
const READING_MILLIS: u64 = 60;

pub fn to(ask: &Ask, store: &SharedStore) -> Reply {
    let each = |is_wanted: &dyn Fn(&Pod) -> bool, visit: &mut dyn FnMut(&PodEntry, &Pod)| {
        let mut wanted: Vec<_> = store.read(|store| {
            let all = store.pods.iter().filter(|(_, entry)| entry.pod.as_deref().is_some_and(is_wanted));
            all.map(|(uid, entry)| (entry.runs.last().map(|run| run.found_at), uid.clone())).collect()
        });
        // Of two pods that had the same name, the later one comes last.
        wanted.sort();
        for (_, uid) in wanted {
            store.read(|store| {
                store.pods.get(&uid).and_then(|entry| entry.pod.as_deref().map(|pod| visit(entry, pod)))
            });
        }
    };
    match ask {
        Ask::Frame { namespace, millis_ago, detail_of } => {
            let now = clock::now();
            let (time, mut frame) = (now.wall - i64::from(*millis_ago), Frame::default());
            each(&|pod| namespace.as_ref().is_none_or(|it| it == pod.namespace()), &mut |entry, pod| {
                for container in entry.named_runs().map(|(name, _)| name).collect::<BTreeSet<_>>() {
                    let Some(row) = row(entry, pod, container, time, *millis_ago == 0) else { continue };
                    if detail_of.as_ref() == Some(&row.key) {
                        frame.detail = Some(detail(entry, pod, container, time));
                    }
                    frame.rows.push(row);
                }
            });
            frame.millis_to_next =
                u32::try_from(SECOND - (now.mono + SECOND - READING_MILLIS) % SECOND).unwrap_or(0);
            Reply::Frame(frame)
        }
        Ask::Readings { namespace, pod, uid } => {
            let mut text = String::new();
            each(&|it| [it.namespace(), it.name(), it.uid()] == [namespace, pod, uid], &mut |entry, _| {
                for (container, run) in entry.named_runs() {
                    for reading in run.ring.after(i64::MIN) {
                        // Writing to a `String` cannot fail.
                        let _ = writeln!(text, "{}", KernelRow { namespace, pod, container, reading });
                    }
                }
            });
            Reply::Readings(text)
        }
    }
}

fn runs<'a>(entry: &'a PodEntry, container: &'a str) -> impl Iterator<Item = &'a Run> {
    entry.named_runs().filter(move |(name, _)| *name == container).map(|(_, run)| run)
}

fn readings(entry: &PodEntry, container: &str, time: i64, span: i64) -> Vec<KernelReading> {
    let of_run =
        |run: &Run| run.ring.after(time - span).take_while(|it| it.millis <= time).collect::<Vec<_>>();
    let mut all: Vec<_> = runs(entry, container).flat_map(of_run).collect();
    all.sort_by_key(|it| it.millis);
    all
}

/// `None` if it has not run for a while before `time`.
fn row(entry: &PodEntry, pod: &Pod, container: &str, time: i64, is_now: bool) -> Option<Row> {
    let readings = Some(readings(entry, container, time, RECENT_MILLIS)).filter(|it| !it.is_empty())?;
    let workload =
        entry.workload.as_ref().map_or_else(|| workload_by_name(&pod.metadata), |it| it.object.clone());
    let mut row = live::row(pod, container, workload);
    if is_now {
        let leak = runs(entry, container)
            .filter(|run| run.ended_at.is_none())
            .find_map(|run| run.progress.checks.time_to_limit);
        row.troubles.extend(leak.map(|left| Trouble::Leak { seconds_left: left.as_secs() }));
        row.troubles.extend(
            entry
                .rescues
                .get(container)
                .and_then(Rescue::raised_from)
                .map(|from| Trouble::Raised { from: Bytes(from) }),
        );
        row.troubles.extend(entry.is_at_ceiling(container).then_some(Trouble::AtCeiling));
    } else {
        row.troubles.clear();
    }
    // On cgroup v1 a container's last kill is often known only from the pod's status.
    let is_recent = |millis| (time - RECENT_MILLIS..=time).contains(&millis);
    let mut kills = pod.ends().filter(|(name, end)| *name == container && end.reason == OOM_KILLED);
    row.troubles.extend(
        kills
            .any(|(_, end)| end.finished_at.is_some_and(|it| is_recent(it.as_millisecond())))
            .then_some(Trouble::Killed),
    );
    row.measure(&readings, time);
    Some(row)
}

fn detail(entry: &PodEntry, pod: &Pod, container: &str, time: i64) -> Detail {
    let readings = readings(entry, container, time, KEPT_MILLIS);
    let run = readings.last().and_then(|last| entry.run(last.run?));
    let processes = run.into_iter().flat_map(|run| run.processes.largest_at(time));
    let ends = || pod.ends().filter(|(name, _)| *name == container).map(|(_, end)| end);
    let by_status = ends().filter_map(|end| {
        Some((end.finished_at?.as_millisecond(), format!("{}, exit code {}", end.reason, end.exit_code)))
    });
    let by_kernel = readings.iter().filter_map(|it| {
        let is_in_status = ends().any(|end| {
            end.run() == it.run
                && end.finished_at.is_some_and(|at| (at.as_millisecond() - it.millis).abs() < 5000)
        });
        let what = if it.has_kill() { Some("OOM kill") } else { it.end.map(|_| "ended") };
        Some((it.millis, what.filter(|_| !is_in_status)?.to_owned()))
    });
    let mut deaths: Vec<_> = by_status
        .chain(by_kernel)
        .filter_map(|(at, what)| Some((u64::try_from(time - at).ok()? / SECOND, what)))
        .collect();
    deaths.sort();
    Detail {
        steps: Step::all(&readings, time),
        processes: processes.map(|it| (it.pid, it.name.to_string(), Bytes(it.held))).collect(),
        deaths,
    }
}
