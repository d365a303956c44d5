//! An image with real programs from the distribution's packages: Python, a JDK, Redis and PostgreSQL.

use std::sync::Once;

use crate::command::{cluster, run};

const IMAGE: &str = "local/programs:1";
/// The start of a script that runs `Service.java`.
pub const JAVA: &str = "exec /usr/lib/jvm/default-java/bin/java -cp /opt";

/// Its name. The first call makes it, which takes a minute or two.
pub fn image() -> &'static str {
    static LOADED: Once = Once::new();
    LOADED.call_once(load_image);
    IMAGE
}

fn load_image() {
    let folder = tempfile::tempdir().unwrap();
    let root = format!("{}/root", folder.path().display());
    let packages = "base-files dash coreutils python3-minimal default-jdk-headless redis-server postgresql";
    let script = format!(
        "tests/cluster/debian-root {root} {packages}
        echo app:x:1000:1000::/tmp:/bin/sh >{root}/etc/passwd
        mkdir -p {root}/opt {root}/proc; cp tests/src/Service.java {root}/opt
        unshare --mount --pid --fork --root={root} --mount-proc /usr/lib/jvm/default-java/bin/javac /opt/Service.java"
    );
    run("sh", &["-ec", &script], "").unwrap();
    cluster(&["image", IMAGE, &root, "sh"]);
}
