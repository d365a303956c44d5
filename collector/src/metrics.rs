//! Parses what the metrics API answered.
//!
//! A reply is read member by member: k8s-metrics' own `PodMetrics` would refuse all of it for one bad container.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::duration;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, GapReason, Nanocores};
use serde_json::Value;

pub const LARGEST_REPLY: usize = 1 << 20;
/// Far beyond any node. A counter that wrapped gives values like this.
const MOST_CPU: Nanocores = Nanocores(100_000 * 1_000_000_000);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PollResult {
    Sample(PodSample),
    /// The API works, but has nothing for this pod now.
    NoSample,
    Failure(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSample {
    pub time: Timestamp,
    pub window: Option<Duration>,
    /// By name.
    pub containers: BTreeMap<String, Usage>,
}

pub type Usage = Result<(Nanocores, Bytes), Rejection>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rejection {
    /// The same for as long as the problem lasts, unlike `detail`, which quotes the value.
    pub subject: &'static str,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Of the gap that it causes.
    pub reason: GapReason,
    pub detail: String,
    pub retry_after: Option<Duration>,
}

impl PollResult {
    pub fn failure(reason: GapReason, detail: impl Into<String>) -> Self {
        Self::Failure(Failure { reason, detail: detail.into(), retry_after: None })
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::failure(GapReason::MetricsUnavailable, detail)
    }

    pub fn from_http(code: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let json: Option<Body> = serde_json::from_slice(body).ok();
        if code == 200 {
            let problem = || format!("the reply is not a PodMetrics with a timestamp: {}", excerpt(body));
            return json.and_then(Body::reply).map_or_else(|| Self::unavailable(problem()), Self::Sample);
        }
        let message = json.and_then(|json| json.message);
        let unknown_path = message.as_ref().map_or(body.starts_with(b"404 page not found"), |message| {
            message.contains("could not find the requested resource")
        });
        let reason = match code {
            404 if unknown_path => GapReason::MetricsNotInstalled,
            404 if message.is_some() => return Self::NoSample,
            401 | 403 => GapReason::Forbidden,
            _ => GapReason::MetricsUnavailable,
        };
        let detail = format!("{code}: {}", excerpt(message.as_ref().map_or(body, String::as_bytes)));
        Self::Failure(Failure { reason, detail, retry_after })
    }
}

fn excerpt(text: &[u8]) -> String {
    printable(String::from_utf8_lossy(&text[..text.len().min(300)]).trim())
}

/// A `PodMetrics` or a `Status`.
#[derive(serde::Deserialize)]
struct Body {
    message: Option<String>,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    window: Value,
    containers: Option<Vec<Value>>,
}

impl Body {
    fn reply(self) -> Option<PodSample> {
        // Go's zero time and the epoch are what a source gives when it has no time.
        let time = self.timestamp.filter(|time| time.as_second() > 0)?;
        let window = self.window.as_str().and_then(|text| duration::parse(text).ok());
        let mut containers = BTreeMap::new();
        for container in self.containers.iter().flatten() {
            let twice = || Rejection { subject: "name", detail: "the reply names it twice".to_owned() };
            let entry = containers.entry(container["name"].as_str().unwrap_or_default().to_owned());
            entry.and_modify(|first| *first = Err(twice())).or_insert_with(|| usage(container));
        }
        Some(PodSample { time, window: window.filter(|window| !window.is_zero()), containers })
    }
}

fn usage(container: &Value) -> Usage {
    let cpu = quantity(container, "cpu", |cpu| (cpu > MOST_CPU).then_some("is more than any node has"))?;
    let memory = quantity(container, "memory", |it| (it == Bytes(0)).then_some("stands for no reading"))?;
    Ok((cpu, memory))
}

fn quantity<T>(
    container: &Value,
    subject: &'static str,
    objection: fn(T) -> Option<&'static str>,
) -> Result<T, Rejection>
where
    T: Copy + std::str::FromStr<Err: std::fmt::Display>,
{
    let text = match &container["usage"][subject] {
        Value::String(text) => text.clone(),
        // A fraction has been through a float, and its digits are no longer the API's.
        Value::Number(number) if !number.is_f64() => number.to_string(),
        Value::Null => return Err(Rejection { subject, detail: format!("{subject} is missing") }),
        other => format!("({other})"),
    };
    let rejection =
        |why: &str| Rejection { subject, detail: format!("{subject} {} {why}", excerpt(text.as_bytes())) };
    let value = text.parse::<T>().map_err(|error| rejection(&error.to_string()))?;
    objection(value).map_or(Ok(value), |why| Err(rejection(why)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(window: &str, containers: &Value) -> PodSample {
        let body = json!({"timestamp": "2026-12-25T09:42:27Z", "window": window, "containers": containers});
        match PollResult::from_http(200, body.to_string().as_bytes(), None) {
            PollResult::Sample(reply) => reply,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn one_bad_container_leaves_the_others_their_readings() {
        let good = json!({"name": "a", "usage": {"cpu": "608u", "memory": "1Ki"}});
        for (usage, detail) in [
            (json!({"cpu": "1"}), "memory is missing"),
            (json!(null), "cpu is missing"),
            (json!({"cpu": "-513m", "memory": "1"}), "cpu -513m is negative"),
            (json!({"cpu": "18446744074", "memory": "1"}), "cpu 18446744074 is too large"),
            (json!({"cpu": "9223372036", "memory": "1"}), "cpu 9223372036 is more than any node has"),
            (json!({"cpu": 0.1, "memory": "1"}), "cpu (0.1) is not a quantity"),
            (json!({"cpu": "1", "memory": "0"}), "memory 0 stands for no reading"),
        ] {
            let entries = reply("15s", &json!([{"name": "b", "usage": usage}, good])).containers;
            assert_eq!(entries["a"], Ok((Nanocores(608_000), Bytes(1024))));
            assert_eq!(entries["b"].clone().unwrap_err().detail, detail);
        }
        let twice = reply("15s", &json!([good, good, good])).containers;
        assert!(twice.len() == 1 && twice["a"].is_err());
    }

    #[test]
    fn a_bad_window_or_no_containers_is_still_a_reply() {
        for window in ["soon", "0s", "-15s", ""] {
            assert_eq!(reply(window, &Value::Null).window, None);
        }
    }

    #[test]
    fn each_kind_of_refusal_is_told_apart() {
        use GapReason::{Forbidden, MetricsNotInstalled, MetricsUnavailable, NoSample};
        for (code, body, expected) in [
            (404, r#"{"kind":"Status","message":"pods \"x\" not found"}"#, NoSample),
            (404, "404 page not found\n", MetricsNotInstalled),
            (404, "<html>Not here</html>", MetricsUnavailable),
            (403, r#"{"message":"no"}"#, Forbidden),
            (503, "service unavailable", MetricsUnavailable),
            (200, "<html>", MetricsUnavailable),
            (200, "{}", MetricsUnavailable),
            (200, r#"{"timestamp":"0001-01-01T00:00:00Z"}"#, MetricsUnavailable),
            (200, r#"{"timestamp":"2026-"#, MetricsUnavailable),
        ] {
            match PollResult::from_http(code, body.as_bytes(), None) {
                PollResult::Failure(failure) => assert_eq!(failure.reason, expected, "{body}"),
                other => assert_eq!((other, expected), (PollResult::NoSample, NoSample), "{body}"),
            }
        }
    }
}
