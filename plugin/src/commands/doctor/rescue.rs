//! Whether rescue can work, if the agent is installed with it.

use k8s_openapi::api::apps::v1::DaemonSet;
use kube::{Api, Client};
use podmonitor_api::agent::AGENT;

use super::check::{Check, Verdict, pass};

/// Before it, a resize that a node has deferred cannot be taken back.
const OLDEST_MINOR: u32 = 34;

/// `None` if it is off, or the user may not see that. `version` is the API server's, such as `v1.34.3-eks-1`.
pub async fn check(client: &Client, version: &str) -> Option<Check> {
    let agent = Api::<DaemonSet>::namespaced(client.clone(), AGENT).get_opt(AGENT).await.ok()??;
    let mut args = agent.spec?.template.spec?.containers.into_iter().filter_map(|it| it.args).flatten();
    args.any(|it| it == "--rescue").then(|| judge(version))
}

fn judge(version: &str) -> Check {
    if version
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse().ok())
        .is_some_and(|minor: u32| minor < OLDEST_MINOR)
    {
        return Verdict::Warn.with(
            format!("rescue cannot work on Kubernetes {version}: it needs 1.{OLDEST_MINOR} or later"),
            "upgrade the cluster, or install the agent without agent.rescue",
        );
    }
    pass("rescue is on, for pods with the annotation lsalab.nthu/max-memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_cannot_work_before_1_34() {
        assert_eq!(["v1.33.9-gke.1", "v1.34.0"].map(|it| judge(it).verdict), [Verdict::Warn, Verdict::Pass]);
    }
}
