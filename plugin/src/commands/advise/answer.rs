//! All that `advise` has to say, in whichever format. It serializes as the JSON.

use std::collections::BTreeSet;

use itertools::Itertools;
use podmonitor_analysis::budget::Verdict;
use podmonitor_analysis::readings::{Metric, whole};
use podmonitor_analysis::sizing::{Advice, Freed, Note, Risk, Seen, Sizing};
use podmonitor_analysis::wording::{count, seconds};
use serde::{Serialize, Serializer};

use crate::render::table::{Row, Table};

const HEADINGS: [&str; 6] =
    ["WORKLOAD", "CONTAINER", "CPU REQUEST", "MEMORY REQUEST", "MEMORY LIMIT", "NOTE"];
/// Without prices, waste is ordered as if a core cost as much as 4 GiB, which is how most nodes are built.
const USUAL_PRICES: [f64; 2] = [4.0, 1.0];
/// The first few show what is meant, and the JSON has all.
const MOST_NAMED: usize = 5;

#[derive(Serialize)]
pub struct Answer {
    /// The most at risk first, and then the most wasteful.
    pub workloads: Vec<Sizing>,
    /// Those that nothing was measured of.
    #[serde(rename = "without_data", serialize_with = "names")]
    pub unseen: Vec<Sizing>,
    freed: Freed,
    freed_later: Freed,
    freed_with_lower_limits: Freed,
    /// What `freed` is worth, if there are prices.
    monthly_saving: Option<f64>,
    #[serde(skip)]
    pub context: Context,
}

/// What was asked, and what a reader must know of the whole answer.
pub struct Context {
    /// Such as `in namespace shop`.
    pub scope: String,
    pub has_all_namespaces: bool,
    pub prices: Option<[f64; 2]>,
    pub notes: Vec<String>,
    /// What the workloads run.
    pub images: BTreeSet<String>,
}

fn names<S: Serializer>(workloads: &[Sizing], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(workloads.iter().map(|it| &it.name))
}

