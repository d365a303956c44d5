//! What happened to the pod and to the recording: the lines of `events.log`.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::description::{ContainerDescription, Deletion, ListedEvents, PodDescription};
use crate::quantity::Bytes;
use crate::sample::Target;
use crate::text::printable;

pub const OOM_KILLED: &str = "OOMKilled";
/// The reasons that containerd and Docker give for a container that they could not start.
pub const START_ERRORS: [&str; 2] = ["StartError", "ContainerCannotRun"];
/// The kubelet makes up such an end, with exit code 137, for a container that it cannot find.
pub const STATUS_UNKNOWN: &str = "ContainerStatusUnknown";
/// And this one for each container that it removes to restart all of a pod's.
pub const RESTARTING_ALL: &str = "RestartingAllContainers";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    #[serde(flatten)]
    pub target: Target,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum EventKind {
    RecordingStarted {
        format: u32,
        recording_id: String,
        #[serde(default)]
        version: String,
    },
    SettingsChanged(Pacing),
    PodStarted(PodIdentity),
    PodFinished(PodEnd),
    PodDeleted(PodEnd),
    Resources(Resources),
    ContainerStarted {
        restart_count: u32,
        #[serde(default)]
        image: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        container_id: Option<String>,
    },
    ContainerTerminated(Termination),
    Gap {
        from: Timestamp,
        to: Timestamp,
        reason: GapReason,
    },
    ReadingRejected {
        reason: String,
    },
    /// The samples' clock jumped. `from` is the last time before the jump, `to` the first after it.
    ClockStepped {
        from: Timestamp,
        to: Timestamp,
    },
    FileDropped {
        file: String,
        reason: String,
    },
    PodDescribed(PodDescription),
    ContainerDescribed(ContainerDescription),
    /// Its time is when the deletion was asked for.
    PodDeleting(Deletion),
    /// Its time is that of the `ContainerTerminated` that it belongs to.
    EventsListed(ListedEvents),
    /// A container's kernel readings are missing for this time. Its own time is `to`.
    KernelGap {
        from: Timestamp,
        to: Timestamp,
        reason: KernelGapReason,
    },
    /// A type that a later release added.
    #[serde(other)]
    Unknown,
}

/// The settings that decide which samples are taken. The default takes all.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pacing {
    pub interval: Option<String>,
    pub schedule: Option<String>,
    pub time_zone: Option<String>,
    pub suspend: bool,
    /// The monitor's duration is over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodIdentity {
    pub uid: String,
    pub node: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodEnd {
    #[serde(flatten)]
    pub identity: PodIdentity,
    pub phase: Option<String>,
    pub reason: Option<String>,
    pub message: Option<String>,
}

/// Requests and limits as Kubernetes writes them. A recording has those in force, and only `cpu` and `memory`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    #[serde(deserialize_with = "quantities")]
    pub requests: BTreeMap<String, String>,
    #[serde(deserialize_with = "quantities")]
    pub limits: BTreeMap<String, String>,
    /// Only in a recording, and absent for an ordinary container and for the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

/// A manifest may have a bare number.
fn quantities<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |it: Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
    Ok(BTreeMap::deserialize(deserializer)?.into_iter().map(|(name, it)| (name, text(it))).collect())
}

