//! The answer as an HTML page.

use askama::Template;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::wording::count;

use super::answer::Answer;
use super::{evidence, table};
use crate::render::page::Header;
use crate::render::phrases;
use crate::render::table::Table;

#[derive(Template)]
#[template(path = "advise.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    answer: &'a Answer,
}

pub fn of(answer: &Answer) -> impl Template {
    let spans = || answer.rows().filter_map(|(_, row)| row.container.history.seen.span);
    let span = spans().map(|(from, _)| from).min().zip(spans().map(|(_, to)| to).max());
    let header = Header {
        title: format!("What to ask for {}", answer.context.scope),
        workloads: answer.workloads.iter().map(|workload| answer.name(workload)).collect(),
        images: answer.context.images.clone(),
        // A profile is merged from all nodes, and does not name them.
        nodes: ["all that ran them".to_owned()].into(),
        time: span.map_or("nothing was seen".to_owned(), |(from, to)| phrases::span(from, to)),
    };
    Page { header, answer }
}

impl Page<'_> {
    fn risks(&self) -> Option<String> {
        let all = &self.answer.workloads;
        let at_risk = all.iter().filter(|workload| workload.risk().is_some()).count();
        let verb = if at_risk == 1 { "is" } else { "are" };
        (at_risk > 0).then(|| {
            format!("{at_risk} of {} {verb} at risk. The notes say why.", count(all.len(), "workload"))
        })
    }

    fn table(&self) -> Table {
        let mut table = table::of(self.answer).sortable();
        for (row, (_, advice)) in table.rows.iter_mut().zip(self.answer.rows()) {
            row.detail = Some(phrases::basis(advice).join(" "));
        }
        table
    }
}
