//! `advise --write`: puts the changes into the user's own files.
//!
//! [`files`] reads and replaces them, [`places`] finds where a container's resources are, and [`values`] decides whether
//! that place may be changed. A workload is written whole or not at all.

mod files;
mod places;
mod values;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use podmonitor_analysis::wording::count;
use podmonitor_recording::text::printable;
use similar::TextDiff;

use self::files::File;
use self::places::{Place, Places};
use super::changes::Change;
use crate::exit::Exit;
use crate::terminal;
use crate::yaml::{self, Edit, Mistake};

pub fn run(changes: &[Change], paths: &[PathBuf], is_dry: bool) -> Result<Exit> {
    let files = files::read(paths)?;
    let places = Places::find(&files)?;
    let (mut edits, mut homeless, mut refusals) = (BTreeMap::<usize, Vec<Edit>>::new(), Vec::new(), 0);
    let real: Vec<_> = changes.iter().filter(|it| !it.is_empty()).collect();
    for workload in real.chunk_by(|a, b| a.workload == b.workload) {
        let of_each = workload.iter().map(|change| edits_for(change, changes, &places, &files));
        match of_each.collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.iter().all(Option::is_some) => {
                for (file, new) in found.into_iter().flatten() {
                    edits.entry(file).or_default().extend(new);
                }
            }
            Ok(found) => homeless
                .extend(workload.iter().zip(found).filter(|(_, it)| it.is_none()).map(|(change, _)| *change)),
            Err(refusal) => {
                terminal::error(&anyhow::anyhow!("{} was not written: {refusal}", workload[0].workload));
                refusals += 1;
            }
        }
    }

    let mut prepared = Vec::new();
    for (file, edits) in
        edits.iter().filter(|(_, edits)| !edits.is_empty()).map(|(index, edits)| (&files[*index], edits))
    {
        prepared.push((file, file.prepare(yaml::apply(&file.tree.text, edits), is_dry)?));
    }
    let written = prepared.len();
    for (file, replacement) in prepared {
        let diff = diff(file, &replacement.text);
        replacement.commit(file)?;
        terminal::print(|out| out.write_all(diff.as_bytes()))?;
    }
    for Change { workload, container, .. } in &homeless {
        terminal::say(format!(
            "No place was found for {workload}, container {container}, in {}.",
            workload.namespace
        ));
    }
    if let Some(Change { workload, container, .. }) = homeless.first() {
        terminal::say(format!(
            "In Helm values and other YAML, mark its block as `resources: # podmonitor: {workload}/{container}`."
        ));
    }
    terminal::say(match (written, is_dry) {
        (0, _) => "No file changes.".to_owned(),
        (_, true) => format!("Without --dry-run, this changes {}.", count(written, "file")),
        (_, false) => format!("Changed {}.", count(written, "file")),
    });
    Ok(if refusals > 0 { Exit::Error } else { Exit::Success })
}

/// With the index of their file. `None` if it has no place.
fn edits_for(
    change: &Change,
    all: &[Change],
    places: &Places<'_>,
    files: &[File],
) -> Result<Option<(usize, Vec<Edit>)>, String> {
    let at = |place: &Place<'_>| files[place.file].at(place.line);
    let place = match places.of(change)[..] {
        [] => return Ok(None),
        [only] => only,
        [first, second, ..] => {
            return Err(format!(
                "its container {} is both in {} and in {}; name only the file to change",
                change.container,
                at(first),
                at(second)
            ));
        }
    };
    if let Some(other) = all
        .iter()
        .find(|it| it.workload != change.workload && it.container == change.container && place.is_of(it))
    {
        let [one, other] = [change, other].map(|it| &it.workload.namespace);
        return Err(format!(
            "{} could be that of namespace {one} or of {other}; choose one with -n",
            at(place)
        ));
    }
    let refusal = |Mistake { line, problem }| format!("{}: {problem}", files[place.file].at(line));
    Ok(Some((place.file, values::edits(place, change).map_err(refusal)?)))
}

/// In a pipe it is exact, for `git apply`.
fn diff(file: &File, new: &str) -> String {
    let name = printable(&file.path.display().to_string());
    let diff = TextDiff::from_lines(&*file.tree.text, new).unified_diff().header(&name, &name).to_string();
    if io::stdout().is_terminal() { diff.lines().map(|line| printable(line) + "\n").collect() } else { diff }
}
