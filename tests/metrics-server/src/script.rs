use std::collections::BTreeMap;
use std::iter;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How to answer the requests for one pod's metrics. The default is normal service.
///
/// The parts combine:
///
/// ```
/// use test_metrics_server::{Reply, Script};
///
/// // Three refusals and a hang, then real samples every 15 s from a clock ten minutes behind.
/// let script = Script::default()
///     .times(3, Reply::too_many_requests(2))
///     .then(Reply::Hang)
///     .period(15)
///     .shift(-600);
/// assert_eq!(script.reply(3), &Reply::Hang);
/// assert_eq!(script.reply(4), &Reply::Real);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Script {
    /// The next replies, one for each request. After them comes [`Reply::Real`].
    pub replies: Vec<Reply>,
    /// Gives the last of `replies` for ever instead.
    pub repeat_last: bool,
    pub source: Source,
    /// The time between this pod's samples. Default: the server's resolution.
    pub period_seconds: Option<u16>,
    /// Added to the timestamps of real samples.
    pub shift_seconds: i32,
    /// RFC 6902 operations on real samples. They see the containers sorted by name.
    pub patch: Vec<Value>,
}

/// What serves the real samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// One metrics-server.
    #[default]
    Single,
    /// Two, which scrape half a period apart and answer in turn.
    TwoReplicas,
    /// prometheus-adapter: the time of the request, a window of `5m0s`, whole millicores.
    OnDemand,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum Reply {
    /// The pod's sample, or the 404 that metrics-server would give.
    Real,
    Raw {
        code: u16,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        #[serde(default)]
        body: String,
    },
    /// No answer, for as long as the client waits. The API server gives up after a minute.
    Hang,
    /// 200 and half of the real body; then the connection breaks.
    CutOff,
    /// 200 and a streamed body of this size: white space, then the real body.
    Huge { bytes: usize },
}

impl Script {
    /// The same reply to every request.
    pub fn always(reply: Reply) -> Self {
        Self::default().then(reply).forever()
    }

    /// These replies, then normal service.
    pub fn sequence(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { replies: replies.into_iter().collect(), ..Self::default() }
    }

    #[must_use]
    pub fn then(self, reply: Reply) -> Self {
        self.times(1, reply)
    }

    #[must_use]
    pub fn times(mut self, count: usize, reply: Reply) -> Self {
        self.replies.extend(iter::repeat_n(reply, count));
        self
    }

    /// Repeats the last reply, in place of going back to normal service.
    #[must_use]
    pub fn forever(self) -> Self {
        Self { repeat_last: true, ..self }
    }

    /// A sample every so many seconds, counted from the current one. A pod that has none yet waits
    /// one or two periods for its first, as it would with metrics-server.
    #[must_use]
    pub fn period(self, seconds: u16) -> Self {
        Self { period_seconds: Some(seconds), ..self }
    }

    /// The node's clock is ahead by so many seconds, or behind.
    #[must_use]
    pub fn shift(self, seconds: i32) -> Self {
        Self { shift_seconds: seconds, ..self }
    }

    #[must_use]
    pub fn two_replicas(self) -> Self {
        Self { source: Source::TwoReplicas, ..self }
    }

    #[must_use]
    pub fn on_demand(self) -> Self {
        Self { source: Source::OnDemand, ..self }
    }

    /// Replaces a part of every real sample, such as `/window` or `/containers/0/usage/cpu`.
    #[must_use]
    pub fn replace(self, pointer: &str, value: impl Into<Value>) -> Self {
        self.operation(json!({"op": "replace", "path": pointer, "value": value.into()}))
    }

    /// Adds to every real sample. `/containers/-` appends a container.
    #[must_use]
    pub fn insert(self, pointer: &str, value: impl Into<Value>) -> Self {
        self.operation(json!({"op": "add", "path": pointer, "value": value.into()}))
    }

    #[must_use]
    pub fn remove(self, pointer: &str) -> Self {
        self.operation(json!({"op": "remove", "path": pointer}))
    }

    fn operation(mut self, operation: Value) -> Self {
        self.patch.push(operation);
        self
    }

    /// The reply to a request, counted from 0.
    pub fn reply(&self, request: usize) -> &Reply {
        let last = self.replies.last().filter(|_| self.repeat_last);
        self.replies.get(request).or(last).unwrap_or(&Reply::Real)
    }
}

impl Reply {
    pub fn json(code: u16, body: &Value) -> Self {
        Self::raw(code, "application/json", &body.to_string())
    }

    pub fn text(code: u16, body: &str) -> Self {
        Self::raw(code, "text/plain; charset=utf-8", body)
    }

    pub fn html(code: u16, body: &str) -> Self {
        Self::raw(code, "text/html", body)
    }

    /// A Kubernetes `Status`, such as `status(403, "Forbidden", "…")`.
    pub fn status(code: u16, reason: &str, message: &str) -> Self {
        Self::json(
            code,
            &json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
                "message": message, "reason": reason, "code": code,
            }),
        )
    }

    /// What the API server says when no metrics-server is installed.
    pub fn not_installed() -> Self {
        Self::text(404, "404 page not found\n")
    }

    /// What the API server says when metrics-server is down.
    pub fn unavailable() -> Self {
        Self::text(503, "service unavailable\n")
    }

    pub fn too_many_requests(retry_after_seconds: u32) -> Self {
        Self::text(429, "Too many requests, please try again later.\n")
            .header("retry-after", &retry_after_seconds.to_string())
    }

    /// Sets a header of a [`Reply::Raw`]. The other replies stay as they are.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Raw { headers, .. } = &mut self {
            headers.insert(name.to_ascii_lowercase(), value.to_owned());
        }
        self
    }

    fn raw(code: u16, content_type: &str, body: &str) -> Self {
        Self::Raw { code, headers: BTreeMap::new(), body: body.to_owned() }
            .header("content-type", content_type)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_ends_in_normal_service_unless_it_is_forever() {
        let script = Script::sequence([Reply::CutOff, Reply::Hang]);
        assert_eq!([0, 1, 2].map(|n| script.reply(n)), [&Reply::CutOff, &Reply::Hang, &Reply::Real]);
        assert_eq!(script.forever().reply(1000), &Reply::Hang);
    }

    #[test]
    fn an_empty_object_is_normal_service() {
        assert_eq!(serde_json::from_str::<Script>("{}").unwrap(), Script::default());
    }

    #[test]
    fn a_misspelt_field_is_refused() {
        assert!(serde_json::from_str::<Script>(r#"{"shift": 5}"#).is_err());
    }
}
