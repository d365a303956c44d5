//! End-to-end tests that stop or replace what the whole cluster shares, and so run one at a time.

mod backups;
mod install;
mod metrics_version;
mod operator_crashes;
mod outages;
mod own_operator;
mod sets;
mod storage;
mod upgrade;
