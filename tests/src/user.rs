//! Someone who runs `kubectl pm` with one role in one namespace.

use serde_json::Value;

use crate::namespace::TestNamespace;
use crate::process::{Credentials, Process};
use crate::wait::eventually;

pub struct User<'a> {
    ns: &'a TestNamespace,
    credentials: Credentials,
}

impl<'a> User<'a> {
    pub fn editor(ns: &'a TestNamespace) -> Self {
        Self::with(ns, "--clusterrole=edit")
    }

    pub fn with(ns: &'a TestNamespace, role: &str) -> Self {
        let account = format!("--serviceaccount={}:default", ns.name);
        ns.kubectl(&["create", "rolebinding", "user", role, &account]);
        let user = format!("--as=system:serviceaccount:{}:default", ns.name);
        eventually("the role is bound", || ns.try_kubectl(&["auth", "can-i", "list", "pods", &user]).is_ok());
        Self { ns, credentials: Credentials::of(&ns.name, "default") }
    }

    pub fn start(&self, command: &str) -> Process {
        Process::plugin(&self.ns.name, command, &self.credentials)
    }

    /// Its stdout and its stderr.
    #[track_caller]
    pub fn run(&self, command: &str, code: i32) -> (String, String) {
        self.start(command).finish(code)
    }

    /// Runs the command with `-o json`.
    #[track_caller]
    pub fn json(&self, command: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{command} -o json"), code).0).unwrap()
    }
}
