//! Rescue on real kernels, what stops it, and what the agent's token may not do.

use podmonitor_api::agent::{AGENT, CEILING_ANNOTATION};
use podmonitor_tests::prometheus::{address, ask_agent};
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::workload::{self, IDLE};
use podmonitor_tests::{
    Credentials, Node, TestNamespace, api, assert_has, cases, eventually, eventually_within,
};
use serde_json::{Value, json};

use crate::recorded::on_both_nodes;

on_both_nodes!(a_pod_that_outgrows_its_limit_is_raised_and_not_restarted);

fn annotated(mut pod: Value, ceiling: &str) -> Value {
    pod["metadata"]["annotations"] = json!({CEILING_ANNOTATION: ceiling});
    pod
}

/// Under a limit of 64Mi it takes 58Mi, and then each time that its limit has risen some more, as far as 80Mi.
fn growing(name: &str) -> Value {
    let limit = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null";
    let take = |size| format!("dd if=/dev/zero bs=1M count={size} >>/scratch/held");
    let script = format!(
        "{}; for above in 70 84; do until [ $({limit}) -gt $((above << 20)) ]; do sleep 1; done; {}; done; echo grown; {IDLE}",
        take(58),
        take(11)
    );
    cases::with_volume(cases::once(name, &script), &json!({"medium": "Memory", "sizeLimit": "1Gi"}))
}

fn memory(pod: &Value) -> [&Value; 2] {
    ["requests", "limits"].map(|list| &pod["spec"]["containers"][0]["resources"][list]["memory"])
}