impl Answer {
    pub fn new(all: Vec<Sizing>, context: Context) -> Self {
        let (mut workloads, mut unseen): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.containers.iter().any(|row| row.container.history.has_data()));
        // A collector pod comes and goes with its monitor.
        unseen.retain(|it| it.name.object.kind != "PodMonitor");
        let prices = context.prices.unwrap_or(USUAL_PRICES);
        workloads.sort_by(|a, b| {
            let by_waste =
                |freed: fn(&Sizing) -> Freed| freed(b).worth(prices).total_cmp(&freed(a).worth(prices));
            let by_waste = by_waste(|it| it.freed_later).then(by_waste(|it| it.freed_with_lower_limits));
            b.risk().cmp(&a.risk()).then(by_waste).then(a.name.cmp(&b.name))
        });
        let sum = |pick: fn(&Sizing) -> Freed| workloads.iter().map(pick).fold(Freed::default(), Freed::plus);
        let freed = sum(|it| it.freed);
        let mut answer = Self {
            freed,
            freed_later: sum(|it| it.freed_later),
            freed_with_lower_limits: sum(|it| it.freed_with_lower_limits),
            monthly_saving: context.prices.map(|prices| freed.worth(prices)),
            workloads,
            unseen,
            context,
        };
        let on_limits = answer.rows().any(|(_, it)| it.lowers_limit()).then(|| Note::LowerLimit.to_string());
        let notes = [on_limits, answer.on_unseen()];
        answer.context.notes.splice(..0, notes.into_iter().flatten());
        answer
    }

    fn on_unseen(&self) -> Option<String> {
        let names = self.unseen.iter().take(MOST_NAMED).map(|it| self.name(it)).join(", ");
        let rest = if self.unseen.len() > MOST_NAMED { ", and more that -o json lists" } else { "" };
        let workloads = count(self.unseen.len(), "workload");
        (!names.is_empty()).then(|| format!("Nothing was measured of {workloads}: {names}{rest}."))
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Sizing, &Advice)> {
        self.workloads.iter().flat_map(|workload| workload.containers.iter().map(move |row| (workload, row)))
    }

    pub fn name(&self, Sizing { name, .. }: &Sizing) -> String {
        if self.context.has_all_namespaces { format!("{}/{name}", name.namespace) } else { name.to_string() }
    }

    pub fn table(&self) -> Table {
        let rows = self.rows().map(|(workload, advice)| self.row(workload, advice));
        Table::new(&HEADINGS, HEADINGS.len(), rows)
    }

    fn row(&self, workload: &Sizing, Advice { container, values: new, notes, risk, .. }: &Advice) -> Row {
        let mut note = notes.iter().filter_map(Note::tag).dedup().join(", ");
        let Seen { completed_runs: runs, seconds: time, .. } = container.history.seen;
        if note.is_empty() && runs > 0 && container.role.is_none() {
            note = format!("{}, {} each", count(runs, "run"), seconds(time / runs));
        }
        let old = container.present;
        let cpu = change(Metric::Cpu, old.cpu.request, new.cpu.request);
        let memory = change(Metric::Memory, old.memory.request, new.memory.request);
        let limit = change(Metric::Memory, old.memory.limit, new.memory.limit);
        let verdict = match risk {
            Some(Risk::Leak | Risk::Killed | Risk::NearLimit) => Some(Verdict::Over),
            Some(Risk::Throttled) => Some(Verdict::CannotTell),
            Some(Risk::LowRequest) | None => None,
        };
        Row { verdict, ..[self.name(workload), container.name.clone(), cpu, memory, limit, note].into() }
    }

    /// Each tag with what it means. A sentence that holds only for one row names that row.
    pub fn legend(&self) -> Vec<(&'static str, String)> {
        let notes = || self.rows().flat_map(|row| row.1.notes.iter().map(move |note| (row, note)));
        let sentence = |((workload, row), note): ((&Sizing, &Advice), &Note)| {
            let whose =
                note.is_of_one_row().then(|| format!("{} {}: ", self.name(workload), row.container.name));
            format!("{}{note}", whose.unwrap_or_default())
        };
        let of_tag = |tag| {
            let sentences = notes().filter(move |(_, note)| note.tag() == Some(tag)).map(sentence);
            sentences.unique().take(MOST_NAMED).map(move |sentence| (tag, sentence))
        };
        notes().filter_map(|(_, note)| note.tag()).unique().flat_map(of_tag).collect()
    }

    pub fn totals(&self) -> Vec<String> {
        if self.workloads.is_empty() {
            return vec![format!("There is no workload to advise {}.", self.context.scope)];
        }
        let now = self.total(self.freed).map(|it| format!("This {it}."));
        let mut totals = vec![now.unwrap_or("No request of a long-running pod changes now.".to_owned())];
        let later = self.total(self.freed_later).filter(|_| self.freed_later != self.freed);
        totals.extend(later.map(|it| format!("With the provisional figures, it {it}.")));
        let more = self.freed_with_lower_limits.memory_bytes - self.freed_later.memory_bytes;
        let more = self.total(Freed { cpu_cores: 0.0, memory_bytes: more.max(0.0) });
        totals.extend(more.map(|it| format!("On top of that, --lower-limits {it}.")));
        totals
    }

    /// Such as `frees 1.1 cores and 2.3Gi of requests`.
    fn total(&self, freed: Freed) -> Option<String> {
        let part = |verb: &str, sign: f64| {
            let amounts = [cores(freed.cpu_cores * sign), bytes(freed.memory_bytes * sign)];
            let words = amounts.iter().flatten().join(" and ");
            (!words.is_empty()).then(|| format!("{verb} {words}"))
        };
        let parts = [part("frees", 1.0), part("needs another", -1.0)].iter().flatten().join(", and ");
        let money = self.context.prices.map(|prices| freed.worth(prices)).map(|worth| {
            format!(", which {} {:.2} a month", if worth < 0.0 { "costs" } else { "saves" }, worth.abs())
        });
        (!parts.is_empty()).then(|| format!("{parts} in requests{}", money.unwrap_or_default()))
    }
}

fn cores(cores: f64) -> Option<String> {
    let words =
        if cores >= 1.0 { format!("{cores:.1} cores") } else { format!("{:.0}m of CPU", cores * 1000.0) };
    (cores >= 0.0005).then_some(words)
}

fn bytes(bytes: f64) -> Option<String> {
    let gibibytes = bytes / f64::from(1 << 30);
    let words =
        if gibibytes >= 1.0 { format!("{gibibytes:.1}Gi") } else { Metric::Memory.show(whole(bytes)) };
    (bytes >= 1.0).then_some(words)
}

/// Such as `500m → 120m`, or one value if it stays.
fn change(metric: Metric, old: Option<u64>, new: Option<u64>) -> String {
    let show = |value: Option<u64>| match value {
        None => "none".to_owned(),
        Some(bytes) if metric == Metric::Memory && bytes % (1 << 30) == 0 => format!("{}Gi", bytes >> 30),
        Some(value) => metric.show(value),
    };
    if old == new { show(old) } else { format!("{} → {}", show(old), show(new)) }
}
