//! From a source to a printed report and an exit code. `report` and `record --wait` both end here.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use podmonitor_api::duration;
use podmonitor_recording::text::printable;

use crate::cluster::Cluster;
use crate::read::{Recording, parse_time};
use crate::render::{self, Format};
use crate::report::budget::{Budget, Verdict};
use crate::report::comparison::Comparison;
use crate::report::{Report, Span, check_names};
use crate::source::{Lost, Source};
use crate::{Exit, terminal, wording};

/// What is asked of a recording.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct Question {
    /// Only from this time on: 2026-12-25T09:00:00Z, a day, or a time ago such as 6h. UTC by default
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,

    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,

    /// Only this container; may be repeated
    #[arg(short, long = "container", value_name = "NAME", value_delimiter = ',')]
    containers: Vec<String>,

    /// The report's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    #[command(flatten)]
    baseline: Baseline,

    #[command(flatten)]
    budget: Budget,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Comparison")]
struct Baseline {
    /// Compare with a folder, a .tar.gz, a CSV file, pm/NAME, pms/NAME, pvc/NAME or s3://… [default: this recording]
    #[arg(id = "baseline", long, value_name = "SOURCE")]
    source: Option<Source>,

    /// Compare with the samples from this time on
    #[arg(id = "baseline-since", long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,

    /// Compare with the samples before this time
    #[arg(id = "baseline-until", long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(duration::parse(text).ok()?).ok();
    let day = || Offset::UTC.to_timestamp(Date::strptime("%Y-%m-%d", text).ok()?.into()).ok();
    let time = parse_time(text).or_else(|| parse_time(&format!("{text}:00"))).or_else(ago).or_else(day);
    time.ok_or(
        "write a time such as 2026-12-25T09:00:00Z, a day such as 2026-12-25, or a time ago such as 6h",
    )
}

fn span(flags: &str, since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Span> {
    ensure!(
        since.zip(until).is_none_or(|(since, until)| since < until),
        "{flags}since is not before {flags}until; swap them"
    );
    Ok(Span { since, until })
}

impl Question {
    /// Whether it asks for anything but the plain report.
    pub fn is_specific(&self) -> bool {
        self.budget.is_set()
            || self.has_baseline()
            || self.since.or(self.until).is_some()
            || !self.containers.is_empty()
            || self.output != Format::Text
    }

    fn has_baseline(&self) -> bool {
        self.baseline.source.is_some() || self.baseline.since.or(self.baseline.until).is_some()
    }

    fn spans(&self) -> Result<[Span; 2]> {
        Ok([
            span("--", self.since, self.until)?,
            span("--baseline-", self.baseline.since, self.baseline.until)?,
        ])
    }

    /// Does all that can fail before there is a recording, so that a long wait does not end in a typo.
    pub fn prepare<'a>(&'a self, cluster: &'a Cluster, image: Option<&'a str>) -> Result<Inquiry<'a>> {
        let [span, baseline_span] = self.spans()?;
        let load = |source| Recording::load(cluster, source, image);
        let baseline = self.baseline.source.as_ref().map(load).transpose()?;
        Ok(Inquiry { question: self, cluster, image, span, baseline_span, baseline })
    }
}

/// What `record` saw of a Job, and its recording cannot tell.
#[derive(Debug, Default)]
pub struct Witnessed {
    pub failure: Option<String>,
    /// How many pods it had.
    pub pods: usize,
    pub omission: Option<String>,
}

pub struct Inquiry<'a> {
    question: &'a Question,
    cluster: &'a Cluster,
    image: Option<&'a str>,
    span: Span,
    baseline_span: Span,
    baseline: Option<Recording>,
}

impl Inquiry<'_> {
    pub fn answer(&self, source: &Source, witnessed: &Witnessed) -> Result<Exit> {
        let Question { containers, budget, output, .. } = self.question;
        let mut recording = match Recording::load(self.cluster, source, self.image) {
            Err(error) if error.is::<Lost>() && budget.is_set() => {
                terminal::error(&error.context("cannot tell"));
                return Ok(Exit::CannotTell);
            }
            other => other?,
        };
        recording.omissions.extend(witnessed.omission.clone());
        if witnessed.pods > 0 && recording.pods() < witnessed.pods {
            let (all, recorded) = (wording::count(witnessed.pods, "pod"), recording.pods());
            recording.omissions.push(format!("the Job had {all}, and the recording holds {recorded}"));
        }
        check_names(&recording, containers)?;
        let mut report = Report::new(title(source, self.span), &recording, self.span, containers);
        report.findings.splice(..0, witnessed.failure.clone());
        if self.question.has_baseline() {
            let title = title(self.question.baseline.source.as_ref().unwrap_or(source), self.baseline_span);
            let baseline = Report::new(
                title,
                self.baseline.as_ref().unwrap_or(&recording),
                self.baseline_span,
                containers,
            );
            if self.baseline.is_some() {
                report
                    .warnings
                    .extend(baseline.warnings.iter().map(|warning| format!("in the baseline, {warning}")));
            }
            report.comparison = Some(Comparison::new(&report, &baseline));
        }
        report.budget = budget.is_set().then(|| budget.judge(&report, !containers.is_empty()));
        render::print(&report, *output)?;
        for warning in &report.warnings {
            terminal::warn(warning);
        }
        Ok(match report.budget.map(|judgement| judgement.verdict) {
            None | Some(Verdict::Within) => Exit::Success,
            Some(Verdict::Over) => Exit::Failure,
            Some(Verdict::CannotTell) => Exit::CannotTell,
        })
    }
}

fn title(source: &Source, span: Span) -> String {
    let bound = |word, time: Option<_>| {
        time.map(|time| format!(" {word} {}", wording::time(time))).unwrap_or_default()
    };
    printable(&format!("{source}{}{}", bound("since", span.since), bound("until", span.until)))
}
