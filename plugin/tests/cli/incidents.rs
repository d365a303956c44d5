//! `why --from`, on an incident that an agent made of a real leak.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Run, run};

const SAMPLE: &str = include_str!("../../../api/tests/format-1/podincident.yaml");

fn why(content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    run(&[&["why", "--from", &Fixture::new().write("saved", content)], flags].concat())
}

/// The sample, with these fields of its spec changed.
fn changed(name: &str, fields: &Value) -> Value {
    let mut incident: Value = serde_saphyr::from_str(SAMPLE).unwrap();
    incident["metadata"]["name"] = json!(name);
    incident["spec"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    incident
}

fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn an_incident_of_format_1_gives_its_cause_its_curve_and_its_remedy() {
    let answer = why(SAMPLE, &[]);
    for phrase in
        ["leak/app ran out of memory", "by about 29Mi a minute", "▇▇", "of 96Mi", "Look for what grows"]
    {
        answer.assert(0, phrase);
    }
    assert!(answer.stdout.lines().all(|line| line.chars().count() <= 100), "{}", answer.stdout);
    let page = why(SAMPLE, &["-o", "html"]);
    page.assert(0, "<dd>local/busybox:1</dd>");
    page.assert(0, "<svg");
    page.assert_lacks("http:");
}

#[test]
fn every_way_to_save_it_gives_the_same_answer() {
    let (expected, object) = (why(SAMPLE, &["-o", "json"]).json(), changed("a", &json!({})));
    assert_eq!(expected["deaths"][0]["cause"], "Leak");
    let utf16 = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("{object:#}"),
        list(&[object.clone(), object]),
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        format!("---\n{SAMPLE}---\n{SAMPLE}---\n"),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(why(content, &["-o", "json"]).json(), expected);
    }
}

#[test]
fn a_file_of_anything_else_is_refused_with_the_way_to_save_one() {
    for (content, cause) in [
        ("", "is empty"),
        ("kind: Pod\n", "holds a Pod"),
        ("NAME   POD\nweb-1  web\n", "no PodIncident"),
        ("{\"kind\": ", "neither YAML nor JSON"),
        ("kind: PodIncident\n", "can be read"),
    ] {
        let answer = why(content, &[]);
        answer.assert(2, cause);
        answer.assert(2, "kubectl get pmi NAME -o yaml");
    }
    why(vec![b' '; 257 << 20], &[]).assert(2, "larger than 256Mi");
    why(list(&[]), &[]).assert(0, "No death is known");
}

#[test]
fn repeats_are_one_answer_with_their_history_and_a_damaged_one_hides_no_other() {
    let death = |hour: u8, limit: &str| {
        let [start, time] = ["00", "40"].map(|minute| format!("2026-12-20T{hour}:{minute}:00Z"));
        changed(
            &hour.to_string(),
            &json!({"startedAt": start, "time": time, "limits": {"memory": limit}, "skipped": 2}),
        )
    };
    let answer = why(
        list(&[death(12, "96Mi"), changed("bad", &json!({"time": 7})), death(10, "64Mi"), death(11, "64Mi")]),
        &[],
    );
    for phrase in [
        "8 more times since 2026-12-20T10:40:00Z",
        "each about 40m after its start",
        "the memory limit from 64Mi to 96Mi",
        "left out 1 damaged incident; bad",
    ] {
        answer.assert(0, phrase);
    }
}

#[test]
fn deaths_that_were_only_counted_give_the_true_count_and_the_latest_time() {
    let death = |minute: u8, node: &str| {
        changed(
            &minute.to_string(),
            &json!({"time": format!("2026-12-20T10:{minute}:00Z"), "nodeName": node}),
        )
    };
    let mut all = [death(10, "a"), death(11, "a"), death(12, "a"), death(13, "b")];
    let latest = json!({"podName": "other", "time": "2026-12-20T10:59:00Z", "exitCode": 137});
    all[2]["status"] = json!({"deaths": 180, "latest": latest});
    let answer = why(list(&all), &[]);
    for phrase in
        ["other/app ran out of memory", "(2026-12-20T10:59:00Z)", "180 more times since 2026-12-20T10:10:00Z"]
    {
        answer.assert(0, phrase);
    }
    let deaths = why(list(&all), &["-o", "json"]).json()["deaths"].take();
    assert_eq!((deaths.as_array().unwrap().len(), &deaths[0]["unlisted"]), (5, &json!(176)));
    why(list(&all), &["other"]).assert(0, "other/app ran out of memory");
    all[2]["status"] = json!({"deaths": -1});
    why(list(&all), &[]).assert(0, "3 more times");
}

