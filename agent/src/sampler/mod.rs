//! Turns cgroup files into readings, on a thread of its own so that no request can delay one.

mod container;
mod last_reading;
mod limits;
mod node;
#[cfg(test)]
mod node_tests;
mod pod;
#[cfg(test)]
mod test_node;

pub use self::node::Sampler;
