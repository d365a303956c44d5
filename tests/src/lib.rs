//! The harness of the end-to-end tests. They run on the local cluster, which `cargo xtask test` provides; by
//! hand, run `cargo xtask up --s3 --vm --metrics-resolution 2s` and `eval "$(cargo xtask env)"` first.
//!
//! What a user would type goes through kubectl. Polling goes through [`api`], which is far cheaper.

pub mod api;
pub mod cases;
mod command;
mod guard;
pub mod incident;
mod kernel_log;
mod monitor;
mod namespace;
mod node;
pub mod operator;
pub mod private_agent;
mod process;
pub mod programs;
pub mod prometheus;
pub mod proxy;
pub mod real_deaths;
mod recording;
pub mod runtime;
pub mod s3;
pub mod set;
pub mod sizing;
mod terminal;
mod user;
mod wait;
pub mod workload;

pub use command::{cluster, helm, kubectl, repository, run, tag_image, try_kubectl};
pub use guard::{Finally, Running};
pub use kernel_log::KernelLog;
pub use monitor::Monitor;
pub use namespace::TestNamespace;
pub use node::Node;
pub use process::{Credentials, Process};
pub use recording::Recording;
pub use terminal::Terminal;
pub use user::User;
pub use wait::{eventually, eventually_some, eventually_within};

/// `short` in every run, `long` under `cargo xtask test --soak`.
pub fn rounds(short: u32, long: u32) -> u32 {
    if std::env::var_os("PODMONITOR_SOAK").is_some() { long } else { short }
}

/// Asserts that a text holds another, and shows it if not.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $part:expr) => {{
        let (text, part) = ($text.to_string(), $part.to_string());
        assert!(text.contains(&part), "expected {part:?} in:\n{text}");
    }};
}
