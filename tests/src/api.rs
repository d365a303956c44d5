//! The API server, by path and as JSON, with an administrator's rights.

use std::path::PathBuf;
use std::sync::LazyLock;

use kube::Client;
use podmonitor_client::{Connection, status_code};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());
static CLIENT: LazyLock<Client> = LazyLock::new(|| connect(cluster_dir().join("admin.conf")));

/// Never `KUBECONFIG`, which could name somebody's real cluster.
pub fn cluster_dir() -> PathBuf {
    std::env::var_os("CLUSTER_DIR")
        .expect("these tests need the local cluster: run `cargo xtask test`")
        .into()
}

pub(crate) fn connect(kubeconfig: PathBuf) -> Client {
    RUNTIME.block_on(Connection { kubeconfig: Some(kubeconfig), context: None }.client()).unwrap()
}

/// The path of a collection, such as `pods` or `podmonitors`, in a namespace.
pub fn path(namespace: &str, resource: &str) -> String {
    let group = match resource.split(['/', '?']).next().unwrap_or_default() {
        "podmonitors" | "podmonitorsets" | "podincidents" | "usageprofiles" => "apis/lsalab.nthu/v1",
        "rolebindings" => "apis/rbac.authorization.k8s.io/v1",
        "leases" => "apis/coordination.k8s.io/v1",
        "deployments" | "statefulsets" => "apis/apps/v1",
        "jobs" | "cronjobs" => "apis/batch/v1",
        _ => "api/v1",
    };
    format!("/{group}/namespaces/{namespace}/{resource}")
}

pub fn send(method: &str, path: &str, body: &Value) -> kube::Result<String> {
    send_with(&CLIENT, method, path, body)
}

/// With the rights of another kubeconfig.
pub fn send_as(kubeconfig: PathBuf, method: &str, path: &str, body: &Value) -> kube::Result<String> {
    send_with(&connect(kubeconfig), method, path, body)
}

/// A strategic merge patch, which finds a container by its name.
pub fn patch_by_name_as(kubeconfig: PathBuf, path: &str, body: &Value) -> kube::Result<String> {
    request(&connect(kubeconfig), "PATCH", path, "application/strategic-merge-patch+json", body)
}

fn send_with(client: &Client, method: &str, path: &str, body: &Value) -> kube::Result<String> {
    let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    request(client, method, path, content_type, body)
}

fn request(
    client: &Client,
    method: &str,
    path: &str,
    content_type: &str,
    body: &Value,
) -> kube::Result<String> {
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
    RUNTIME.block_on(client.request_text(request.body(body).unwrap()))
}

/// `Null` if there is no such object.
pub fn get(path: &str) -> Value {
    match send("GET", path, &Value::Null) {
        Ok(text) => serde_json::from_str(&text).unwrap(),
        Err(error) if status_code(&error) == Some(404) => Value::Null,
        Err(error) => panic!("GET {path}: {error}"),
    }
}

pub fn list(path: &str) -> Vec<Value> {
    get(path)["items"].as_array().cloned().unwrap_or_default()
}

/// The 34 of Kubernetes 1.34.
pub fn minor_version() -> u32 {
    get("/version")["minor"].as_str().unwrap().parse().unwrap()
}
