//! What a dead container wrote: the error that ended it, or else its last lines. The kubelet keeps the logs of a
//! container's last two runs at most.

use anyhow::Result;
use futures::AsyncReadExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1 as core;
use kube::api::LogParams;
use kube::{Api, Client};
use podmonitor_analysis::cause::{Cause, HeapEvidence, Log, LogError, LogLine};
use podmonitor_analysis::report::deaths::Death;
use podmonitor_client::pod::ClusterEvents;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;
use tokio::time::timeout;

use super::answer::{Group, MOST_EXPLAINED, MOST_ROWS};
use super::curves;
use super::inquiry::{Inquiry, PATIENCE};
use crate::terminal;

const USUAL_LINES: u16 = 10;
/// The error is looked for in this many. A dump of all threads may follow it.
const SEARCHED_LINES: u16 = 5000;
const LARGEST: i64 = 64 << 20;

/// What may be shown of a log. It is read even if nothing is, since it may settle a cause.
#[derive(Clone, Copy)]
pub enum Shown {
    Nothing,
    /// The error, and the last lines if none tells enough.
    Error,
    ErrorAndTail(u16),
}

/// Where the kubelet has the log of a run.
struct Place<'a> {
    is_previous: bool,
    /// The part that the pod's status holds.
    in_status: Option<&'a str>,
}

/// Reviews the latest death of each of the first groups by its log, and adds the lines that may be shown.
pub fn add(
    inquiry: &Inquiry<'_>,
    groups: &mut [Group<'_>],
    events: Option<&ClusterEvents>,
    shown: Shown,
) -> Result<()> {
    let client = inquiry.cluster.client()?;
    let lines =
        if let Shown::ErrorAndTail(lines) = shown { lines.max(SEARCHED_LINES) } else { SEARCHED_LINES };
    let reads = groups.iter().take(MOST_ROWS).enumerate().map(async |(index, group)| {
        let death = &group.deaths.latest;
        let is_wanted = match death.diagnosis.cause {
            Cause::Stopped | Cause::StartError | Cause::NodeLost => false,
            cause => cause.is_crash() || (index < MOST_EXPLAINED && !matches!(shown, Shown::Nothing)),
        };
        let place = find(death, inquiry).filter(|_| is_wanted)?;
        let read = timeout(PATIENCE, read(&client, death, place.is_previous, lines)).await;
        let read = read.unwrap_or_else(|_| Err(format!("no answer in {}s", PATIENCE.as_secs())));
        Some(match place.in_status {
            Some(text) if !matches!(read, Ok(Some(_))) => Ok(Some(text.to_owned())),
            _ => read,
        })
    });
    let logs = inquiry.cluster.wait(join_all(reads))?;
    if let Some(cause) = logs.iter().flatten().find_map(|log| log.as_ref().err()) {
        terminal::warn(&format!("cannot get pods/log, for a container's last lines: {cause}"));
    }
    for (group, log) in groups.iter_mut().zip(logs) {
        match log {
            Some(Ok(Some(text))) => use_log(group, &text, inquiry, shown),
            Some(Ok(None)) => review(&mut group.deaths.latest, &Log::Gone),
            Some(Err(_)) | None => {}
        }
        let Death { key, diagnosis, .. } = &group.deaths.latest;
        if let Some((events, pod)) = events.zip(inquiry.pod(key))
            && diagnosis.cause == Cause::ProbeFailed
            && !matches!(shown, Shown::Nothing)
        {
            let output = events.probe_output(pod, &key.container).into_iter().flat_map(str::lines);
            group.log.extend(output.take(USUAL_LINES.into()).map(safe));
        }
    }
    let all = groups.iter_mut().flat_map(|group| group.deaths.all_mut());
    all.filter(|death| find(death, inquiry).is_none()).for_each(|death| review(death, &Log::Gone));
    Ok(())
}

pub fn review(death: &mut Death, log: &Log<'_>) {
    death.diagnosis.review_by_log(log, death.exit_code, HeapEvidence::default());
}

fn use_log(group: &mut Group<'_>, text: &str, inquiry: &Inquiry<'_>, shown: Shown) {
    let death = &mut group.deaths.latest;
    let lines: Vec<_> = text.lines().map(with_time).filter(|line| !line.text.trim().is_empty()).collect();
    let error = LogError::find(&lines, death.time).filter(|_| death.diagnosis.may_be_in_log());
    let tail = match shown {
        Shown::Nothing => None,
        Shown::Error => Some(if error.as_ref().is_some_and(LogError::is_telling) { 0 } else { USUAL_LINES }),
        Shown::ErrorAndTail(lines) => Some(lines),
    };
    if let Some(tail) = tail {
        group.error = error.iter().flat_map(|it| &it.lines).map(|line| safe(line)).collect();
        group.log =
            lines[lines.len().saturating_sub(tail.into())..].iter().map(|line| safe(line.text)).collect();
    }
    let seen = group.incident.and_then(|it| it.spec.program.as_ref());
    let by_spec = inquiry.pod(&death.key).and_then(|pod| pod.program_of(&death.key.container));
    let heap = HeapEvidence {
        program: seen.filter(|it| it.sized_by().is_some()).or(by_spec).cloned().unwrap_or_default(),
        limit: death.memory_limit,
        lifetime: death.started_at.map(|start| elapsed(start, death.time)),
        readings: group.incident.map(curves::memory_points).unwrap_or_default(),
    };
    death.diagnosis.review_by_log(&Log::Read(error), death.exit_code, heap);
}

/// `None` if the log is gone.
fn find<'a>(death: &Death, inquiry: &'a Inquiry<'_>) -> Option<Place<'a>> {
    let pod = inquiry.pod(&death.key)?;
    let status = pod.status_of(&death.key.container)?;
    let (container, _) = pod.container(&status.name)?;
    [(false, &status.state), (true, &status.last_state)].into_iter().find_map(|(is_previous, state)| {
        let end = state.terminated.as_ref().filter(|end| end.finished_at == Some(death.time))?;
        Some(Place { is_previous, in_status: container.last_log_lines(end) })
    })
}

/// Each line begins with its time. `None` if the log is gone.
async fn read(client: &Client, death: &Death, previous: bool, lines: u16) -> Result<Option<String>, String> {
    let params = LogParams {
        container: Some(death.key.container.clone()),
        previous,
        timestamps: true,
        tail_lines: Some(lines.into()),
        limit_bytes: Some(LARGEST),
        ..LogParams::default()
    };
    let api = Api::<core::Pod>::namespaced(client.clone(), &death.key.namespace);
    let log = match api.log_stream(&death.key.pod, &params).await {
        Err(error) if matches!(status_code(&error), Some(400 | 404)) => return Ok(None),
        other => other.map_err(|error| explain(&error))?,
    };
    let mut bytes = Vec::new();
    std::pin::pin!(log).read_to_end(&mut bytes).await.map_err(|error| explain(&error))?;
    // The kubelet says this with the status 200, as if the container had written it.
    let is_gone = bytes.starts_with(b"unable to retrieve container logs for ");
    Ok((!is_gone).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

fn with_time(line: &str) -> LogLine<'_> {
    let timed =
        line.split_once(' ').and_then(|(time, text)| Some(LogLine { time: Some(time.parse().ok()?), text }));
    timed.unwrap_or(LogLine { time: None, text: line })
}

fn safe(line: &str) -> String {
    printable(&line.replace('\t', "    "))
}
