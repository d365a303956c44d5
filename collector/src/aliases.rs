//! The released names of items that have since been renamed.

// These three are exported from `recorder`.
pub use crate::recorder::input::{FinishReason as Finish, SavedStatus as Earlier};
use crate::recorder::state_machine::Recorder;
pub use crate::recorder::status::CollectorStatus as Standing;

#[doc(hidden)]
pub mod reply {
    pub use crate::metrics::{ContainerUsage as Entry, PodSample as Reply, PollResult as Answer, *};
}

impl Recorder {
    #[doc(hidden)]
    pub fn standing(&self) -> Standing {
        self.status()
    }
}
