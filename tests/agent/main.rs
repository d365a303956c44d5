//! Tests of the node agent on both nodes, each in a namespace of its own. They need `cargo xtask up --vm`.

mod access;
mod causes;
mod figures;
mod jobs;
mod nodes;
mod outages;
mod profiles;
mod recorded;
mod rescue;
mod settings;
mod telemetry;
mod top;
