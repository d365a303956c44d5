//! Asks the API server who a token is, and whether it may read what it asks for.
//!
//! Anyone on the pod network can send tokens, so the reviews are cached and rate-limited.

use std::collections::HashMap;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::agent::AGENT;
use podmonitor_client::{LogOnce, explain};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::agent::{Agent, count};
use crate::clock::{self, MINUTE};

/// The cache and the rate limits last this long.
const ROUND: u64 = MINUTE;
/// A collector needs one review in ten minutes, and a few while it retries.
const REVIEWS_PER_ADDRESS: usize = 20;
/// Enough for every stream to reconnect twice.
const REVIEWS_IN_ALL: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Pod { namespace: String, name: String },
    Metrics,
}

type Verdict = Result<(), StatusCode>;

#[derive(Default)]
pub struct Authorizer {
    round: Mutex<Round>,
    warning: Mutex<LogOnce>,
}

#[derive(Default)]
struct Round {
    began: u64,
    /// By the token's hash.
    verdicts: HashMap<([u8; 32], Access), Verdict>,
    reviews: HashMap<IpAddr, usize>,
}

/// What a service account's token says of itself. It is not verified, so it serves only to refuse early.
#[derive(Deserialize)]
struct Claims {
    aud: Vec<String>,
    exp: i64,
}

impl Authorizer {
    pub async fn check(&self, agent: &Agent, token: Option<&str>, access: Access, peer: IpAddr) -> Verdict {
        let token = token.ok_or(StatusCode::UNAUTHORIZED)?;
        // This is plain HTTP, so a token that the API server would take must not be worth sending.
        let is_for_agent = |claims: &Claims| claims.aud == [AGENT];
        if claims(token).filter(is_for_agent).is_none_or(|claims| claims.exp < Timestamp::now().as_second()) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let key = (Sha256::digest(token).into(), access);
        if let Some(known) = self.round.lock().answer_without_review(&key, peer) {
            return known;
        }
        count(&agent.counts.reviews);
        let outcome = review(&agent.client, token, key.1.clone()).await;
        self.warning
            .lock()
            .update(outcome.as_ref().err().map(|error| format!("cannot review a token: {}", explain(error))));
        let verdict = outcome.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        self.round.lock().verdicts.insert(key, verdict);
        verdict
    }
}

async fn review(client: &Client, token: &str, access: Access) -> kube::Result<Verdict> {
    let audiences = Some(vec![AGENT.to_owned()]);
    let spec = TokenReviewSpec { token: Some(token.to_owned()), audiences: audiences.clone() };
    let review = TokenReview { spec, ..TokenReview::default() };
    let reviewed = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    let status = reviewed.status.unwrap_or_default();
    // An authenticator that knows nothing of audiences accepts the token, and answers with none or another.
    let is_valid = status.authenticated == Some(true) && status.audiences == audiences;
    let Some(user) = status.user.filter(|_| is_valid) else { return Ok(Err(StatusCode::UNAUTHORIZED)) };

    let UserInfo { username: user, uid, groups, extra } = user;
    let mut spec = SubjectAccessReviewSpec { user, uid, groups, extra, ..Default::default() };
    let verb = Some("get".to_owned());
    match access {
        Access::Metrics => {
            spec.non_resource_attributes =
                Some(NonResourceAttributes { path: Some("/metrics".into()), verb });
        }
        Access::Pod { namespace, name } => {
            let (namespace, name, resource) = (Some(namespace), Some(name), Some("pods".to_owned()));
            spec.resource_attributes =
                Some(ResourceAttributes { namespace, name, resource, verb, ..Default::default() });
        }
    }
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let status = Api::all(client.clone()).create(&PostParams::default(), &review).await?.status;
    Ok(if status.is_some_and(|status| status.allowed) { Ok(()) } else { Err(StatusCode::FORBIDDEN) })
}

impl Round {
    /// `None` means that a review is needed, and has been counted against the rate limits.
    fn answer_without_review(&mut self, key: &([u8; 32], Access), peer: IpAddr) -> Option<Verdict> {
        let now = clock::now().mono;
        if now >= self.began + ROUND {
            *self = Self { began: now, ..Self::default() };
        }
        if let Some(known) = self.verdicts.get(key) {
            return Some(*known);
        }
        if self.reviews.get(&peer) >= Some(&REVIEWS_PER_ADDRESS)
            || self.reviews.values().sum::<usize>() >= REVIEWS_IN_ALL
        {
            return Some(Err(StatusCode::TOO_MANY_REQUESTS));
        }
        *self.reviews.entry(peer).or_default() += 1;
        None
    }
}

fn claims(token: &str) -> Option<Claims> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_use_up_the_reviews_of_others_and_many_are_bounded_too() {
        let mut round = Round::default();
        let mut reviews = |peers: std::ops::Range<u8>| {
            let requests = peers.flat_map(|peer| [IpAddr::from([10, 0, 0, peer]); 100]);
            requests
                .filter(|peer| round.answer_without_review(&([0; 32], Access::Metrics), *peer).is_none())
                .count()
        };
        assert_eq!([reviews(0..1), reviews(0..2), reviews(2..200)], [20, 20, 960]);
    }
}
