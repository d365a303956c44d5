//! How waiting for a recording can end.

use std::future::pending;

use anyhow::Result;
use tokio::time::{Instant, sleep_until};

use crate::cluster::Interrupted;

/// Why the wait is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitEnd {
    Finished,
    TimedOut,
    Interrupted,
}

impl WaitEnd {
    pub fn of(outcome: Result<Self>) -> Result<Self> {
        outcome.or_else(|error| if error.is::<Interrupted>() { Ok(Self::Interrupted) } else { Err(error) })
    }
}

/// Never returns if there is no deadline.
pub async fn sleep_until_deadline(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}
