//! `top`: what is happening right now.
//!
//! The [`feed`] follows the pods, their nodes' agents and the metrics API, and keeps the [`model`]. The [`view`] is what
//! the user has chosen, by its keys. [`screen`] and [`detail`] draw both, with the [`cells`] that [`once`] prints too.

mod cells;
mod detail;
mod feed;
mod model;
mod once;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use tokio::time::{Instant, sleep_until};

use self::feed::Feed;
use self::model::Extent;
use self::view::{Action, View};
use super::{advise, why};
use crate::args::subject::{self, Scope};
use crate::cluster::{Cluster, Interrupted};
use crate::terminal;

/// The frames of many nodes come at many moments of a second.
const SHORTEST_REDRAW: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A pod, a workload such as deployment/NAME, or node/NAME [default: the namespace]
    #[arg(value_name = "POD|KIND/NAME", value_parser = Scope::parse)]
    scope: Option<Scope>,

    /// In every namespace
    #[arg(short = 'A', long, conflicts_with = "scope")]
    all_namespaces: bool,

    /// Only the pods that have these labels
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = subject::selector)]
    selector: Option<LabelSelector>,

    /// Print one table, as when the output is no terminal
    #[arg(long)]
    once: bool,

    /// Print once, in this format
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<once::Format>,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let is_of_node = options.scope.as_ref().and_then(Scope::node).is_some();
    let is_of_all = options.all_namespaces || (is_of_node && cluster.named_namespace().is_none());
    let extent = Extent {
        namespace: (!is_of_all).then(|| cluster.namespace()).transpose()?,
        scope: options.scope.clone(),
        labels: Selector::try_from(options.selector.clone().unwrap_or_default())?.to_string(),
    };
    let mut feed = cluster.wait(Feed::start(cluster.client()?, extent))??;
    if options.once || options.output.is_some() || !io::stdout().is_terminal() {
        cluster.wait(feed.complete())?;
        return once::print(&feed.model, options.output.unwrap_or_default());
    }
    let mut view = View::new(std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()));
    loop {
        // As in k9s, another command's answer has the plain terminal, where it can be scrolled and copied.
        let answered = match cluster.wait(show(&mut feed, &mut view)) {
            Ok(Ok(Action::Why(key))) => {
                why::run(&cluster.in_namespace(&key.namespace), &why::Options::of(key.pod))
            }
            Ok(Ok(Action::Advise(namespace, workload))) => advise::run(
                &cluster.in_namespace(&namespace),
                &advise::Options::of(workload, advise::AdviceFlags::default()),
            )
            .map(drop),
            Ok(Ok(Action::Quit)) | Err(_) => return Ok(()),
            Ok(Err(error)) => return Err(error),
        };
        match answered {
            Err(error) if error.is::<Interrupted>() => return Ok(()),
            Err(error) => terminal::error(&error),
            Ok(()) => {}
        }
        terminal::say("Press Enter to go back.");
        if cluster.wait(terminal::read_line()).is_err() {
            return Ok(());
        }
    }
}

/// Gives the terminal back however the view ends. A panic does that too, by ratatui's hook.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        // A terminal that is gone needs nothing.
        let _ = (ratatui::try_restore(), crossterm::execute!(io::stdout(), crossterm::cursor::Show));
    }
}

async fn show(feed: &mut Feed, view: &mut View) -> Result<Action> {
    let _restore = Restore;
    let mut terminal = ratatui::try_init().context("cannot take over the terminal; use --once")?;
    let mut events = EventStream::new();
    loop {
        let lines = view.arrange(feed.model.lines(view.paused_at.is_some()));
        terminal.draw(|frame| screen::draw(frame, view, &feed.model, &lines, Timestamp::now()))?;
        let (earliest, mut has_news) = (Instant::now() + SHORTEST_REDRAW, false);
        loop {
            tokio::select! {
                event = events.next() => {
                    let Some(event) = event else { return Ok(Action::Quit) };
                    if let Event::Key(key) = event? && key.kind != KeyEventKind::Release {
                        if let Some(action) = view.press(key, &lines, Timestamp::now()) {
                            return Ok(action);
                        }
                        feed.want(view.paused_at, view.opened.clone());
                    }
                    break;
                }
                () = feed.next() => has_news = true,
                () = sleep_until(earliest), if has_news => break,
            }
        }
    }
}
