//! The promises of the files on the volume, under faults.

mod faulty_volume;
mod model;
mod real_folder;

use jiff::Timestamp;
use podmonitor_recording::{Bytes, Nanocores, Reading, Record, Sample, Target};

fn target() -> Target {
    Target { namespace: "default".into(), pod: "web".into() }
}

/// The `number`th sample of a pod with two containers, 15 s after the one before.
fn sample(number: u32) -> Record {
    let reading = |name: &str| Reading {
        container: name.into(),
        cpu: Nanocores(number.into()),
        memory: Bytes(u64::from(number) + 1),
    };
    let time = Timestamp::from_second(1_798_191_747 + 15 * i64::from(number)).unwrap();
    Record::Sample(target(), Sample { time, window: None, readings: vec![reading("app"), reading("proxy")] })
}
