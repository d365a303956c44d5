//! How a collector finds the node agent, and the stream between the two. `docs/agent.md` describes it.

/// The agent's namespace, DaemonSet and ServiceAccount, and the audience of the tokens that it accepts.
pub const AGENT: &str = "podmonitor-agent";
pub const POD_SELECTOR: &str = "app.kubernetes.io/name=podmonitor-agent";
pub const PORT: u16 = 8080;
/// On the agent's loopback, which only a port-forward reaches.
pub const LIVE_PORT: u16 = 8081;
/// The Role that allows that.
pub const LIVE_ROLE: &str = "podmonitor-live";

/// Where a collector pod has its token for the agent.
pub const TOKEN_DIR: &str = "/var/run/secrets/podmonitor";
pub const TOKEN_FILE: &str = "agent-token";

/// The line that follows each batch of rows. It also shows that the agent is alive when it has none.
pub const END_OF_BATCH: &str = "#";
/// The last line for a pod that has ended or is gone, once all of its rows were sent.
pub const END_OF_POD: &str = "# done";

/// The path of the stream of one pod's readings.
pub fn stream_path(namespace: &str, pod: &str, uid: &str) -> String {
    format!("/v1/namespaces/{namespace}/pods/{pod}/{uid}")
}

/// On a namespace, with the value `off`: the agent writes nothing there.
pub const SWITCH_ANNOTATION: &str = "lsalab.nthu/agent";
/// The reasons of the Events by which the agent warns of a container that still runs.
pub const LEAK_SUSPECTED: &str = "MemoryLeakSuspected";
pub const HEAVY_THROTTLING: &str = "HeavyCPUThrottling";
pub const SIZED_ABOVE_LIMIT: &str = "SizedAboveLimit";
/// On such an Event: the time by which its forecast has passed.
pub const VALID_UNTIL_ANNOTATION: &str = "lsalab.nthu/valid-until";

/// On the Job and the pod of `kubectl pm try`. The agent keeps no profile and no incident of such a pod.
pub const TRIAL_LABEL: &str = "lsalab.nthu/trial";
/// The reason of the Event that it gets in place of an incident.
pub const TRIAL_DEATH: &str = "TrialDeath";

/// On a pod: up to where the agent may raise its containers' memory. See [`crate::ceiling`].
pub const CEILING_ANNOTATION: &str = "lsalab.nthu/max-memory";
/// The reasons of the Events of a rescue.
pub const MEMORY_RAISED: &str = "MemoryRaised";
pub const RESCUE_FAILED: &str = "RescueFailed";
pub const BAD_CEILING: &str = "InvalidMaxMemory";
