//! The HTML pages. `advise` has its layout and its table from the same files as these.

use serde_json::{Value, json};

use crate::browser::browse;
use crate::fixture::{Fixture, MI, run};
use crate::kernel_rows::{Second, heap};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>";

fn page(fixture: &Fixture) -> String {
    fixture.report(&["-o", "html"]).stdout
}

fn incident_page() -> String {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../api/tests/format-1/podincident.yaml");
    run(&["why", "--from", sample, "-o", "html"]).stdout
}

/// What each chart shows. Memory comes before CPU.
fn charts(fixture: &Fixture) -> Vec<Value> {
    let parse = |rest: &str| serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    page(fixture).split(r#"<script type="application/json">"#).skip(1).map(parse).collect()
}

fn list(array: &Value) -> Vec<Value> {
    array.as_array().unwrap().clone()
}

#[track_caller]
fn assert_phrases(seen: &Value, phrases: &[(&str, &str)]) {
    for (key, phrase) in phrases {
        assert!(seen[key].as_str().unwrap().contains(phrase), "{key}: {seen:#}");
    }
}

/// A gap of ten minutes, and a kill. The first sample after the kill is nearer to it than the last before it.
fn troubled() -> Fixture {
    let memory = |index| match index {
        ..140 => 200,
        140..160 => 250,
        _ => 60,
    };
    let fixture =
        Fixture::new().samples("app", (0..100).chain(140..159).chain(161..200), |it| (50.0, memory(it) * MI));
    let fixture = fixture.limits(0, "1", "256Mi").gap(99, 140, "CollectorDown").end(160, 137, "OOMKilled");
    fixture.restart(160, 1).end(190, 1, HOSTILE).samples(&format!("z{HOSTILE}"), 0..5, |_| (1.0, MI))
}

/// 100 workloads of two containers, in which memory rises with the number. Those from 60 on were killed three times.
fn crowded() -> Fixture {
    (0..100).fold(Fixture::new(), |fixture, number| {
        let name = format!("service-with-a-rather-long-name-{number:03}");
        let fixture = fixture.pod(&name).pod_of(0, &format!("Deployment/{name}")).limits(0, "1", "2Gi");
        let fixture =
            fixture
                .samples("app", 0..30, |_| (5.0, (number + 1) * 15 * MI))
                .samples("proxy", 0..30, |_| (1.0, MI));
        let kill =
            |fixture: Fixture, run: u32| fixture.end_of_run(run, 0..i64::from(run) * 9 + 9, 137, "OOMKilled");
        (0..3).filter(|_| number >= 60).fold(fixture, kill)
    })
}

#[test]
fn a_chart_tells_its_values_gaps_and_kills_offline_and_keeps_text_as_text() {
    let seen = browse(
        &page(&troubled()),
        r#"const [memory] = all(".chart"), { gaps: [gap], markers: [kill] } = data(memory);
        const at = (time) => pointer(memory, "pointermove", time);
        memory.scrollIntoView();
        return {
            charts: all(".chart").length, images: all("img").length, text: one("main").innerText,
            requests: frame.contentWindow.performance.getEntriesByType("resource").length,
            stretches: memory.querySelector("path.line-0").getAttribute("d").split("M").length - 1,
            before: at(gap.from - 300), inGap: at(gap.from + 5), atKill: at(kill.time), label: one(".gap").innerText,
            covers: box(memory.querySelector("output")).top < box(memory.querySelector(".plot")).bottom,
        };"#,
    );
    let counts = ["charts", "stretches", "images", "requests", "covers"].map(|key| &seen[key]);
    assert_eq!(json!(counts), json!([4, 4, 0, 0, false]), "{seen:#}");
    assert_eq!(seen["inGap"], "Gap: the collector was down, from 2026-12-25 09:24:45 to 2026-12-25 09:35:00");
    assert_phrases(
        &seen,
        &[
            ("label", "gap 10m15s"),
            ("before", "memory 200Mi · limit 256Mi"),
            ("atKill", "OOM killed (exit code 137, 40m after its start); its last sample was 250Mi"),
            ("atKill", "1 restart"),
            ("text", "&lt;/script&gt;&lt;img src=x"),
        ],
    );
}

#[test]
fn a_mouse_a_finger_the_keys_and_the_buttons_each_zoom() {
    for page in [page(&troubled()), incident_page()] {
        let seen = browse(
            &page,
            r#"const [memory, cpu] = all(".chart"), [start, end] = timeline(memory), whole = shownSeconds(cpu);
            const button = (index) => memory.querySelectorAll("button")[index].click();
            const share = () => Math.round(10 * shownSeconds(cpu) / whole);
            const after = (action) => (button(2), action(), share());
            cpu.scrollIntoView();
            const shares = [
                ...["mouse", "touch"].map((kind) => after(() => drag(memory, start + whole * 0.2, start + whole * 0.5, kind))),
                after(() => press(memory, "+")), after(() => button(0)),
                after(() => (button(0), press(memory, "-"))), after(() => (button(0), press(memory, "0"))),
            ];
            const walk = Array.from({ length: 40 }, () => press(memory, "ArrowRight")).join();
            return { shares, walk, hint: memory.querySelector("figcaption").innerText };"#,
        );
        assert_eq!(seen["shares"], json!([3, 3, 5, 5, 10, 10]), "{seen:#}");
        assert!(
            ["OOM killed", "ran out of memory"].iter().any(|it| seen["walk"].as_str().unwrap().contains(it))
        );
        assert_phrases(&seen, &[("walk", "memory "), ("hint", "Drag to zoom"), ("hint", "Reset")]);
    }
}

#[test]
fn on_a_crowded_page_failures_come_first_and_link_to_their_charts_and_tables_sort() {
    let seen = browse(
        &crowded().report(&["-o", "html", "--max-memory", "1400Mi", "--no-oom"]).stdout,
        r##"const target = (link) => one(link.getAttribute("href")).querySelector("h2").textContent;
        const seen = {
            verdict: one("main").firstElementChild.innerText, check: one("#verdict li").innerText,
            overviewFits: box(one("#overview")).top < 1100, more: one(".more summary").innerText,
            banner: one(".notice p").innerText.split(" ")[0], bannerLink: target(one(".notice a")),
            row: one("#pods tbody a").textContent, rowLink: target(one("#pods tbody a")),
        };
        const heading = all("#overview th button").find((it) => it.textContent === "memory max");
        seen.sorted = [0, 1].map(() => (heading.click(), one("#overview tbody tr").cells[3].textContent));
        const [first, last] = [all(".chart")[0], all(".chart").at(-1)];
        first.scrollIntoView();
        press(first, "+");
        seen.redrawn = all(".chart").filter((chart) => shownSeconds(chart) === shownSeconds(first)).length;
        frame.contentWindow.dispatchEvent(new Event("beforeprint"));
        seen.follows = shownSeconds(last) === shownSeconds(first);
        return seen;"##,
    );
    let name = |key: &str| seen[key].as_str().unwrap();
    assert_phrases(
        &seen,
        &[
            ("verdict", "Budget: over"),
            ("check", "over"),
            ("more", "37 more findings"),
            ("bannerLink", name("banner")),
            ("row", "-060"),
            ("rowLink", name("row")),
        ],
    );
    assert_eq!(
        json!([seen["sorted"], seen["overviewFits"], seen["follows"]]),
        json!([["1500Mi", "1Mi"], true, true])
    );
    assert!((2..10).contains(&seen["redrawn"].as_u64().unwrap()), "{seen:#}");
}

#[test]
fn every_page_fits_a_phone_follows_the_colour_scheme_and_is_whole_without_scripts() {
    for page in [page(&troubled()), page(&crowded()), incident_page()] {
        let seen = browse(
            &page,
            r#"const seen = { wide: overflowing(), facts: all(".facts dt").map((it) => it.textContent) };
            await open({ width: 400 });
            pointer(one(".chart"), "pointerdown", data(one(".chart")).markers[0].time, "touch");
            seen.narrow = overflowing();
            seen.small = all("button, summary").filter((it) => box(it).width > 0 && box(it).height < 44).length;
            const light = style(one("path.line-0")).stroke;
            frame.style.colorScheme = "dark";
            await settled();
            seen.turnsDark = style(one("path.line-0")).stroke !== light;
            await open({ scripts: false });
            seen.blank = all(".chart").filter((chart) => !(box(chart.querySelector("path.line-0")).width > 0)).length;
            seen.deadButtons = all("button").filter((button) => box(button).width > 0).length;
            seen.saysWhy = one("footer").innerText.includes("With JavaScript");
            return seen;"#,
        );
        let facts = ["Workload", "Image", "Node", "Time"];
        assert_eq!(
            seen,
            json!({"wide": [], "narrow": [], "small": 0, "facts": facts, "turnsDark": true, "blank": 0, "deadButtons": 0, "saysWhy": true})
        );
    }
}

#[test]
fn replicas_share_a_chart_and_many_marks_stay_above_the_curve() {
    let replica = |fixture: Fixture, number: u64| {
        let fixture =
            fixture.pod(&format!("web-{number}")).pod_of(0, "StatefulSet/web").limits(0, "1", "64Mi");
        let fixture = fixture.event(
            0,
            Some("app"),
            json!({"type": "ContainerStarted", "restart_count": 0, "image": "web:2"}),
        );
        fixture.samples("app", 0..30, |_| (5.0, number * MI)).samples("proxy", 0..30, |_| (1.0, MI))
    };
    let kill = |fixture: Fixture, run: u32| fixture.end_of_run(run, 0..i64::from(run) + 1, 137, "OOMKilled");
    let seen = browse(
        &page(&(0..20).fold((1..=3).fold(Fixture::new(), replica).pod("web-2"), kill)),
        r#"return {
            charts: all(".chart").length, facts: one(".facts").innerText,
            legend: all(".legend")[0].innerText.split("\n"), lines: all(".mark").map((it) => style(it).borderLeftWidth),
        };"#,
    );
    assert_eq!(seen["charts"], 4);
    assert_eq!(
        list(&seen["legend"])[..6],
        ["web-2", "web-3", "web-1", "limit 64Mi", "no readings", "20 OOM kills"]
    );
    assert!(list(&seen["lines"]).len() >= 40 && list(&seen["lines"]).iter().all(|width| width == "0px"));
    assert_phrases(&seen, &[("facts", "statefulset/web"), ("facts", "web:2")]);
}

