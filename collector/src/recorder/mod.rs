//! The collector's decisions: which samples and events to record, and when to poll. There is no I/O here, and no
//! clock but the one that is passed in.
//!
//! A [`Recorder`] has two parts. `target` follows the pod, and `sampler` turns polls into samples and gaps.

mod clock;
mod filter;
mod gaps;
mod input;
mod order;
mod pod_events;
mod polls;
mod records;
mod sampler;
mod state_machine;
mod status;
mod target;

pub use self::input::{FinishReason, Input, Now, Start};
pub use self::pod_events::events_of;
pub use self::state_machine::Recorder;
pub use self::status::CollectorStatus;
