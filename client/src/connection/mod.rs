//! Connects wherever kubectl does. kube's own rules differ for kubeconfigs, proxies, certificates and exec plugins.

mod exec;
mod kubeconfig;
mod proxy;
mod tls;

use std::path::PathBuf;
use std::time::Duration;

use kube::client::ClientBuilder;
use kube::config::{InferConfigError, KubeconfigError};
use kube::{Client, Config};
use podmonitor_api::duration;
use tower::timeout::TimeoutLayer;

pub use self::tls::install_tls;

/// kube has no timeouts of its own, so a request to a frozen server would wait for ever.
const HEADERS_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than a watch, which the server ends after 290 s.
const READ_TIMEOUT: Duration = Duration::from_secs(310);

/// Which cluster to talk to. With neither flag it is kubectl's current context or, in a pod, its own cluster.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, env = "PODMONITOR_KUBECONFIG", value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one]
    #[arg(long, env = "PODMONITOR_CONTEXT", value_name = "NAME", global = true)]
    pub context: Option<String>,
}

/// kubectl's flags that change what the kubeconfig says. It has no `Debug`, so that the token cannot end up in a log.
#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// The kubeconfig's cluster [default: the context's]
    #[arg(long, value_name = "NAME", global = true)]
    pub cluster: Option<String>,

    /// The kubeconfig's user [default: the context's]
    #[arg(long, value_name = "NAME", global = true)]
    pub user: Option<String>,

    /// The API server's address
    #[arg(short, long, value_name = "URL", global = true)]
    pub server: Option<String>,

    /// A bearer token for the API server
    #[arg(long, global = true, hide_env_values = true)]
    token: Option<String>,

    /// The user to impersonate
    #[arg(long = "as", value_name = "USER", global = true)]
    pub as_user: Option<String>,

    /// A group to impersonate. Repeat it for more
    #[arg(long, value_name = "GROUP", global = true)]
    as_group: Vec<String>,

    /// How long to wait for the server to answer a request, or 0 for no limit [default: 30s]
    #[arg(long, value_name = "DURATION", global = true, value_parser = timeout)]
    request_timeout: Option<Duration>,

    /// Do not check the server's certificate, which makes the connection insecure
    #[arg(long, value_name = "BOOL", global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {}; check it, and --kubeconfig and --context", kubeconfig::problem(.0))]
    Kubeconfig(#[from] KubeconfigError),
    #[error("found no cluster to talk to; pass --kubeconfig, or set KUBECONFIG")]
    NoCluster(#[from] Box<InferConfigError>),
    #[error("cannot use the cluster's credentials; see whether kubectl can")]
    Credentials(#[from] Box<kube::Error>),
}

impl Connection {
    pub async fn client(&self) -> Result<Client, ConnectError> {
        self.client_with(&Overrides::default()).await
    }

    pub async fn client_with(&self, overrides: &Overrides) -> Result<Client, ConnectError> {
        install_tls();
        let mut config = kubeconfig::resolve(self, overrides).await?;
        // Callers retry, and show the failure meanwhile. kube's own retries would hide a 503 for minutes.
        config.default_retry = false;
        config.read_timeout = Some(READ_TIMEOUT);
        let timeout = match overrides.request_timeout {
            Some(Duration::ZERO) => Duration::MAX,
            given => given.unwrap_or(HEADERS_TIMEOUT),
        };
        let build = move |config: Config| {
            Ok(ClientBuilder::try_from(config)?.with_layer(&TimeoutLayer::new(timeout)).build())
        };
        let client = match exec::take_plugin(&mut config) {
            Some(plugin) => exec::client(config, plugin, build).await,
            None => build(config),
        };
        Ok(client.map_err(Box::new)?)
    }
}

/// As in kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    text.parse()
        .map(Duration::from_secs)
        .or_else(|_| duration::parse(text).map_err(|error| error.to_string()))
}
