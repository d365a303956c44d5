//! The local cluster's S3 server, through its own API.

use serde_json::{Value, json};

use crate::api;
use crate::command::run;
use crate::namespace::TestNamespace;

const SCRIPT: &str = "tests/cluster/s3";

#[track_caller]
pub fn request(method: &str, path: &str, curl_flags: &[&str]) -> String {
    run(SCRIPT, &[&["request", method, path], curl_flags].concat(), "").unwrap()
}

/// The keys in the bucket `recordings` that begin so.
pub fn keys(prefix: &str) -> Vec<String> {
    let listing = request("GET", &format!("recordings?prefix={}", prefix.replace('/', "%2F")), &[]);
    listing.split("<Key>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

/// `kubectl pm`, with the `AWS_*` variables of a user.
pub fn plugin(args: &[&str]) -> Result<String, String> {
    run(SCRIPT, &[&["run", "kubectl", "pm"], args].concat(), "")
}

/// Creates a Secret in the namespace with valid S3 keys, overridden by `changes`.
pub fn secret(ns: &TestNamespace, name: &str, changes: &Value) {
    let data = api::get(&api::path("default", "secrets/s3"))["data"].take();
    assert!(data.is_object(), "these tests need `cargo xtask up --s3`");
    let secret = json!({"metadata": {"name": name}, "data": data, "stringData": changes});
    let path = api::path(&ns.name, "secrets");
    api::send("POST", &path, &secret)
        .or_else(|_| api::send("PUT", &format!("{path}/{name}"), &secret))
        .unwrap();
}

/// An entry of `spec.backups`, to `s3://recordings/test`.
pub fn schedule(name: &str, cron: &str, secret: &str) -> Value {
    json!({"name": name, "cron": cron, "backupURL": "s3://recordings/test", "backupSecretName": secret})
}

/// The rows that `kubectl pm export` finds at the URL.
#[track_caller]
pub fn exported_rows(url: &str) -> Vec<String> {
    plugin(&["export", "--from", url, "--format=csv"]).unwrap().lines().skip(1).map(str::to_owned).collect()
}
