//! Links the agent with `unused.ld`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=unused.ld");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bins=-T{}/unused.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
