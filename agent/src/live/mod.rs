//! The live port, for `kubectl pm top`. It is on the pod's loopback, so only a port-forward reaches it, and the API server
//! has already checked who asks. [`server`] takes the asks, and [`answer`] answers them from the store.

mod answer;
mod server;

pub use self::server::serve;
