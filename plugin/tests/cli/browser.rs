//! Opens a page in headless Chromium, and uses it as a reader would.

use std::env;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::Fixture;

/// Runs the body of an async function with the helpers of `reader.js`, and gives what it returns.
pub fn browse(page: &str, script: &str) -> Value {
    let (folder, page) = (Fixture::new(), json!(page).to_string().replace('<', "\\u003c"));
    let reader = include_str!("reader.js");
    let file = folder.write(
        "frame.html",
        format!("<meta charset=utf-8><body><script>{reader}use({page}, async () => {{ {script} }})</script>"),
    );
    let mut chromium = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1300,1000"]);
    chromium.arg(format!("--user-data-dir={}", folder.file("profile").display()));
    // Chromium does not start as root with its sandbox on.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&std::fs::metadata(&file).unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.args(["--virtual-time-budget=10000", "--dump-dom", &format!("file://{file}")]);
    let output =
        chromium.output().expect("this test needs Chromium; install it, or set CHROMIUM to its path");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom
        .trim()
        .strip_prefix("<html>")
        .and_then(|it| serde_json::from_str(it.strip_suffix("</html>")?).ok());
    seen.unwrap_or_else(|| panic!("{dom:.2000}\n{}", String::from_utf8_lossy(&output.stderr)))
}
