//! `pm-agent` as a process on loopback, which reads the first node's cgroups beside the DaemonSet's agent. A test may
//! do to it what would disturb other tests.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use podmonitor_api::agent::AGENT;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::api::{self, RUNTIME};
use crate::namespace::TestNamespace;
use crate::process::{Credentials, Process};
use crate::wait::eventually;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

pub struct PrivateAgent {
    pub process: Process,
    /// The loopback address that requests come from.
    pub peer: Ipv4Addr,
    address: SocketAddr,
    mount: Option<TempDir>,
}

/// The top of the first node's cgroups for a controller, as this machine sees it.
pub fn cgroup_root(controller: &str) -> PathBuf {
    let list = fs::read_to_string(api::cluster_dir().join("cgroups")).unwrap();
    let has_it = |root: &&str| root.split('/').nth(4).unwrap().split(',').any(|name| name == controller);
    // cgroup v2 has a single hierarchy.
    list.lines().find(has_it).or(list.lines().next()).unwrap().into()
}

impl PrivateAgent {
    /// The rights of the DaemonSet's agent, for a test that runs alone.
    pub fn credentials() -> Credentials {
        Credentials::of(AGENT, AGENT)
    }

    pub fn start(credentials: &Credentials, flags: &[&str]) -> Self {
        Self::start_program("pm-agent".as_ref(), credentials, flags)
    }

    pub fn start_program(program: &Path, credentials: &Credentials, flags: &[&str]) -> Self {
        let mount = TempDir::new().unwrap();
        for controller in ["memory", "cpu", "cpuacct"] {
            symlink(cgroup_root(controller), mount.path().join(controller)).unwrap();
        }
        let is_v2 = cgroup_root("memory") == cgroup_root("cpu");
        let root = if is_v2 { cgroup_root("memory") } else { mount.path().to_owned() };
        let mut agent = Self::start_on(program, "node", &root, credentials, flags);
        agent.mount = Some(mount);
        agent
    }

    /// For another node, whose cgroups are in `root`.
    pub fn start_on(
        program: &Path,
        node: &str,
        root: &Path,
        credentials: &Credentials,
        flags: &[&str],
    ) -> Self {
        let agent = Self::spawn(program, node, root, credentials, flags);
        eventually("the agent is ready", || {
            TcpStream::connect(agent.address).is_ok() && agent.get("/readyz", None).0 == 200
        });
        agent
    }

    /// Does not wait until it is ready.
    pub fn spawn(program: &Path, node: &str, root: &Path, credentials: &Credentials, flags: &[&str]) -> Self {
        // Agents that start together could be given the same free port, so each has an address of its own.
        let ip = Ipv4Addr::new(127, 1, fastrand::u8(..), fastrand::u8(1..255));
        let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
        let (ip, port) = (ip.to_string(), address.port().to_string());
        let own =
            ["--node", node, "--cgroup-root", root.to_str().unwrap(), "--address", &ip, "--port", &port];
        let process = Process::spawn(program.to_str().unwrap(), &[&own, flags].concat(), credentials);
        Self { process, peer: Ipv4Addr::LOCALHOST, address, mount: None }
    }

    /// A connection that takes only a few kilobytes unless it is read.
    pub fn connect(&self) -> TcpStream {
        let socket = RUNTIME.block_on(async {
            let socket = TcpSocket::new_v4()?;
            socket.set_recv_buffer_size(4096)?;
            socket.bind((self.peer, 0).into())?;
            socket.connect(self.address).await?.into_std()
        });
        let socket = socket.unwrap();
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        socket
    }

