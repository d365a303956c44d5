//! A full `/dev/shm`. A program that writes to a mapped file there gets SIGBUS, and no error that it could handle.

use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};

use super::evidence::{ContainerEvidence, Evidence, SIGBUS_EXIT};
use super::memory::exceeds;
use super::types::{Cause, Diagnosis};

/// The size that runtimes give it.
pub const DEV_SHM: Bytes = Bytes(64 << 20);

pub fn full(it: &Evidence<'_>) -> Option<Diagnosis> {
    let description = it.container.description;
    let has_volume = description.is_some_and(|it| it.shm_volume);
    let size = if has_volume { description?.shm_size_limit? } else { DEV_SHM };
    let run = it.container.kernel;
    let last = run.readings.last().filter(|_| it.exit_code() == SIGBUS_EXIT)?;
    // The pod's containers share it.
    let shared = |it: &ContainerEvidence<'_>| {
        let until_then = it.kernel.readings.iter().rfind(|reading| reading.millis <= last.millis);
        until_then?.get(Field::Shmem)
    };
    let of_others: u64 = it.neighbours.iter().filter_map(shared).sum();
    let latest = || run.readings.iter().rev().take(3);
    let used = Bytes(latest().map(|reading| run.files(reading)).max()? + of_others);
    // Files that were unlinked go with their process, and may be in no reading but the mark.
    let rest = |it: &KernelReading| Some(it.get(Field::Anon)? + it.get(Field::Cache)?);
    let unseen = last
        .get(Field::Peak)
        .zip(latest().filter_map(rest).max())
        .map(|(mark, rest)| mark.saturating_sub(rest));
    let fact = if exceeds(used, size, 90) {
        format!("Shared memory took {used}, and /dev/shm holds {size}.")
    } else {
        let unseen = Bytes(unseen? + of_others);
        exceeds(unseen, size, 90).then(|| {
            format!("Its high-water mark was {unseen} above its other memory, and /dev/shm holds {size}.")
        })?
    };
    // What is left after the end is files, and not shared memory of another kind.
    let left = Bytes(run.files(last) + of_others);
    let is_only_place = description.is_none_or(|it| it.memory_volumes.len() <= usize::from(has_volume));
    let certain = last.end.is_some() && exceeds(left, size, 97) && !exceeds(left, size, 103) && is_only_place;

    let larger = Bytes(size.0.saturating_mul(4));
    let volume = if has_volume {
        format!("Raise the sizeLimit of the volume on /dev/shm, such as to {larger}.")
    } else {
        format!("Mount an emptyDir with medium: Memory on /dev/shm, with a sizeLimit such as {larger}.")
    };
    let ended = format!("It ended with exit code 135 (SIGBUS){}.", it.after_start());
    let needed = Bytes(Field::Anon.highest(latest()).unwrap_or(0).saturating_add(larger.0) / 100 * 115);
    let room = match it.container.memory_limit {
        Some(limit) if limit < needed => format!(", so raise that to {needed}"),
        _ => String::new(),
    };
    let remedy = format!("{volume} What it writes there counts towards its memory limit{room}.");
    Some(Diagnosis::new(Cause::SharedMemoryFull, certain, vec![ended, fact], remedy))
}
