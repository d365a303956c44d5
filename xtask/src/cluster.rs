//! The local cluster, through `tests/cluster/cluster`.

use std::env;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use shell_words::quote;

use crate::process::Run;
use crate::progress::step;
use crate::workspace::Workspace;

const DEFAULT_DIR: &str = "/var/tmp/pm-cluster";
const DEFAULT_PORT: u16 = 16443;
const ELSEWHERE: &str = "use kind or minikube instead, with `cargo xtask install --context NAME`";

pub struct Cluster {
    pub dir: PathBuf,
    port: u16,
    /// The folder of the script.
    home: PathBuf,
    /// The folder of kubectl and helm.
    tools: PathBuf,
    /// The folder of this project's binaries.
    programs: PathBuf,
    /// Cargo's target folder, which keeps the VM's disk.
    target: PathBuf,
}

impl Cluster {
    /// The cluster that `CLUSTER_DIR` and `CLUSTER_PORT` name, whether or not it is up.
    pub fn from_env(workspace: &Workspace) -> Result<Self> {
        let dir = path::absolute(env::var_os("CLUSTER_DIR").unwrap_or_else(|| DEFAULT_DIR.into()))?;
        let port = env::var("CLUSTER_PORT").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        Self::new(workspace, dir, port.context("CLUSTER_PORT is not a port")?)
    }

    /// A cluster with its own port and folder, for one run of the tests or the benchmarks.
    pub fn private(workspace: &Workspace) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        Self::new(workspace, format!("/var/tmp/pm-test-{port}").into(), port)
    }

    fn new(workspace: &Workspace, dir: PathBuf, port: u16) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "the local cluster needs Linux; {ELSEWHERE}");
        let user = Command::new("id").arg("-u").read()?;
        ensure!(user.trim() == "0", "the local cluster needs root; without it, {ELSEWHERE}");
        let home = workspace.root.join("tests/cluster");
        let tools = Command::new(home.join("cluster")).arg("tools").read()?.trim_end().into();
        Ok(Self { dir, port, home, tools, programs: workspace.programs(), target: workspace.target.clone() })
    }

    pub fn script(&self, verb: &str) -> Command {
        self.named_script("cluster", verb)
    }

    pub fn s3(&self, verb: &str) -> Command {
        self.named_script("s3", verb)
    }

    pub fn vm(&self, verb: &str) -> Command {
        let mut script = self.named_script("vm", verb);
        script.env("CARGO_TARGET_DIR", &self.target);
        script
    }

    fn named_script(&self, name: &str, verb: &str) -> Command {
        let mut script = Command::new(self.home.join(name));
        script.arg(verb).env("CLUSTER_DIR", &self.dir).env("CLUSTER_PORT", self.port.to_string());
        script
    }

    /// A kubectl that reaches only this cluster, whatever the user's current context is, and that finds the plugin.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        let mut kubectl = Command::new(self.tools.join("kubectl"));
        self.export_to(kubectl.args(args).env("KUBECACHEDIR", self.dir.join("cache")));
        kubectl
    }

    pub fn is_up(&self) -> bool {
        self.script("status").succeeds()
    }

    pub fn down(&self) -> Result<()> {
        step(&format!("Removing the cluster in {}", self.dir.display()), || {
            self.script("down").read().map(drop)
        })
    }

    /// Gives `command` what [`Self::export_line`] gives a shell.
    pub fn export_to(&self, command: &mut Command) {
        let path = format!("{}:{}", self.path(), env::var("PATH").unwrap_or_default());
        command.envs(self.variables()).env("PATH", path);
    }

    pub fn export_line(&self) -> Result<String> {
        ensure!(self.is_up(), "no cluster is up in {}; start one with `cargo xtask up`", self.dir.display());
        let variables = self.variables().map(|(name, value)| format!("{name}={}", quote(&value))).join(" ");
        Ok(format!("export {variables} PATH={}:\"$PATH\"", quote(&self.path())))
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("admin.conf")
    }

    fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("KUBECONFIG", self.kubeconfig().display().to_string()),
            ("CLUSTER_DIR", self.dir.display().to_string()),
            ("CLUSTER_PORT", self.port.to_string()),
        ]
    }

    fn path(&self) -> String {
        [&self.programs, &self.home, &self.tools].map(|folder| folder.display().to_string()).join(":")
    }
}
