//! `--set`: values of the user's own, in place of the advice.

use std::str::FromStr;

use anyhow::{Result, ensure};
use podmonitor_analysis::readings::{Metric, Values};

#[derive(Clone, Debug)]
pub struct Override {
    pub container: String,
    is_limit: bool,
    metric: Metric,
    value: u64,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str =
            "write CONTAINER.requests or .limits, then .cpu or .memory, as in app.limits.memory=512Mi";
        let (path, quantity) = text.split_once('=').ok_or(FORM)?;
        let [container, list @ ("requests" | "limits"), resource] = path.split('.').collect::<Vec<_>>()[..]
        else {
            return Err(FORM.to_owned());
        };
        let metric = Metric::ALL.into_iter().find(|it| it.resource() == resource).ok_or(FORM)?;
        // To Kubernetes, 512m of memory is half a byte.
        let (least, example) = if metric == Metric::Cpu {
            (1_000_000, "1m or more, such as 250m")
        } else {
            (1 << 20, "1Mi or more, such as 512Mi")
        };
        let value = metric
            .parse(quantity)
            .filter(|it| *it >= least)
            .ok_or(format!("write a quantity of {example}"))?;
        Ok(Self { container: container.to_owned(), is_limit: list == "limits", metric, value })
    }
}

/// A request that was not set, and would be above its limit, is lowered to it.
pub fn apply(overrides: &[Override], container: &str, mut values: Values) -> Result<Values> {
    for metric in Metric::ALL {
        let last = |is_limit| {
            overrides
                .iter()
                .rfind(|it| it.container == container && it.metric == metric && it.is_limit == is_limit)
        };
        let [request, limit] = [false, true].map(|is_limit| last(is_limit).map(|it| it.value));
        let pair = &mut values[metric];
        pair.limit = limit.or(pair.limit);
        let most = pair.limit.unwrap_or(u64::MAX);
        let resource = metric.resource();
        ensure!(
            request <= Some(most),
            "the {resource} request of {container} would be above its limit of {}; add --set {container}.limits.{resource}=…",
            metric.show(most)
        );
        pair.request = request.or(pair.request.map(|it| it.min(most)));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use podmonitor_analysis::readings::Pair;

    use super::*;

    #[test]
    fn a_lower_limit_takes_its_request_along_and_a_mistake_is_refused() {
        let memory = Pair { request: Some(1 << 30), limit: Some(1 << 30) };
        let set = |text: &str| {
            apply(&[text.parse().unwrap()], "app", Values { memory, ..Values::default() }).map(|it| it.memory)
        };
        assert_eq!(
            set("app.limits.memory=512Mi").unwrap(),
            Pair { request: Some(512 << 20), limit: Some(512 << 20) }
        );
        assert_eq!(set("proxy.limits.memory=512Mi").unwrap(), memory);
        assert!(set("app.requests.memory=2Gi").is_err());
        for text in [
            "app.limits.memory",
            "limits.memory=1Gi",
            "app.limit.memory=1Gi",
            "app.limits.gpu=1",
            "app.limits.memory=512m",
            "app.limits.cpu=0",
        ] {
            assert!(text.parse::<Override>().is_err(), "{text}");
        }
    }
}
