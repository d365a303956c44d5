//! The routes. The API server has authorized a request before it comes here.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use http::{Method, Request};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::json;
use test_metrics_server::Reply;
use tokio::sync::Mutex;

use crate::kubelet::PodName;
use crate::playback::Playback;
use crate::pods::Pods;
use crate::replica::Replica;
use crate::response::Answer;
use crate::wire;

const LARGEST_SCRIPT: usize = 8 << 20;

pub struct Api {
    pods: Pods,
    replica: Replica,
    playbacks: Mutex<BTreeMap<PodName, Playback>>,
}

impl Api {
    pub fn new(pods: Pods, replica: Replica) -> Self {
        Self { pods, replica, playbacks: Mutex::default() }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Answer> {
        let (head, body) = request.into_parts();
        // It answers for any version that an APIService names.
        let Some(path) = head.uri.path().strip_prefix("/apis/metrics.k8s.io/") else {
            // The aggregator asks for newer discovery and for OpenAPI, and does without them.
            return Answer::plain(&Reply::not_installed());
        };
        let (version, path) = path.split_once('/').unwrap_or((path, ""));
        let query = head.uri.query().unwrap_or_default();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let reply = match (&head.method, segments.as_slice()) {
            (&Method::GET, []) => Ok(Reply::json(200, &wire::resources(version))),
            (&Method::GET, ["pods"]) => self.list(None, query).await,
            (&Method::GET, ["namespaces", namespace, "pods"]) => self.list(Some(namespace), query).await,
            (&Method::GET, ["namespaces", namespace, "pods", name]) => {
                let user = head.headers.get("x-remote-user").and_then(|user| user.to_str().ok());
                return self.get(PodName::new(namespace, name), user.unwrap_or_default()).await;
            }
            (&Method::GET, ["namespaces", namespace, "pods", name, "served"]) => {
                Ok(self.served(&PodName::new(namespace, name)).await)
            }
            (&Method::PUT, ["namespaces", namespace, "pods", name, "script"]) => {
                self.script(PodName::new(namespace, name), body).await
            }
            _ => Ok(Reply::status(404, "NotFound", "the server could not find the requested resource")),
        };
        Answer::plain(&reply.unwrap_or_else(|error| Reply::status(400, "BadRequest", &format!("{error:#}"))))
    }

    async fn get(&self, pod: PodName, user: &str) -> Result<Answer> {
        let mut playbacks = self.playbacks.lock().await;
        playbacks.entry(pod.clone()).or_default().answer(
            &pod,
            self.pods.is_running(&pod),
            &self.replica,
            user,
        )
    }

    async fn list(&self, namespace: Option<&str>, query: &str) -> Result<Reply> {
        let pods = self.pods.select(namespace, query).await?;
        let mut items: Vec<_> =
            pods.iter().filter_map(|pod| Some(wire::pod_metrics(pod, &self.replica.sample(pod)?))).collect();
        items.iter_mut().for_each(wire::shuffle_containers);
        Ok(Reply::json(200, &wire::list(&items)))
    }

    async fn served(&self, pod: &PodName) -> Reply {
        let playbacks = self.playbacks.lock().await;
        Reply::json(200, &playbacks.get(pod).map_or(json!([]), |playback| json!(playback.served())))
    }

    async fn script(&self, pod: PodName, body: Incoming) -> Result<Reply> {
        let body = Limited::new(body, LARGEST_SCRIPT).collect().await.map_err(|error| anyhow!(error))?;
        let script = serde_json::from_slice(&body.to_bytes())?;
        self.playbacks.lock().await.entry(pod).or_default().load(script, &self.replica)?;
        Ok(Reply::json(200, &json!({"kind": "Status", "apiVersion": "v1", "status": "Success", "code": 200})))
    }
}