fn a_pod_that_outgrows_its_limit_is_raised_and_not_restarted(node: Node) {
    let ns = TestNamespace::new("rescue");
    ns.start_on(node, annotated(growing("web"), "app=90Mi"));
    let wait =
        |what, holds: &dyn Fn() -> bool| eventually_within(node.timeout(), what, || holds().then_some(()));
    wait("it is at its ceiling", &|| {
        ns.pod_events("web", "MemoryRaised").iter().any(|it| it.contains("to 90Mi"))
    });
    wait("it has outgrown its first limit", &|| ns.kubectl(&["logs", "web"]).contains("grown"));
    let pod = ns.get("pods/web");
    assert_eq!(memory(&pod), ["42Mi", "90Mi"]);
    assert!(
        pod["status"]["qosClass"] == "Burstable"
            && pod["status"]["containerStatuses"][0]["restartCount"] == 0,
        "{pod:#}"
    );
    assert_has!(ns.pm(&["why", "web"]), "raised from");
    if matches!(node, Node::V1) {
        let page = ask_agent(&format!("http://{}/metrics", address(&agent_pod())), &ns.reader_token());
        let labels = format!(r#"{{container="app",namespace="{}",pod="web"}}"#, ns.name);
        assert_has!(page, &format!("podmonitor_container_memory_at_ceiling{labels} 1\n"));
        assert!(
            page.contains(&format!("raises_total{labels} "))
                && !page.contains(&format!("raises_total{labels} 0"))
        );
    }
    wait("its profile counts that", &|| {
        ns.get("usageprofiles/pod-web")["spec"]["containers"][0]["days"]
            .to_string()
            .contains(r#""rescuedFrom":67108864"#)
    });
}

#[test]
fn its_incident_says_why_it_could_not_help_and_a_mistake_gets_an_event() {
    let ns = TestNamespace::new("no-rescue");
    let tight = json!({"hard": {"limits.memory": "192Mi"}});
    ns.apply(
        &json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": tight}),
    );
    eventually("the quota holds", || ns.get("resourcequotas/team")["status"]["hard"] == tight["hard"]);
    ns.start_on(Node::V1, annotated(workload::idle("typo"), "2GB"));
    ns.start_on(Node::V1, annotated(workload::idle("other"), "1Gi"));
    ns.start_on(Node::V1, annotated(cases::leak("quota", 30), "1Gi"));
    let elsewhere = TestNamespace::new("no-rescue");
    elsewhere.start_on(Node::V1, annotated(cases::leak("ceiling", 30), "72Mi"));
    elsewhere.start_on(Node::V1, annotated(cases::spike("sudden"), "1Gi"));
    for (ns, pod, reason) in [
        (&ns, "quota", "exceeded quota: team"),
        (&elsewhere, "sudden", "too fast"),
        (&elsewhere, "ceiling", "its ceiling of 72Mi"),
    ] {
        assert_has!(ns.wait_incident(Node::V1, &format!("{pod}/app"))["spec"]["evidence"], reason);
    }
    assert_has!(ns.pod_events("typo", "InvalidMaxMemory")[0], "\"2GB\" is no size");
    assert_eq!(memory(&ns.get("pods/other")), ["16Mi", "64Mi"]);
}

#[test]
fn an_agents_token_may_only_raise_memory_within_the_ceiling_on_its_own_node() {
    let ns = TestNamespace::new("resize-guard");
    let mut pod = annotated(
        workload::pod("web", &["app", "cache", "fragile"].map(|name| workload::container(name, IDLE))),
        "app=128Mi, proxy=96Mi,fragile=1Gi",
    );
    pod["spec"]["containers"][2]["resizePolicy"] =
        json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
    pod["spec"]["initContainers"] = json!([workload::container("proxy", IDLE)]);
    pod["spec"]["initContainers"][0]["restartPolicy"] = json!("Always");
    ns.start_on(Node::V1, pod);
    ns.start_on(Node::V1, workload::idle("plain"));
    eventually("their resources are in force", || {
        ns.list("pods").iter().all(|pod| {
            pod["status"]["containerStatuses"]
                .as_array()
                .is_some_and(|all| all.iter().all(|it| it["ready"] == true))
        })
    });
    let (own, unbound) = (Credentials::of_pod(&agent_pod()), Credentials::of(AGENT, AGENT));
    let resize = |credentials: &Credentials, pod: &str, spec: Value| {
        let path = api::path(&ns.name, &format!("pods/{pod}/resize?dryRun=All"));
        api::patch_by_name_as(credentials.path(), &path, &json!({"spec": spec}))
            .map_err(|error| error.to_string())
    };
    let set = |name: &str, list: &str, resource: &str, value: &str| json!({if name == "proxy" { "initContainers" } else { "containers" }: [{"name": name, "resources": {list: {resource: value}}}]});
    for name in ["app", "proxy"] {
        resize(&own, "web", set(name, "limits", "memory", "96Mi")).unwrap();
    }
    assert_has!(resize(&unbound, "web", set("app", "limits", "memory", "96Mi")).unwrap_err(), "its own node");
    assert_has!(
        resize(&own, "plain", set("app", "limits", "memory", "96Mi")).unwrap_err(),
        "with the annotation"
    );
    let policy = json!({"containers": [{"name": "fragile", "resizePolicy": [{"resourceName": "memory", "restartPolicy": "NotRequired"}]}]});
    for (spec, refusal) in [
        (set("app", "limits", "memory", "129Mi"), "above the container's ceiling"),
        (set("proxy", "limits", "memory", "97Mi"), "above the container's ceiling"),
        (set("cache", "limits", "memory", "65Mi"), "above the container's ceiling"),
        (set("app", "limits", "memory", "63Mi"), "below what is in force"),
        (set("proxy", "requests", "memory", "15Mi"), "below what is in force"),
        (set("app", "limits", "cpu", "2"), "only memory"),
        (set("proxy", "requests", "cpu", "50m"), "only memory"),
        (set("fragile", "limits", "memory", "96Mi"), "would be restarted"),
    ] {
        assert_has!(resize(&own, "web", spec).unwrap_err(), refusal);
    }
    // Kubernetes 1.34 refuses this before it asks the policy.
    let refusal = resize(&own, "web", policy).unwrap_err();
    assert!(
        ["may not change a resizePolicy", "resources are mutable"].iter().any(|it| refusal.contains(it)),
        "{refusal}"
    );
    // Whether the API server itself refuses this, or drops it, depends on its version.
    let shared = resize(&own, "web", json!({"resources": {"limits": {"memory": "4Gi"}}}));
    assert!(!shared.is_ok_and(|pod| pod.contains("4Gi")));
}
