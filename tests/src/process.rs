//! The binaries as processes on this machine, for faults that cannot be timed from outside a pod. They have
//! their own ServiceAccounts' rights here too.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{self, cluster_dir};
use crate::command::{kubectl, run};
use crate::wait::{eventually, eventually_some};

/// A kubeconfig.
pub struct Credentials(TempDir);

impl Credentials {
    /// With a ServiceAccount's token, in a file of its own as in a pod.
    pub fn of(namespace: &str, account: &str) -> Self {
        let credentials = Self(TempDir::new().unwrap());
        let server = format!("https://127.0.0.1:{}", std::env::var("CLUSTER_PORT").unwrap());
        let cluster = json!({"server": server, "certificate-authority": cluster_dir().join("pki/ca.crt")});
        credentials.write(&cluster, &json!({"tokenFile": credentials.0.path().join("token")}));
        credentials.renew(namespace, account);
        credentials
    }

    pub fn administrator() -> Self {
        let credentials = Self(TempDir::new().unwrap());
        fs::write(credentials.path(), kubectl(&["config", "view", "--flatten"])).unwrap();
        credentials
    }

    pub fn collector() -> Self {
        Self::of(podmonitor_api::names::SYSTEM_NAMESPACE, podmonitor_api::names::COLLECTOR)
    }

    pub(crate) fn for_proxy(url: &str) -> Self {
        let credentials = Self(TempDir::new().unwrap());
        credentials.write(&json!({"server": url}), &json!({}));
        credentials
    }

    /// With a token like the pod's own, which names its node.
    pub fn of_pod(pod: &Value) -> Self {
        let [namespace, account] = [&pod["metadata"]["namespace"], &pod["spec"]["serviceAccountName"]]
            .map(|it| it.as_str().unwrap());
        let (credentials, bound) =
            (Self::of(namespace, account), json!({"kind": "Pod", "name": pod["metadata"]["name"]}));
        credentials.request_token(namespace, account, &json!({"spec": {"boundObjectRef": bound}}));
        credentials
    }

    /// Replaces the token file.
    pub fn renew(&self, namespace: &str, account: &str) {
        self.request_token(namespace, account, &json!({}));
    }

    fn request_token(&self, namespace: &str, account: &str, request: &Value) {
        let reply =
            api::send("POST", &api::path(namespace, &format!("serviceaccounts/{account}/token")), request);
        let reply: Value = serde_json::from_str(&reply.unwrap()).unwrap();
        fs::write(self.0.path().join("token"), reply["status"]["token"].as_str().unwrap()).unwrap();
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("kubeconfig")
    }

    fn write(&self, cluster: &Value, user: &Value) {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        fs::write(self.path(), config.to_string()).unwrap();
    }
}

/// Killed when dropped. Its stderr is printed if the test fails.
pub struct Process {
    pub child: Child,
    output: TempDir,
}

impl Process {
    pub fn spawn(program: &str, args: &[&str], credentials: &Credentials) -> Self {
        Self::spawn_with(program, args, credentials, None)
    }

    /// `kubectl pm`, with the words of `command`.
    pub fn plugin(namespace: &str, command: &str, credentials: &Credentials) -> Self {
        let words: Vec<_> = ["pm", "-n", namespace].into_iter().chain(command.split(' ')).collect();
        Self::spawn("kubectl", &words, credentials)
    }

    pub fn spawn_with(
        program: &str,
        args: &[&str],
        credentials: &Credentials,
        stdout: Option<Stdio>,
    ) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name: &str| File::create(output.path().join(name)).unwrap();
        let mut command = Command::new(program);
        command.args(args).arg("--kubeconfig").arg(credentials.path()).stdin(Stdio::null());
        command.stdout(stdout.unwrap_or(file("stdout").into())).stderr(file("stderr"));
        Self {
            child: command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}")),
            output,
        }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.output.path().join("stdout")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    #[track_caller]
    pub fn wait_stderr(&self, text: &str) {
        eventually(&format!("stderr has {text:?}"), || self.stderr().contains(text));
    }

    pub fn signal(&self, signal: &str) {
        run("sh", &["-c", &format!("kill -{signal} {}", self.child.id())], "").unwrap();
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> ExitStatus {
        eventually_some("the process exits", || self.child.try_wait().unwrap())
    }

    /// Waits for this exit code, and gives its stdout and its stderr.
    #[track_caller]
    pub fn finish(mut self, code: i32) -> (String, String) {
        assert_eq!(self.wait_exit().code(), Some(code), "{}", self.stdout());
        (self.stdout(), self.stderr())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{}", self.stderr());
        }
    }
}
