//! The nodes of a YAML file, with their places in its text.

use std::collections::HashMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

/// Why a file cannot be read or changed at one of its lines.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub line: usize,
    pub problem: String,
}

pub struct Tree {
    pub text: String,
    nodes: Vec<Stored>,
    documents: Vec<usize>,
}

struct Stored {
    shape: Shape,
    /// A block may end only where the next node begins.
    range: Range<usize>,
    line: usize,
    /// A mapping has its keys and values in turn. Each is with the offset at which its text ends, unless that is in a
    /// block scalar. An alias is its anchor's node.
    children: Vec<(usize, Option<usize>)>,
    /// The offset and the line of each alias of it.
    aliases: Vec<(usize, usize)>,
}

#[derive(PartialEq)]
enum Shape {
    Scalar(String, ScalarStyle),
    Mapping(StructureStyle),
    Sequence(StructureStyle),
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) tree: &'a Tree,
    index: usize,
}

/// A key, its value, and where the text of both ends.
pub(super) type Entry<'a> = (Node<'a>, Node<'a>, Option<usize>);

impl Tree {
    pub fn parse(text: String) -> Result<Self, Mistake> {
        let body = text.trim_start_matches('\u{feff}');
        let skipped = text.len() - body.len();
        let (mut nodes, mut documents, mut open, mut anchors) =
            (Vec::<Stored>::new(), Vec::new(), Vec::new(), HashMap::new());
        for item in Parser::new_from_str(body) {
            let (event, span) = item.map_err(|error| Mistake {
                line: error.marker().line(),
                problem: format!("it is not YAML: {}", error.info()),
            })?;
            let (range, line) = (span.byte_range().unwrap_or_default(), span.start.line());
            let range = range.start + skipped..range.end + skipped;
            let mut add = |shape, anchor| {
                nodes.push(Stored {
                    shape,
                    range: range.clone(),
                    line,
                    children: Vec::new(),
                    aliases: Vec::new(),
                });
                anchors.insert(anchor, nodes.len() - 1);
                nodes.len() - 1
            };
            let (index, end) = match event {
                Event::MappingStart(style, anchor, _) => {
                    open.push(add(Shape::Mapping(style), anchor));
                    continue;
                }
                Event::SequenceStart(style, anchor, _) => {
                    open.push(add(Shape::Sequence(style), anchor));
                    continue;
                }
                Event::Scalar(value, style, anchor, _) => {
                    let is_written = match style {
                        ScalarStyle::Plain => text.get(range.clone()).is_some_and(|it| {
                            !it.is_empty() && it.starts_with(value.split(' ').next().unwrap_or_default())
                        }),
                        _ => true,
                    };
                    let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                    let value = if is_written { value.into_owned() } else { String::new() };
                    let index = add(Shape::Scalar(value, style), anchor);
                    // A value that is left out ends with its key.
                    let before = open.last().and_then(|parent: &usize| nodes[*parent].children.last()?.1);
                    (index, if is_written { Some(range.end).filter(|_| !is_block) } else { before })
                }
                Event::Alias(anchor) => {
                    let Some(index) = anchors.get(&anchor).copied() else { continue };
                    nodes[index].aliases.push((range.start, line));
                    (index, Some(range.end))
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    let Some(index) = open.pop() else { continue };
                    let node = &mut nodes[index];
                    node.range.end = range.end;
                    let is_flow = matches!(
                        node.shape,
                        Shape::Mapping(StructureStyle::Flow) | Shape::Sequence(StructureStyle::Flow)
                    );
                    (index, if is_flow { Some(range.end) } else { node.children.last().and_then(|it| it.1) })
                }
                _ => continue,
            };
            match open.last() {
                Some(parent) => nodes[*parent].children.push((index, end)),
                None => documents.push(index),
            }
        }
        Ok(Self { text, nodes, documents })
    }

    pub fn documents(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents.iter().map(|index| Node { tree: self, index: *index })
    }

    /// Every node, once.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.nodes.len()).map(|index| Node { tree: self, index })
    }

    /// Before its line end.
    pub(super) fn end_of_line(&self, offset: usize) -> usize {
        self.text[offset..].find(['\r', '\n']).map_or(self.text.len(), |length| offset + length)
    }
}

impl<'a> Node<'a> {
    fn stored(self) -> &'a Stored {
        &self.tree.nodes[self.index]
    }

    pub fn line(self) -> usize {
        self.stored().line
    }

    pub fn range(self) -> Range<usize> {
        self.stored().range.clone()
    }

    pub fn mistake(self, problem: impl Into<String>) -> Mistake {
        Mistake { line: self.line(), problem: problem.into() }
    }

    pub fn text(self) -> Option<&'a str> {
        if let Shape::Scalar(text, _) = &self.stored().shape { Some(text) } else { None }
    }

    pub fn is_null(self) -> bool {
        matches!(&self.stored().shape, Shape::Scalar(text, ScalarStyle::Plain) if ["", "~", "null"].contains(&&**text))
    }

    pub fn is_mapping(self) -> bool {
        matches!(self.stored().shape, Shape::Mapping(_))
    }

    pub(super) fn is_flow(self) -> bool {
        self.stored().shape == Shape::Mapping(StructureStyle::Flow)
    }

    /// What is around a scalar. `None` for a block scalar, and for any other node.
    pub(super) fn quote(self) -> Option<&'static str> {
        match self.stored().shape {
            Shape::Scalar(_, ScalarStyle::Plain) => Some(""),
            Shape::Scalar(_, ScalarStyle::SingleQuoted) => Some("'"),
            Shape::Scalar(_, ScalarStyle::DoubleQuoted) => Some("\""),
            _ => None,
        }
    }

    pub(super) fn column(self) -> usize {
        let before = &self.tree.text[..self.range().start];
        before.rsplit(['\r', '\n', '\u{feff}']).next().unwrap_or_default().chars().count()
    }

    /// From its end.
    pub fn rest_of_line(self) -> &'a str {
        let end = self.range().end;
        &self.tree.text[end..self.tree.end_of_line(end)]
    }

    /// The line of an alias of it that is not within `range`, or its own if that is not.
    pub fn use_outside(self, range: &Range<usize>) -> Option<usize> {
        let Stored { aliases, line, .. } = self.stored();
        let own = aliases.first().map(|_| (self.range().start, *line));
        aliases.iter().copied().chain(own).find(|(offset, _)| !range.contains(offset)).map(|(_, line)| line)
    }

    pub(super) fn entries_with_ends(self) -> impl DoubleEndedIterator<Item = Entry<'a>> {
        let children = if self.is_mapping() { &self.stored().children[..] } else { &[] };
        let node = move |index| Node { index, ..self };
        children.as_chunks().0.iter().map(move |[(key, _), (value, end)]| (node(*key), node(*value), *end))
    }

    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        self.entries_with_ends().map(|(key, value, _)| (key, value))
    }

    /// It does not look into what `<<` merges in.
    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(it, _)| it.text() == Some(key)).map(|(_, value)| value)
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let is_sequence = matches!(self.stored().shape, Shape::Sequence(_));
        self.stored()
            .children
            .iter()
            .filter(move |_| is_sequence)
            .map(move |(index, _)| Node { index: *index, ..self })
    }
}
