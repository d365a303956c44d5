//! kubectl and the plugin connect alike. Both run as if in a pod whose own account may list pods, so that a fall-back
//! to that account would show. The proxy is Debian's tinyproxy, which `cargo xtask test` unpacks.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use podmonitor_tests::api::cluster_dir;
use podmonitor_tests::{Running, TestNamespace, assert_has, eventually, repository, run, workload};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Gives a command its own names for hosts, and a pod's files.
const AS_IN_A_POD: &str = "mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf &&
    mount -t tmpfs tmpfs /run && mkdir -p /run/secrets/kubernetes.io/serviceaccount &&
    cp token ca.crt namespace /run/secrets/kubernetes.io/serviceaccount && exec \"$@\"";

/// An X.509 v1 certificate. From version 3.2, `openssl` makes one only when asked to.
const VERSION_1: &str = r#"cd "$0" && openssl req -new -newkey rsa:2048 -nodes -subj /O=system:masters/CN=old -keyout v1.key -out v1.csr &&
    { openssl req -x509v1 -config /dev/null -in v1.csr -CA ca.crt -CAkey "$1" -out v1.crt ||
      openssl x509 -req -in v1.csr -CA ca.crt -CAkey "$1" -set_serial 1 -out v1.crt; } && openssl x509 -in v1.crt -text"#;

/// An exec plugin that counts its runs. Its token lasts `$2` seconds.
const LOGIN: &str = r#"echo >>logins
    jq -n --arg kind "$1" --rawfile token token --rawfile cert v1.crt --rawfile key v1.key --argjson life "$2" '{
      apiVersion: "client.authentication.k8s.io/v1", kind: "ExecCredential", status: ({expirationTimestamp: (now + $life | todate)} +
        if $kind == "token" then {token: $token} else {clientCertificateData: $cert, clientKeyData: $key} end)}'"#;

/// Each is the variables, the flags, and what comes of them.
const CASES: [(&str, &str, &str); 37] = [
    ("", "", "works"),
    ("KUBECONFIG=missing:config", "", "works"),
    ("KUBECONFIG=empty:config:", "", "works"),
    ("KUBECONFIG=broken", "", "fails"),
    ("KUBECONFIG=broken:config", "", "fails"),
    ("", "--kubeconfig=missing", "fails"),
    ("KUBECONFIG=config", "--context=missing", "fails"),
    ("KUBECONFIG=config", "--cluster=missing", "fails"),
    ("KUBECONFIG=config", "--user=missing", "fails"),
    ("KUBECONFIG=config", "--user=nobody", "fails"),
    ("KUBECONFIG=config", "--user=nobody --token=TOKEN", "works"),
    ("KUBECONFIG=config", "--as=stranger", "fails"),
    ("KUBECONFIG=config", "--as=stranger --as-group=a --as-group=system:masters", "works"),
    ("KUBECONFIG=config", "--server=https://127.0.0.1:9", "fails"),
    ("KUBECONFIG=config", "--server=https://wrong.test", "fails"),
    ("KUBECONFIG=config", "--server=https://wrong.test --insecure-skip-tls-verify", "works"),
    ("", "-s https://wrong.test --token=TOKEN --insecure-skip-tls-verify=true", "works"),
    ("KUBECONFIG=config", "--server=http://127.0.0.1:3129 --request-timeout=1", "fails"),
    ("KUBECONFIG=config", "--request-timeout=0", "works"),
    ("KUBECONFIG=config", "--user=version-1", "works"),
    ("KUBECONFIG=config", "--user=token", "works after 1 login"),
    ("KUBECONFIG=config", "--user=certificate", "works after 1 login"),
    ("KUBECONFIG=config", "--user=token --token=TOKEN", "works"),
    ("KUBECONFIG=config HTTPS_PROXY=http://127.0.0.1:3128", "", "works"),
    ("KUBECONFIG=config HTTPS_PROXY=http://127.0.0.1:3128", "--cluster=named", "works by proxy"),
    ("KUBECONFIG=config https_proxy=127.0.0.1:3128", "--cluster=named", "works by proxy"),
    ("KUBECONFIG=config HTTP_PROXY=127.0.0.1:3128", "--cluster=named", "works"),
    ("KUBECONFIG=config HTTPS_PROXY=127.0.0.1:9", "--cluster=named", "fails"),
    ("KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=*", "--cluster=named", "works"),
    ("KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=,a,,SVC", "--cluster=named", "works"),
    ("KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 no_proxy=*.default.svc:443", "--cluster=named", "works"),
    (
        "KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=svc:8443,ault.svc",
        "--cluster=named",
        "works by proxy",
    ),
    (
        "KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=.kubernetes.default.svc",
        "--cluster=named",
        "works by proxy",
    ),
    ("KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=10.0.0.0/8", "--cluster=named", "works by proxy"),
    (
        "KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=10.0.0.0/8",
        "--server=https://10.244.0.1",
        "works",
    ),
    (
        "KUBECONFIG=config HTTPS_PROXY=127.0.0.1:3128 NO_PROXY=10.0.0.0/16",
        "--server=https://10.244.0.1",
        "works by proxy",
    ),
    ("KUBECONFIG=config NO_PROXY=*", "--cluster=proxied", "works by proxy"),
];

