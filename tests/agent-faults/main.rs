//! End-to-end tests that stop, replace or load the agent of the first node, and so run one at a time.

mod churn;
mod node_memory;
mod restarts;
