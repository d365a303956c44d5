//! The commands of the README and of Getting started, as they are written there.

use std::fs;
use std::time::Duration;

use podmonitor_tests::{
    Credentials, TestNamespace, assert_has, eventually_within, programs, repository, run,
};

/// A command, and the first word of the output that the page shows for it.
type Example = (String, Option<String>);

/// The `kubectl` lines of a page's code blocks. A YAML block is applied. The `cargo` lines are what builds and starts
/// this test, or have tests of their own.
fn examples(page: &str) -> Vec<Example> {
    let (text, mut examples) = (fs::read_to_string(repository().join(page)).unwrap(), Vec::new());
    for (language, block) in text.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap()) {
        if language == "yaml" {
            examples.push((format!("kubectl apply -f - <<'END'\n{block}END"), None));
        }
        let lines: Vec<_> = block.lines().chain([""]).collect();
        for [line, next] in lines.array_windows() {
            let shown =
                next.split(' ').next().filter(|word| line.starts_with("$ ") && !["$", ""].contains(word));
            let command = Some(line.trim_start_matches("$ ")).filter(|it| it.starts_with("kubectl "));
            // A pod's name ends in letters that differ from run to run.
            let word = shown.and_then(|word| word.split('-').next());
            examples.extend(command.map(|it| (it.to_owned(), word.map(str::to_owned))));
        }
    }
    examples
}

/// Each command is tried until it works, as a reader would wait for a pod to start. Returns all that they printed.
fn follow(page: &str, fewest: usize) -> String {
    let (ns, credentials, folder) =
        (TestNamespace::new("manual"), Credentials::administrator(), tempfile::tempdir().unwrap());
    let shell = |command: &str| {
        let setting =
            format!("cd {} && export KUBECONFIG={}", folder.path().display(), credentials.path().display());
        run("sh", &["-ec", &format!("{setting}\n{}", command.replace(" -n shop", ""))], "")
    };
    shell(&format!(
        "cp -R {}/samples . && kubectl config set-context --current --namespace={}",
        repository().display(),
        ns.name
    ))
    .unwrap();
    // The demo has started these.
    shell("kubectl apply -f samples/web.yaml").unwrap();
    let examples = examples(page);
    if examples.iter().any(|(command, _)| command.contains("-n shop")) {
        programs::image();
        shell("kubectl apply -f samples/shop.yaml").unwrap();
    }
    assert!(examples.len() >= fewest, "{examples:?}");
    let outputs = examples.iter().map(|(command, shown)| {
        eventually_within(Duration::from_mins(4), &format!("`{command}` prints {shown:?}"), || {
            let output =
                shell(command).ok().filter(|output| output.starts_with(shown.as_deref().unwrap_or_default()));
            // kubectl takes too much CPU to be run again at once.
            std::thread::sleep(Duration::from_secs(if output.is_some() { 0 } else { 2 }));
            output
        })
    });
    outputs.collect()
}

#[test]
fn the_commands_of_the_readme_work() {
    assert_has!(follow("README.md", 6), "timestamp,namespace,pod,container");
}

#[test]
fn the_commands_of_getting_started_work() {
    assert_has!(follow("docs/getting-started.md", 8), "\"web\" deleted");
}
