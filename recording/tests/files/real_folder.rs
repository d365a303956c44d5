//! The files in a real folder, as people and accidents leave them.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use podmonitor_recording::sample::HEADER;
use podmonitor_recording::volume::{Folder, Volume};
use podmonitor_recording::{Event, EventKind, Limits, OpenError, Record, Store};

use crate::{sample, target};

const ROOMY: Limits = Limits { file_size: 1 << 20, files: 8 };
const TIGHT: Limits = Limits { file_size: 1, files: 8 };

fn open(dir: &Path) -> Store<Folder> {
    Store::open(Folder::lock(dir).unwrap()).unwrap()
}

fn write(dir: &Path, numbers: impl IntoIterator<Item = u32>, limits: Limits) {
    let mut store = open(dir);
    for number in numbers {
        store.append(&sample(number), limits).unwrap();
    }
}

fn usage(dir: &Path) -> String {
    fs::read_to_string(dir.join("usage.log")).unwrap()
}

#[test]
fn a_torn_last_line_is_cut_off() {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), 0..2, ROOMY);
    let whole = usage(dir.path());
    fs::write(dir.path().join("usage.log"), format!("{whole}2026-12-25T09:4{}", "\0".repeat(9000))).unwrap();
    open(dir.path()).prepare().unwrap();
    assert_eq!(usage(dir.path()), whole);
}

#[test]
fn damage_in_the_middle_costs_only_the_damaged_lines() {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), 0..5, ROOMY);
    let mut lines: Vec<Vec<u8>> = usage(dir.path()).lines().map(|line| format!("{line}\n").into()).collect();
    (lines[3], lines[4]) = (b"\"\xff\0\n".into(), [vec![b'x'; 100_000], vec![b'\n']].concat());
    fs::write(dir.path().join("usage.log"), lines.concat()).unwrap();
    write(dir.path(), [5], ROOMY);
    assert_eq!(open(dir.path()).summary().samples, 5);
    assert!(fs::read(dir.path().join("usage.log")).unwrap().starts_with(&lines.concat()));
}

#[test]
fn closed_files_are_named_for_their_first_row_and_keep_their_order_when_the_clock_steps_back() {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), [4, 8, 0, 1], TIGHT);
    let mut names = Folder::lock(dir.path()).unwrap().list().unwrap();
    names.retain(|name| name.starts_with("usage"));
    names.sort();
    let closed = ["usage-20261225T094327Z.log", "usage-20261225T094427Z.log", "usage-20261225T094428Z.log"];
    assert_eq!(names, [&closed[..], &["usage.log"]].concat());
}

#[test]
fn a_deleted_open_file_is_begun_again() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = open(dir.path());
    store.append(&sample(0), ROOMY).unwrap();
    fs::remove_file(dir.path().join("usage.log")).unwrap();
    store.append(&sample(1), ROOMY).unwrap();
    assert_eq!(usage(dir.path()).strip_prefix(HEADER).unwrap().lines().count(), 2);
}

#[test]
fn a_recording_of_a_later_format_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let kind = EventKind::RecordingStarted { format: 2, recording_id: "r".into(), version: "9".into() };
    let event = Event { time: Timestamp::UNIX_EPOCH, target: target(), container: None, kind };
    open(dir.path()).append(&Record::Event(event), ROOMY).unwrap();
    assert!(matches!(Store::open(Folder::lock(dir.path()).unwrap()), Err(OpenError::NewerFormat(2))));
}

/// `format-1` is what a collector left of a pod that was OOM killed, after it had dropped a file of each series.
#[test]
fn a_recording_of_format_1_opens_whole_and_goes_on() {
    let dir = tempfile::tempdir().unwrap();
    for file in fs::read_dir("tests/format-1").unwrap().map(Result::unwrap) {
        fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
        if file.file_name().to_str().unwrap().starts_with("events") {
            for line in fs::read_to_string(file.path()).unwrap().lines() {
                assert_eq!(Event::parse(line.as_bytes()).unwrap().to_json(), line);
            }
        }
    }
    write(dir.path(), [0], ROOMY);
    let summary = open(dir.path()).summary().clone();
    assert_eq!(summary.recording_id.unwrap(), "2340bcf5-cdba-478a-953d-674d10690f6f");
    assert_eq!((summary.samples, summary.oom_kills, summary.pod.unwrap().finished), (18 + 1, 1, true));
}
