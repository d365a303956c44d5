//! Finds the cluster and the user in the flags, the kubeconfig files or the pod, by kubectl's rules.

use std::env;
use std::io;
use std::path::PathBuf;

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{ConnectError, Connection, Overrides, proxy};

pub async fn resolve(connection: &Connection, overrides: &Overrides) -> Result<Config, ConnectError> {
    let names_a_cluster = [&connection.context, &overrides.cluster, &overrides.user, &overrides.server]
        .iter()
        .any(|flag| flag.is_some());
    let mut config = match read(connection)? {
        // With no file to read, this is the pod's own account, or else an error.
        None if !names_a_cluster => Config::infer().await.map_err(Box::new)?,
        files => select(&files.unwrap_or_default(), connection, overrides)?,
    };
    let user = &mut config.auth_info;
    if let Some(token) = &overrides.token {
        (user.token, user.token_file, user.auth_provider) = (Some(token.as_str().into()), None, None);
    }
    if overrides.as_user.is_some() {
        user.impersonate.clone_from(&overrides.as_user);
    }
    if !overrides.as_group.is_empty() {
        user.impersonate_groups = Some(overrides.as_group.clone());
    }
    config.accept_invalid_certs |= overrides.insecure_skip_tls_verify == Some(true);
    if config.accept_invalid_certs {
        // No root is needed, and the machine may have none to load.
        config.root_cert = Some(Vec::new());
    }
    Ok(config)
}

/// `None` if no file is named, and there is none in the usual place.
fn read(connection: &Connection) -> Result<Option<Kubeconfig>, KubeconfigError> {
    if let Some(path) = &connection.kubeconfig {
        return Kubeconfig::read_from(path).map(Some);
    }
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    let named: Vec<_> = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect();
    let may_exist = |path: &&PathBuf| path.try_exists().unwrap_or(true);
    let Some(first) = named.first() else {
        let usual = env::home_dir().map(|home| home.join(".kube").join("config"));
        return usual.as_ref().filter(may_exist).map(Kubeconfig::read_from).transpose();
    };
    // Here kubectl would go on with the pod's own account, and so with another cluster than was meant.
    if !named.iter().any(|path| may_exist(&path)) {
        return Err(KubeconfigError::ReadConfig(
            io::Error::other("KUBECONFIG names no file that exists"),
            first.clone(),
        ));
    }
    let mut files = named.iter().filter(may_exist);
    files.try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?)).map(Some)
}

fn select(
    files: &Kubeconfig,
    connection: &Connection,
    overrides: &Overrides,
) -> Result<Config, ConnectError> {
    let context = match connection.context.as_ref().or(files.current_context.as_ref()) {
        Some(name) if !name.is_empty() => {
            let found = files.contexts.iter().find(|it| it.name == *name).and_then(|it| it.context.clone());
            found.ok_or_else(|| invalid(format!("it has no context {name}")))?
        }
        _ => Context::default(),
    };
    let name = overrides.cluster.as_ref().unwrap_or(&context.cluster);
    let mut cluster = match files.clusters.iter().find(|it| it.name == *name) {
        Some(found) => found.cluster.clone().unwrap_or_default(),
        None if overrides.server.is_some() && overrides.cluster.is_none() => Cluster::default(),
        None if name.is_empty() => return Err(KubeconfigError::CurrentContextNotSet.into()),
        None => return Err(invalid(format!("it has no cluster {name}"))),
    };
    if overrides.server.is_some() {
        (cluster.server, cluster.tls_server_name) = (overrides.server.clone(), None);
    }
    if overrides.insecure_skip_tls_verify == Some(true) {
        (cluster.certificate_authority, cluster.certificate_authority_data) = (None, None);
        cluster.insecure_skip_tls_verify = Some(true);
    }
    let name = overrides.user.as_ref().or(context.user.as_ref());
    let user = match (files.auth_infos.iter().find(|it| Some(&it.name) == name), &overrides.user) {
        (None, Some(name)) => return Err(invalid(format!("it has no user {name}"))),
        (found, _) => found.and_then(|it| it.auth_info.clone()).unwrap_or_default(),
    };
    let mut config = configure(&cluster, user)?;
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn configure(cluster: &Cluster, mut user: AuthInfo) -> Result<Config, ConnectError> {
    let loaded = ExecAuthCluster::try_from(cluster)?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let server = cluster.server.as_ref().ok_or(KubeconfigError::MissingClusterUrl)?;
    let url = with_scheme(server, "https");
    let mut config = Config::new(url.map_err(KubeconfigError::ParseClusterUrl)?);

    let proxy = (cluster.proxy_url.clone().filter(|url| !url.is_empty()))
        .or_else(|| proxy::for_server(&config.cluster_url, |name| env::var(name).ok()));
    config.proxy_url =
        proxy.map(|url| with_scheme(&url, "http")).transpose().map_err(KubeconfigError::ParseProxyUrl)?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let roots = CertificateDer::pem_slice_iter(pem).map(|root| root.map(|der| der.to_vec()));
        let roots = roots.collect::<Result<Vec<_>, _>>().ok().filter(|roots| !roots.is_empty());
        config.root_cert = Some(roots.ok_or_else(|| invalid("its certificate authority is not PEM".into()))?);
    }
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    (config.accept_invalid_certs, config.auth_info) = (is_insecure, user);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    Ok(config)
}

fn with_scheme(url: &str, default: &str) -> Result<Uri, http::uri::InvalidUri> {
    if url.contains("://") { url.parse() } else { format!("{default}://{url}").parse() }
}

/// kube's error has no case for a problem in our own words, so that is one with no path.
fn invalid(problem: String) -> ConnectError {
    KubeconfigError::ReadConfig(io::Error::other(problem), PathBuf::new()).into()
}

pub fn problem(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(problem, path) if path.as_os_str().is_empty() => problem.to_string(),
        KubeconfigError::ReadConfig(problem, path) => format!("{}: {problem}", path.display()),
        other => other.to_string(),
    }
}
