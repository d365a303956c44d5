//! A sleep that wakes the process once. For a wait of seconds tokio's wakes it three times, once for each level of
//! its timer wheel, and waking is a large part of what a collector costs.

use tokio::time::Instant;

pub async fn sleep_until(deadline: Instant) {
    // If the kernel has no timer to give, tokio's does the whole wait.
    #[cfg(target_os = "linux")]
    if on_kernel_timer(deadline).await.is_ok() {
        return;
    }
    tokio::time::sleep_until(deadline).await;
}

#[cfg(target_os = "linux")]
async fn on_kernel_timer(deadline: Instant) -> std::io::Result<()> {
    use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
    use tokio::io::{Interest, unix::AsyncFd};

    // A wait of zero would turn the timer off.
    let wait = deadline.saturating_duration_since(Instant::now()).max(std::time::Duration::from_nanos(1));
    let it_value = Timespec::try_from(wait).map_err(std::io::Error::other)?;
    let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
    let once = Itimerspec { it_value, it_interval: Timespec::default() };
    time::timerfd_settime(&timer, TimerfdTimerFlags::empty(), &once)?;
    #[expect(deprecated, reason = "it is sound for an OwnedFd, and its replacement is unsafe")]
    let timer = AsyncFd::with_interest(timer, Interest::READABLE)?;
    timer.readable().await.map(drop)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn it_ends_at_a_deadline_that_has_passed_and_never_before_one() {
        let start = Instant::now();
        sleep_until(start).await;
        sleep_until(start + Duration::from_millis(70)).await;
        assert!(start.elapsed() >= Duration::from_millis(70));
    }
}
