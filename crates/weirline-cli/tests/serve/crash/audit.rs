//! Finds each document that was sent in the output, among the dead letters, or rightly in neither.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::load::{CHILDREN, Request};
use crate::support::Server;

/// What the output has of one document.
#[derive(Default)]
struct Written {
    id: String,
    plan: String,
    is_delete: bool,
    /// Its own, or those of its children.
    line_ids: BTreeSet<String>,
}

#[derive(Default)]
struct Output {
    documents: BTreeMap<i64, Written>,
    /// The sequence number in the last line of each id.
    last: BTreeMap<String, i64>,
    repeats: usize,
}

/// Gives the figures.
pub fn account_for(server: &Server, requests: &[Request], is_remote: bool) -> String {
    let (mut output, mut letters) = (read_output(server, is_remote), read_letters(server));
    let written = output.documents.iter().map(|(at, it)| (it.id.clone(), *at));
    let dead = letters.iter().map(|(at, it)| (it["id"].as_str().unwrap().to_owned(), *at));
    let sequences = BTreeMap::from_iter(written.chain(dead));
    let mut fates = BTreeMap::<&str, Vec<(i64, &str)>>::new();
    let (mut acknowledged, mut unanswered, mut unlucky) = (0, 0, 0);
    for Request { documents, is_delete, is_acknowledged } in requests {
        let Some(&first) = sequences.get(&documents[0].0) else {
            assert!(!is_acknowledged, "{} was acknowledged, and is lost", documents[0].0);
            continue;
        };
        *if *is_acknowledged { &mut acknowledged } else { &mut unanswered } += documents.len();
        for (sequence, (id, plan)) in (first..).zip(documents) {
            let (written, letter) = (output.documents.remove(&sequence), letters.remove(&sequence));
            let fate = match (*plan, written, letter) {
                (_, written, Some(letter)) => {
                    let (stage, cause) = (&letter["stage"], letter["cause"].as_str().unwrap());
                    let is_unlucky = stage == "server" || cause.contains("ran out");
                    let is_planned = (*plan == "fail" && stage == "convert")
                        || (*plan == "refuse" && cause.ends_with("refused"));
                    assert!(letter["id"] == *id && (is_planned || is_unlucky), "{plan}: {letter}");
                    assert!(written.is_none() || stage == "server", "it is also written: {letter}");
                    unlucky += usize::from(is_unlucky);
                    "dead"
                }
                ("discard" | "drop", None, None) => "discarded",
                ("keep" | "split" | "stumble", Some(it), None) => {
                    assert_eq!(
                        (&it.id, it.plan, it.is_delete),
                        (id, plan.to_uppercase(), *is_delete)
                    );
                    assert_eq!(it.line_ids.len(), if *plan == "split" { CHILDREN } else { 1 });
                    "delivered"
                }
                (_, None, _) => panic!("{id} ({sequence}, {plan}) is lost"),
                _ => panic!("{id} ({sequence}, {plan}) should not have been delivered"),
            };
            fates.entry(id).or_default().push((sequence, fate));
        }
    }
    assert!(output.documents.is_empty() && letters.is_empty(), "no one sent some of these");

    for (id, versions) in &fates {
        assert!(versions.is_sorted(), "{id}: the sequence numbers are not in the order of sending");
        let last = versions.iter().rfind(|(_, fate)| *fate == "delivered").map(|it| it.0);
        assert_eq!(output.last.get(*id).copied(), last, "the last version of {id}");
    }
    for (id, versions) in fates.iter().filter(|(id, _)| !id.starts_with("first")).step_by(10) {
        let history = server.get(&format!("history?id={id}")).ok();
        let told = history["versions"].as_array().unwrap().iter();
        let told = Vec::from_iter(told.map(|it| json!([it["sequence"], it["state"]])));
        let latest = Vec::from_iter(versions.iter().rev().take(20));
        assert_eq!(json!(told), json!(latest), "the history of {id}");
    }
    let counts = ["delivered", "discarded", "dead"]
        .map(|name| fates.values().flatten().filter(|(_, fate)| *fate == name).count() as u64);
    assert_eq!(server.settled(), counts);
    assert!(counts.iter().all(|count| *count > 0), "the load was too light: {counts:?}");
    let ([delivered, discarded, dead], repeats) = (counts, output.repeats);
    format!(
        "{acknowledged} acknowledged and {unanswered} accepted without a reply; {delivered} \
         delivered ({repeats} lines repeated), {discarded} discarded, {dead} dead ({unlucky} of \
         lapses or kills)"
    )
}

fn read_output(server: &Server, is_remote: bool) -> Output {
    let (text, mut output) = (server.read("out.jsonl"), Output::default());
    assert!(text.ends_with('\n'), "the last line is torn");
    let mut newest = BTreeMap::new();
    for line in text.lines() {
        let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("torn: {line}"));
        let is_delete = line["_action"] == "delete";
        assert!(!is_remote || line["in_time"] == true, "no worker answered in time for {line}");
        let field = |name: &str| line[name].as_str().map(String::from);
        let id = field("parent_id").or(field("id")).unwrap();
        let sequence = line["sequence"].as_i64().unwrap();
        // Only a repeat may follow a later version.
        if !output.documents.contains_key(&sequence) {
            assert!(newest.insert(id.clone(), sequence) < Some(sequence), "out of order: {line}");
        }
        output.last.insert(id.clone(), sequence);
        let written = output.documents.entry(sequence).or_default();
        (written.id, written.plan) = (id, field("plan").unwrap());
        written.is_delete = is_delete;
        output.repeats += usize::from(!written.line_ids.insert(field("id").unwrap()));
    }
    output
}

fn read_letters(server: &Server) -> BTreeMap<i64, Value> {
    let (mut letters, mut after) = (BTreeMap::new(), json!(0));
    while !after.is_null() {
        let page = server.post("dead/search", json!({ "after": after, "most": 1000 })).ok();
        let found = page["letters"].as_array().unwrap().iter();
        letters.extend(found.map(|it| (it["sequence"].as_i64().unwrap(), it.clone())));
        after = page["next"].clone();
    }
    letters
}
