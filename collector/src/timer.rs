//! A sleep that wakes the process once. For a wait of seconds tokio's wakes it three times, once for each level of
//! its timer wheel, and waking is a large part of what a collector costs.

#[cfg(target_os = "linux")]
use tokio::io::{Interest, unix::AsyncFd};
use tokio::time::Instant;

#[derive(Default)]
pub struct Timer {
    /// It is kept, since making one costs about a tenth of a poll.
    #[cfg(target_os = "linux")]
    of_kernel: Option<AsyncFd<std::os::fd::OwnedFd>>,
}

impl Timer {
    /// It may be cancelled.
    pub async fn sleep_until(&mut self, deadline: Instant) {
        // If the kernel has no timer to give, tokio's does the whole wait.
        #[cfg(target_os = "linux")]
        if self.on_kernel_timer(deadline).await.is_ok() {
            return;
        }
        tokio::time::sleep_until(deadline).await;
    }

    #[cfg(target_os = "linux")]
    async fn on_kernel_timer(&mut self, deadline: Instant) -> std::io::Result<()> {
        use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

        let timer = if let Some(timer) = &self.of_kernel {
            timer
        } else {
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            #[expect(deprecated, reason = "it is sound for an OwnedFd, and its replacement is unsafe")]
            self.of_kernel.insert(AsyncFd::with_interest(timer, Interest::READABLE)?)
        };
        // It may still be ready from a wait that was cancelled.
        while let Some(wait) = deadline.checked_duration_since(Instant::now()).filter(|it| !it.is_zero()) {
            let it_value = Timespec::try_from(wait).map_err(std::io::Error::other)?;
            let once = Itimerspec { it_value, it_interval: Timespec::default() };
            time::timerfd_settime(timer, TimerfdTimerFlags::empty(), &once)?;
            timer.readable().await?.clear_ready();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn it_ends_at_a_deadline_that_has_passed_and_never_before_one() {
        let (mut timer, start) = (Timer::default(), Instant::now());
        let after = |millis| start + Duration::from_millis(millis);
        timer.sleep_until(start).await;
        // This wait is cancelled, and its time passes all the same.
        timer.sleep_until(after(20)).now_or_never();
        tokio::time::sleep_until(after(30)).await;
        for deadline in [after(70), after(90)] {
            timer.sleep_until(deadline).await;
            assert!(Instant::now() >= deadline);
        }
    }
}
