//! One pod's script as it is played, and the record of what was served.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use json_patch::Patch;
use serde_json::Value;
use test_metrics_server::{Reply, Script, Served, Source};

use crate::kubelet::PodName;
use crate::replica::Replica;
use crate::response::Answer;
use crate::wire;

#[derive(Default)]
pub struct Playback {
    script: Script,
    patch: Patch,
    requests: usize,
    /// Empty unless the script needs scrapes of its own.
    replicas: Vec<Replica>,
    served: VecDeque<Served>,
}

impl Playback {
    /// A script that cannot be played is refused here, where the test that wrote it sees the error.
    pub fn load(&mut self, script: Script, shared: &Replica) -> Result<()> {
        ensure!(script.period_seconds != Some(0), "periodSeconds must be 1 or more");
        for reply in &script.replies {
            Answer::new(reply, &Reply::unavailable())?;
        }
        self.patch = serde_json::from_value(script.patch.clone().into()).context("patch")?;
        // A test that changes only the fault keeps the rhythm of its samples.
        if (script.source, script.period_seconds) != (self.script.source, self.script.period_seconds) {
            let own_period = script.period_seconds.map(|seconds| Duration::from_secs(seconds.into()));
            let period = own_period.unwrap_or(shared.period());
            self.replicas = match (script.source, own_period) {
                (Source::TwoReplicas, _) => {
                    vec![shared.fork(period, period), shared.fork(period / 2, period)]
                }
                (_, Some(_)) => vec![shared.fork(period, period)],
                (_, None) => Vec::new(),
            };
        }
        self.script = script;
        self.requests = 0;
        Ok(())
    }

    pub fn answer(&mut self, pod: &PodName, running: bool, shared: &Replica, user: &str) -> Result<Answer> {
        let real = if running { self.real(pod, shared)? } else { Reply::json(404, &wire::no_pod(pod)) };
        let answer = Answer::new(self.script.reply(self.requests), &real)?;
        self.requests += 1;
        if self.served.len() == Served::KEPT {
            self.served.pop_front();
        }
        self.served.push_back(answer.served(user));
        Ok(answer)
    }

    pub fn served(&self) -> &VecDeque<Served> {
        &self.served
    }

    fn real(&self, pod: &PodName, shared: &Replica) -> Result<Reply> {
        let turn = self.requests.checked_rem(self.replicas.len());
        let replica = turn.map_or(shared, |turn| &self.replicas[turn]);
        let Some(mut sample) = replica.sample(pod) else {
            return Ok(Reply::json(404, &wire::no_sample(pod)));
        };
        if self.script.source == Source::OnDemand {
            sample = sample.on_demand(Timestamp::now());
        }
        sample.time = sample.time.checked_add(SignedDuration::from_secs(self.script.shift_seconds.into()))?;
        Ok(self.patched(wire::pod_metrics(pod, &sample)))
    }

    fn patched(&self, mut body: Value) -> Reply {
        if let Err(error) = json_patch::patch(&mut body, &self.patch) {
            return Reply::status(500, "InternalError", &format!("the script's patch does not fit: {error}"));
        }
        wire::shuffle_containers(&mut body);
        Reply::json(200, &body)
    }
}
