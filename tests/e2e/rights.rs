//! Each cell of the table of rights in `docs/security.md`.

use podmonitor_tests::{Finally, TestNamespace, assert_has, kubectl, try_kubectl};
use serde_json::json;

/// Each line is `VERBS RESOURCE [FLAGS]`, with commas between the verbs.
#[track_caller]
fn assert_answers(account: &str, namespace: &str, answer: &str, questions: &[&str]) {
    let user = format!("--as=system:serviceaccount:{account}");
    for question in questions {
        let words: Vec<_> = question.split(' ').collect();
        for verb in words[0].split(',') {
            let args = [&["auth", "can-i", &user, "--namespace", namespace, verb], &words[1..]].concat();
            let said = try_kubectl(&args).unwrap_or_else(|said| said);
            assert_eq!(said.lines().next(), Some(answer), "{account} in {namespace}: {verb} of {question}");
        }
    }
}

const COLLECTOR_MAY: [&str; 5] = [
    "get,list,watch pods",
    "get pods.metrics.k8s.io",
    "get,watch podmonitors.lsalab.nthu",
    "patch podmonitors.lsalab.nthu --subresource=status",
    "create,list events",
];

#[test]
fn the_operator_has_its_rights_and_no_more() {
    let operator = "podmonitor-system:podmonitor-operator";
    let may = [
        "list,watch,create,patch,delete podmonitors.lsalab.nthu",
        "patch podmonitors.lsalab.nthu --subresource=status",
        "watch,create,patch,delete pods",
        "watch,create,patch persistentvolumeclaims",
        "list resourcequotas",
        "create serviceaccounts",
        "create rolebindings",
        "watch,delete serviceaccounts/podmonitor-collector",
        "watch,delete rolebindings/podmonitor-collector",
        "bind clusterroles/podmonitor-collector",
        "list,watch,delete podincidents.lsalab.nthu",
        "list,watch,delete usageprofiles.lsalab.nthu",
        "watch deployments",
        "watch cronjobs",
        "create events",
    ];
    assert_answers(operator, "default", "yes", &may);
    assert_answers(
        operator,
        "podmonitor-system",
        "yes",
        &["create leases", "get,update leases/podmonitor-operator"],
    );
    let may_not = [
        "get,list,watch secrets",
        "get,create pods --subresource=exec",
        "bind,escalate clusterroles/cluster-admin",
        "bind clusterroles/view",
        "create clusterrolebindings",
        "create serviceaccounts --subresource=token",
        "delete serviceaccounts/default",
        "delete rolebindings/other",
        "patch deployments",
        "create,update,patch podincidents.lsalab.nthu",
        "update leases/podmonitor-operator",
    ];
    assert_answers(operator, "default", "no", &may_not);
    let rules = kubectl(&[
        "get",
        "clusterroles",
        "podmonitor-operator",
        "podmonitor-collector",
        "podmonitor-agent",
        "-o=jsonpath={..rules}",
    ]);
    assert!(rules.contains("verbs") && !rules.contains('*'), "{rules}");
}

#[test]
fn a_collector_reads_and_a_tenants_sees_its_own_namespace_alone() {
    let ns = TestNamespace::new("tenant");
    ns.monitor("web", &json!({"podName": "web"})).wait_state("WaitingForPod");
    let (tenant, system) =
        (format!("{}:podmonitor-collector", ns.name), "podmonitor-system:podmonitor-collector");
    let may_not = [
        "create,patch,delete pods",
        "create pods --subresource=exec",
        "create,update,patch,delete podmonitors.lsalab.nthu",
        "get,list secrets",
        "watch events",
    ];
    for account in [&tenant, system] {
        assert_answers(account, &ns.name, "no", &may_not);
    }
    assert_answers(&tenant, &ns.name, "yes", &COLLECTOR_MAY);
    assert_answers(system, "podmonitor-system", "yes", &COLLECTOR_MAY);
    assert_answers(
        system,
        &ns.name,
        "yes",
        &["get,list,watch pods", "get pods.metrics.k8s.io", "list events"],
    );
    let beyond_reading = [
        "get podmonitors.lsalab.nthu",
        "patch podmonitors.lsalab.nthu --subresource=status",
        "create events",
    ];
    assert_answers(system, &ns.name, "no", &beyond_reading);
    assert_answers(&tenant, "kube-system", "no", &COLLECTOR_MAY);

    let nosy = ns.monitor("nosy", &json!({"podName": "web", "podNamespace": "kube-system"}));
    assert_has!(
        nosy.wait_state("ValidationFailed"),
        "spec.podNamespace: only a monitor in podmonitor-system"
    );
    assert_eq!(ns.names("pods"), ["pm-web"]);
}

