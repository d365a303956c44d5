//! All that `advise` has to say, in whichever format. It serializes as the JSON.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::metric::{Metric, whole};
use podmonitor_analysis::sizing::{Freed, Note, Row, Sizing};
use podmonitor_analysis::wording::{count, duration};
use serde::Serialize;

use super::list::Scope;

pub const HEADINGS: [&str; 6] =
    ["WORKLOAD", "CONTAINER", "CPU REQUEST", "MEMORY REQUEST", "MEMORY LIMIT", "NOTE"];
/// Without prices, waste is ordered as if a core cost as much as 4 GiB, which is how most nodes are built.
const USUAL_PRICES: [f64; 2] = [4.0, 1.0];

#[derive(Serialize)]
pub struct Answer {
    /// The most at risk first, and then the most wasteful.
    pub workloads: Vec<Sizing>,
    freed: Freed,
    freed_later: Freed,
    /// What `freed` is worth, if there are prices.
    monthly_saving: Option<f64>,
    /// Such as `in namespace shop`.
    #[serde(skip)]
    pub scope: String,
    #[serde(skip)]
    has_all_namespaces: bool,
    #[serde(skip)]
    pub prices: Option<[f64; 2]>,
    #[serde(skip)]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub basis: Basis,
}

/// What the advised workloads run, and from when to when they were seen.
#[derive(Default)]
pub struct Basis {
    pub images: BTreeSet<String>,
    pub span: Option<(Timestamp, Timestamp)>,
}

impl Answer {
    pub fn new(
        mut workloads: Vec<Sizing>,
        scope: &Scope<'_>,
        prices: Option<[f64; 2]>,
        notes: Vec<String>,
        basis: Basis,
    ) -> Self {
        let waste = |it: &Sizing| it.freed_later.worth(prices.unwrap_or(USUAL_PRICES));
        workloads
            .sort_by(|a, b| Reverse(a.risk()).cmp(&Reverse(b.risk())).then(waste(b).total_cmp(&waste(a))));
        let sum = |pick: fn(&Sizing) -> Freed| workloads.iter().map(pick).fold(Freed::default(), Freed::plus);
        let (freed, freed_later, has_all_namespaces) =
            (sum(|it| it.freed), sum(|it| it.freed_later), scope.namespace.is_none());
        let monthly_saving = prices.map(|prices| freed.worth(prices));
        Self {
            workloads,
            freed,
            freed_later,
            monthly_saving,
            scope: scope.to_string(),
            has_all_namespaces,
            prices,
            notes,
            basis,
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Sizing, &Row)> {
        self.workloads.iter().flat_map(|workload| workload.containers.iter().map(move |row| (workload, row)))
    }

    pub fn name(&self, Sizing { name, .. }: &Sizing) -> String {
        if self.has_all_namespaces { format!("{}/{name}", name.namespace) } else { name.to_string() }
    }

    /// The cells under [`HEADINGS`].
    pub fn cells(&self, (workload, row): (&Sizing, &Row)) -> [String; 6] {
        let (old, new) = (row.current, row.advised);
        let mut tags: Vec<_> = row.notes.iter().map(|note| note.tag().to_owned()).collect();
        tags.dedup();
        if tags.is_empty() && row.runs > 0 && row.role.is_none() {
            tags.push(format!(
                "{}, {} each",
                count(row.runs, "run"),
                duration(Duration::from_secs(row.seconds_seen / row.runs))
            ));
        }
        [
            self.name(workload),
            row.container.clone(),
            change(Metric::Cpu, old.requests.get(Metric::Cpu), new.requests.get(Metric::Cpu)),
            change(Metric::Memory, old.requests.get(Metric::Memory), new.requests.get(Metric::Memory)),
            change(Metric::Memory, old.limits.get(Metric::Memory), new.limits.get(Metric::Memory)),
            tags.join(", "),
        ]
    }

    /// Each tag with what it means. A sentence that holds only for one row names that row.
    pub fn legend(&self) -> Vec<(&'static str, String)> {
        let mut legend = Vec::new();
        for (workload, row) in self.rows() {
            for note in &row.notes {
                let sentence = match note {
                    Note::NoFigure(_) | Note::LimitKept(_) => {
                        format!("{} {}: {}", self.name(workload), row.container, note.sentence())
                    }
                    _ => note.sentence(),
                };
                // The first few show what the tag means, and the JSON has all.
                let same = legend.iter().filter(|(tag, _)| *tag == note.tag());
                if same.clone().count() < 5 && same.clone().all(|(_, known)| *known != sentence) {
                    let index = legend
                        .iter()
                        .rposition(|(tag, _)| *tag == note.tag())
                        .map_or(legend.len(), |last| last + 1);
                    legend.insert(index, (note.tag(), sentence));
                }
            }
        }
        legend
    }

    pub fn totals(&self) -> Vec<String> {
        if self.workloads.is_empty() {
            return vec![format!("There is no workload to advise {}.", self.scope)];
        }
        let mut totals = vec![
            self.total(self.freed).map_or("No request of a long-running pod changes now.".to_owned(), |it| {
                format!("This {it}.")
            }),
        ];
        let later = self.total(self.freed_later).filter(|_| self.freed_later != self.freed);
        totals.extend(later.map(|it| format!("With the provisional figures, it {it}.")));
        totals
    }

    /// Such as `frees 1.1 cores and 2.3Gi of requests`.
    fn total(&self, freed: Freed) -> Option<String> {
        let cores = |it: f64| {
            if it >= 1.0 { format!("{it:.1} cores") } else { format!("{:.0}m of CPU", it * 1000.0) }
        };
        let bytes = |it: f64| {
            if it >= f64::from(1 << 30) {
                format!("{:.1}Gi", it / f64::from(1 << 30))
            } else {
                Metric::Memory.show(whole(it))
            }
        };
        let amounts = [
            (freed.cpu_cores, 0.0005, cores(freed.cpu_cores.abs())),
            (freed.memory_bytes, 1.0, bytes(freed.memory_bytes.abs())),
        ];
        let part = |verb: &str, sign: f64| {
            let words: Vec<_> = amounts
                .iter()
                .filter(|(amount, least, _)| amount * sign >= *least)
                .map(|it| &*it.2)
                .collect();
            (!words.is_empty()).then(|| format!("{verb} {}", words.join(" and ")))
        };
        let parts: Vec<_> = [part("frees", 1.0), part("needs another", -1.0)].into_iter().flatten().collect();
        let money = self.prices.map(|prices| freed.worth(prices)).map(|worth| {
            format!(", which {} {:.2} a month", if worth < 0.0 { "costs" } else { "saves" }, worth.abs())
        });
        (!parts.is_empty())
            .then(|| format!("{} in requests{}", parts.join(", and "), money.unwrap_or_default()))
    }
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
