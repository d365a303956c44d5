//! The summary of a recording up to a place in its files.
//!
//! It keeps the totals of files that are dropped, and lets a collector start without reading a full volume. If it is
//! missing, all files are read.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::journal::Cursor;
use crate::layout::CHECKPOINT;
use crate::summary::Summary;
use crate::volume::Volume;

const DRAFT: &str = ".checkpoint.tmp";
const LARGEST: u64 = 1 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub summary: Summary,
    pub usage: Cursor,
    pub events: Cursor,
}

impl Checkpoint {
    /// The start of the recording, if the checkpoint is missing or damaged.
    pub fn load(volume: &impl Volume) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if volume.size(CHECKPOINT)? > 0 {
            volume.read(CHECKPOINT, 0)?.take(LARGEST).read_to_end(&mut bytes)?;
        }
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn save(&self, volume: &impl Volume) -> io::Result<()> {
        volume.remove(DRAFT)?;
        volume.append(DRAFT, &serde_json::to_vec(self)?)?;
        volume.rename(DRAFT, CHECKPOINT)
    }
}
