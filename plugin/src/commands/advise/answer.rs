//! All that `advise` has to say, in whichever format. It serializes as the JSON.

use std::collections::BTreeSet;
use std::time::Duration;

use podmonitor_analysis::readings::metric::{Metric, whole};
use podmonitor_analysis::sizing::{Freed, Note, Row, Sizing};
use podmonitor_analysis::wording::{count, duration};
use serde::{Serialize, Serializer};

pub const HEADINGS: [&str; 6] =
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
        let (mut workloads, mut unseen): (Vec<_>, Vec<_>) = all.into_iter().partition(Sizing::has_data);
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
        let notes = [answer.on_lower_limits(), answer.on_unseen()];
        answer.context.notes.splice(..0, notes.into_iter().flatten());
        answer
    }

    fn on_lower_limits(&self) -> Option<String> {
        self.rows().any(|(_, row)| row.advice.lowers_limit()).then(|| Note::LowerLimit.to_string())
    }

    fn on_unseen(&self) -> Option<String> {
        let names: Vec<_> = self.unseen.iter().take(MOST_NAMED).map(|it| self.name(it)).collect();
        let rest = if self.unseen.len() > MOST_NAMED { ", and more that -o json lists" } else { "" };
        (!names.is_empty()).then(|| {
            format!(
                "Nothing was measured of {}: {}{rest}.",
                count(self.unseen.len(), "workload"),
                names.join(", ")
            )
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Sizing, &Row)> {
        self.workloads.iter().flat_map(|workload| workload.containers.iter().map(move |row| (workload, row)))
    }

    pub fn name(&self, Sizing { name, .. }: &Sizing) -> String {
        if self.context.has_all_namespaces { format!("{}/{name}", name.namespace) } else { name.to_string() }
    }

    /// The cells under [`HEADINGS`].
    pub fn cells(&self, (workload, row): (&Sizing, &Row)) -> [String; 6] {
        let (old, new) = (row.current, row.advice.values);
        let mut tags: Vec<_> = row.advice.notes.iter().filter_map(Note::tag).map(str::to_owned).collect();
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
            for (tag, note) in row.advice.notes.iter().filter_map(|note| Some((note.tag()?, note))) {
                let row = if note.is_of_one_row() {
                    format!("{} {}: ", self.name(workload), row.container)
                } else {
                    String::new()
                };
                let entry = (tag, format!("{row}{note}"));
                if legend.iter().filter(|(known, _)| *known == tag).count() < MOST_NAMED
                    && !legend.contains(&entry)
                {
                    let last = legend.iter().rposition(|(known, _)| *known == tag);
                    legend.insert(last.map_or(legend.len(), |last| last + 1), entry);
                }
            }
        }
        legend
    }

    pub fn totals(&self) -> Vec<String> {
        if self.workloads.is_empty() {
            return vec![format!("There is no workload to advise {}.", self.context.scope)];
        }
        let mut totals = vec![
            self.total(self.freed).map_or("No request of a long-running pod changes now.".to_owned(), |it| {
                format!("This {it}.")
            }),
        ];
        let later = self.total(self.freed_later).filter(|_| self.freed_later != self.freed);
        totals.extend(later.map(|it| format!("With the provisional figures, it {it}.")));
        let more = self.freed_with_lower_limits.memory_bytes - self.freed_later.memory_bytes;
        let more = self.total(Freed { cpu_cores: 0.0, memory_bytes: more.max(0.0) });
        totals.extend(more.map(|it| format!("On top of that, --lower-limits {it}.")));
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
        let money = self.context.prices.map(|prices| freed.worth(prices)).map(|worth| {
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