#[test]
fn thinning_keeps_every_peak() {
    let is_peak = |index| index % 1000 == 617;
    let fixture = Fixture::new()
        .samples("app", 0..100_000, |index| if is_peak(index) { (900.0, MI) } else { (5.0, MI) });
    let points = &list(&charts(&fixture)[1]["lines"][0]["points"]);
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
        let chart = charts(&(1..100).fold(fixture, calm)).remove(0);

        let markers = list(&chart["markers"]);
        let counts = markers.iter().filter(|it| it["kind"] == "oom").map(|it| it["count"].as_u64().unwrap());
        assert_eq!((counts.clone().sum::<u64>(), counts.count() < 4000), (kills.into(), true));
        let gaps =
            |gap: &Value| gap["text"].as_str().unwrap().split(' ').next().unwrap().parse().unwrap_or(1);
        assert_eq!(list(&chart["gaps"]).iter().map(gaps).sum::<u32>(), kills);
        for pair in list(&chart["lines"][0]["points"])
            .windows(2)
            .filter(|pair| pair.iter().all(|it| !it[1].is_null()))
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
    let seen = browse(
        &page(&fixture),
        r#"const [memory, cpu] = all(".chart"), time = (second) => data(memory).slices[0].from + second + 0.5;
        pointer(memory, "pointermove", time(310));
        return {
            top: one(".scale span").textContent, memory: readout(memory), cpu: readout(cpu),
            stack: [15, 45, 75, 110].map((mebibytes) => shapesAt(memory, time(100), mebibytes / 160).at(-1)),
            shaded: [100, 310].map((second) => shapesAt(cpu, time(second), 0.9)),
        };"#,
    );
    let expected = json!(["160Mi", ["heap", "files", "cache", null], [[], ["throttled"]]]);
    assert_eq!(json!([seen["top"], seen["stack"], seen["shaded"]]), expected);
    assert_phrases(
        &seen,
        &[
            ("cpu", "throttled in 6 of 10 CPU periods (60%)"),
            ("memory", "heap 30Mi · shared or in files 30Mi · cache 30Mi"),
        ],
    );
}

