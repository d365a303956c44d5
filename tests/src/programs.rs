//! Images with real programs from the distribution's packages, and the sources in `tests/programs`.

use std::sync::Once;

use serde_json::{Value, json};

use crate::command::run;
use crate::sizing::oversized;

/// A container that runs this service by the image's entrypoint, with a request and a limit of 512Mi.
pub fn service(name: &str) -> Value {
    let mut container = oversized("app", "");
    container.as_object_mut().unwrap().remove("command");
    container["image"] = json!(if name == "go" { go_image() } else { image() });
    container["env"] = json!([{"name": "SERVICE", "value": name}]);
    container
}

/// The start of a script that runs a class from there.
pub const JAVA: &str = "exec /usr/lib/jvm/default-java/bin/java -cp /opt";

/// Python, gunicorn, a JDK, Node, Redis, memcached and PostgreSQL. The first call makes it, which takes a minute.
pub fn image() -> &'static str {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| drop(run("tests/programs/load", &["programs"], "").unwrap()));
    "local/programs:1"
}

/// It has `fault.go` as `/opt/fault`.
pub fn go_image() -> &'static str {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| drop(run("tests/programs/load", &["go"], "").unwrap()));
    "local/go:1"
}
