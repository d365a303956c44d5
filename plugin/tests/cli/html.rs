use std::env;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Fixture, MI};
use crate::kernel_rows::{Second, heap};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>";

/// What the script `probe` sees of the report in headless Chromium.
fn browse(fixture: &Fixture, probe: &str) -> Value {
    let probe = format!("<script>{probe}</script></body>");
    let page =
        fixture.write("report.html", fixture.report(&["-o", "html"]).stdout.replace("</body>", &probe));
    let mut chromium = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,900"]);
    chromium.arg(format!("--user-data-dir={}", fixture.file("profile").display()));
    // Chromium does not start as root with its sandbox on.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&std::fs::metadata(&page).unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.args(["--virtual-time-budget=10000", "--dump-dom", &format!("file://{page}")]);
    let output =
        chromium.output().expect("this test needs Chromium; install it, or set CHROMIUM to its path");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom
        .find('{')
        .zip(dom.rfind('}'))
        .and_then(|(start, end)| serde_json::from_str(dom.get(start..=end)?).ok());
    seen.unwrap_or_else(|| panic!("{dom:.2000}\n{}", String::from_utf8_lossy(&output.stderr)))
}

/// What the page's script is given to draw.
fn charts(fixture: &Fixture) -> Value {
    let page = fixture.report(&["-o", "html"]).stdout;
    let (_, data) = page.split_once(r#"id="charts">"#).unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

fn list(array: &Value) -> Vec<Value> {
    array.as_array().unwrap().clone()
}

#[test]
fn the_page_draws_hovers_and_zooms_offline_and_keeps_text_as_text() {
    // The first sample after the kill is nearer to it than the last before it.
    let memory = |index| match index {
        ..140 => 200,
        140..160 => 250,
        _ => 60,
    };
    let fixture =
        Fixture::new().samples("app", (0..100).chain(140..159).chain(161..200), |it| (50.0, memory(it) * MI));
    let fixture = fixture.limits(0, "1", "256Mi").gap(99, 140, "CollectorDown").end(160, 137, "OOMKilled");
    let fixture =
        fixture.restart(160, 1).end(190, 1, HOSTILE).samples(&format!("z{HOSTILE}"), 0..5, |_| (1.0, MI));
    let seen = browse(&fixture, include_str!("probe.js"));
    for (key, value) in [("charts", 4), ("breaks", 3), ("images", 0), ("requests", 0)] {
        assert_eq!(seen[key], value, "{key}: {seen:#}");
    }
    let phrases = [
        ("legend", "Memory200Mi"),
        ("legend", "limit256Mi"),
        ("inGap", "Gap: the collector was down"),
        ("atKill", "OOM killed (exit code 137, 40m after its start); its last sample was 250Mi"),
        ("legendAtKill", "Memory250Mi"),
        ("atKill", "1 restart"),
        ("text", "&lt;/script&gt;&lt;img src=x"),
    ];
    for (key, phrase) in phrases {
        assert!(seen[key].as_str().unwrap().contains(phrase), "{key}: {seen:#}");
    }
    assert_eq!((&seen["painted"], &seen["reset"]), (&json!(true), &seen["whole"]));
    // The drag was across the gap in the memory chart, and the CPU chart follows.
    assert!((600..630).contains(&seen["zoomed"].as_i64().unwrap()), "{seen:#}");
}

#[test]
fn thinning_keeps_every_peak() {
    let is_peak = |index| index % 1000 == 617;
    let fixture = Fixture::new()
        .samples("app", 0..100_000, |index| if is_peak(index) { (900.0, MI) } else { (5.0, MI) });
    let points = &list(&charts(&fixture)[0]["cpu"]["points"]);
    assert_eq!(points.iter().filter(|point| point[1] == 900.0).count(), 100);
    assert!(points.len() < 20_000, "{} points", points.len());
}

#[test]
fn on_a_full_page_no_line_crosses_a_gap_and_no_mark_is_dropped() {
    // The first fits, and the second has more marks than the whole page has room for.
    for kills in [19, 4000] {
        let mut fixture = Fixture::new().pod("a");
        for run in 0..=kills {
            let start = i64::from(run) * 10;
            fixture = fixture.restart(start, run).samples("app", start..start + 4, |_| (1.0, MI));
            if run < kills {
                fixture = fixture.end_of_run(run, start..start + 4, 137, "OOMKilled");
                fixture = fixture.gap(start + 3, start + 10, "NoSample");
            }
        }
        let calm = |fixture: Fixture, number| {
            fixture.pod(&format!("b-{number}")).samples("app", 0..9, |_| (1.0, MI))
        };
        let chart = charts(&(1..100).fold(fixture, calm))[0].take();

        let markers = list(&chart["markers"]);
        let counts = markers.iter().filter(|it| it["kind"] == "oom").map(|it| it["count"].as_u64().unwrap());
        assert_eq!((counts.clone().sum::<u64>(), counts.count() < 4000), (kills.into(), true));
        let gaps = |gap: &Value| gap[2].as_str().unwrap().split(' ').next().unwrap().parse().unwrap_or(1);
        assert_eq!(list(&chart["gaps"]).iter().map(gaps).sum::<u32>(), kills);
        for pair in
            list(&chart["memory"]["points"]).windows(2).filter(|pair| pair.iter().all(|it| !it[1].is_null()))
        {
            // A run's four samples span 45 s, and a gap is longer.
            assert!(pair[1][0].as_f64().unwrap() - pair[0][0].as_f64().unwrap() <= 45.0, "{pair:?}");
        }
    }
}

#[test]
fn the_page_stacks_the_parts_of_memory_and_shades_throttled_time() {
    let usage =
        |second| Second { files: 30, cache: 30, throttled: if second > 200 { 6 } else { 0 }, ..heap(30) };
    let fixture = Fixture::new().limits(0, "1", "128Mi").running(0..30, usage);
    let seen = browse(&fixture, include_str!("probe-kernel.js"));
    assert_eq!(seen["stack"], json!(["heap", "files", "cache", null]), "{seen:#}");
    assert_eq!(seen["shaded"], json!([false, true]));
    assert_eq!(seen["tip"], "It was throttled in 6 of 10 CPU periods (60%)");
    assert!(
        seen["legend"].as_str().unwrap().ends_with("heap30Mifiles in memory30Mipage cache30Mi"),
        "{seen:#}"
    );
}
