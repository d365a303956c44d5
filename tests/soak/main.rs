//! Tests that take ten minutes each. `cargo xtask test --soak` runs them.

mod advice;
mod programs;
