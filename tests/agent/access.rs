//! Who may read from the agent, and what a refusal gives away.

use std::collections::BTreeSet;
use std::io::{BufRead, Read};
use std::net::Ipv4Addr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use podmonitor_api::agent::AGENT;
use podmonitor_api::names::COLLECTOR;
use podmonitor_tests::private_agent::PrivateAgent;
use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::{TestNamespace, eventually, workload};
use serde_json::{Value, json};

/// The token with one claim changed, and so with a signature that is wrong.
fn with_claim(token: &str, name: &str, value: &Value) -> String {
    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else { panic!("not a JWT") };
    let mut claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
    claims[name].clone_from(value);
    [header, &URL_SAFE_NO_PAD.encode(claims.to_string()), signature].join(".")
}

/// The operator has made the collector's account, and given it its rights.
fn with_collector(topic: &str) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    ns.apply(&workload::idle("web"));
    ns.monitor("web", &json!({"podName": "web"})).wait_condition("KernelReadings", "Streaming");
    ns
}

#[test]
fn a_refusal_is_the_same_whether_or_not_the_pod_exists() {
    let (ns, other) = (with_collector("access"), with_collector("outsider"));
    let credentials = ns.read_only_agent();
    let (agent, path) = (PrivateAgent::start(&credentials, &[]), ns.stream_path("web"));
    let (own, outsider) = (ns.token(COLLECTOR, Some(AGENT)), other.token(COLLECTOR, Some(AGENT)));
    let (status, stream) = agent.open(&path, Some(&own));
    assert!(status == 200 && stream.lines().any(|line| line.unwrap().contains(",web,app,")));

    ns.kubectl(&["create", "serviceaccount", "deleted"]);
    let revoked = ns.token("deleted", Some(AGENT));
    ns.delete("serviceaccounts/deleted");
    let api_token = ns.token(COLLECTOR, None);
    for (what, token, status) in [
        ("no token", None, 401),
        ("not a token", Some("a.b.c"), 401),
        ("an API token", Some(&api_token), 401),
        (
            "an API token that claims to be for the agent",
            Some(&with_claim(&api_token, "aud", &json!([AGENT]))),
            401,
        ),
        // The API server issues none that lasts under ten minutes.
        ("a stand-in for an expired one", Some(&with_claim(&own, "exp", &json!(1_700_000_000))), 401),
        ("that of a deleted account", Some(&revoked), 401),
        ("another namespace's collector", Some(&outsider), 403),
    ] {
        let answers = [&path, &path.replace("/web/", "/none/")].map(|path| agent.get(path, token));
        assert!(answers[0].0 == status && answers[0] == answers[1], "{what}: {answers:?}");
    }
    assert_eq!([None, Some(&*own)].map(|token| agent.get("/metrics", token).0), [401, 403]);
    let reader = ns.reader_token();
    let both = ns.kubectl(&[
        "create",
        "token",
        "default",
        "--audience",
        AGENT,
        "--audience=https://kubernetes.default.svc",
    ]);
    assert_eq!(agent.get("/metrics", Some(&reader)).0, 200);
    for token in [&*ns.token("default", None), both.trim()] {
        let (status, refusal) = agent.get("/metrics", Some(token));
        assert!(status == 401 && refusal.contains("only audience is podmonitor-agent"), "{status} {refusal}");
    }

    // Nor does the pod's UID help under a name that the outsider may get.
    let borrowed = path.replace(&ns.name, &other.name);
    let answers = [&borrowed, &format!("{borrowed}0")].map(|path| agent.get(path, Some(&outsider)));
    assert!(answers[0] == answers[1] && answers[0].1.lines().skip(1).eq(["# done"]), "{answers:?}");
}

#[test]
fn many_bad_tokens_or_idle_connections_make_few_reviews_and_keep_nobody_else_out() {
    let ns = TestNamespace::new("bad-tokens");
    let proxy = Proxy::start(ns.read_only_agent());
    let (mut agent, token) = (PrivateAgent::start(&proxy.credentials, &[]), ns.reader_token());
    let path = format!("/v1/namespaces/{}/pods/web/uid", ns.name);
    let bad = (0..1000).map(|number| with_claim(&token, "jti", &json!(number.to_string())));
    let statuses: BTreeSet<_> = bad.map(|token| agent.get(&path, Some(&token)).0).collect();
    assert_eq!(statuses, [401, 429].into());
    // An address gets 20 in each minute, and this may have run into a second one.
    let reviews = proxy.traffic().writes.iter().filter(|write| write.ends_with("reviews")).count();
    assert!((20..=40).contains(&reviews), "{reviews}");

    let mut idle: Vec<_> = (0..800).map(|_| agent.connect()).collect();
    agent.peer = Ipv4Addr::new(127, 0, 0, 2);
    assert_eq!(agent.get(&path, Some(&token)).0, 200);
    assert_eq!(agent.metric("refused_requests_total", &token), 1000);
    eventually("they are closed", || {
        idle.iter_mut().all(|socket| socket.read_to_end(&mut Vec::new()).is_ok())
    });
}