struct Desk {
    folder: TempDir,
    ns: TestNamespace,
}

impl Desk {
    fn new(topic: &str) -> Self {
        let desk = Self { folder: TempDir::new().unwrap(), ns: TestNamespace::new(topic) };
        let (ns, pki) = (&desk.ns, cluster_dir().join("pki"));
        let account = format!("--serviceaccount={}:default", ns.name);
        ns.kubectl(&["create", "rolebinding", "view", "--clusterrole=view", &account]);
        for (name, text) in [
            ("hosts", "127.0.0.1 localhost\n10.244.0.1 kubernetes.default.svc wrong.test\n"),
            ("nsswitch.conf", "passwd: files\nhosts: files\n"),
            ("token", ns.kubectl(&["create", "token", "default"]).trim()),
            ("ca.crt", &fs::read_to_string(pki.join("ca.crt")).unwrap()),
            ("namespace", &ns.name),
            ("empty", ""),
            ("broken", "clusters: {"),
            ("config", &kubeconfig(&pki).to_string()),
            ("proxy.conf", "Port 3128\nListen 127.0.0.1\nLogFile \"proxy.log\"\nLogLevel Connect\n"),
        ] {
            fs::write(desk.folder.path().join(name), text).unwrap();
        }
        let args = [
            "-c",
            VERSION_1,
            desk.folder.path().to_str().unwrap(),
            &pki.join("ca.key").display().to_string(),
        ];
        assert!(run("sh", &args, "").unwrap().contains("Version: 1 "));
        desk
    }

