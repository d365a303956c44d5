//! The released names of items that have since been renamed.

use crate::conditions::State;
use crate::status::PodMonitorStatus;

#[doc(hidden)]
pub mod condition {
    pub use crate::conditions::{DesiredCondition as Finding, *};
}

impl PodMonitorStatus {
    #[doc(hidden)]
    pub fn standing(&self) -> Option<(State, &str)> {
        self.state_and_message()
    }
}

#[cfg(test)]
mod tests {
    use super::PodMonitorStatus;
    use super::condition::{Finding, READY, State};

    #[test]
    fn the_released_names_still_work() {
        let ready =
            Finding::new(READY, true, State::Recording, "well").dated(&[], None, jiff::Timestamp::MIN);
        let status = PodMonitorStatus { conditions: vec![ready], ..PodMonitorStatus::default() };
        assert_eq!(status.standing(), Some((State::Recording, "well")));
    }
}
