//! The agent's HTTP server: the stream of a pod's readings, `/metrics`, and the health probes.

mod auth;
mod metrics;
mod server;
mod stream;

pub use self::server::{listen, serve};