#[test]
fn zoom_keeps_to_the_chosen_kill_and_fits_the_scale_and_the_readout_stays_on_a_low_screen() {
    let fixture = Fixture::new().limits(0, "1", "4Gi").samples("app", 0..200, |_| (5.0, 50 * MI));
    let seen = browse(
        &page(&fixture.end(160, 137, "OOMKilled").restart(160, 1)),
        r#"await open({ width: 1290, height: 650 });
        const [memory] = all(".chart"), [kill] = data(memory).markers, [start] = timeline(memory);
        const top = () => memory.querySelector(".scale span").textContent, seen = { whole: top() };
        drag(memory, kill.time + 8, kill.time + 8);
        for (const zoom of [() => memory.querySelector("button").click(), () => press(memory, "+")]) {
            for (let times = 0; times < 3; times++) pointer(memory, "pointermove", shown(memory)[0]), zoom();
        }
        Object.assign(seen, { zoomed: top(), kill: readout(memory), seconds: shownSeconds(memory) });
        press(memory, "0");
        frame.height = Math.round(box(memory.querySelector(".plot")).bottom + frame.contentWindow.scrollY);
        frame.contentWindow.scrollTo(0, 0);
        pointer(memory, "pointermove", start + 100);
        return { ...seen, reset: top(), isSeen: box(memory.querySelector("output")).bottom <= Number(frame.height) + 1 };"#,
    );
    let values = ["whole", "zoomed", "reset", "seconds", "isSeen"].map(|key| &seen[key]);
    assert_eq!(json!(values), json!(["5120Mi", "80Mi", "5120Mi", 48, true]));
    assert_phrases(&seen, &[("kill", "OOM killed")]);
}

