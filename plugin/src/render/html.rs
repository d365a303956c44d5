//! The report as one HTML file that needs no network. The template escapes all text from the recording.

use std::collections::BTreeSet;

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::Report;

use crate::render::chart::{Charts, PageShare};
use crate::render::{kernel, phrases};

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report<'a>,
    title: String,
    /// Of each container's gaps, and of its ends.
    most_listed: usize,
    /// As JSON.
    charts: String,
    scripts: [&'static str; 2],
    styles: [&'static str; 2],
    chart_licence: &'static str,
}

pub fn page(report: &Report<'_>) -> Result<String> {
    let share = PageShare::new(&report.containers);
    let charts: Vec<_> = report.containers.iter().map(|container| Charts::new(container, share)).collect();
    let pods: BTreeSet<_> = report.containers.iter().map(|c| (&c.key.namespace, &c.key.pod)).collect();
    let title = match Vec::from_iter(pods)[..] {
        [(namespace, pod)] => format!("{namespace}/{pod}"),
        _ => report.source.clone(),
    };
    let page = Page {
        report,
        title,
        most_listed: share.marks.max(5),
        // In JSON a `<` can only be in a string, where it could otherwise end the script element.
        charts: serde_json::to_string(&charts)?.replace('<', "\\u003c"),
        scripts: [
            include_str!("../../assets/uplot/uPlot.iife.min.js"),
            include_str!("../../assets/report.js"),
        ],
        styles: [include_str!("../../assets/uplot/uPlot.min.css"), include_str!("../../assets/report.css")],
        chart_licence: include_str!("../../assets/uplot/LICENSE"),
    };
    Ok(page.render()?)
}
