//! Images with real programs from the distribution's packages, and the sources in `tests/programs`.

use std::sync::Once;

use serde_json::{Value, json};

use crate::command::{cluster, run};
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
    const IMAGE: &str = "local/programs:1";
    static LOADED: Once = Once::new();
    let packages = "gunicorn default-jdk-headless nodejs redis-server memcached postgresql";
    LOADED.call_once(|| load(IMAGE, packages, "/usr/lib/jvm/default-java/bin/javac /opt/*.java"));
    IMAGE
}

/// It has `fault.go` as `/opt/fault`.
pub fn go_image() -> &'static str {
    const IMAGE: &str = "local/go:1";
    static LOADED: Once = Once::new();
    let build =
        "GOCACHE=/cache go build -o /opt/fault /opt/fault.go; rm -r /cache /usr/lib/go-* /usr/share/go-*";
    LOADED.call_once(|| load(IMAGE, "golang-go", build));
    IMAGE
}

fn load(image: &str, packages: &str, build: &str) {
    let folder = tempfile::tempdir().unwrap();
    let root = format!("{}/root", folder.path().display());
    let script = format!(
        "tests/cluster/debian-root {root} base-files libc-bin dash coreutils {packages}
        echo app:x:1000:1000::/tmp:/bin/sh >{root}/etc/passwd
        mkdir -p {root}/opt {root}/proc {root}/dev; touch {root}/dev/null; cp tests/programs/* {root}/opt
        unshare --mount --pid --fork --root={root} --mount-proc /bin/sh -ec '{build}'"
    );
    run("sh", &["-ec", &script], "").unwrap();
    cluster(&["image", image, &root, "/opt/entrypoint"]);
}
