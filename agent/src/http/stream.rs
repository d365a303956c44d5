//! The stream of one pod's readings: first what the store holds, then a batch every few seconds.
//!
//! A stream holds only its place in each run. Rows are made when the connection can take them, so a reader that
//! stops reading costs no memory and holds up nobody.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use futures::Stream;
use podmonitor_api::agent::{END_OF_BATCH, END_OF_POD};
use podmonitor_recording::kernel::{KernelRow, RunId};
use podmonitor_recording::layout::Series;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::quota::Permit;
use crate::store::{PodEntry, SharedStore, Store};

const BATCH_PERIOD: Duration = Duration::from_secs(5);
/// The reader then connects again, and so has its rights checked again.
pub const LIFETIME: Duration = Duration::from_mins(10);
const ROWS_AT_ONCE: usize = 100;

#[derive(Clone, Debug)]
pub struct Request {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The time of the last reading of each run that the reader has.
    pub after: HashMap<RunId, i64>,
}

struct Sender {
    request: Request,
    store: &'static SharedStore,
    changes: watch::Receiver<u64>,
    /// The pod's version at the last batch, if that batch had all that there was.
    sent_version: Option<u64>,
    ends_at: Instant,
    _permit: Permit,
}

pub fn of(request: Request, store: &'static SharedStore, permit: Permit) -> impl Stream<Item = String> {
    let (changes, ends_at) = (store.subscribe(), Instant::now() + LIFETIME);
    let sender = Sender { request, store, changes, sent_version: None, ends_at, _permit: permit };
    let header = Series::Kernel.header().to_owned();
    futures::stream::unfold((sender, header), async |(mut sender, mut text)| {
        sender.next(&mut text).await.then_some((text, (sender, String::new())))
    })
}

impl Sender {
    /// Returns false once the stream is over.
    async fn next(&mut self, text: &mut String) -> bool {
        let due = (Instant::now() + BATCH_PERIOD).min(self.ends_at);
        let version = |store: &Store| find(store, &self.request).map(|pod| pod.version);
        while self.sent_version.is_some() && self.store.read(version) == self.sent_version {
            if timeout_at(due, self.changes.changed()).await.is_err() {
                break;
            }
        }
        if Instant::now() >= self.ends_at {
            return false;
        }
        let is_last = self.store.read(|store| {
            // A pod of another namespace or name gets the same answer as one that does not exist.
            let Some(pod) = find(store, &self.request) else { return true };
            let is_complete = write_rows(pod, &mut self.request, text);
            self.sent_version = is_complete.then_some(pod.version);
            is_complete && pod.is_over()
        });
        if is_last {
            (self.ends_at, self.sent_version) = (Instant::now(), None);
            text.extend([END_OF_POD, "\n"]);
        } else if self.sent_version.is_some() {
            text.extend([END_OF_BATCH, "\n"]);
        }
        true
    }
}

fn find<'a>(store: &'a Store, request: &Request) -> Option<&'a PodEntry> {
    let wanted = [&*request.uid, &request.namespace, &request.name];
    store.pods.values().find(|it| it.pod.iter().any(|pod| [pod.uid(), pod.namespace(), pod.name()] == wanted))
}

/// Writes the next rows, each run's after all of the runs before it. Returns whether that was all of them.
fn write_rows(pod: &PodEntry, request: &mut Request, text: &mut String) -> bool {
    let Request { namespace, name, after, .. } = request;
    after.retain(|id, _| pod.has_run(*id));
    let mut rows = 0;
    for (container, run) in pod.named_runs() {
        let last = after.entry(run.id).or_insert(i64::MIN);
        for reading in run.ring.after(*last) {
            if rows == ROWS_AT_ONCE {
                return false;
            }
            // Writing to a `String` cannot fail.
            let _ = writeln!(text, "{}", KernelRow { namespace, pod: name, container, reading });
            (*last, rows) = (reading.millis, rows + 1);
        }
    }
    true
}
