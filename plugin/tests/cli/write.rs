//! `advise --write`, with a saved workload whose request is to fall from 512Mi to 210Mi.

use std::fs;

use serde_json::json;

use crate::advise::{advise, deployment, memory, profile};
use crate::fixture::Run;

const MANIFEST: &str = "# The shop.
apiVersion: v1
kind: Service
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {}
  template:
    spec:
      containers:
      - name: app
        image: shop:1
        resources:
          requests: {cpu: 0.01, memory: '512Mi'}  # as agreed
          limits:
            memory: 1024Mi
";
const MARK: &str = "# podmonitor: deployment/web/app";

/// Gives the files afterwards. A second run changes nothing.
fn write<const N: usize>(texts: [&str; N], flags: &[&str]) -> (Run, [String; N]) {
    let folder = tempfile::tempdir().unwrap();
    let paths: [_; N] = std::array::from_fn(|index| folder.path().join(format!("{index}.yaml")));
    for (path, text) in paths.iter().zip(texts) {
        fs::write(path, text).unwrap();
    }
    let run = || {
        let flags = [flags, &["--write", folder.path().to_str().unwrap()]].concat();
        let run = advise(&[deployment("web", &memory("512Mi", "1Gi")), profile("web", 200)], &flags);
        (run, paths.each_ref().map(|path| fs::read_to_string(path).unwrap()))
    };
    let (first, second) = (run(), run());
    assert_eq!(first.1, second.1);
    assert!(second.0.stdout.is_empty() || flags.contains(&"--dry-run"), "{second:?}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), N);
    first
}

#[test]
fn only_the_value_changes_however_the_file_was_saved() {
    for text in [
        MANIFEST.to_owned(),
        format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n")),
        MANIFEST.trim_end().to_owned(),
    ] {
        let (run, [after]) = write([&text], &[]);
        run.assert(0, "+ requests: {cpu: 0.01, memory: '210Mi'} # as agreed");
        assert_eq!(after, text.replace("512Mi", "210Mi"));
    }
    let (run, [after]) = write([MANIFEST], &["--dry-run"]);
    assert!(run.stdout.contains("210Mi") && after == MANIFEST, "{run:?}");
}

#[test]
fn a_marked_block_and_a_patch_get_the_keys_that_they_lack() {
    let set = ["deployment/web", "--set", "app.limits.cpu=2,app.requests.memory=512Mi"];
    for (before, after) in [
        (
            format!("web: # podmonitor: a remark\n  resources: {MARK}\nport: 80\n"),
            format!(
                "web: # podmonitor: a remark\n  resources: {MARK}\n    limits:\n      cpu: 2000m\nport: 80\n"
            ),
        ),
        (format!("resources: {{}} {MARK}\n"), format!("resources: {{limits: {{cpu: 2000m}}}} {MARK}\n")),
    ] {
        assert_eq!(write([&before], &set).1, [after]);
    }
    let set = ["deployment/web", "--set", "app.limits.memory=2Gi"];
    let marked = MANIFEST.replace("resources:", &format!("resources: {MARK}"));
    assert_eq!(write([&marked], &set).1, [marked.replace("512Mi", "210Mi").replace("1024Mi", "2Gi")]);
    let patch = MANIFEST.split("        image").next().unwrap();
    assert_eq!(
        write([patch], &[]).1,
        [format!("{patch}        resources:\n          requests:\n            memory: 210Mi\n")]
    );
}

#[test]
fn a_mark_wins_over_a_charts_template_that_happens_to_be_yaml() {
    let template =
        MANIFEST.split("resources:").next().unwrap().to_owned() + "resources: {{ toJson .Values.it }}\n";
    let values = format!("it: {MARK}\n  requests: {{memory: 512Mi}}\n");
    assert_eq!(write([&template, &values], &[]).1, [template, values.replace("512Mi", "210Mi")]);
}

#[test]
fn what_is_ambiguous_or_not_the_live_template_is_refused_with_its_line() {
    let shared =
        MANIFEST.replace("resources:", "resources: &all") + "      - {name: proxy, resources: *all}\n";
    for (text, phrase) in [
        (MANIFEST.replace("512Mi", "4Gi"), "0.yaml:18: requests.memory is 4Gi here and 512Mi in the cluster"),
        (MANIFEST.replace("cpu: 0.01, ", ""), "requests.cpu is not set here and 10m in the cluster"),
        (MANIFEST.replace("1024Mi", "{{ .Values.limit }}"), "0.yaml:20: this is templated"),
        (MANIFEST.replace("'512Mi'", "'${SIZE}'"), "0.yaml:18: this is templated"),
        (shared, "shared by an anchor with line 21"),
        (
            format!("base: &base {{requests: {{memory: 512Mi}}}}\nresources: {MARK}\n  <<: *base\n"),
            "0.yaml:3: requests may come from an anchor",
        ),
        (format!("resources: {{}} {MARK}\n"), "requests.memory is not set here and 512Mi in the cluster"),
        (
            format!("web: &web\n  resources: {{requests: {{memory: 512Mi}}}} {MARK}\nworker: *web\n"),
            "shared by an anchor with line 3",
        ),
        (format!("{MANIFEST}---\n{MANIFEST}"), "is both in"),
        ("resources: {} # podmonitor: web\n".to_owned(), "0.yaml:1: write the mark as"),
    ] {
        let (run, [after]) = write([&text], &[]);
        run.assert(2, phrase);
        assert_eq!(after, text);
    }
}

#[test]
fn a_request_may_be_an_alias_of_its_limit_only_while_both_are_to_be_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (
        folder.path().join("values.yaml"),
        format!("resources: {MARK}\n  limits: &all {{memory: 1Gi}}\n  requests: *all\n"),
    );
    let all = [deployment("web", &json!({"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}))];
    let set = |value| {
        fs::write(&path, &text).unwrap();
        (
            advise(&all, &["deployment/web", "--set", value, "--write", path.to_str().unwrap()]),
            fs::read_to_string(&path).unwrap(),
        )
    };
    assert_eq!(set("app.limits.memory=512Mi").1, text.replace("1Gi", "512Mi"));
    set("app.limits.memory=2Gi").0.assert(2, "share an anchor, and are to differ");
    set("proxy.limits.memory=2Gi").0.assert(2, "has no container proxy; --set takes app");
}

#[test]
fn a_workload_of_another_namespace_is_no_place_and_a_charts_template_is_left_out() {
    let other = MANIFEST.replace("  name: web\n", "  name: web\n  namespace: production\n");
    let (run, after) = write([&other, "{{- if .Values.on }}\nkind: Pod\n{{- end }}\n"], &[]);
    run.assert(0, "No place was found for deployment/web, container app, in shop.");
    run.assert(0, "1.yaml:");
    assert_eq!(after[0], other);
}
