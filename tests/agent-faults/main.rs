//! End-to-end tests that stop, replace, load or time the agent of the first node, and so run one at a time.

mod churn;
mod daemon_set;
mod every_cause;
mod incidents;
mod manual;
mod node_memory;
mod programs;
mod restarts;
