//! Waiting for a time on the wall clock, which a sleep would miss when the clock is set or the machine suspended.
//!
//! Cron times come from [`podmonitor_api::cron`] and go to tokio-cron-scheduler as one-shot jobs. Its own cron
//! jobs AND the two day fields and ignore daylight saving.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::time::elapsed;
use tokio::sync::{Notify, OnceCell};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

/// It wakes twice a second, which costs more than all the polling, so it starts only when first needed.
static SCHEDULER: OnceCell<JobScheduler> = OnceCell::const_new();

pub async fn until(time: Timestamp) {
    let left = || elapsed(Timestamp::now(), time);
    // The scheduler ticks coarsely and counts whole seconds, so it is asked to be early, and a sleep does the rest.
    if let Some(most) = left().checked_sub(Duration::from_secs(1))
        && let Err(error) = one_shot(most).await
    {
        tracing::warn!("the scheduler failed, so a plain timer stands in: {error}");
    }
    tokio::time::sleep(left()).await;
}

async fn one_shot(after: Duration) -> Result<(), JobSchedulerError> {
    let start = async || {
        let scheduler = JobScheduler::new_with_channel_size(32).await?;
        scheduler.start().await.map(|()| scheduler)
    };
    let fired = Arc::new(Notify::new());
    let notify = Arc::clone(&fired);
    SCHEDULER
        .get_or_try_init(start)
        .await?
        .add(Job::new_one_shot(after, move |_, _| notify.notify_one())?)
        .await?;
    // A job whose time passes while it is being added is never run.
    let _ = tokio::time::timeout(after, fired.notified()).await;
    Ok(())
}
