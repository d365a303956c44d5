//! What is happening now, with no recording: from the node agents through a [`link`], or else from the metrics API's
//! [`samples`]. [`recording`] makes a recording of the agents' last 15 minutes.

mod link;
pub mod recording;
pub mod samples;

pub use self::link::{Lack, Link, MOST_NODES, frames, readings};
