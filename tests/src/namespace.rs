//! A namespace for one test, and the shortcuts that tests use in it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};
use test_metrics_server::{Script, Served, script_path, served_path};

use crate::api;
use crate::command::{kubectl, run};
use crate::wait::{eventually, eventually_some};

/// A namespace for one test. Its state is printed if the test fails.
pub struct TestNamespace {
    pub name: String,
    is_own: bool,
}

impl TestNamespace {
    pub fn new(topic: &str) -> Self {
        // Counting keeps the names of one run apart, and the random start those of two runs.
        static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(..).into());
        Self::named(&format!("{topic}-{:04x}", NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn named(namespace: &str) -> Self {
        api::send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
        let ns = Self { name: namespace.to_owned(), is_own: true };
        eventually("the namespace takes pods", || !ns.get("serviceaccounts/default").is_null());
        ns
    }

    /// The operator's namespace, which stays.
    pub fn system() -> Self {
        Self { name: podmonitor_api::names::SYSTEM_NAMESPACE.to_owned(), is_own: false }
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Result<String, String> {
        run("kubectl", &[&["--namespace", &self.name], args].concat(), "")
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).map_err(|error| format!("kubectl {args:?}: {error}")).unwrap()
    }

    /// `kubectl pm`, as an administrator.
    #[track_caller]
    pub fn pm(&self, args: &[&str]) -> String {
        kubectl(&[&["pm", "--namespace", &self.name], args].concat())
    }

    pub fn try_apply(&self, manifest: &Value) -> Result<String, String> {
        run("kubectl", &["--namespace", &self.name, "apply", "-f", "-"], &manifest.to_string())
    }

    #[track_caller]
    pub fn apply(&self, manifest: &Value) {
        self.try_apply(manifest).unwrap();
    }

    /// Gets an object such as `pods/web`, or `Null` if there is none.
    pub fn get(&self, resource: &str) -> Value {
        api::get(&api::path(&self.name, resource))
    }

    pub fn list(&self, resource: &str) -> Vec<Value> {
        api::list(&api::path(&self.name, resource))
    }

    /// The names in a collection, sorted.
    pub fn names(&self, resource: &str) -> Vec<String> {
        self.list(resource).iter().map(|item| item["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn patch(&self, resource: &str, patch: &Value) {
        api::send("PATCH", &api::path(&self.name, resource), patch).unwrap();
    }

    /// Deletes an object, and does not wait until it is gone.
    #[track_caller]
    pub fn delete(&self, resource: &str) {
        api::send("DELETE", &api::path(&self.name, resource), &Value::Null).unwrap();
    }

    /// Deletes what the operator will make anew. If it does so at once, `kubectl delete` may wait for the new one to go.
    #[track_caller]
    pub fn delete_and_wait(&self, resource: &str) {
        let uid = || self.get(resource)["metadata"]["uid"].take();
        let first = uid();
        self.delete(resource);
        eventually(&format!("that {resource} is gone"), || uid() != first);
    }

    #[track_caller]
    pub fn wait_gone(&self, resource: &str) {
        eventually(&format!("{resource} is gone"), || self.get(resource).is_null());
    }

    #[track_caller]
    pub fn wait_phase(&self, pod: &str, phase: &str) {
        eventually(&format!("{pod} is {phase}"), || {
            self.get(&format!("pods/{pod}"))["status"]["phase"] == phase
        });
    }

    /// Releases a pod whose script waits with `WAIT_FOR_GO`.
    #[track_caller]
    pub fn go(&self, pod: &str) {
        self.wait_phase(pod, "Running");
        // The container may end before the exec does.
        eventually("the file /tmp/go is made", || {
            self.try_kubectl(&["exec", pod, "--", "touch", "/tmp/go"]).is_ok()
        });
    }

    #[track_caller]
    pub fn script(&self, pod: &str, script: &Script) {
        api::send("PUT", &script_path(&self.name, pod), &json!(script)).unwrap();
    }

    /// Every reply that collectors have had about the pod.
    pub fn served(&self, pod: &str) -> Vec<Served> {
        let all: Vec<Served> = serde_json::from_value(api::get(&served_path(&self.name, pod))).unwrap();
        all.into_iter().filter(|served| served.user.starts_with("system:serviceaccount:")).collect()
    }

    /// Lets time pass by the metrics server's clock, to show that something does not happen meanwhile.
    #[track_caller]
    pub fn wait_scrapes(&self, running_pod: &str, count: usize) {
        let path = format!("{}/namespaces/{}/pods/{running_pod}", test_metrics_server::API_PATH, self.name);
        let mut times = std::collections::BTreeSet::new();
        eventually("the pod is scraped", || {
            times.extend(api::get(&path)["timestamp"].as_str().map(str::to_owned));
            times.len() > count
        });
    }

    /// The message of the first Event with this reason.
    #[track_caller]
    pub fn wait_event(&self, reason: &str) -> String {
        let events = format!("events?fieldSelector=reason={reason},involvedObject.apiVersion=lsalab.nthu/v1");
        eventually_some(&format!("there is a {reason} Event"), || {
            Some(self.list(&events).first()?["message"].as_str()?.to_owned())
        })
    }

    fn dump(&self) {
        let show = |args: &[&str]| eprintln!("{}", self.try_kubectl(args).unwrap_or_else(|error| error));
        show(&["get", "pm,pmi,pods,pvc,events", "-o", "wide"]);
        show(&["get", "pm", "-o", "jsonpath={range .items[*]}{.status}{'\\n'}{end}"]);
        show(&[
            "logs",
            "--selector=app.kubernetes.io/managed-by=podmonitor-operator",
            "--prefix",
            "--tail=30",
        ]);
    }
}

impl Drop for TestNamespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dump();
        }
        if self.is_own {
            // It may be gone already, or the test may have broken the cluster.
            let _ = api::send("DELETE", &format!("/api/v1/namespaces/{}", self.name), &Value::Null);
        }
    }
}
