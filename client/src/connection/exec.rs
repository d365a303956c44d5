//! Runs a kubeconfig's exec plugin: once at the start, and again when its credentials expire or are refused.
//!
//! kube would run it three times for each client, and never renew a certificate.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::client::Body;
use kube::config::{ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

/// As in kubectl, a user who has other credentials does not need the plugin.
pub fn take_plugin(config: &mut Config) -> Option<ExecConfig> {
    let user = &mut config.auth_info;
    let others = [&user.token_file, &user.username, &user.client_certificate, &user.client_certificate_data];
    let has_others = user.token.is_some() || others.iter().any(|it| it.is_some());
    user.exec.take().filter(|_| !has_others)
}

/// A client that passes each request to one that `build` has made with the plugin's current credentials.
pub async fn client(
    config: Config,
    plugin: ExecConfig,
    build: impl Fn(Config) -> kube::Result<Client> + Send + Sync + 'static,
) -> kube::Result<Client> {
    let namespace = config.default_namespace.clone();
    let login = Arc::new(Login { config, plugin, build, current: Mutex::default() });
    login.client().await?;
    let service = tower::service_fn(move |request| Arc::clone(&login).send(request));
    Ok(Client::new(service, namespace))
}

struct Login<B> {
    config: Config,
    plugin: ExecConfig,
    build: B,
    /// With the time when it expires.
    current: Mutex<Option<(Arc<Client>, Timestamp)>>,
}

impl<B: Fn(Config) -> kube::Result<Client>> Login<B> {
    async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let client = self.client().await?;
        let response = client.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.current.lock().await.take_if(|(current, _)| Arc::ptr_eq(current, &client));
        }
        Ok(response)
    }

    async fn client(&self) -> kube::Result<Arc<Client>> {
        let mut current = self.current.lock().await;
        if let Some((client, _)) = current.as_ref().filter(|(_, expiry)| Timestamp::now() < *expiry) {
            return Ok(Arc::clone(client));
        }
        let plugin = self.plugin.clone();
        let credentials = tokio::task::spawn_blocking(move || run(&plugin))
            .await
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(|problem| kube::Error::Service(problem.into()))?;
        let mut config = self.config.clone();
        let (user, encode) = (&mut config.auth_info, |pem: String| BASE64_STANDARD.encode(pem));
        user.token = credentials.token.map(Into::into);
        user.client_certificate_data = credentials.client_certificate_data.map(encode);
        user.client_key_data = credentials.client_key_data.map(encode).map(Into::into);
        let client = Arc::new((self.build)(config)?);
        *current = Some((Arc::clone(&client), credentials.expiration_timestamp.unwrap_or(Timestamp::MAX)));
        Ok(client)
    }
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credentials,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credentials {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// An error names only the program, since its arguments and its output may hold secrets.
fn run(plugin: &ExecConfig) -> Result<Credentials, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let spec = json!({"interactive": interactive, "cluster": plugin.cluster});
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|pair| pair.get("name").zip(pair.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint = plugin.install_hint.as_deref().unwrap_or("install it").trim();
            format!("cannot run the credential plugin {program}: {error}; {hint}")
        })?;
    if !output.status.success() {
        return Err(format!("the credential plugin {program} failed with {}", output.status));
    }
    let answer = serde_saphyr::from_slice::<ExecCredential>(&output.stdout).ok().map(|it| it.status);
    answer.filter(|it| it.token.is_some() || it.client_certificate_data.is_some()).ok_or_else(|| {
        format!("the credential plugin {program} printed no ExecCredential with a token or a certificate")
    })
}
