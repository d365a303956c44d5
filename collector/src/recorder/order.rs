//! Whether a reply is new: it may be the last sample again, a lagging replica's, the previous pod's, or the
//! first after the node's clock was set back.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::time::elapsed;

use crate::reply::Reply;

#[derive(Debug, PartialEq, Eq)]
pub enum Order {
    Next,
    Repeat,
    Stale,
    /// The clock stepped back from `from`. `first` was held in doubt, and this reply confirms it.
    SteppedBack {
        from: Timestamp,
        first: Reply,
    },
}

#[derive(Debug, Default)]
pub struct Sequence {
    /// Fingerprints of the latest replies that were in order.
    recent: VecDeque<u64>,
    held: Option<Reply>,
}

impl Sequence {
    /// `last` is the time of the last recorded sample. Nothing up to `pod_start` can be this pod's.
    pub fn place(
        &mut self,
        reply: &Reply,
        last: Option<Timestamp>,
        pod_start: Option<Timestamp>,
        period: Duration,
    ) -> Order {
        let mut hasher = DefaultHasher::new();
        reply.hash(&mut hasher);
        let fingerprint = hasher.finish();
        let Some(floor) = last.max(pod_start).filter(|floor| reply.time <= *floor) else {
            self.held = None;
            self.recent.truncate(31);
            self.recent.push_front(fingerprint);
            return Order::Next;
        };
        if last == Some(floor) && reply.time == floor {
            self.held = None;
            return Order::Repeat;
        }
        if self.recent.contains(&fingerprint) {
            return Order::Stale;
        }
        // A replica lags by one period at most, and the previous pod's samples end about when this one starts.
        // Two ascending samples further back than that are a clock.
        let confirms = |first: &mut Reply| {
            let far_back = if last == Some(floor) {
                elapsed(first.time, floor) > period + Duration::from_secs(1)
            } else {
                elapsed(reply.time, floor) > 3 * period
            };
            first.time < reply.time && far_back
        };
        if let Some(first) = self.held.take_if(confirms) {
            return Order::SteppedBack { from: floor, first };
        }
        self.held = Some(reply.clone());
        Order::Stale
    }
}
