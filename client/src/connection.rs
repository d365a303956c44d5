use std::path::PathBuf;
use std::time::Duration;

use kube::client::ClientBuilder;
use kube::config::{InferConfigError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::timeout::TimeoutLayer;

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

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig; check --kubeconfig and --context")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("found no cluster to talk to; pass --kubeconfig, or set KUBECONFIG")]
    NoCluster(#[from] Box<InferConfigError>),
    #[error("cannot use the cluster's credentials; see whether kubectl can")]
    Credentials(#[from] Box<kube::Error>),
}

impl Connection {
    pub async fn client(&self) -> Result<Client, ConnectError> {
        // This fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc-rs is far larger")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut config = self.config().await?;
        // Callers retry, and show the failure meanwhile. kube's own retries would hide a 503 for minutes.
        config.default_retry = false;
        config.read_timeout = Some(READ_TIMEOUT);
        let builder = ClientBuilder::try_from(config).map_err(Box::new)?;
        Ok(builder.with_layer(&TimeoutLayer::new(HEADERS_TIMEOUT)).build())
    }

    async fn config(&self) -> Result<Config, ConnectError> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await.map_err(Box::new)?,
        })
    }
}
