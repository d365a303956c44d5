//! What a viewer asks an agent on its live port, and what it gets. Each is one line of JSON.
//!
//! The viewer asks for each frame, so one that is slow makes the agent hold nothing for it.

use podmonitor_analysis::Key;
use podmonitor_analysis::live::{Detail, Gauge, Row, Trouble};
use podmonitor_analysis::readings::{Metric, Values, amounts};
use podmonitor_recording::ObjectName;
use podmonitor_recording::text::printable;
use serde::{Deserialize, Serialize};

use crate::pod::Pod;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ask {
    /// The moment is not a time, since clocks differ.
    Frame {
        namespace: Option<String>,
        millis_ago: u32,
        detail_of: Option<Key>,
    },
    Readings {
        namespace: String,
        pod: String,
        uid: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Frame(Frame),
    /// Lines of `kernel.log`.
    Readings(String),
    Refused(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub rows: Vec<Row>,
    pub detail: Option<Detail>,
    /// Until the agent has new readings.
    pub millis_to_next: u32,
}

/// What the pod itself says of one of its containers.
pub fn row(pod: &Pod, container: &str, workload: ObjectName) -> Row {
    let values = pod.resources_of(container).map(Values::declared).unwrap_or_default();
    let shared = pod.shared_resources().map(|it| amounts(&it.limits)).unwrap_or_default();
    let gauge = |metric: Metric| Gauge {
        request: values[metric].request,
        limit: values[metric].limit.into_iter().chain(shared[metric]).min(),
        ..Gauge::default()
    };
    let status = pod.status_of(container);
    let waiting = status.and_then(|it| it.state.waiting.as_ref()?.reason.as_deref());
    Row {
        key: pod.key(container),
        workload,
        restarts: status.map_or(0, |it| it.restart_count),
        cpu: gauge(Metric::Cpu),
        memory: gauge(Metric::Memory),
        throttled_percent: None,
        troubles: waiting.map(printable).map(Trouble::Waiting).into_iter().collect(),
    }
}
