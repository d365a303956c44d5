//! Seeded runs of appends, rotations, drops, short writes, failed syncs and crashes, against a model: the rows
//! of every sample so far, in order, each once.

use std::collections::BTreeMap;

use podmonitor_recording::layout::Series;
use podmonitor_recording::sample::HEADER;
use podmonitor_recording::{Limits, Record, Store};

use crate::faulty_volume::FaultyVolume;
use crate::sample;

const SAMPLES: u32 = 120;
const LIMITS: Limits = Limits { file_size: 1024, files: 3 };

fn reopen(volume: &FaultyVolume) -> Store<FaultyVolume> {
    loop {
        volume.0.borrow_mut().crashed = false;
        if let Ok(store) = Store::open(volume.clone()) {
            return store;
        }
    }
}

/// What is left to write of a sample, as a collector decides it from the summary.
fn missing_rows(store: &Store<FaultyVolume>, number: u32) -> Option<Record> {
    let Record::Sample(target, mut sample) = sample(number) else { unreachable!() };
    if let Some(last) = store.summary().last_sample.as_ref().filter(|last| last.time == sample.time) {
        sample.readings.retain(|reading| !last.readings.contains(reading));
    }
    (!sample.readings.is_empty()).then_some(Record::Sample(target, sample))
}

/// Notes each closed file, dropped later or not, and checks that none ever changes.
fn note_closed(volume: &FaultyVolume, closed: &mut BTreeMap<String, Vec<u8>>) {
    for (name, bytes) in &volume.0.borrow().files {
        if Series::Usage.closed_time(name).is_some() {
            assert_eq!(closed.entry(name.clone()).or_insert_with(|| bytes.clone()), bytes, "{name} changed");
        }
    }
}

fn run(seed: u64) {
    let (volume, mut closed) = (FaultyVolume::new(seed), BTreeMap::new());
    volume.0.borrow_mut().fault_rate = 2 + u8::try_from(seed % 12).unwrap();
    let mut store = reopen(&volume);
    for number in 0..SAMPLES {
        while let Some(record) = missing_rows(&store, number) {
            let acknowledged = store.append(&record, LIMITS).is_ok();
            note_closed(&volume, &mut closed);
            while store.surplus(LIMITS).is_some_and(|surplus| store.drop_file(&surplus).is_ok()) {}
            if volume.0.borrow().crashed {
                store = reopen(&volume);
            }
            assert!(
                !acknowledged || missing_rows(&store, number).is_none(),
                "seed {seed} lost sample {number}"
            );
        }
    }
    volume.0.borrow_mut().fault_rate = 0;
    let mut store = reopen(&volume);
    store.prepare().unwrap();

    let disk = volume.0.borrow();
    let mut rows = Vec::new();
    for file in closed.values().chain([&disk.files["usage.log"]]) {
        assert!(file.len() as u64 <= LIMITS.file_size, "seed {seed}");
        rows.extend(file.strip_prefix(HEADER.as_bytes()).expect("every file has the header"));
    }
    let csv = |number| match sample(number) {
        Record::Sample(target, sample) => sample.to_csv(&target).unwrap(),
        Record::Event(_) => unreachable!(),
    };
    let expected: Vec<u8> = (0..SAMPLES).flat_map(csv).collect();
    assert_eq!(String::from_utf8(rows), String::from_utf8(expected), "seed {seed}");
    assert_eq!(store.summary().samples, u64::from(SAMPLES), "seed {seed}");
    assert!(closed.keys().any(|name| !disk.files.contains_key(name)), "seed {seed} dropped no file");
}

#[test]
fn no_fault_loses_doubles_or_tears_a_row() {
    let seeds = if std::env::var_os("PODMONITOR_SOAK").is_some() { 3000 } else { 300 };
    (0..seeds).for_each(run);
}