    /// Sends a request, and gives its status and the body that is still to be read.
    pub fn open(&self, path: &str, token: Option<&str>) -> (u16, BufReader<TcpStream>) {
        let mut socket = self.connect();
        let authorization =
            token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
        // HTTP/1.0 has no chunks.
        socket.write_all(format!("GET {path} HTTP/1.0\r\n{authorization}\r\n").as_bytes()).unwrap();
        let mut reply = BufReader::new(socket);
        let head: Vec<_> = (&mut reply).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), reply)
    }

    pub fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        let ((status, mut reply), mut body) = (self.open(path, token), String::new());
        reply.read_to_string(&mut body).unwrap();
        (status, body)
    }

    /// The value of `podmonitor_agent_NAME`.
    #[track_caller]
    pub fn metric(&self, name: &str, token: &str) -> u64 {
        let ((_, page), prefix) = (self.get("/metrics", Some(token)), format!("podmonitor_agent_{name} "));
        let value = page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        value.unwrap_or_else(|| panic!("no {prefix}in:\n{page}"))
    }
}

impl TestNamespace {
    /// A token of one of its ServiceAccounts. Without an audience it is one for the API server.
    pub fn token(&self, account: &str, audience: Option<&str>) -> String {
        let path = api::path(&self.name, &format!("serviceaccounts/{account}/token"));
        let reply = api::send("POST", &path, &json!({"spec": {"audiences": audience.as_slice()}})).unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["status"]["token"].as_str().unwrap().to_owned()
    }

    /// For a [`PrivateAgent`] that runs beside other tests. It may not write, since it would add each of their pods to
    /// its profile a second time.
    pub fn read_only_agent(&self) -> Credentials {
        self.kubectl(&["create", "serviceaccount", "agent"]);
        for role in ["view", "system:auth-delegator"] {
            self.bind(&format!("{RBAC}/clusterrolebindings"), role, "agent");
        }
        self.wait_allowed("agent", &["watch", "pods", "--all-namespaces"]);
        self.wait_allowed("agent", &["create", "tokenreviews", "--all-namespaces"]);
        Credentials::of(&self.name, "agent")
    }

    /// Lets its default ServiceAccount get its pods and `/metrics`, and gives that account's token for the agent.
    pub fn reader_token(&self) -> String {
        let rules = json!([{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]);
        let role = json!({"metadata": self.owned_metadata(), "rules": rules});
        let role = api::send("POST", &format!("{RBAC}/clusterroles"), &role).unwrap();
        let role: Value = serde_json::from_str(&role).unwrap();
        self.bind(
            &format!("{RBAC}/clusterrolebindings"),
            role["metadata"]["name"].as_str().unwrap(),
            "default",
        );
        self.bind(&api::path(&self.name, "rolebindings"), "view", "default");
        self.wait_allowed("default", &["get", "/metrics"]);
        self.wait_allowed("default", &["get", "pods"]);
        self.token("default", Some(AGENT))
    }

    /// For an object that is deleted with the namespace.
    fn owned_metadata(&self) -> Value {
        let uid = api::get(&format!("/api/v1/namespaces/{}", self.name))["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": self.name, "uid": uid});
        json!({"generateName": format!("test-{}-", self.name), "ownerReferences": [owner]})
    }

    fn bind(&self, bindings: &str, cluster_role: &str, account: &str) {
        let binding = json!({
            "metadata": self.owned_metadata(),
            "roleRef": {"kind": "ClusterRole", "name": cluster_role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.name, "name": account}],
        });
        api::send("POST", bindings, &binding).unwrap();
    }

    fn wait_allowed(&self, account: &str, request: &[&str]) {
        let user = format!("--as=system:serviceaccount:{}:{account}", self.name);
        eventually(&format!("{account} may {}", request.join(" ")), || {
            self.try_kubectl(&[&["auth", "can-i", &user], request].concat()).is_ok()
        });
    }

    /// The path of the agent's stream of one of its pods.
    pub fn stream_path(&self, pod: &str) -> String {
        let uid = self.get(&format!("pods/{pod}"))["metadata"]["uid"].take();
        format!("/v1/namespaces/{}/pods/{pod}/{}", self.name, uid.as_str().unwrap())
    }
}
