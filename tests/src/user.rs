//! Someone who runs `kubectl pm` with one role in one namespace.

use serde_json::Value;

use crate::process::{Credentials, Process};
use crate::scene::Scene;
use crate::wait::eventually;

pub struct User<'a> {
    scene: &'a Scene,
    credentials: Credentials,
}

impl<'a> User<'a> {
    pub fn editor(scene: &'a Scene) -> Self {
        Self::with(scene, "--clusterrole=edit")
    }

    pub fn with(scene: &'a Scene, role: &str) -> Self {
        let account = format!("--serviceaccount={}:default", scene.namespace);
        scene.kubectl(&["create", "rolebinding", "user", role, &account]);
        let user = format!("--as=system:serviceaccount:{}:default", scene.namespace);
        eventually("the role is bound", || {
            scene.try_kubectl(&["auth", "can-i", "list", "pods", &user]).is_ok()
        });
        Self { scene, credentials: Credentials::of(&scene.namespace, "default") }
    }

    pub fn start(&self, command: &str) -> Process {
        Process::plugin(&self.scene.namespace, command, &self.credentials)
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
