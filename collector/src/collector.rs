//! The loop around the recorder: it gathers inputs, and writes and reports what the recorder decides.

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use kube::Client;
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::settings::Settings;
use podmonitor_api::{PodMonitorStatus, State};
use podmonitor_recording::{Bytes, GapReason, Limits, OpenError, Record, Summary, Target};
use tokio::sync::watch;

use crate::inputs::{Inputs, now};
use crate::kernel::{AgentFollower, KernelStatus};
use crate::recorder::{CollectorStatus, FinishReason, Input, Recorder, Start};
use crate::writer::BufferedWriter;

/// The loop turns at least this often, and updates [`Collector::progress`] unless Events or readings are awaited.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const STORAGE_RETRY: Duration = Duration::from_secs(2);

/// The state of a recording, for the monitor's status.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub standing: CollectorStatus,
    pub finish: Option<FinishReason>,
    /// Known only once it is on disk: an ID that was published and then is not found means a lost recording.
    pub recording_id: Option<String>,
    pub start_time: Option<Timestamp>,
    pub summary: Summary,
    /// `None` if the agent is not used, or there is no pod yet.
    pub kernel: Option<KernelStatus>,
}

pub struct Collector {
    pub client: Client,
    pub target: Target,
    pub data_dir: PathBuf,
    /// The most that the samples and events may take, whatever the settings say.
    pub space: Option<Bytes>,
    pub earlier: PodMonitorStatus,
    /// Changes apply live. The sender may be dropped.
    pub settings: watch::Receiver<Settings>,
    pub progress: watch::Sender<Option<Progress>>,
    /// Called with each record once it is on disk, or the disk has refused it. It must not block.
    pub on_record: Box<dyn FnMut(&Record) + Send>,
    /// Whether a folder that cannot be opened at the start is waited for. Otherwise it is an error.
    pub wait_for_storage: bool,
}

impl Collector {
    /// Records until `stop` resolves. Every write is synced at once, so this future may also be dropped.
    /// Given the file that holds a token for the node agent, it also records the kernel's readings.
    pub async fn run(
        mut self,
        token_file: Option<PathBuf>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), OpenError> {
        let mut kernel =
            token_file.map(|file| AgentFollower::new(self.client.clone(), file, self.target.clone()));
        let mut writer = BufferedWriter::new(self.data_dir.clone(), self.target.clone());
        if let Err(error) = writer.open()
            && !self.wait_for_storage
        {
            return Err(error);
        }
        let mut stop = pin!(stop);
        let mut absence = GapReason::CollectorDown;
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = self.record(&mut writer, &mut kernel, absence) => absence = GapReason::StorageFailed,
            }
        }
        writer.write(&mut Vec::new(), self.limits(), now().wall);
        Ok(())
    }

    /// Returns if the folder could be opened only later and turns out to hold a recording. The caller then starts
    /// again from that recording.
    async fn record(
        &mut self,
        writer: &mut BufferedWriter,
        kernel: &mut Option<AgentFollower>,
        absence: GapReason,
    ) {
        let mut earlier = self.earlier.clone();
        if writer.summary().is_none() {
            // A folder that cannot be read is not known to be empty.
            earlier.recording_id = None;
        }
        let start = Start {
            target: self.target.clone(),
            settings: self.settings.borrow_and_update().clone(),
            summary: writer.summary().cloned().unwrap_or_default(),
            earlier,
            new_id: uuid::Uuid::new_v4().to_string(),
            absence,
        };
        let (mut recorder, mut records) = Recorder::start(start, now());
        let mut inputs = Inputs::new(self.client.clone(), self.target.clone());
        loop {
            if writer.summary().is_none() && writer.open().is_ok() {
                let is_empty = writer.summary() == Some(&Summary::default());
                if !is_empty || self.earlier.recording_id.is_some() {
                    self.earlier.start_time = recorder.start_time().map(whole_seconds);
                    return writer.forget_backlog();
                }
            }
            self.write(&mut records, writer, kernel.as_mut());
            records.iter().for_each(&mut self.on_record);
            if let Some(kernel) = kernel {
                kernel.follow(recorder.summary());
            }
            // Whoever waits for the end reads the files at once, so the end is reported only when they hold its Events
            // and its last readings.
            if !inputs.is_listing_events() && !kernel.as_ref().is_some_and(AgentFollower::is_catching_up) {
                self.report(&recorder, writer, kernel.as_ref().and_then(AgentFollower::status));
            }
            let wait = if writer.failure().is_some() { STORAGE_RETRY } else { LONGEST_WAIT };
            let input = tokio::select! {
                biased;
                input = inputs.next(&mut self.settings, &recorder, wait) => input,
                Some(update) = OptionFuture::from(kernel.as_mut().map(AgentFollower::next)) => {
                    let wanted = &self.settings.borrow().containers;
                    let gaps = kernel.as_mut().map(|kernel| kernel.handle(update, wanted, recorder.summary()));
                    Input::Events(gaps.unwrap_or_default())
                }
            };
            records = recorder.step(input, now());
            inputs.list_events_for(&records);
        }
    }

    /// The samples and events come first, and the kernel's readings get the room that is left.
    fn write(
        &self,
        records: &mut Vec<Record>,
        writer: &mut BufferedWriter,
        kernel: Option<&mut AgentFollower>,
    ) {
        let limits = self.limits();
        let now = now().wall;
        writer.write(records, limits, now);
        let Some(kernel) = kernel else { return };
        while writer.is_full && writer.volume().is_some_and(|volume| kernel.log.drop_oldest_file(volume)) {
            let mut dropped = Vec::new();
            writer.write(&mut dropped, limits, now);
            records.append(&mut dropped);
        }
        let room = self.space.map_or(u64::MAX, |space| space.0.saturating_sub(limits.footprint()));
        if let Some(volume) = writer.volume().filter(|_| writer.failure().is_none()) {
            kernel.write(volume, room.min(self.settings.borrow().max_kernel_size));
        }
    }

    fn limits(&self) -> Limits {
        self.settings.borrow().limits.within(self.space.map_or(u64::MAX, |space| space.0))
    }

    fn report(&self, recorder: &Recorder, writer: &BufferedWriter, kernel: Option<KernelStatus>) {
        let mut standing = recorder.status();
        let Limits { file_size, files } = self.limits();
        if let Some(failure) = writer.failure() {
            standing = CollectorStatus { state: State::StorageFailed, message: failure.to_owned() };
        } else if self.limits() != self.settings.borrow().limits {
            let size = Bytes(file_size);
            let note = format!("; the ephemeral-storage limit leaves room for {files} files of {size}");
            standing.message.push_str(&note);
        }
        let has_changed = self.progress.borrow().as_ref().is_none_or(|old| old.standing != standing);
        let CollectorStatus { state, message } = &standing;
        if has_changed && state.is_ready() {
            tracing::info!("{state}: {message}");
        } else if has_changed && *state != State::Starting {
            tracing::warn!("{state}: {message}");
        }
        let on_disk = writer.summary().and_then(|summary| summary.recording_id.as_ref());
        self.progress.send_replace(Some(Progress {
            standing,
            finish: recorder.finish(),
            recording_id: on_disk.or(self.earlier.recording_id.as_ref()).cloned(),
            start_time: recorder.start_time(),
            summary: recorder.summary().clone(),
            kernel,
        }));
    }
}
