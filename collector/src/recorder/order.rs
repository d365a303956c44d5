//! Whether a sample is new: it may be the last sample again, a lagging replica's, the previous pod's, or the
//! first after the node's clock was set back.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::time::elapsed;

use crate::metrics::PodSample;

#[derive(Debug, PartialEq, Eq)]
pub enum Order {
    Next,
    Repeat,
    Stale,
    /// The clock stepped back from `from`. `first` was the first sample after the step, and this one confirms it.
    SteppedBack {
        from: Timestamp,
        first: PodSample,
    },
}

#[derive(Debug, Default)]
pub struct SampleOrder {
    /// Fingerprints of the latest samples that were in order.
    recent: VecDeque<u64>,
    held: Option<PodSample>,
}

impl SampleOrder {
    /// `last` is the time of the last recorded sample. Nothing up to `pod_start` can be this pod's.
    pub fn place(
        &mut self,
        sample: &PodSample,
        last: Option<Timestamp>,
        pod_start: Option<Timestamp>,
        period: Duration,
    ) -> Order {
        let mut hasher = DefaultHasher::new();
        sample.hash(&mut hasher);
        let fingerprint = hasher.finish();
        let Some(floor) = last.max(pod_start).filter(|floor| sample.time <= *floor) else {
            self.held = None;
            self.recent.truncate(31);
            self.recent.push_front(fingerprint);
            return Order::Next;
        };
        if last == Some(floor) && sample.time == floor {
            self.held = None;
            return Order::Repeat;
        }
        if self.recent.contains(&fingerprint) {
            return Order::Stale;
        }
        // A replica lags by one period at most, and the previous pod's samples end about when this one starts.
        // Two ascending samples further back than that mean that the clock was set back.
        let confirms = |first: &mut PodSample| {
            let far_back = if last == Some(floor) {
                elapsed(first.time, floor) > period + Duration::from_secs(1)
            } else {
                elapsed(sample.time, floor) > 3 * period
            };
            first.time < sample.time && far_back
        };
        if let Some(first) = self.held.take_if(confirms) {
            return Order::SteppedBack { from: floor, first };
        }
        self.held = Some(sample.clone());
        Order::Stale
    }
}