    fn command(&self, variables: &str, line: &str) -> Command {
        let mut command = Command::new(repository().join("tests/cluster/cluster"));
        command.args([
            "run",
            "unshare",
            "--mount",
            "sh",
            "-c",
            AS_IN_A_POD,
            "sh",
            "env",
            "--ignore-environment",
        ]);
        command.args(["HOME=.", "KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443"]);
        command.arg(format!("PATH={}", std::env::var("PATH").unwrap())).args(variables.split_whitespace());
        command.args(line.replace("TOKEN", &self.read("token")).split_whitespace());
        command.current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn outcome(&self, variables: &str, line: &str) -> (String, String) {
        let counts = || (self.read("proxy.log").matches("): CONNECT ").count(), self.read("logins").len());
        let before = counts();
        let Output { status, stderr, .. } = self.command(variables, line).output().unwrap();
        let (tunnels, logins) = counts();
        let words = [
            Some(if status.success() { "works" } else { "fails" }.to_owned()),
            (tunnels > before.0).then(|| "by proxy".to_owned()),
            (logins > before.1).then(|| format!("after {} login", logins - before.1)),
        ];
        (words.into_iter().flatten().collect::<Vec<_>>().join(" "), String::from_utf8(stderr).unwrap())
    }
}

fn kubeconfig(pki: &Path) -> Value {
    let cluster = |server: &str| json!({"server": server, "certificate-authority": "ca.crt"});
    let mut proxied = cluster("https://127.0.0.1");
    proxied["proxy-url"] = json!("http://127.0.0.1:3128");
    let login = |kind: &str, seconds: &str| {
        let (version, args) = ("client.authentication.k8s.io/v1", ["-c", LOGIN, "sh", kind, seconds]);
        json!({"exec": {"apiVersion": version, "command": "sh", "args": args, "interactiveMode": "IfAvailable"}})
    };
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "loopback", "user": "admin"}}],
        "clusters": [
            {"name": "loopback", "cluster": cluster("https://127.0.0.1")},
            {"name": "named", "cluster": cluster("https://kubernetes.default.svc")},
            {"name": "proxied", "cluster": proxied},
        ],
        "users": [
            {"name": "admin", "user": {"client-certificate": pki.join("admin.crt"), "client-key": pki.join("admin.key")}},
            {"name": "nobody", "user": {"token": "wrong"}},
            {"name": "version-1", "user": {"client-certificate": "v1.crt", "client-key": "v1.key"}},
            {"name": "token", "user": login("token", "600")},
            {"name": "certificate", "user": login("certificate", "600")},
            {"name": "brief-token", "user": login("token", "4")},
        ],
    })
}

#[test]
fn kubectl_and_the_plugin_agree_on_every_way_to_connect() {
    let desk = Desk::new("connect");
    let tinyproxy =
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debian/tinyproxy-bin/usr/bin/tinyproxy");
    let start = |line: &str| Running::start(desk.command("", line).stderr(Stdio::null()));
    let _proxy = start(&format!("{} -d -c proxy.conf", tinyproxy.display()));
    let _never_answers = start("socat -u TCP-LISTEN:3129,bind=127.0.0.1,fork,reuseaddr /dev/null");
    for port in [3128, 3129] {
        eventually("it listens", || {
            desk.outcome("", &format!("socat -u /dev/null TCP:127.0.0.1:{port}")).0 == "works"
        });
    }
    let namespace = &desk.ns.name;
    let commands = [
        format!("kubectl get --raw /api/v1/namespaces/{namespace}/pods"),
        format!("kubectl-pm why -n {namespace}"),
    ];
    for (variables, flags, expected) in CASES {
        for command in &commands {
            let (outcome, stderr) = desk.outcome(variables, &format!("{command} {flags}"));
            assert_eq!(outcome, expected, "{variables} {command} {flags}\n{stderr}");
        }
    }
    assert_has!(
        desk.outcome("KUBECONFIG=missing", &commands[1]).1,
        "missing: KUBECONFIG names no file that exists"
    );
    // The one difference: kubectl goes on with the pod's account when no file of KUBECONFIG exists.
    assert_eq!(commands.map(|command| desk.outcome("KUBECONFIG=missing", &command).0), ["works", "fails"]);
}

#[test]
fn a_long_wait_logs_in_again_when_its_token_expires_and_no_more_often() {
    let desk = Desk::new("login");
    desk.ns.apply(&workload::idle("web"));
    desk.ns.wait_phase("web", "Running");
    let start = std::time::Instant::now();
    let line =
        format!("kubectl-pm record web -n {} --user=brief-token --local=web --for=10s --wait", desk.ns.name);
    let (outcome, stderr) = desk.outcome("KUBECONFIG=config", &line);
    assert!(outcome.starts_with("works"), "{stderr}");
    // A time is cut to whole seconds, so a token lasts at least three.
    let logins = desk.read("logins").len() as u64;
    assert!((2..=start.elapsed().as_secs() / 3 + 1).contains(&logins), "{logins} in {:?}", start.elapsed());
}
