//! The smallest changes to a text that give some keys new values, in the style around them.

use std::fmt::Write;
use std::ops::Range;

use itertools::Itertools;

use super::tree::{Mistake, Node};

/// What a key should hold. In a mapping, the keys that are not named stay.
pub enum New<'a> {
    /// It needs no quotes or escapes.
    Text(String),
    Mapping(Vec<(&'a str, New<'a>)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    range: Range<usize>,
    text: String,
}

/// The edits must not overlap, but one may be repeated. Those at one offset stay in their order.
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut new, mut done) = (String::new(), 0);
    for edit in edits.iter().sorted_by_key(|it| it.range.start).dedup() {
        new.extend([&text[done..edit.range.start.max(done)], &edit.text]);
        done = edit.range.end.max(done);
    }
    new + &text[done..]
}

type Entries<'a, 'b> = [&'b (&'a str, New<'a>)];

impl Node<'_> {
    /// Adds the edits that give this mapping these entries.
    pub fn set(self, entries: &[(&str, New<'_>)], edits: &mut Vec<Edit>) -> Result<(), Mistake> {
        let mut missing = Vec::new();
        for entry @ (name, new) in entries {
            let Some((key, old)) = self.entries().find(|(key, _)| key.text() == Some(name)) else {
                missing.push(entry);
                continue;
            };
            match new {
                _ if old.is_null() => edits.push(self.fill(key, old, new)?),
                New::Mapping(entries) if old.is_mapping() => old.set(entries, edits)?,
                New::Text(text) if let Some(quote) = old.quote() => {
                    // JSON has a bare number, and no bare text.
                    let quote = if quote.is_empty() { self.key_quote() } else { quote };
                    edits.push(Edit { range: old.range(), text: format!("{quote}{text}{quote}") });
                }
                _ => {
                    return Err(key.mistake(format!(
                        "{name} is not written as a plain value or mapping; change it by hand"
                    )));
                }
            }
        }
        edits.extend((!missing.is_empty()).then(|| self.add(&missing)).transpose()?);
        Ok(())
    }

    /// For a key that has no value.
    fn fill(self, key: Self, null: Self, new: &New<'_>) -> Result<Edit, Mistake> {
        if null.text() != Some("") {
            return Ok(Edit { range: null.range(), text: self.in_flow(new) });
        }
        let colon =
            key.rest_of_line().find(':').ok_or(key.mistake("this key has no colon; change it by hand"))?;
        let after = key.range().end + colon + 1;
        Ok(match new {
            New::Mapping(entries) if !self.is_flow() => {
                self.lines_after(after, &Vec::from_iter(entries), key.column() + self.step())
            }
            _ => Edit { range: after..after, text: format!(" {}", self.in_flow(new)) },
        })
    }

    fn add(self, entries: &Entries<'_, '_>) -> Result<Edit, Mistake> {
        let last = self.entries_with_ends().rev().find_map(|(key, _, end)| Some((key, end?)));
        if !self.is_flow() {
            let (key, end) =
                last.ok_or(self.mistake("there is no plain line to add a key after; add it by hand"))?;
            return Ok(self.lines_after(end, entries, key.column()));
        }
        let (at, comma) = last.map_or((self.range().start + 1, ""), |(_, end)| (end, ", "));
        Ok(Edit { range: at..at, text: format!("{comma}{}", self.flow_entries(entries)) })
    }

    fn lines_after(self, offset: usize, entries: &Entries<'_, '_>, column: usize) -> Edit {
        let at = self.tree.end_of_line(offset);
        let text = &self.tree.text;
        let first_end = &text[self.tree.end_of_line(0)..];
        let line_end = ["\r\n", "\r"].into_iter().find(|it| first_end.starts_with(it)).unwrap_or("\n");
        Edit { range: at..at, text: self.block_entries(entries, column).replace('\n', line_end) }
    }

    /// Each line begins with the end of the one before.
    fn block_entries(self, entries: &Entries<'_, '_>, column: usize) -> String {
        entries.iter().fold(String::new(), |mut text, (key, new)| {
            let value = match new {
                New::Text(_) => format!(" {}", self.in_flow(new)),
                New::Mapping(inner) => self.block_entries(&Vec::from_iter(inner), column + self.step()),
            };
            // Writing to a `String` cannot fail.
            let _ = write!(text, "\n{:column$}{key}:{value}", "");
            text
        })
    }

    fn flow_entries(self, entries: &Entries<'_, '_>) -> String {
        let quote = self.key_quote();
        entries.iter().map(|(key, new)| format!("{quote}{key}{quote}: {}", self.in_flow(new))).join(", ")
    }

    fn in_flow(self, new: &New<'_>) -> String {
        match new {
            New::Mapping(entries) => format!("{{{}}}", self.flow_entries(&Vec::from_iter(entries))),
            New::Text(text) => {
                let values = self
                    .entries()
                    .flat_map(|(_, value)| value.entries().map(|(_, inner)| inner).chain([value]));
                let is_quantity =
                    |it: &Self| it.text().is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()));
                let of_neighbour =
                    values.filter(is_quantity).find_map(Self::quote).filter(|it| !it.is_empty());
                format!("{0}{text}{0}", of_neighbour.unwrap_or(self.key_quote()))
            }
        }
    }

    /// As in JSON, if the file's first key is.
    fn key_quote(self) -> &'static str {
        let first = self.tree.documents().filter(|it| it.is_flow()).flat_map(Self::entries).next();
        first.and_then(|(key, _)| key.quote()).unwrap_or("")
    }

    /// How far the file indents a mapping within another.
    fn step(self) -> usize {
        let mut nested = self.tree.nodes().flat_map(Self::entries).filter(|(_, value)| !value.is_flow());
        nested
            .find_map(|(key, value)| {
                value.entries().next()?.0.column().checked_sub(key.column()).filter(|it| *it > 0)
            })
            .unwrap_or(2)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Tree;
    use super::*;

    #[test]
    fn a_value_is_replaced_or_added_in_the_style_around_it_and_nothing_else_changes() {
        for (before, after) in [
            ("r:\n  m: 1Gi # é\n  x: 1\n", "r:\n  m: 5Mi # é\n  x: 1\n"),
            ("r: {m: &a !!str '1Gi'}", "r: {m: &a !!str '5Mi'}"),
            (
                "\u{feff}é: 1\r\nr:\r\n    c: \"1\" # one\r\n\r\n# z\r\nz: 1",
                "\u{feff}é: 1\r\nr:\r\n    c: \"1\" # one\r\n    m: \"5Mi\"\r\n\r\n# z\r\nz: 1",
            ),
            ("a:\n    b: 1\nr: # mark\nz: 1\n", "a:\n    b: 1\nr: # mark\n    m: 5Mi\nz: 1\n"),
            ("r:", "r:\n  m: 5Mi"),
            ("r:\n  m:\n", "r:\n  m: 5Mi\n"),
            ("r: {} # mark\n", "r: {m: 5Mi} # mark\n"),
            ("r: null\n", "r: {m: 5Mi}\n"),
            ("r: { c: 1, }\n", "r: { c: 1, m: 5Mi, }\n"),
            ("a:\n- [1,\n  2]\nb: |\n  text\n\n", "a:\n- [1,\n  2]\nr:\n  m: 5Mi\nb: |\n  text\n\n"),
            ("a: &a 1\nb: *a\nc:\n", "a: &a 1\nb: *a\nc:\nr:\n  m: 5Mi\n"),
            (r#"{"r": {"m": 1}}"#, r#"{"r": {"m": "5Mi"}}"#),
            (r#"{"a": []}"#, r#"{"a": [], "r": {"m": "5Mi"}}"#),
        ] {
            let (tree, mut edits) = (Tree::parse(before.to_owned()).unwrap(), Vec::new());
            let new = [("r", New::Mapping(vec![("m", New::Text("5Mi".to_owned()))]))];
            tree.documents().next().unwrap().set(&new, &mut edits).unwrap();
            assert_eq!(apply(before, &edits), after);
        }
    }
}
