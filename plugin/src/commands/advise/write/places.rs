//! Where the files have a container's resources: in a manifest or a patch, or in a block that is marked.

use std::collections::HashMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use podmonitor_recording::ObjectName;

use super::super::changes::Change;
use super::files::File;
use crate::args::subject::{self, Subject};
use crate::yaml::Node;

const MARK: &str = "podmonitor:";

pub struct Place<'a> {
    pub file: usize,
    pub line: usize,
    workload: ObjectName,
    /// `None` is for any.
    namespace: Option<&'a str>,
    container: &'a str,
    /// The mappings and lists from the document down to the mapping that has `key`, or may get it.
    pub path: Vec<Node<'a>>,
    pub key: &'a str,
    pub is_marked: bool,
    /// What it does not say comes from elsewhere: it is a patch, or values over a chart's own.
    pub is_partial: bool,
}

/// By the names of the workload and of the container.
pub struct Places<'a>(HashMap<(String, String), Vec<Place<'a>>>);

impl<'a> Places<'a> {
    pub fn find(files: &'a [File]) -> Result<Self> {
        let mut all = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let documents = file.tree.documents();
            let objects =
                documents.flat_map(|it| it.get("items").into_iter().flat_map(Node::items).chain([it]));
            all.extend(objects.filter_map(|object| in_manifest(index, object)).flatten());
            all.extend(marked(index, file)?);
        }
        Ok(Self(all.into_iter().into_group_map_by(|it| (it.workload.name.clone(), it.container.to_owned()))))
    }

    /// Where a block is marked, the manifests do not count: they may be the chart's templates that it fills.
    pub fn of(&self, change: &Change) -> Vec<&Place<'a>> {
        let all = self
            .0
            .get(&(change.workload.object.name.clone(), change.container.clone()))
            .into_iter()
            .flatten();
        all.filter(|it| it.is_of(change)).max_set_by_key(|it| it.is_marked)
    }
}

impl<'a> Place<'a> {
    pub fn holder(&self) -> Node<'a> {
        self.path[self.path.len() - 1]
    }

    pub fn is_of(&self, Change { workload, container, is_of_template, .. }: &Change) -> bool {
        (self.is_marked || *is_of_template)
            && self.workload.name == workload.object.name
            && self.workload.kind.eq_ignore_ascii_case(&workload.object.kind)
            && self.container == container
            && self.namespace.is_none_or(|it| it == workload.namespace)
    }
}

fn in_manifest(file: usize, object: Node<'_>) -> Option<Vec<Place<'_>>> {
    let metadata = object.get("metadata")?;
    let workload = ObjectName::new(
        object.get("apiVersion")?.text()?,
        object.get("kind")?.text()?,
        metadata.get("name")?.text()?,
    );
    let keys: &[&str] = match &*workload.kind {
        "Pod" => &["spec"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
        _ => &["spec", "template", "spec"],
    };
    let mut path = vec![object];
    for key in keys {
        path.push(path.last()?.get(key)?);
    }
    let lists = ["initContainers", "containers"].map(|key| path.last()?.get(key));
    let containers = lists.into_iter().flatten().flat_map(|list| list.items().map(move |it| (list, it)));
    let places = containers.filter_map(|(list, container)| {
        Some(Place {
            file,
            line: container.line(),
            workload: workload.clone(),
            namespace: metadata.get("namespace").and_then(Node::text).filter(|it| !it.is_empty()),
            container: container.get("name")?.text()?,
            path: [&path[..], &[list, container]].concat(),
            key: "resources",
            is_marked: false,
            is_partial: container.get("image").is_none()
                || object.get("spec")?.get("selector").is_none()
                    && workload.template_version() == Some("apps/v1"),
        })
    });
    Some(places.collect())
}

fn marked(index: usize, file: &File) -> Result<Vec<Place<'_>>> {
    if !file.tree.text.contains(MARK) {
        return Ok(Vec::new());
    }
    let keys = file.tree.nodes().flat_map(|holder| holder.entries().map(move |(key, _)| (holder, key)));
    let mark = |key: Node<'_>| {
        let rest = key.rest_of_line();
        let start = rest.find(MARK).filter(|start| rest[..*start].trim_end().ends_with('#'))?;
        Some(key.range().end + start + MARK.len())
    };
    let marked = keys.filter_map(|(holder, key)| Some((mark(key)?, holder, key)));
    // Of several keys on its line, the mark is for the one that is named like this, or else for the first.
    let is_named = |key: Node<'_>| key.text().is_some_and(|it| it.to_lowercase().ends_with("resources"));
    let marked = marked
        .sorted_by_key(|(mark, _, key)| (*mark, !is_named(*key), key.range().start))
        .dedup_by(|a, b| a.0 == b.0);
    let mut places = Vec::new();
    for (mark, holder, key) in marked {
        let words = file.tree.text[mark..]
            .lines()
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .next()
            .unwrap_or_default();
        if !words.contains('/') && !is_named(key) {
            continue;
        }
        let (namespace, [kind, name, container]) = words.split('/').collect::<Vec<_>>().split_last_chunk().filter(|(rest, _)| rest.len() < 2).map(|(rest, last)| (rest.first().copied(), *last)).with_context(|| {
            format!("{}: write the mark as `# podmonitor: deployment/NAME/CONTAINER`, with or without NAMESPACE/ before it", file.at(key.line()))
        })?;
        let workload = match subject::parse(&format!("{kind}/{name}")) {
            Ok(Subject::Workload(workload)) => workload,
            _ => ObjectName { kind: kind.to_owned(), name: name.to_owned() },
        };
        let contains =
            |it: &Node<'_>| it.range().start <= holder.range().start && key.range().start < it.range().end;
        let path =
            file.tree.nodes().filter(|it| it.text().is_none()).filter(contains).chain([holder]).collect();
        let key_name = key.text().unwrap_or_default();
        places.push(Place {
            file: index,
            line: key.line(),
            workload,
            namespace,
            container,
            path,
            key: key_name,
            is_marked: true,
            is_partial: true,
        });
    }
    Ok(places)
}
