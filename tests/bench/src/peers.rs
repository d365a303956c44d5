//! The other ways to record a pod.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use podmonitor_tests::api::cluster_dir;
use podmonitor_tests::{Running, cluster, repository};
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use crate::process::Process;

/// Both in the cluster's own network.
const KUBELET: &str = "10.244.0.1:10250";
const PROMETHEUS: &str = "127.0.0.1:9090";

/// With its default settings and one target: the kubelet, every 15 s.
pub struct Prometheus {
    running: Running,
    promtool: PathBuf,
    _folder: TempDir,
}

impl Prometheus {
    pub fn start(program: &Path) -> Self {
        Self::scraping(program, "/metrics/resource")
    }

    pub fn scraping(program: &Path, path: &str) -> Self {
        let (folder, pki) = (TempDir::new().unwrap(), cluster_dir().join("pki"));
        let job = json!({
            "job_name": "kubelet",
            "scrape_interval": "15s",
            "scheme": "https",
            "metrics_path": path,
            "tls_config": {"ca_file": pki.join("ca.crt"), "cert_file": pki.join("admin.crt"), "key_file": pki.join("admin.key")},
            "static_configs": [{"targets": [KUBELET]}],
        });
        fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string())
            .unwrap();
        let running = Running::start(
            Command::new(repository().join("tests/cluster/cluster"))
                .arg("run")
                .arg(program)
                .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"])
                .arg(format!("--web.listen-address={PROMETHEUS}"))
                .current_dir(folder.path()),
        );
        Self { running, promtool: program.with_file_name("promtool"), _folder: folder }
    }

    pub fn process(&self) -> Process {
        Process::of(&self.running)
    }

    /// The highest working set of a workload's container in the last hour, in bytes.
    pub fn highest_working_set(&self, namespace: &str, workload: &str, container: &str) -> Option<f64> {
        let labels =
            format!("namespace={namespace:?},pod=~'{workload}-[a-z0-9]+-[a-z0-9]+',container={container:?}");
        self.value(&format!("max(max_over_time(container_memory_working_set_bytes{{{labels}}}[1h]))"), None)
    }

    /// The first series of a query, now or at a second since 1970. A query costs it memory, so this comes after the measuring.
    pub fn value(&self, query: &str, second: Option<i64>) -> Option<f64> {
        let time = format!("--time={}", second.unwrap_or_else(|| jiff::Timestamp::now().as_second()));
        let (promtool, url) = (self.promtool.to_str().unwrap(), format!("http://{PROMETHEUS}"));
        let reply = cluster(&["run", promtool, "query", "instant", "--format=json", &time, &url, query]);
        serde_json::from_str::<serde_json::Value>(&reply).unwrap()[0]["value"][1].as_str()?.parse().ok()
    }

    pub fn assert_recorded(&self, namespace: &str) {
        let value =
            self.value(&format!("container_memory_working_set_bytes{{namespace={namespace:?}}}"), None);
        assert!(value.is_some(), "Prometheus has no samples of {namespace}");
    }
}

/// `kubectl top pod --containers` every 10 s, into a file.
pub struct TopLoop {
    running: Running,
    output: NamedTempFile,
}

impl TopLoop {
    pub fn start(namespace: &str, pod: &str) -> Self {
        // It ends with the cluster, even if this process is killed.
        let script =
            r#"while [ -e "$KUBECONFIG" ]; do kubectl top pod -n "$0" "$1" --containers; sleep 10; done"#;
        let output = NamedTempFile::new().unwrap();
        let running = Running::start(
            Command::new("sh")
                .args(["-c", script, namespace, pod])
                .env("KUBECONFIG", cluster_dir().join("admin.conf"))
                .env("KUBECACHEDIR", cluster_dir().join("cache"))
                .stdout(File::create(output.path()).unwrap())
                .stderr(Stdio::null()),
        );
        Self { running, output }
    }

    pub fn process(&self) -> Process {
        Process::of(&self.running)
    }

    pub fn has_recorded(&self) -> bool {
        fs::read_to_string(self.output.path()).unwrap().contains("MEMORY")
    }
}
