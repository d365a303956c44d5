//! The screens of a simulated namespace. `tests/agent/top.rs` has a real terminal.

use crossterm::event::KeyCode;
use jiff::Timestamp;
use podmonitor_analysis::live::{Detail, Step, Trouble};
use podmonitor_analysis::{Point, Source};
use podmonitor_client::live::{self, Frame};
use podmonitor_client::pod::Pod;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::{Bytes, Nanocores, ObjectName};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;
use serde_json::json;

use super::model::{Extent, Model};
use super::screen;
use super::view::View;
use crate::live::Lack;

/// 2026-12-25T09:00:00Z
const NOW: Timestamp = Timestamp::constant(1_798_189_200, 0);

fn pod(name: &str, node: &str) -> Pod {
    let resources = json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "500m", "memory": "256Mi"}});
    let spec = json!({"nodeName": node, "containers": [{"name": "app", "resources": resources}]});
    serde_json::from_value(json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})).unwrap()
}

fn model() -> Model {
    let mut model = Model::new(Extent { namespace: Some("shop".to_owned()), ..Extent::default() });
    let mut frame = Frame::default();
    for (name, millicores, growth) in
        [("catalog-7d9c5b6f4-x2k8p", 40, 0), ("checkout-5c6d7f8b9-bbbbb", 500, 0), ("search-0", 90, 700)]
    {
        let reading = |second: i64| {
            KernelReading::new(NOW.as_millisecond() + second * 1000, None)
                .with(Field::Window, 1000)
                .with(Field::Cpu, if second > -12 { millicores * 1_000_000 } else { 30_000_000 })
                .with(Field::Periods, 10)
                .with(Field::ThrottledPeriods, millicores / 60)
                .with(Field::Anon, (30_000 + growth * (second + 240).unsigned_abs()) << 10)
                .with(Field::Shmem, 0)
                .with(Field::Cache, 50 << 20)
        };
        let (pod, readings) = (pod(name, "worker-1"), (-240..=0).map(reading).collect::<Vec<_>>());
        let mut row = live::row(&pod, "app", ObjectName::default());
        if growth > 0 {
            row.troubles.push(Trouble::Leak { seconds_left: 90 });
            let (processes, deaths) = (
                vec![(7, "python3".to_owned(), Bytes(180 << 20))],
                vec![(250, "OOMKilled, exit code 137".to_owned())],
            );
            frame.detail =
                Some(Detail { steps: Step::all(&readings, NOW.as_millisecond()), processes, deaths });
        }
        row.measure(&readings[181..], NOW.as_millisecond());
        frame.rows.push(row);
        model.update(&pod, false, NOW);
    }
    let far = pod("far\u{1b}[2J", "worker-2");
    model.update(&far, false, NOW);
    model.samples =
        Some(Ok([(far.key("app"), Point::new(NOW, Nanocores(5_000_000), Bytes(9 << 20), None))].into()));
    let silent = Lack::Silent("nothing came in 5s".to_owned());
    model.nodes =
        [("worker-1".to_owned(), Some(Ok(frame))), ("worker-2".to_owned(), Some(Err(silent)))].into();
    model
}

fn screen_after(keys: &str, view: &mut View, width: u16, height: u16) -> TestBackend {
    let (model, mut terminal) = (model(), Terminal::new(TestBackend::new(width, height)).unwrap());
    for key in keys.chars().map(|it| if it == '\n' { KeyCode::Enter } else { KeyCode::Char(it) }) {
        view.press(key.into(), &view.arrange(model.lines(view.paused_at.is_some())), NOW);
    }
    let lines = view.arrange(model.lines(view.paused_at.is_some()));
    terminal.draw(|frame| screen::draw(frame, view, &model, &lines, NOW)).unwrap();
    terminal.backend().clone()
}

#[test]
fn each_screen_is_as_its_snapshot() {
    let screens = [("", 80, 24), ("", 140, 8), ("\n", 80, 24), ("[/che\n", 80, 8), ("?", 80, 24)];
    let drawn = screens
        .map(|(keys, width, height)| screen_after(keys, &mut View::new(true), width, height).to_string());
    let drawn = drawn.join("\n");
    assert!(drawn.lines().eq(include_str!("screens.txt").lines()), "screens.txt should be:\n{drawn}");
}

#[test]
fn any_size_can_be_drawn_and_without_colour_there_is_none() {
    for (keys, width, height) in itertools::iproduct!(["G", "\n", "?"], [0, 1, 20, 60, 200], [0, 1, 3, 9, 50])
    {
        let screen = screen_after(keys, &mut View::new(false), width, height);
        assert!(
            screen.buffer().content.iter().all(|cell| cell.fg == Color::Reset && cell.bg == Color::Reset)
        );
    }
}

#[test]
fn the_choice_follows_its_container_and_a_step_stays_within_the_last_15_minutes() {
    let mut view = View::default();
    screen_after(&format!("Nj{}", "[".repeat(40)), &mut view, 80, 24);
    assert_eq!(view.chosen.as_ref().unwrap().pod, "checkout-5c6d7f8b9-bbbbb");
    assert_eq!(NOW.as_second() - view.paused_at.unwrap().as_second(), 900);
    screen_after(&"]".repeat(30), &mut view, 80, 24);
    assert_eq!(view.paused_at, None);
}

#[test]
fn past_fifty_nodes_the_smallest_have_the_metrics_apis_figures() {
    let mut model = model();
    (0..60).for_each(|number| {
        model.update(&pod(&format!("web-{number}"), &format!("other-{number}")), false, NOW);
    });
    let wanted = model.wanted_nodes(NOW);
    assert_eq!((wanted.len(), &*wanted[0]), (50, "worker-1"));
    assert!(model.needs_samples() && model.notes().join(" ").contains("On 12 more nodes"));
    assert_eq!(model.lines(false).iter().filter(|it| it.source == Some(Source::Metrics)).count(), 1);
}
