//! Files as people bring them.

use std::fs;
use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use podmonitor_recording::sample::HEADER;
use serde_json::Value;

use crate::fixture::{Fixture, MI, Run, at, plugin, run};

fn clean() -> String {
    let rows = (0..25).map(|i| {
        format!("{},default,web,app,{}.125,{},14.995\n", at(i), 100 + i * 7 % 13, 274_432 + i * 4096)
    });
    [HEADER.to_owned()].into_iter().chain(rows).collect()
}

fn report(content: impl AsRef<[u8]>) -> Run {
    let scratch = Fixture::new();
    run(&["report", "-o", "json", "--from", &scratch.write("my data.CSV", content)])
}

fn each_line(text: &str, change: impl Fn(Vec<&str>) -> String) -> String {
    text.lines().map(|line| change(line.split(',').collect()) + "\n").collect()
}

#[test]
fn every_variant_gives_the_report_of_the_clean_file() {
    let clean = clean();
    let lines: Vec<_> = clean.split_inclusive('\n').collect();
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let texts = [
        ("BOM", format!("\u{feff}{clean}")),
        ("CRLF", clean.replace('\n', "\r\n")),
        ("CR", clean.replace('\n', "\r")),
        ("no last line end", clean.trim_end().to_owned()),
        ("semicolons and decimal commas", clean.replace(',', ";").replace('.', ",")),
        ("tabs", clean.replace(',', "\t")),
        ("quotes", each_line(&clean, |cells| format!("\"{}\"", cells.join("\", \"")))),
        ("reordered", each_line(&clean, |cells| cells.into_iter().rev().collect::<Vec<_>>().join(","))),
        ("added column", each_line(&clean, |cells| format!("\"a, b\",{}", cells.join(",")))),
        ("header in words", clean.replacen(HEADER, &HEADER.to_uppercase().replace('_', " "), 1)),
        ("title and blank rows", format!("sep=,\nUsage on 2026-12-25,,,,,,\n\n{clean},,,,,,\n  \n")),
        ("sorted past the header", lines.iter().rev().copied().collect()),
        ("spreadsheet times", clean.replace('T', " ").replace('Z', "")),
        ("joined", format!("{}\u{feff}{HEADER}{}", lines[..20].concat(), lines[10..].concat())),
        ("joined dialects", clean.clone() + &clean.replace(',', ";").replace('.', ",")),
    ];
    let expected = report(&clean).json()["containers"].take();
    assert_eq!(expected[0]["cpu_millicores"]["max"], 112.125);
    let encodings = [("UTF-16LE", utf16(u16::to_le_bytes)), ("UTF-16BE", utf16(u16::to_be_bytes))];
    for (name, content) in texts.map(|(name, text)| (name, text.into_bytes())).into_iter().chain(encodings) {
        let report = report(content);
        assert_eq!((&report.json()["containers"], &*report.stderr), (&expected, ""), "{name}");
    }
}

#[test]
fn damaged_lines_are_counted_and_cost_no_other_line() {
    let too_long = "x".repeat(70_000);
    let damage = [
        ",default,web,app,NaN,1,15",
        ",default,\"web,app,1,1,15",
        ",default,web,app,1,5,1,15",
        ",default,web",
        &too_long,
    ];
    let lines = damage.map(|rest| format!("{}{rest}\n", at(99))).concat();
    let report = report(clean().replacen(HEADER, &format!("{HEADER}{lines}"), 1));
    report.assert(0, "5 damaged lines were skipped");
    report.assert(0, "my data.CSV, line 2: cpu_millicores cannot be \"NaN\"");
    assert_eq!(report.json()["containers"][0]["samples"], 25);
}

#[test]
fn what_is_ambiguous_names_the_file_the_line_and_the_cause() {
    let row = |time: &str, cpu| {
        format!("{}{time}\tdefault\tweb\tapp\t{cpu}\t4096\t15\n", HEADER.replace(',', "\t"))
    };
    report(row("01/02/2026 09:00:00", "1"))
        .assert(2, "my data.CSV: line 2: the timestamp \"01/02/2026 09:00:00\" does not say");
    report(row("2026-12-25 09:00", "1")).assert(2, "has lost its seconds");
    report(row(&at(0), "1,234")).assert(2, "line 2: the ',' in cpu_millicores \"1,234\" may be");
    report(row(&at(0), "1") + &row(&at(0), "2")).assert(0, "1 time has two different readings");
    report(clean().replace("274432", "2.74E+05")).assert(0, "looks rounded");
}

#[test]
fn what_is_no_table_of_samples_is_refused() {
    report("").assert(2, "is empty");
    report(clean().replace(HEADER, "")).assert(2, "there is no header");
    report(clean().replace("memory_bytes", "memory_mib"))
        .assert(2, "line 1: there is no column memory_bytes");
    report(clean().replace("window_seconds", "pod")).assert(2, "two columns are named pod");
    report(clean().replace(".125", "m")).assert(2, "no row can be read; line 2");
}

#[test]
#[cfg(target_os = "linux")]
fn a_small_gzip_of_one_repeated_row_is_read_in_little_memory() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    // Kept as they come, these 2 million rows would take over 100 MB.
    let rows = gzip(&format!("{},default,web,app,1,1,15\n", at(0)).repeat(20_000)).repeat(100);
    let scratch = Fixture::new();
    let packed = scratch.write("usage.csv.gz", [gzip(HEADER), rows].concat());
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -d 40000 && exec "$0" report -o json --from "$1""#]);
    let output = capped.arg(plugin().get_program()).arg(packed).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["containers"][0]["samples"], 1);
}

fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in entries {
        let mut header = tar::Header::new_gnu();
        // Not through set_path, which refuses `..`.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn an_archive_reads_as_its_folder_and_a_cut_one_is_refused() {
    let fixture = Fixture::steady(5.0, MI).end(30, 137, "OOMKilled");
    let [usage, events] = ["usage.log", "events.log"].map(|name| fs::read(fixture.file(name)).unwrap());
    let packed = archive(&[
        ("web/usage-20261225T090000Z.log", &usage),
        ("web/._usage.log", b"\0"),
        ("web/events.log", &events),
    ]);
    assert_eq!(report(&packed).json()["containers"][0], fixture.first());
    for length in [packed.len() / 2, packed.len() - 4] {
        report(&packed[..length]).assert(2, "copy it again");
    }
}

#[test]
fn an_archive_cannot_choose_where_its_files_go() {
    let scratch = Fixture::new();
    let packed =
        scratch.write("a.tar.gz", archive(&[("../usage.log", clean().as_bytes()), ("../other", b"x")]));
    let out = scratch.file("a/b");
    run(&["export", "--from", &packed, "-o", out.to_str().unwrap()]).assert(0, "Copied 1 file");
    assert_eq!(fs::read_dir(scratch.file("a")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(out.join("usage.log")).unwrap(), clean());
}
