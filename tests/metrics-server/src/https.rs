//! HTTPS for the aggregator alone, whose client certificate is what makes `X-Remote-User` true.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::api::Api;

#[derive(clap::Args)]
pub struct Certificates {
    /// The serving certificate
    #[arg(long = "tls-cert-file")]
    certificate: PathBuf,
    /// Its key
    #[arg(long = "tls-private-key-file")]
    key: PathBuf,
    /// The CA of the aggregator's client certificate
    #[arg(long = "requestheader-client-ca-file")]
    client_ca: PathBuf,
}

impl Certificates {
    pub fn acceptor(&self, provider: Arc<CryptoProvider>) -> Result<TlsAcceptor> {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(&self.client_ca).context("--requestheader-client-ca-file")?)?;
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(
                vec![CertificateDer::from_pem_file(&self.certificate).context("--tls-cert-file")?],
                PrivateKeyDer::from_pem_file(&self.key).context("--tls-private-key-file")?,
            )?;
        Ok(Arc::new(config).into())
    }
}

pub async fn serve(listener: TcpListener, acceptor: TlsAcceptor, api: Api) -> Result<()> {
    let api = Arc::new(api);
    loop {
        let (stream, peer) = listener.accept().await?;
        let connection = converse(stream, acceptor.clone(), Arc::clone(&api));
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                eprintln!("connection from {peer}: {error:#}");
            }
        });
    }
}

async fn converse(stream: TcpStream, acceptor: TlsAcceptor, api: Arc<Api>) -> Result<()> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(acceptor.accept(stream).await?);
    let service = service_fn(|request| async { anyhow::Ok(api.answer(request).await?.send().await) });
    Ok(http1::Builder::new().serve_connection(stream, service).await?)
}