impl Resources {
    pub fn memory_limit(&self) -> Option<Bytes> {
        self.limits.get("memory")?.parse().ok().filter(|limit| *limit > Bytes(0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Init,
    Sidecar,
    Ephemeral,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Termination {
    #[serde(default)]
    pub restart_count: u32,
    pub exit_code: i32,
    #[serde(default)]
    pub reason: String,
    pub message: Option<String>,
    /// The message is known not to be the end of the container's log, which an older collector also recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_message: bool,
    pub started_at: Option<Timestamp>,
    /// The lower of the container's and the pod's limit at the time.
    pub memory_limit_bytes: Option<Bytes>,
    pub container_id: Option<String>,
}

impl Termination {
    /// Exit code 137 alone does not show an OOM kill, because any SIGKILL gives it.
    pub fn is_oom_kill(&self) -> bool {
        self.reason == OOM_KILLED
    }
}

/// Why samples are missing, in rising order of how much it explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GapReason {
    /// The API answered, but had no usable sample.
    NoSample,
    MetricsUnavailable,
    MetricsNotInstalled,
    Forbidden,
    CollectorDown,
    StorageFailed,
    /// An earlier recording of this monitor went with its volume.
    RecordingLost,
    /// A reason that a later release added.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KernelGapReason {
    /// The agent was down, and lost what it had not yet sent.
    AgentRestarted,
    /// The agent took no reading, as when it is frozen. The next one still has the CPU time and the peak.
    AgentStalled,
    /// The agent could not be reached until it no longer had them, or until the pod was gone.
    NotReceived,
    /// A reason that a later release added.
    #[serde(other)]
    Unknown,
}

impl Event {
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    pub fn termination(&self) -> Option<&Termination> {
        if let EventKind::ContainerTerminated(end) = &self.kind { Some(end) } else { None }
    }

    /// The line of `events.log`, without its end.
    pub fn to_json(&self) -> String {
        // Every map here has string keys, so this cannot fail.
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// For people: one line, whatever the event holds.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", self.time, printable(&self.target.pod))?;
        if let Some(container) = &self.container {
            write!(f, "/{}", printable(container))?;
        }
        let Ok(Value::Object(mut fields)) = serde_json::to_value(&self.kind) else { return Ok(()) };
        write!(f, "  {}", fields.remove("type").as_ref().and_then(Value::as_str).unwrap_or_default())?;
        fields.remove("container_id");
        fields.remove("own_message");
        if let Some(limit) = fields.remove("memory_limit_bytes").as_ref().and_then(Value::as_u64) {
            fields.insert("memory_limit".to_owned(), Bytes(limit).to_string().into());
        }
        fields.iter().try_for_each(|(name, value)| write_field(f, name, value))
    }
}

fn write_field(f: &mut fmt::Formatter<'_>, name: &str, value: &Value) -> fmt::Result {
    match value {
        Value::Object(members) if members.is_empty() => write!(f, "  {name}=none"),
        Value::Object(members) => members
            .iter()
            .try_for_each(|(key, value)| write_field(f, &format!("{name}.{}", printable(key)), value)),
        Value::Array(items) if items.is_empty() => write!(f, "  {name}=none"),
        Value::Array(items) => {
            // Of a Kubernetes Event, the reason is enough for a line of the log.
            let words = items.iter().filter_map(|item| item.get("reason").unwrap_or(item).as_str());
            write_field(f, name, &words.collect::<Vec<_>>().join(",").into())
        }
        Value::String(text) if text.contains(' ') => {
            write!(f, "  {name}=\"{}\"", printable(text).replace('"', "\\\""))
        }
        Value::String(text) => write!(f, "  {name}={}", printable(text)),
        other => write!(f, "  {name}={other}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KILL: &str = r#"{"time":"2026-12-25T09:44:02Z","namespace":"default","pod":"spike","container":"main","type":"ContainerTerminated","restart_count":0,"exit_code":137,"reason":"OOMKilled","memory_limit_bytes":67108864}"#;

    #[test]
    fn an_event_reads_back_and_reads_well() {
        let event = Event::parse(KILL.as_bytes()).unwrap();
        assert_eq!(event.to_json(), KILL);
        assert_eq!(
            event.to_string(),
            "2026-12-25T09:44:02Z  spike/main  ContainerTerminated  exit_code=137  memory_limit=64Mi  reason=OOMKilled  restart_count=0"
        );
    }

    #[test]
    fn a_later_releases_event_is_not_damage() {
        let event = Event::parse(KILL.replace("ContainerTerminated", "Teleported").as_bytes());
        assert_eq!(event.unwrap().kind, EventKind::Unknown);
    }

    #[test]
    fn text_in_an_event_cannot_forge_a_line() {
        let event = Event::parse(KILL.replace("OOMKilled", r"x\n\u001b[2Jforged").as_bytes()).unwrap();
        assert!(event.to_string().contains(r"reason=x\n\u{1b}[2Jforged"));
    }
}
