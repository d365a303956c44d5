//! The test metrics server: a fixture for the local cluster, never to be installed on another.
//!
//! It serves real readings of the kubelets as metrics-server would, and lets a test script the replies
//! for one pod. Its flags are named as metrics-server's, so that either can be started the same way.

mod api;
mod https;
mod kubelet;
mod nodes;
mod playback;
mod pods;
mod replica;
mod response;
mod sample;
mod wire;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use jiff::SignedDuration;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tokio::net::TcpListener;

use crate::api::Api;
use crate::pods::Pods;
use crate::replica::Replica;

/// The test metrics server. It serves metrics.k8s.io on PodMonitor's local cluster.
#[derive(Parser)]
struct Args {
    /// Credentials for both the API server and the kubelets
    #[arg(long)]
    kubeconfig: PathBuf,
    /// The address to listen on
    #[arg(long)]
    bind_address: IpAddr,
    /// The port to listen on
    #[arg(long)]
    secure_port: u16,
    /// The time between scrapes
    #[arg(long, default_value = "15s", value_parser = resolution)]
    metric_resolution: Duration,
    #[command(flatten)]
    certificates: https::Certificates,
}

fn resolution(text: &str) -> Result<Duration> {
    let resolution = Duration::try_from(text.parse::<SignedDuration>()?)?;
    // Timestamps are whole seconds, so closer samples could not be told apart.
    ensure!((1..=3600).contains(&resolution.as_secs()), "write a duration from 1s to 1h");
    Ok(resolution)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    #[expect(deprecated, reason = "ring is the provider that the whole workspace builds with")]
    let provider = rustls::crypto::ring::default_provider();
    let acceptor = args.certificates.acceptor(provider.clone().into())?;
    provider.install_default().ok().context("a TLS provider is already installed")?;

    let kubeconfig = Kubeconfig::read_from(&args.kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.default_retry = false;
    // Every peer is in the cluster's network, whatever HTTPS_PROXY says.
    config.proxy_url = None;
    let pods = Pods::watch(Client::try_from(config.clone())?).await?;
    let replica = Replica::start(nodes::watch(config).await?, args.metric_resolution);

    let address = SocketAddr::new(args.bind_address, args.secure_port);
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("the test metrics server listens on {address} and scrapes every {:?}", args.metric_resolution);
    https::serve(listener, acceptor, Api::new(pods, replica)).await
}
