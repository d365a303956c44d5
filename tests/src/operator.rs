//! Scales the deployed operator down, so that a test can run its own behind a proxy.

use podmonitor_api::names::{OPERATOR, SYSTEM_NAMESPACE};
use serde_json::json;

use crate::api;
use crate::namespace::TestNamespace;
use crate::process::{Credentials, Process};
use crate::proxy::Proxy;
use crate::wait::eventually;

/// The deployed operator is scaled to zero for as long as this lives.
pub struct ScaledDown(());

impl ScaledDown {
    pub fn start() -> Self {
        scale(0);
        let pods = "pods?labelSelector=app.kubernetes.io/name=podmonitor-operator";
        eventually("the operator is gone", || TestNamespace::system().list(pods).is_empty());
        Self(())
    }
}

impl Drop for ScaledDown {
    fn drop(&mut self) {
        scale(1);
    }
}

fn scale(replicas: u8) {
    TestNamespace::system()
        .patch("deployments/podmonitor-operator", &json!({"spec": {"replicas": replicas}}));
}

/// `pm-operator run`, with the operator's own rights.
pub struct Operator {
    pub process: Process,
    pub proxy: Proxy,
}

impl Operator {
    /// One identity for all, so that a killed operator's successor need not wait for the Lease.
    pub fn start(flags: &[&str]) -> Self {
        Self::behind(Self::proxy(), &[&["--identity=test"], flags].concat())
    }

    pub fn proxy() -> Proxy {
        Proxy::start(Credentials::of(SYSTEM_NAMESPACE, OPERATOR))
    }

    pub fn behind(proxy: Proxy, flags: &[&str]) -> Self {
        Self {
            process: Process::spawn("pm-operator", &[&["run"], flags].concat(), &proxy.credentials),
            proxy,
        }
    }
}

impl Drop for Operator {
    /// Gives up the Lease, if it can.
    fn drop(&mut self) {
        if self.process.is_running() && !self.proxy.traffic().is_dead() {
            self.process.signal("TERM");
            self.process.wait_exit();
        }
    }
}

/// Earlier tests' namespaces would add their writes to a test's own.
pub fn wait_until_no_monitors() {
    let monitors = || api::list("/apis/lsalab.nthu/v1/podmonitors");
    let accounts = || api::list("/api/v1/serviceaccounts?fieldSelector=metadata.name=podmonitor-collector");
    eventually("no monitor is left", || monitors().is_empty() && accounts().len() == 1);
}