#[test]
fn a_link_to_one_of_many_pods_opens_its_figures_and_picks_out_its_line() {
    let fixture = (1..=97).fold(Fixture::new(), |fixture, number| {
        let fixture = fixture.pod(&format!("web-{number}")).pod_of(0, "StatefulSet/web");
        fixture.samples("app", 0..30, |_| (5.0, number * MI))
    });
    let seen = browse(
        &page(&fixture),
        r##"const link = all("#pods a").find((it) => it.textContent === "web-42"), [memory] = all(".chart");
        frame.contentWindow.location.hash = link.getAttribute("href");
        await settled();
        return {
            open: all("[data-line][open] > summary").map((it) => it.textContent), legend: one(".legend").innerText,
            widest: [...memory.querySelectorAll("path")].filter((it) => style(it).strokeWidth === "2.5px").map((it) => it.classList[1]),
            readout: pointer(memory, "pointermove", timeline(memory)[0] + 100),
        };"##,
    );
    assert_eq!(json!([seen["open"], seen["widest"]]), json!([["web-42, up to 42Mi"], ["of-55"]]));
    assert_phrases(&seen, &[("legend", "web-42\n"), ("readout", "· web-42 42Mi · web-97 97Mi")]);
}

#[test]
fn a_sample_in_the_second_of_a_kill_that_has_fallen_is_of_the_next_run() {
    let usage = |index| (5.0, if index < 20 { 510 } else { 80 } * MI);
    let fixture = Fixture::new().limits(0, "1", "512Mi").samples("app", 0..40, usage);
    let memory = charts(&fixture.end(20, 137, "OOMKilled").restart(20, 1)).remove(0);
    assert_phrases(&memory["markers"][0], &[("text", "its last sample was 510Mi, 15s earlier")]);
    assert!(memory["lines"][0]["points"][20][1].is_null(), "{memory}");
    assert_phrases(&memory["gaps"][0], &[("text", "Between two runs")]);
}

#[test]
fn a_kill_from_before_the_recording_counts_if_its_kernel_readings_show_it() {
    let killed = |second| Second {
        kill: (second == 150).then_some("container"),
        millicores: 900 * u32::from(second == 70),
        ..heap(60)
    };
    let fixture = Fixture::new().limits(12, "1", "64Mi").readings("app", 0..10, "read", killed);
    let fixture = fixture.restart(12, 1).readings("app", 12..22, "read", killed).end_of_run(
        1,
        12..22,
        137,
        "OOMKilled",
    );
    assert_eq!(fixture.first()["oom_kills"], 2);
    assert_eq!(list(&charts(&fixture)[0]["markers"]).iter().filter(|it| it["kind"] == "oom").count(), 2);
    for phrase in ["It was not throttled. The table has means of 15 s; its busiest reading took 90", ">none<"]
    {
        assert!(page(&fixture).contains(phrase) && !page(&fixture).contains(">-<"), "{phrase}");
    }
}
