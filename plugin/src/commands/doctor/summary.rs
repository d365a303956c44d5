//! What is installed, which commands that allows, and the one next step.

use std::fmt;

use super::check::{Check, Verdict};
use crate::render::layout::{labelled, paragraph};
use crate::terminal::BOLD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    There,
    /// Or installed, and not working.
    Missing,
    /// The user may not look.
    Unknown,
}

/// `flags` are what a suggested command needs to look in the same place.
pub fn of(checks: &[(&str, Check)], flags: &str) -> String {
    let part = |name: &str| match checks.iter().find(|(subject, _)| *subject == name).map(|it| it.1.verdict) {
        Some(Verdict::Pass | Verdict::Warn) => Part::There,
        Some(Verdict::Note | Verdict::Fail) => Part::Missing,
        _ => Part::Unknown,
    };
    // Anyone may see that there are no CRDs, and without them neither part can work.
    let [operator, agent] = ["Operator", "Agent"]
        .map(|name| if part("CRD") == Part::Missing { Part::Missing } else { part(name) });
    let broken = checks.iter().find(|(subject, check)| {
        matches!(
            (*subject, check.verdict),
            ("Operator" | "Collector" | "Agent", Verdict::Fail) | ("Agent", Verdict::Warn)
        )
    });
    let next_step = match broken {
        Some((_, Check { what, remedy, .. })) if part("CRD") == Part::There => format!("{what}: {remedy}"),
        _ if operator == Part::Missing => format!(
            "see what died with `kubectl pm why{flags}`. For more, install the operator and the agent, as the README says"
        ),
        _ if agent == Part::Missing => {
            "add the agent, with `kubectl apply -k deploy/agent` or Helm's `--set agent.enabled=true`"
                .to_owned()
        }
        _ => format!("see what each workload should ask for, with `kubectl pm advise{flags}`"),
    };
    let parts = [
        (Part::There, "the plugin", "`why`, from a pod's status and Events"),
        (part("Metrics"), "the metrics API", "`record --local`, and `report --from` its folder"),
        (operator, "the operator", "`record`, `report`, `export` and `backups`"),
        (agent, "the agent", "`advise`, each second in `top` and reports, and `why` for pods that are gone"),
    ];
    let text = fmt::from_fn(|f| {
        for (state, label, verb) in [
            (Part::There, "Working", " allows"),
            (Part::Unknown, "Not seen", ", if it is there, allows"),
            (Part::Missing, "Missing", " would allow"),
        ] {
            let those = parts.iter().filter(|(part, ..)| *part == state);
            let lines: Vec<_> = those.map(|(_, name, commands)| format!("{name}{verb} {commands}")).collect();
            labelled(f, label, &lines)?;
        }
        paragraph(f, BOLD, "", &format!("Next: {next_step}."))
    });
    text.to_string()
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Fail, Hidden, Note, Pass};
    use super::*;

    #[test]
    fn the_next_step_is_a_repair_or_else_what_adds_the_most() {
        for (crd, operator, agent, expected) in [
            (Fail, Hidden, Hidden, ["Missing the operator would allow", "`kubectl pm why -n shop`"]),
            (Pass, Fail, Pass, ["Missing the operator", "Next: it is so: mend it."]),
            (Pass, Pass, Fail, ["Missing the agent", "Next: it is so: mend it."]),
            (Pass, Pass, Note, ["Missing the agent would allow `advise`", "Next: add the agent"]),
            (Pass, Hidden, Hidden, ["Not seen the operator, if it is there,", "`kubectl pm advise -n shop`"]),
            (Pass, Pass, Pass, ["`backups` the agent allows `advise`", "`kubectl pm advise -n shop`"]),
        ] {
            let checks = [("CRD", crd), ("Operator", operator), ("Metrics", Pass), ("Agent", agent)];
            let checks = checks.map(|(subject, verdict)| (subject, verdict.with("it is so", "mend it")));
            let summary = anstream::adapter::strip_str(&of(&checks, " -n shop")).to_string();
            let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(expected.iter().all(|phrase| words.contains(phrase)), "{summary}");
        }
    }
}