#[test]
fn a_stored_incident_does_not_blame_the_node_for_a_container_at_its_limit() {
    for (peak, expected) in [("96Mi", json!(["OutOfMemory", false])), ("40Mi", json!(["NodeMemory", true]))] {
        let stored = changed(
            "a",
            &json!({"cause": "NodeMemory", "certain": true, "peak": peak, "memoryLimit": "96Mi"}),
        );
        let death = why(stored.to_string(), &["-o", "json"]).json()["deaths"][0].take();
        assert_eq!(json!([death["cause"], death["certain"]]), expected);
    }
}

#[test]
fn text_stays_text_and_absurd_figures_harm_nothing() {
    const HOSTILE: &str = "\u{1b}[2J<img src=x>";
    let curve = |step: u32, values: &str| json!({"container": HOSTILE, "span": "Life", "start": "2026-12-20T10:00:00Z", "stepSeconds": step, "memoryKi": values, "filesKi": "9 9 9 9 9 9"});
    let timeline = [
        curve(0, ""),
        curve(u32::MAX, "18446744073709551615 - 18014398509481983 x"),
        curve(1, &"1 ".repeat(100_000)),
    ];
    let mut fields = json!({"evidence": [HOSTILE], "timeline": timeline, "time": "9999-01-01T00:00:00Z", "memoryLimit": "0"});
    for field in ["podName", "container", "nodeName", "remedy", "image", "cause"] {
        fields[field] = json!(HOSTILE);
    }
    let content = changed(HOSTILE, &fields).to_string();
    for (format, escaped) in [("text", r"\u{1b}[2J<img"), ("html", r"\u{1b}[2J&#60;img")] {
        let answer = why(&content, &["-o", format]);
        answer.assert(0, escaped);
        answer.assert_lacks("\u{1b}");
        assert!(format == "text" || !answer.stdout.contains("<img"));
    }
}

#[test]
fn all_that_a_cluster_keeps_is_read_and_its_namespaces_are_told_apart() {
    let incident = |number: usize| {
        let mut incident = changed(&number.to_string(), &json!({"podName": format!("web-{}", number / 25)}));
        incident["metadata"]["namespace"] = json!(format!("team-{}", number % 25));
        incident
    };
    let file = Fixture::new();
    let path = file.write("saved", list(&(0..5000).map(incident).collect::<Vec<_>>()));
    let all = run(&["why", "--from", &path]);
    for phrase in ["NAMESPACE", "team-24", "/app in team-", "-n NAMESPACE"] {
        all.assert(0, phrase);
    }
    let few = list(&(0..50).map(incident).collect::<Vec<_>>());
    let deaths = why(&few, &["-n", "team-3", "-o", "json"]).json()["deaths"].take();
    assert_eq!(
        json!([deaths[0]["namespace"], deaths[1]["namespace"], deaths[2]]),
        json!(["team-3", "team-3", null])
    );
    why(&few, &["-n", "other"]).assert(0, "No death is known in namespace other of");
}

#[test]
fn a_stored_leak_is_not_certain_and_nobody_is_sent_to_a_log_that_was_not_saved() {
    assert_eq!(why(SAMPLE, &["-o", "json"]).json()["deaths"][0]["certain"], false);
    let crash =
        changed("a", &json!({"cause": "Crashed", "exitCode": 1, "remedy": "Read the end of its log."}));
    let answer = why(crash.to_string(), &[]);
    answer.assert(0, "A saved incident holds no log");
    answer.assert_lacks("Read the end");
}
