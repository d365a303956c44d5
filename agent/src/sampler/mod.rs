//! Turns cgroup files into readings, on a thread of its own so that no request can delay one.

mod container;
mod last_reading;
mod limits;
mod node;
mod pod;

pub use self::node::Sampler;
