//! What is installed, which commands that allows, and the one next step.

use std::fmt::{self, Formatter};

use super::check::Check;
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

pub struct Summary {
    metrics: Part,
    operator: Part,
    agent: Part,
    /// The remedy for the first thing that is installed and does not work.
    repair: Option<String>,
    /// What a suggested command needs to look in the same place.
    flags: String,
}

impl Summary {
    pub fn of(checks: &[(&str, Check)], flags: String) -> Self {
        let part = |name: &str| match checks.iter().find(|(subject, _)| *subject == name) {
            Some((_, Check::Pass(_) | Check::Warn(..))) => Part::There,
            Some((_, Check::Note(..) | Check::Fail(..))) => Part::Missing,
            _ => Part::Unknown,
        };
        // Anyone may see that there are no CRDs, and without them neither part can work.
        let [operator, agent] = ["Operator", "Agent"]
            .map(|name| if part("CRD") == Part::Missing { Part::Missing } else { part(name) });
        let repair = checks.iter().find_map(|(subject, check)| match (*subject, check) {
            ("Operator" | "Collector" | "Agent", Check::Fail(what, remedy))
            | ("Agent", Check::Warn(what, remedy)) => Some(format!("{what}: {remedy}")),
            _ => None,
        });
        Self {
            metrics: part("Metrics"),
            operator,
            agent,
            repair: repair.filter(|_| part("CRD") == Part::There),
            flags,
        }
    }

    fn next_step(&self) -> String {
        let flags = &self.flags;
        match (&self.repair, self.operator, self.agent) {
            (Some(repair), ..) => repair.clone(),
            (_, Part::Missing, _) => format!(
                "see what died with `kubectl pm why{flags}`. For more, install the operator and the agent, as the README says"
            ),
            (_, _, Part::Missing) => {
                "add the agent, with `kubectl apply -k deploy/agent` or Helm's `--set agent.enabled=true`"
                    .to_owned()
            }
            _ => format!("see what each workload should ask for, with `kubectl pm advise{flags}`"),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = [
            (Part::There, "the plugin", "`why`, from a pod's status and Events"),
            (self.metrics, "the metrics API", "`record --local`, and `report --from` its folder"),
            (self.operator, "the operator", "`record`, `report`, `export` and `backups`"),
            (self.agent, "the agent", "`advise`, spikes in reports, and `why` for pods that are gone"),
        ];
        for (state, label, verb) in [
            (Part::There, "Working", "allows"),
            (Part::Unknown, "Not seen", "allows"),
            (Part::Missing, "Missing", "would allow"),
        ] {
            let those = parts.iter().filter(|(part, ..)| *part == state);
            let hidden = if state == Part::Unknown { ", if it is there," } else { "" };
            let lines: Vec<_> =
                those.map(|(_, name, commands)| format!("{name}{hidden} {verb} {commands}")).collect();
            labelled(f, label, &lines)?;
        }
        paragraph(f, BOLD, "", &format!("Next: {}.", self.next_step()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_step_is_a_repair_or_else_what_adds_the_most() {
        let (pass, text) = (|| Check::Pass(String::new()), |text: &str| text.to_owned());
        let [fail, note, hidden] = [Check::Fail, Check::Note, Check::Hidden]
            .map(|check| move || check(text("it is so"), text("mend it")));
        for (crd, operator, agent, expected) in [
            (fail(), hidden(), hidden(), ["Missing the operator would allow", "`kubectl pm why -n shop`"]),
            (pass(), fail(), pass(), ["Missing the operator", "Next: it is so: mend it."]),
            (pass(), pass(), fail(), ["Missing the agent", "Next: it is so: mend it."]),
            (pass(), pass(), note(), ["Missing the agent would allow `advise`", "Next: add the agent"]),
            (
                pass(),
                hidden(),
                hidden(),
                ["Not seen the operator, if it is there,", "`kubectl pm advise -n shop`"],
            ),
            (pass(), pass(), pass(), ["`backups` the agent allows `advise`", "`kubectl pm advise -n shop`"]),
        ] {
            let checks = [("CRD", crd), ("Operator", operator), ("Metrics", pass()), ("Agent", agent)];
            let summary =
                anstream::adapter::strip_str(&Summary::of(&checks, text(" -n shop")).to_string()).to_string();
            let words = summary.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(expected.iter().all(|phrase| words.contains(phrase)), "{summary}");
        }
    }
}