#[test]
fn the_agent_has_its_rights_and_no_more() {
    let agent = "podmonitor-agent:podmonitor-agent";
    let may = [
        "list,watch pods",
        "create tokenreviews",
        "create subjectaccessreviews",
        "list,create events",
        "get namespaces",
        "get replicasets",
        "get jobs",
        "list,create podincidents.lsalab.nthu",
        "get,list,create,update usageprofiles.lsalab.nthu",
    ];
    assert_answers(agent, "default", "yes", &may);
    let may_not = [
        "get,list,watch secrets",
        "get pods --subresource=log",
        "get,create pods --subresource=exec",
        "create pods --subresource=attach",
        "create,update,patch,delete pods",
        "patch pods --subresource=status",
        "create pods --subresource=eviction",
        "get nodes --subresource=proxy",
        "create serviceaccounts --subresource=token",
        "patch daemonsets",
        "delete usageprofiles.lsalab.nthu",
        "update,patch,delete podincidents.lsalab.nthu",
        "list,create podmonitors.lsalab.nthu",
    ];
    for namespace in ["default", "podmonitor-agent"] {
        assert_answers(agent, namespace, "no", &may_not);
    }
}

#[test]
fn any_account_may_find_the_agents_and_only_a_bound_one_may_scrape_them() {
    let ns = TestNamespace::new("agent-clients");
    let account = format!("{}:default", ns.name);
    assert_answers(&account, "podmonitor-agent", "yes", &["list pods"]);
    let may_not = ["watch,create,delete pods", "get pods --subresource=log", "list secrets", "get /metrics"];
    assert_answers(&account, "podmonitor-agent", "no", &may_not);

    let role = "--clusterrole=podmonitor-agent-metrics";
    kubectl(&["create", "clusterrolebinding", &ns.name, role, "--serviceaccount", &account]);
    let _unbind = Finally(|| drop(try_kubectl(&["delete", "clusterrolebinding", &ns.name])));
    assert_answers(&account, &ns.name, "yes", &["get /metrics"]);
    assert_answers(&account, &ns.name, "no", &["list pods"]);
}

#[test]
fn the_standard_roles_cover_monitors_and_incidents() {
    let ns = TestNamespace::new("roles");
    for (role, create) in [("view", "no"), ("edit", "yes"), ("admin", "yes")] {
        let account = format!("{}:{role}", ns.name);
        ns.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--serviceaccount", &account]);
        assert_answers(&account, &ns.name, "yes", &["list podmonitors.lsalab.nthu"]);
        assert_answers(&account, &ns.name, "yes", &["get,list,watch podincidents.lsalab.nthu"]);
        assert_answers(
            &account,
            &ns.name,
            create,
            &["create podmonitors.lsalab.nthu", "delete podincidents.lsalab.nthu"],
        );
        assert_answers(
            &account,
            &ns.name,
            "no",
            &["create,patch podincidents.lsalab.nthu", "create,update usageprofiles.lsalab.nthu"],
        );
        assert_answers(&account, &ns.name, "no", &["patch podmonitors.lsalab.nthu --subresource=status"]);
    }
}
