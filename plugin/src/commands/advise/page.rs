//! The answer as an HTML page.

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::sizing::{self, Risk, Sizing};
use podmonitor_analysis::wording::count;

use super::answer::{Answer, HEADINGS};
use crate::render::page::{Header, Row, Table};
use crate::render::phrases;

#[derive(Template)]
#[template(path = "advise.html", whitespace = "minimize")]
struct Page<'a> {
    header: Header,
    answer: &'a Answer,
}

pub fn of(answer: &Answer) -> Result<String> {
    let spans = || answer.rows().filter_map(|(_, row)| row.advice.history.span());
    let span = spans().map(|(from, _)| from).min().zip(spans().map(|(_, to)| to).max());
    let header = Header {
        title: format!("What to ask for {}", answer.context.scope),
        workloads: answer.workloads.iter().map(|workload| answer.name(workload)).collect(),
        images: answer.context.images.clone(),
        // A profile is merged from all nodes, and does not name them.
        nodes: ["all that ran them".to_owned()].into(),
        time: span.map_or("nothing was seen".to_owned(), |(from, to)| phrases::span(from, to)),
    };
    Ok(Page { header, answer }.render()?)
}

impl Page<'_> {
    fn risks(&self) -> Option<String> {
        let all = &self.answer.workloads;
        // A low request has no note: its row shows the rise.
        let at_risk = all.iter().filter(|workload| workload.risk() > Some(Risk::LowRequest)).count();
        let verb = if at_risk == 1 { "is" } else { "are" };
        (at_risk > 0).then(|| {
            format!("{at_risk} of {} {verb} at risk. The notes say why.", count(all.len(), "workload"))
        })
    }

    fn table(&self) -> Table {
        let row = |(workload, row): (&Sizing, &sizing::Row)| Row {
            cells: self.answer.cells((workload, row)).into(),
            class: match row.risk {
                Some(Risk::Leak | Risk::Killed | Risk::NearLimit) => "Over",
                Some(Risk::Throttled) => "CannotTell",
                _ => "",
            },
            anchor: None,
            detail: Some(phrases::basis(&row.advice).join(" ")),
        };
        Table::sortable(&HEADINGS, HEADINGS.len(), self.answer.rows().map(row).collect())
    }
}
