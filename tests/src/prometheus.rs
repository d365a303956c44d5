//! A real Prometheus in the cluster's network, and its promtool. `cargo xtask test` unpacks Debian's package.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::cluster_dir;
use crate::command::{repository, run};
use crate::guard::Running;
use crate::namespace::TestNamespace;

/// A test's program is in `target/debug/deps`.
fn tool(name: &str) -> String {
    let program = std::env::current_exe().unwrap();
    format!("{}/debian/prometheus/usr/bin/{name}", program.ancestors().nth(3).unwrap().display())
}

#[track_caller]
pub fn promtool(args: &[&str], input: &str) -> String {
    run(&tool("promtool"), args, input).unwrap()
}

/// In the cluster's network.
pub fn curl(args: &[&str]) -> Result<String, String> {
    run("tests/cluster/cluster", &[&["run", "curl", "-sSf", "--noproxy", "*"], args].concat(), "")
}

/// All tests have one address, and an agent reviews only so many of its tokens in a minute. Then it answers 429.
pub fn ask_agent(url: &str, token: &str) -> String {
    let header = format!("Authorization: Bearer {token}");
    curl(&["--retry", "20", "--retry-delay", "5", "--header", &header, url]).unwrap()
}

/// Where a pod of ours serves `/metrics`.
pub fn address(pod: &Value) -> String {
    format!("{}:8080", pod["status"]["podIP"].as_str().unwrap())
}

pub fn operator_address() -> String {
    let pods = TestNamespace::system().list("pods?labelSelector=app.kubernetes.io/name=podmonitor-operator");
    address(pods.iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null()).unwrap())
}

pub fn job(name: &str, address: &str, token: Option<&str>) -> Value {
    let (authorization, targets) =
        (token.map(|token| json!({"credentials": token})), json!([{"targets": [address]}]));
    json!({"job_name": name, "scrape_interval": "2s", "honor_labels": true, "authorization": authorization, "static_configs": targets})
}

pub struct Prometheus {
    port: u16,
    _running: Running,
    _folder: TempDir,
}

impl Prometheus {
    /// It evaluates `deploy/alerts.yaml`. Each test needs a port of its own.
    pub fn start(port: u16, jobs: &[Value]) -> Self {
        let (folder, rules) =
            (tempfile::tempdir_in(cluster_dir()).unwrap(), repository().join("deploy/alerts.yaml"));
        let config =
            json!({"global": {"evaluation_interval": "2s"}, "rule_files": [rules], "scrape_configs": jobs});
        std::fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new(repository().join("tests/cluster/cluster"));
        command.args([
            "run",
            &tool("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self {
            port,
            _running: Running::start(command.current_dir(&folder).stderr(Stdio::null())),
            _folder: folder,
        }
    }

    /// The value of the first series.
    pub fn query(&self, expression: &str) -> Option<f64> {
        let url = format!("http://127.0.0.1:{}/api/v1/query", self.port);
        let reply = curl(&["--data-urlencode", &format!("query={expression}"), &url]).ok()?;
        serde_json::from_str::<Value>(&reply).ok()?["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }
}
