//! What the condition `KernelReadings` says.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelState {
    Streaming,
    NoAgent,
    AgentUnreachable,
    /// The collector's pod has no token for the agent, and a running pod cannot be given one.
    RestartRequired,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelStatus {
    pub state: KernelState,
    pub message: String,
}

impl KernelStatus {
    pub(super) fn new(state: KernelState, message: String) -> Self {
        Self { state, message }
    }
}
