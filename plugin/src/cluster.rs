//! The cluster, as the plugin's blocking code sees it. Nothing connects until a command asks for a client, so
//! files can be read without a kubeconfig.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use podmonitor_client::{Connection, explain, status_code, termination};
use tokio::runtime::{Builder, Runtime};

/// The remedy for a request that the API server refuses.
pub const ASK_DOCTOR: &str = "`kubectl pm doctor` shows what is missing";

/// The user pressed Ctrl-C, or the process got SIGTERM.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Cluster {
    connection: Connection,
    namespace: Option<String>,
    client: OnceCell<Client>,
    /// Kept between calls of [`Self::wait`], so that a signal in between is not missed.
    signal: RefCell<Option<LocalBoxFuture<'static, ()>>>,
    runtime: Runtime,
}

impl Cluster {
    pub fn new(connection: Connection, namespace: Option<String>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { connection, namespace, client: OnceCell::new(), signal: RefCell::default(), runtime })
    }

    /// The same cluster, for another namespace.
    pub fn in_namespace(&self, namespace: &str) -> Result<Self> {
        Self::new(self.connection.clone(), Some(namespace.to_owned()))
    }

    /// Blocks until `work` is done. A signal becomes the error [`Interrupted`], so that callers clean up.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _context = self.runtime.enter();
        let mut signal = match self.signal.take() {
            Some(signal) => signal,
            None => termination()?.boxed_local(),
        };
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = &mut signal => None,
                outcome = work => Some(outcome),
            }
        });
        self.signal.replace(outcome.is_some().then_some(signal));
        outcome.ok_or(Interrupted)?
    }

    /// Runs a clean-up that a further Ctrl-C must not cut short. `None` if it takes longer than `limit`.
    pub fn finish<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(limit, work).await.ok() })
    }

    /// Makes one request. `action` completes "cannot …".
    pub fn request<T>(
        &self,
        action: impl Display,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        self.wait(async { request.await.map_err(|error| refusal(action, &error)) })
    }

    pub fn client(&self) -> Result<Client> {
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        let client =
            self.wait(async { self.connection.client().await.map_err(|error| anyhow!(explain(&error))) })?;
        Ok(self.client.get_or_init(|| client).clone())
    }

    pub fn namespace(&self) -> Result<String> {
        match &self.namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => Ok(self.client()?.default_namespace().to_owned()),
        }
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Result<Api<K>> {
        Ok(Api::namespaced(self.client()?, &self.namespace()?))
    }

    /// The flags that a suggested command needs to reach the same namespace and context.
    pub fn flags(&self) -> String {
        let flags = [("-n", &self.namespace), ("--context", &self.connection.context)];
        flags.iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", value.as_ref()?))).collect()
    }
}

/// A failed request, with its remedy.
pub fn refusal(action: impl Display, error: &kube::Error) -> anyhow::Error {
    let remedy = match status_code(error) {
        Some(401) => "log in again",
        Some(_) => ASK_DOCTOR,
        None => "see whether kubectl reaches the cluster",
    };
    anyhow!("cannot {action}: {}; {remedy}", explain(error))
}
