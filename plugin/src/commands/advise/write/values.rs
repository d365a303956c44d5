//! Whether a place may be changed, and the edits for that.

use std::ops::Range;

use itertools::Itertools;
use podmonitor_analysis::readings::Metric;

use super::super::changes::Change;
use super::places::Place;
use crate::yaml::{Edit, Mistake, New, Node};

/// There are none if the place has the new values already.
pub fn edits(place: &Place<'_>, change: &Change) -> Result<Vec<Edit>, Mistake> {
    let holder = place.holder();
    let resources = child(holder, place.key)?;
    let is_patch = !place.is_marked && holder.get("image").is_none();
    let (mut wanted, mut kept) = (Vec::new(), Vec::new());
    for ((list, metric, live), (.., new)) in change.old.entries().into_iter().zip(change.new.entries()) {
        let of_list = resources.map(|it| child(it, list)).transpose()?.flatten();
        let value = of_list.map(|it| child(it, metric.resource())).transpose()?.flatten();
        let written = value.map(|it| quantity(it, metric)).transpose()?;
        let name = format!("{list}.{}", metric.resource());
        // A value that comes from elsewhere may be left there. Only a patch is known to be laid over that.
        let is_elsewhere = written.is_none() && place.is_partial && (new == live || is_patch);
        if written != live && written != new && !is_elsewhere {
            let [written, live] =
                [written, live].map(|it| it.map_or("not set".to_owned(), |it| metric.written(it)));
            return Err(value.or(resources).unwrap_or(holder).mistake(format!(
                "{name} is {written} here and {live} in the cluster, so this is not what the workload was made from. \
                 Name the overlay or the values file that sets it, or write the cluster's value here first"
            )));
        }
        match new.filter(|_| new != live && new != written) {
            Some(new) => wanted.push((list, metric, new, of_list, value)),
            None => kept.push((value, of_list.filter(|_| value.is_none()), metric, new)),
        }
    }
    if wanted.is_empty() {
        return Ok(Vec::new());
    }

    // A request may be an alias of its own limit, as long as they are to be the same.
    let own = resources.map(Node::range).unwrap_or_default();
    place.path.iter().chain(&resources).try_for_each(|node| unshared(*node, &(0..0)))?;
    for (_, metric, new, list, value) in &wanted {
        list.iter().chain(value).try_for_each(|node| unshared(*node, &own))?;
        let is_same =
            |a: Option<Node<'_>>, b: Option<Node<'_>>| a.zip(b).is_some_and(|(a, b)| a.range() == b.range());
        let changed = wanted.iter().map(|(_, metric, new, list, value)| {
            (*value, list.filter(|_| value.is_none()), *metric, Some(*new))
        });
        let clashes = |(other, other_list, other_metric, other_new): (_, _, Metric, Option<u64>)| {
            (is_same(*value, other)
                || (value.is_none() && is_same(*list, other_list) && other_metric == *metric))
                && other_new != Some(*new)
        };
        if kept.iter().copied().chain(changed).any(clashes) {
            return Err(value
                .or(*list)
                .unwrap_or(holder)
                .mistake("the request and the limit share an anchor, and are to differ; write them apart"));
        }
    }
    let lists = wanted.iter().chunk_by(|(list, ..)| *list);
    let lists = lists.into_iter().map(|(list, values)| {
        (
            list,
            New::Mapping(
                values
                    .map(|(_, metric, new, ..)| (metric.resource(), New::Text(metric.written(*new))))
                    .collect(),
            ),
        )
    });
    let mut edits = Vec::new();
    holder.set(&[(place.key, New::Mapping(lists.collect()))], &mut edits)?;
    Ok(edits)
}

/// `None` if the key is missing or has no value.
fn child<'a>(parent: Node<'a>, key: &str) -> Result<Option<Node<'a>>, Mistake> {
    if !parent.is_mapping() || parent.entries().any(|(key, _)| key.text().is_none()) {
        return Err(templated(parent));
    }
    let mut same = parent.entries().filter(|(it, _)| it.text() == Some(key));
    match (same.next(), same.next(), parent.entries().find(|(it, _)| it.text() == Some("<<"))) {
        (_, Some((second, _)), _) => Err(second.mistake(format!("{key} is there twice; remove one"))),
        (None, _, Some((merge, _))) => {
            Err(merge.mistake(format!("{key} may come from an anchor that others share; write it out here")))
        }
        (found, ..) => Ok(found.map(|(_, value)| value).filter(|it| !it.is_null())),
    }
}

fn quantity(value: Node<'_>, metric: Metric) -> Result<u64, Mistake> {
    value.text().and_then(|text| metric.parse(text)).ok_or_else(|| templated(value))
}

fn templated(node: Node<'_>) -> Mistake {
    node.mistake(
        "this is templated, or is no quantity; mark the block that it comes from, in the values file",
    )
}

fn unshared(node: Node<'_>, own: &Range<usize>) -> Result<(), Mistake> {
    let problem = |line| {
        node.mistake(format!(
            "this is shared by an anchor with line {line}, which would change too; write them apart"
        ))
    };
    node.use_outside(own).map_or(Ok(()), |line| Err(problem(line)))
}
