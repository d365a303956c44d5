//! The loop around the recorder: it gathers inputs, and keeps and reports what the recorder decides.

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use podmonitor_api::State;
use podmonitor_api::settings::Settings;
use podmonitor_recording::{Bytes, GapReason, Limits, OpenError, Record, Summary, Target};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::keeper::Keeper;
use crate::recorder::{Earlier, Finish, Recorder, Standing, Start};
use crate::sources::{News, Sources, now};

/// The loop turns at least this often, and [`Collector::progress`] is told each time.
const LONGEST_REST: Duration = Duration::from_secs(20);
const STORAGE_RETRY: Duration = Duration::from_secs(2);

/// Where a recording stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub standing: Standing,
    pub finish: Option<Finish>,
    /// Known only once it is on disk: an ID that was published and then is not found means a lost recording.
    pub recording_id: Option<String>,
    pub start_time: Option<Timestamp>,
    pub summary: Summary,
}

pub struct Collector {
    pub client: Client,
    pub target: Target,
    pub data_dir: PathBuf,
    /// The most that the samples and events may take, whatever the settings say.
    pub space: Option<Bytes>,
    pub earlier: Earlier,
    /// Changes apply live. The sender may be dropped.
    pub settings: watch::Receiver<Settings>,
    pub progress: watch::Sender<Option<Progress>>,
    /// Called with each record once it is on disk, or the disk has refused it. It must not block.
    pub on_record: Box<dyn FnMut(&Record) + Send>,
    /// Whether a folder that cannot be opened at the start is waited for. Otherwise it is an error.
    pub wait_for_storage: bool,
}

impl Collector {
    /// Records until `stop` resolves. Whatever the volume took is synced at any time, so it may also be dropped.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), OpenError> {
        let mut keeper = Keeper::new(self.data_dir.clone(), self.target.clone());
        if let Err(error) = keeper.open()
            && !self.wait_for_storage
        {
            return Err(error);
        }
        let (epoch, mut stop, mut absence) = (Instant::now(), pin!(stop), GapReason::CollectorDown);
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = self.record(&mut keeper, epoch, absence) => absence = GapReason::StorageFailed,
            }
        }
        keeper.keep(&mut Vec::new(), self.limits(), now(epoch).wall);
        Ok(())
    }

    /// Returns if the folder opens late and has a past, so that recording starts over from what it holds.
    async fn record(&mut self, keeper: &mut Keeper, epoch: Instant, absence: GapReason) {
        let mut earlier = self.earlier.clone();
        if keeper.summary().is_none() {
            // A folder that cannot be read is not known to be empty.
            earlier.recording_id = None;
        }
        let start = Start {
            target: self.target.clone(),
            settings: self.settings.borrow_and_update().clone(),
            summary: keeper.summary().cloned().unwrap_or_default(),
            earlier,
            new_id: uuid::Uuid::new_v4().to_string(),
            absence,
        };
        let (mut recorder, mut records) = Recorder::start(start, now(epoch));
        let mut sources = Sources::new(self, epoch);
        loop {
            if keeper.summary().is_none() && keeper.open().is_ok() {
                let is_empty = keeper.summary() == Some(&Summary::default());
                if !is_empty || self.earlier.recording_id.is_some() {
                    self.earlier.start_time = recorder.start_time();
                    return keeper.forget_backlog();
                }
            }
            keeper.keep(&mut records, self.limits(), now(epoch).wall);
            records.iter().for_each(&mut self.on_record);
            // Whoever waits for the end reads the files at once, so the end is told only when they hold its Events.
            if !sources.is_listing_events() {
                self.report(&recorder, keeper);
            }
            let rest = if keeper.fault().is_some() { STORAGE_RETRY } else { LONGEST_REST };
            records = match sources.next(self, &recorder, rest).await {
                News::Input(input) => recorder.step(input, now(epoch)),
                News::Listed(events) => recorder.add(events),
            };
            sources.list_events_for(&records, &self.client);
        }
    }

    fn wanted_limits(&self) -> Limits {
        let settings = self.settings.borrow();
        Limits { file_size: settings.max_file_size, files: settings.max_files }
    }

    fn limits(&self) -> Limits {
        self.space.map_or(self.wanted_limits(), |space| self.wanted_limits().within(space.0))
    }

    fn report(&self, recorder: &Recorder, keeper: &Keeper) {
        let mut standing = recorder.standing();
        let Limits { file_size, files } = self.limits();
        if let Some(fault) = keeper.fault() {
            standing = Standing { state: State::StorageFailed, message: fault.to_owned() };
        } else if self.limits() != self.wanted_limits() {
            let note = format!(
                "; the ephemeral-storage limit leaves room for {files} files of {}",
                Bytes(file_size)
            );
            standing.message.push_str(&note);
        }
        let is_news = self.progress.borrow().as_ref().is_none_or(|old| old.standing != standing);
        match &standing {
            Standing { state: State::Starting, .. } => {}
            Standing { state, message } if is_news && state.is_ready() => {
                tracing::info!("{state}: {message}");
            }
            Standing { state, message } if is_news => tracing::warn!("{state}: {message}"),
            _ => {}
        }
        let on_disk = keeper.summary().and_then(|summary| summary.recording_id.as_ref());
        self.progress.send_replace(Some(Progress {
            standing,
            finish: recorder.finish(),
            recording_id: on_disk.or(self.earlier.recording_id.as_ref()).cloned(),
            start_time: recorder.start_time(),
            summary: recorder.summary().clone(),
        }));
    }
}
