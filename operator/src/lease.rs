//! Leader election by a Lease, with the timings of Kubernetes' own controllers.
//!
//! No two clocks are compared. A follower counts from when it saw the Lease change, and the leader from when it
//! sent its last renewal, so the leader's time is up five seconds before a follower's can be.
//!
//! The crates for this, kube-leader-election and kubert, need older versions of kube, and so a second client.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use podmonitor_api::names::OPERATOR;
use podmonitor_client::{LogOnce, explain, status_code};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const LEASE_SECONDS: u16 = 15;
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// Short enough that a request which hangs leaves time for another.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    api: Api<Lease>,
    identity: String,
    /// The Lease as last read or written, and since when it has been so.
    seen: Option<(Lease, Instant)>,
    /// When the last successful write was sent.
    renewed: Instant,
}

impl Election {
    pub fn new(client: &Client, namespace: &str, identity: String) -> Self {
        let api = Api::namespaced(client.clone(), namespace);
        Self { api, identity, seen: None, renewed: Instant::now() }
    }

    /// `standing_by` is called whenever another replica is seen to lead.
    pub async fn win(&mut self, standing_by: impl Fn()) {
        let (mut warning, mut known_leader) = (LogOnce::default(), None);
        loop {
            let problem = match timeout(ATTEMPT_TIMEOUT, self.attempt()).await {
                Ok(Ok(None)) => return,
                Ok(Ok(Some(leader))) => {
                    standing_by();
                    if known_leader.replace(leader.clone()).as_ref() != Some(&leader) {
                        tracing::info!("standing by while {leader} leads");
                    }
                    None
                }
                Ok(Err(error)) if status_code(&error) == Some(404) => Some(format!(
                    "{}; `kubectl apply -k rbac` makes the operator's namespace, or choose another with --namespace",
                    explain(&error)
                )),
                Ok(Err(error)) => Some(explain(&error)),
                Err(_) => Some("the API server does not answer".to_owned()),
            };
            warning
                .update(problem.map(|cause| format!("cannot take the Lease, and will keep trying: {cause}")));
            sleep(RETRY / 2).await;
        }
    }

    /// Renews the Lease, and returns when this replica may no longer act.
    pub async fn hold(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY).await;
                timeout(ATTEMPT_TIMEOUT, self.attempt()).await
            };
            if let Err(_) | Ok(Ok(Ok(Some(_)))) = timeout_at(deadline, renewal).await {
                return;
            }
        }
    }

    /// Lets the next leader begin at once.
    pub async fn resign(self) {
        let resignation = async {
            let mut lease =
                self.api.get(OPERATOR).await.ok().filter(|lease| holder(lease) == self.identity)?;
            lease.spec.as_mut()?.holder_identity = None;
            self.api.replace(OPERATOR, &PostParams::default(), &lease).await.ok()
        };
        // Failing that, the Lease runs out.
        let _ = timeout(RETRY, resignation).await;
    }

    /// Takes or renews the Lease, or names who holds it.
    async fn attempt(&mut self) -> kube::Result<Option<String>> {
        let current = match self.seen.take() {
            Some((lease, _)) if holder(&lease) == self.identity => Some(lease),
            seen => {
                self.seen = seen;
                let current = self.api.get_opt(OPERATOR).await?;
                if let Some(leader) = current.as_ref().and_then(|lease| self.other_leader(lease)) {
                    return Ok(Some(leader));
                }
                current
            }
        };
        let (sent, params) = (Instant::now(), PostParams::default());
        // The resource version makes either write fail if another replica's came first.
        let written = if let Some(lease) = current {
            self.api.replace(OPERATOR, &params, &self.claimed(lease)).await
        } else {
            let metadata = ObjectMeta { name: Some(OPERATOR.to_owned()), ..ObjectMeta::default() };
            self.api.create(&params, &self.claimed(Lease { metadata, spec: None })).await
        };
        (self.seen, self.renewed) = (Some((written?, sent)), sent);
        Ok(None)
    }

    fn other_leader(&mut self, lease: &Lease) -> Option<String> {
        self.seen.take_if(|(seen, _)| seen.spec != lease.spec);
        let (_, since) = self.seen.get_or_insert_with(|| (lease.clone(), Instant::now()));
        let is_live = since.elapsed() < Duration::from_secs(LEASE_SECONDS.into());
        let holder = holder(lease);
        (is_live && !holder.is_empty() && holder != self.identity).then(|| holder.to_owned())
    }

    fn claimed(&self, mut lease: Lease) -> Lease {
        let (is_renewal, now) = (holder(&lease) == self.identity, Some(MicroTime(Timestamp::now())));
        let old = lease.spec.take().unwrap_or_default();
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: if is_renewal { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(
                old.lease_transitions.map_or(0, |n| n.saturating_add((!is_renewal).into())),
            ),
            ..LeaseSpec::default()
        });
        lease
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}
