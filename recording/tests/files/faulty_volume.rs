//! A volume in memory on which any call may fail, before, in the middle of or after its work.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use podmonitor_recording::volume::Volume;

pub struct Disk {
    pub files: BTreeMap<String, Vec<u8>>,
    pub rng: fastrand::Rng,
    /// The chance in 100 that a call fails.
    pub fault_rate: u8,
    /// Set by some faults: the process is gone, so none of its further calls has any effect.
    pub crashed: bool,
}

#[derive(Clone)]
pub struct FaultyVolume(pub Rc<RefCell<Disk>>);

impl FaultyVolume {
    pub fn new(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self(Rc::new(RefCell::new(Disk { files: BTreeMap::new(), rng, fault_rate: 0, crashed: false })))
    }

    /// `work` is told whether the call is going to fail.
    fn call<T>(&self, work: impl FnOnce(&mut Disk, bool) -> Option<T>) -> io::Result<T> {
        let disk = &mut *self.0.borrow_mut();
        if disk.crashed {
            return Err(io::Error::other("crashed"));
        }
        if disk.rng.u8(..100) >= disk.fault_rate {
            return work(disk, false).ok_or(io::ErrorKind::NotFound.into());
        }
        if disk.rng.bool() {
            work(disk, true);
        }
        disk.crashed = disk.rng.u8(..3) == 0;
        Err(io::Error::other("injected"))
    }
}

impl Volume for FaultyVolume {
    fn list(&self) -> io::Result<Vec<String>> {
        self.call(|disk, _| Some(disk.files.keys().cloned().collect()))
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        self.call(|disk, _| Some(disk.files.get(name).map_or(0, |file| file.len() as u64)))
    }

    fn read(&self, name: &str, offset: u64) -> io::Result<impl Read> {
        let mut reader = self.call(|disk, _| disk.files.get(name).cloned().map(Cursor::new))?;
        reader.set_position(offset);
        Ok(reader)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.call(|disk, failing| {
            // A failing append is a short write, or a whole one whose sync failed.
            let length =
                if failing && disk.rng.bool() { disk.rng.usize(..=bytes.len()) } else { bytes.len() };
            disk.files.entry(name.into()).or_default().extend(&bytes[..length]);
            Some(())
        })
    }

    fn truncate(&self, name: &str, size: u64) -> io::Result<()> {
        self.call(|disk, _| disk.files.get_mut(name).map(|file| file.truncate(size.try_into().unwrap())))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.call(|disk, _| disk.files.remove(from).map(|file| drop(disk.files.insert(to.into(), file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.call(|disk, _| {
            disk.files.remove(name);
            Some(())
        })
    }
}
