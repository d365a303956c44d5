//! The recorder on a simulated clock: against captures of a real metrics-server, and against made-up sources.

mod captures;
mod harness;
mod pacing;
