use std::fs;

use podmonitor_recording::sample::HEADER;

use crate::fixture::{Fixture, MI, at, run};

#[test]
fn rotated_files_become_one_exact_stream() {
    let fixture = Fixture::new();
    let rows = |index| {
        ["app", "proxy"]
            .map(|name| format!("{},default,web,{name},100.049469,274432,14.995\n", at(index)))
            .concat()
    };
    fixture.write("usage-20261225T090000Z.log", format!("{HEADER}{}", rows(0)));
    fixture.write("usage.log", format!("{HEADER}{}", rows(1)));
    let export = |format| run(&["export", "--from", fixture.path(), "--format", format]).stdout;
    assert_eq!(export("csv"), format!("{HEADER}{}{}", rows(0), rows(1)));
    let lines = export("jsonl");
    assert_eq!(lines.lines().filter(|line| line.contains(r#""cpu_millicores":100.049469,"#)).count(), 4);
}

#[test]
fn a_table_says_what_it_leaves_out() {
    let export = run(&["export", "--from", Fixture::steady(1.0, MI).path(), "--format", "csv"]);
    assert!(export.stdout.starts_with(HEADER));
    assert!(["kills", "limits", "-o DIR"].iter().all(|word| export.stderr.contains(word)), "{export:?}");
}

#[test]
fn no_cell_becomes_a_formula() {
    let names = ["=1+1", "+1", "-1", "@A1", "a;=1"];
    let fixture =
        names.iter().fold(Fixture::new(), |fixture, name| fixture.samples(name, 0..1, |_| (1.0, MI)));
    let table = run(&["export", "--from", fixture.path(), "--format", "csv"]).stdout;
    assert_eq!(table.lines().count(), 1 + names.len());
    assert_eq!(table.split([',', ';', '\n']).find(|cell| cell.starts_with(['=', '+', '-', '@'])), None);
}

#[test]
fn a_copy_is_exact_and_never_mixes_with_another() {
    let fixture = Fixture::steady(1.0, MI);
    let copy = fixture.file("copy");
    let export = || run(&["export", "--from", fixture.path(), "-o", copy.to_str().unwrap()]);
    export().assert(0, "Copied 2 files");
    for name in ["usage.log", "events.log"] {
        assert_eq!(fs::read(copy.join(name)).unwrap(), fs::read(fixture.file(name)).unwrap());
    }
    export().assert(2, "is not empty");
}
