//! The `tests` list of a pipeline file.

use std::collections::HashSet;

use super::error::{Mistake, unknown};
use super::node::Node;
use super::read_name;
use crate::pipeline::StageSpec;
use crate::testing::{Case, Children, Flag};

pub(super) fn read(items: &[Node], stages: &[StageSpec]) -> Result<Vec<Case>, Mistake> {
    let ids = Vec::from_iter(stages.iter().map(|stage| stage.id.as_str()));
    let mut names = HashSet::new();
    let case = |item: &Node| {
        let case: Case = item.read()?;
        let name = part(item, "name");
        if let Some(taken) = names.replace(read_name(name)?) {
            return Err(name.blame(format!("two tests have the name `{taken}`; rename one")));
        }
        check_stand_ins(&case, part(item, "stand_in"), &ids)?;
        check_expectation(&case, part(item, "expect"), &ids)?;
        Ok(case)
    };
    items.iter().map(case).collect()
}

/// The value of a key or, to have a place to blame, the mapping itself.
fn part<'a>(node: &'a Node, key: &str) -> &'a Node {
    node.get(key).unwrap_or(node)
}

fn check_id(node: &Node, ids: &[&str]) -> Result<(), Mistake> {
    match ids.contains(&node.text()) {
        true => Ok(()),
        false => Err(node.blame(unknown("stage", node.text(), ids))),
    }
}

fn check_stand_ins(case: &Case, node: &Node, ids: &[&str]) -> Result<(), Mistake> {
    for (stand_in, (id, value)) in case.stand_in.values().zip(node.entries()?) {
        check_id(id, ids)?;
        if (stand_in.fail.is_some() || stand_in.discard) && value.entries()?.len() > 1 {
            return Err(
                value.blame("a stand-in that fails or discards does nothing else; keep one key")
            );
        }
    }
    Ok(())
}

fn check_expectation(case: &Case, node: &Node, ids: &[&str]) -> Result<(), Mistake> {
    let expect = &case.expect;
    let given = [
        !expect.fields.is_empty() || expect.absent.is_some() || expect.document.is_some(),
        expect.children.is_some(),
        expect.discarded.is_some(),
        expect.rejected.is_some(),
    ];
    let message = match given.into_iter().filter(|&given| given).count() {
        0 => {
            "this test expects nothing; give `fields`, `absent`, `document`, `children`, \
             `discarded` or `rejected`"
        }
        1 if expect.children.as_ref().map(Children::count) == Some(0) => {
            "a document with no children to deliver is discarded; write `discarded: true`"
        }
        1 => "",
        _ => {
            "a document has one fate; expect its fields, `children`, `discarded` or `rejected`, and \
             write another test for the rest"
        }
    };
    if !message.is_empty() {
        return Err(node.blame(message));
    }
    if let Some(Flag(rejected)) = &expect.rejected
        && rejected.cause.as_deref() == Some("")
    {
        let cause = part(part(node, "rejected"), "cause");
        return Err(cause.blame("every cause holds the empty text; write a part of it"));
    }
    let stages = ["discarded", "rejected"].into_iter().filter_map(|key| node.get(key)?.get("by"));
    // A document with an unknown action is rejected under the name of that key.
    stages
        .filter(|by| expect.rejected.is_none() || by.text() != "action_field")
        .try_for_each(|by| check_id(by, ids))
}
