//! The cluster, as the plugin's blocking code sees it. Nothing connects until a command asks for a client, so
//! files can be read without a kubeconfig.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_client::{Connection, Namespaced, Overrides, explain, status_code, termination};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, timeout_at};

/// The user pressed Ctrl-C, or the process got SIGTERM.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

#[derive(Clone)]
pub struct Cluster {
    namespace: Option<String>,
    /// For the pod that reads a claim, in place of the collectors' own.
    pub reader_image: Option<String>,
    session: Rc<Session>,
}

/// What all namespaces share, so that a command logs in only once.
struct Session {
    connection: Connection,
    overrides: Overrides,
    client: OnceCell<Client>,
    /// Kept between calls of [`Cluster::wait`], so that a signal in between is not missed.
    signal: RefCell<Option<LocalBoxFuture<'static, ()>>>,
    runtime: Runtime,
}

impl Cluster {
    pub fn new(connection: Connection, overrides: Overrides, namespace: Option<String>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let session =
            Session { connection, overrides, client: OnceCell::new(), signal: RefCell::default(), runtime };
        Ok(Self { namespace, reader_image: None, session: Rc::new(session) })
    }

    /// The same cluster, for another namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    /// Blocks until `work` is done. A signal becomes the error [`Interrupted`], so that callers clean up.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let _context = self.session.runtime.enter();
        let mut signal = match self.session.signal.take() {
            Some(signal) => signal,
            None => termination()?.boxed_local(),
        };
        let outcome = self.session.runtime.block_on(async {
            tokio::select! {
                biased;
                () = &mut signal => None,
                outcome = work => Some(outcome),
            }
        });
        self.session.signal.replace(outcome.is_some().then_some(signal));
        Ok(outcome.ok_or(Interrupted)?)
    }

    /// Runs a clean-up that a further Ctrl-C must not cut short. `None` if it takes longer than `limit`.
    pub fn finish<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.session.runtime.block_on(async { tokio::time::timeout(limit, work).await.ok() })
    }

    /// Makes one request. `action` completes "cannot …".
    pub fn request<T>(
        &self,
        action: impl Display,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        self.wait(request)?.map_err(|error| refusal(action, &error))
    }

    pub fn get<K: Namespaced>(&self, name: &str) -> Result<Option<K>> {
        self.request(format!("read {} {name}", K::kind(&()).to_lowercase()), self.api()?.get_opt(name))
    }

    pub fn list<K: Namespaced>(&self, params: &ListParams) -> Result<Vec<K>> {
        Ok(self.request(format!("list {}", K::plural(&())), self.api()?.list(params))?.items)
    }

    /// Follows one object until `answer` gives something. `None` at the deadline.
    pub fn follow_until<K: Namespaced, T>(
        &self,
        name: &str,
        deadline: Instant,
        mut answer: impl FnMut(Seen<K>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut updates = follow(self.api()?, name);
        self.wait(async {
            while let Ok(Some(seen)) = timeout_at(deadline, updates.next()).await {
                if let Some(answer) = answer(seen)? {
                    return Ok(Some(answer));
                }
            }
            Ok(None)
        })?
    }

    pub fn client(&self) -> Result<Client> {
        if let Some(client) = self.session.client.get() {
            return Ok(client.clone());
        }
        let connect = self.session.connection.client_with(&self.session.overrides);
        let client = self.wait(connect)?.map_err(|error| anyhow!(explain(&error)))?;
        Ok(self.session.client.get_or_init(|| client).clone())
    }

    pub fn namespace(&self) -> Result<String> {
        match &self.namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => Ok(self.client()?.default_namespace().to_owned()),
        }
    }

    /// The one that the user has named.
    pub fn named_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Result<Api<K>> {
        Ok(Api::namespaced(self.client()?, &self.namespace()?))
    }

    /// The flags that a suggested command needs to reach the same namespace and cluster, as the same user.
    pub fn flags(&self) -> String {
        let Session { connection, overrides, .. } = &*self.session;
        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("-n", &self.namespace),
            ("--kubeconfig", &kubeconfig),
            ("--context", &connection.context),
            ("--cluster", &overrides.cluster),
            ("--server", &overrides.server),
            ("--user", &overrides.user),
            ("--as", &overrides.as_user),
        ];
        flags
            .iter()
            .filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_words::quote(value.as_ref()?))))
            .collect()
    }
}

/// A failed request, with its remedy.
pub fn refusal(action: impl Display, error: &kube::Error) -> anyhow::Error {
    let remedy = match status_code(error) {
        Some(401) => "log in again",
        Some(_) => "`kubectl pm doctor` shows what is missing",
        None => "see whether kubectl reaches the cluster",
    };
    anyhow!("cannot {action}: {}; {remedy}", explain(error))
}
