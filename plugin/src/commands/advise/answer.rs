//! All that `advise` has to say, in whichever format. It serializes as the JSON.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use itertools::Itertools;
use podmonitor_analysis::readings::{Metric, whole};
use podmonitor_analysis::sizing::{Advice, Freed, Note, Sizing};
use podmonitor_analysis::wording::count;
use serde::{Serialize, Serializer};

use super::options::Order;

/// Without prices, waste is ordered as if a core cost as much as 4 GiB, which is how most nodes are built.
const USUAL_PRICES: [f64; 2] = [4.0, 1.0];
/// The first few show what is meant, and the JSON has all.
const MOST_NAMED: usize = 5;

#[derive(Serialize)]
pub struct Answer {
    pub workloads: Vec<Sizing>,
    /// Those that nothing was measured of.
    #[serde(rename = "without_data", serialize_with = "names")]
    pub unseen: Vec<Sizing>,
    pub freed: Freed,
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
    /// One workload was asked for, so its figures are shown with their evidence.
    pub is_named: bool,
    pub prices: Option<[f64; 2]>,
    pub notes: Vec<String>,
    /// What the workloads run.
    pub images: BTreeSet<String>,
}

fn names<S: Serializer>(workloads: &[Sizing], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(workloads.iter().map(|it| &it.name))
}

impl Answer {
    pub fn new(all: Vec<Sizing>, context: Context, order: Order) -> Self {
        let (mut workloads, mut unseen): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.containers.iter().any(|row| row.container.history.has_data()));
        // A collector pod comes and goes with its monitor.
        unseen.retain(|it| it.name.object.kind != "PodMonitor");
        let prices = match order {
            Order::Risk | Order::Freed => context.prices.unwrap_or(USUAL_PRICES),
            Order::Cpu => [1.0, 0.0],
            Order::Memory => [0.0, 1.0],
            Order::Name => [0.0; 2],
        };
        workloads.sort_by(|a, b| {
            let risk = |it: &Sizing| it.risk().filter(|_| order == Order::Risk);
            let worth = |it: &Sizing| {
                [it.freed, it.freed_later, it.freed_with_lower_limits].map(|it| it.worth(prices))
            };
            let by_worth = worth(b).partial_cmp(&worth(a)).unwrap_or(Ordering::Equal);
            risk(b).cmp(&risk(a)).then(by_worth).then(a.name.cmp(&b.name))
        });
        let sum = |pick: fn(&Sizing) -> Freed| workloads.iter().map(pick).sum::<Freed>();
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
        let (risks, savings): (Vec<_>, Vec<_>) = self.workloads.iter().partition(|it| it.risk().is_some());
        let total = |all: &[&Sizing]| self.total(all.iter().map(|it| it.freed).sum());
        let now = self.total(self.freed).map(|it| format!("This {it}."));
        let mut totals = vec![now.unwrap_or("No request of a long-running pod changes now.".to_owned())];
        if let Some((of_risks, of_savings)) = total(&risks).zip(total(&savings)) {
            totals.push(format!("Mending the risks {of_risks}. The rest {of_savings}."));
        }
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
