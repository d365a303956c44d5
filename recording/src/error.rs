use std::io;

use crate::record::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another collector is writing there; stop it, or choose another folder")]
    Locked,
    #[error("the recording there has format {0}, and this collector knows format {FORMAT}; upgrade it")]
    NewerFormat(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}
