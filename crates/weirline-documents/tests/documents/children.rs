use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use weirline_documents::{Document, Fate};

use crate::{fate, load, run, try_load};

const ORDER: &str = r#"{"id":"o1","shop":"n","items":[{"sku":"p"},{"sku":"q"}]}"#;

#[test]
fn children_keep_their_order_and_go_through_the_later_stages() {
    let file = load(
        "stages: [{id: mark, set: {fields: {seen: true}}}, split: {from: items, to: item},
                  {copy: {from: item.sku, to: sku}, when: {touched: mark}}, remove: {fields: [item]}]",
    );
    let expected = r#"{"id":"o1#0","shop":"n","seen":true,"parent_id":"o1","sku":"p"}
{"id":"o1#1","shop":"n","seen":true,"parent_id":"o1","sku":"q"}"#;
    assert_eq!(fate(&file, ORDER), expected);
    assert_eq!(fate(&file, r#"{"items":[]}"#), r#"{"items":[],"seen":true}"#);
    let ran = Vec::from_iter(file.pipeline().stage_counts().iter().map(|stage| stage.ran));
    assert_eq!(ran, [2, 2, 3, 3]);
}

#[test]
fn a_child_leads_back_to_the_edits_of_its_parent() {
    let file = load("stages: [set: {fields: {a: 1}}, split: {from: items}, set: {fields: {b: 2}}]");
    let fate = file.pipeline().process(Document::parse(ORDER.as_bytes()).unwrap());
    let Fate::Split(children) = fate else { panic!("{fate:?}") };
    let Fate::Kept(child) = &children[1] else { panic!("{children:?}") };
    let parent = child.original().parent().unwrap();
    assert_eq!(parent.document().as_str(), ORDER);
    let stages = Vec::from_iter(parent.edits().chain(child.edits()).map(|edits| edits.stage()));
    assert_eq!(stages, ["set", "split", "set-2"]);
}

#[test]
fn ids_come_from_the_named_field_or_else_the_content() {
    let file =
        load("id_field: key\nparent_id_field: of\nstages: [split: {from: l}, split: {from: l}]");
    assert_eq!(
        fate(&file, r#"{"key":7,"l":[[1,2],3]}"#),
        "{\"key\":\"7#0#0\",\"l\":1,\"of\":7}\n{\"key\":\"7#0#1\",\"l\":2,\"of\":7}\n{\"key\":\"7#1#0\",\"l\":3,\"of\":7}"
    );
    let id =
        |line| serde_json::from_str::<Value>(&run("split: {from: l}", line)).unwrap()["id"].clone();
    assert_eq!(id(r#"{"l":[1]}"#), id(r#"{"l":[1]}"#));
    assert_ne!(id(r#"{"l":[1]}"#), id(r#"{"l":[2]}"#));
}

#[test]
fn a_parent_id_of_the_documents_own_is_never_overwritten() {
    let fate = run("split: {from: l}", r#"{"id":1,"parent_id":0,"l":[1]}"#);
    assert!(fate.starts_with("rejected by split") && fate.contains("`parent_id_field`"), "{fate}");
}

fn chunks(text: &str, size: usize, overlap: usize) -> Vec<String> {
    let stage = format!("chunk: {{from: t, size: {size}, overlap: {overlap}}}");
    let lines = run(&stage, &json!({"id": 1, "t": text}).to_string());
    let children = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    children.filter(|it| it["id"] != 1).map(|it| it["t"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn passages_end_at_the_strongest_boundary_and_overlap_from_one() {
    let text = "One two three. Four five.\n\nSix seven. Eight nine ten eleven twelve e.g. more.";
    assert_eq!(
        chunks(text, 40, 0),
        ["One two three. Four five.", "Six seven. Eight nine ten eleven twelve", "e.g. more."]
    );
    assert_eq!(chunks(text, 40, 12)[1], "Four five.\n\nSix seven.");
    assert_eq!(
        chunks("川が流れる。堰がある。水が高い。", 8, 0),
        ["川が流れる。", "堰がある。", "水が高い。"]
    );
    assert_eq!(chunks("abce\u{301}fg", 4, 0), ["abc", "e\u{301}fg"]);
    assert!(chunks(" \n ", 10, 0).is_empty());
}

#[test]
fn sizes_that_cannot_work_are_refused() {
    let error = |parameters| {
        try_load(&format!("stages: [chunk: {{from: t, {parameters}}}]")).unwrap_err().to_string()
    };
    assert!(error("size: 0").contains("no text fits"));
    assert!(error("size: 100, overlap: 51").contains("use at most 50"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(300) })]

    #[test]
    fn passages_fit_and_lose_nothing(
        parts in prop::collection::vec("[ \n\u{a0}.。\u{301}]{0,4}| {30}", 0..120),
        size in 1_usize..60,
        share in 0_usize..=50,
    ) {
        // Each letter is its own, so a passage's place in the text is plain.
        let letters = Vec::from_iter(('Ā'..).take(parts.len()));
        let text = String::from_iter(parts.iter().zip(&letters).map(|(part, letter)| format!("{part}{letter}")));
        let overlap = size * share / 100;
        let passages = chunks(&text, size, overlap);
        let mut seen = Vec::new();
        for passage in &passages {
            prop_assert!(text.contains(passage) && !passage.is_empty() && passage.chars().count() <= size);
            let own = Vec::from_iter(passage.chars().filter(|c| letters.contains(c)));
            prop_assert!(own.iter().filter(|letter| seen.contains(*letter)).count() <= overlap);
            let fresh = Vec::from_iter(own.into_iter().filter(|letter| !seen.contains(letter)));
            seen.extend(fresh);
        }
        prop_assert_eq!(seen, letters);
        if overlap == 0 {
            let solid = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(solid(&passages.concat()), solid(&text));
        }
    }
}

#[test]
fn a_long_list_inside_an_object_is_split_and_a_vast_one_refused() {
    let order =
        |items: usize| json!({"id": 1, "order": {"items": vec![0; items], "n": 2}}).to_string();
    let lines = run("split: {from: order.items, position: at}", &order(30_000));
    let last = r#"{"id":"1#29999","order":{"items":0,"n":2},"at":29999,"parent_id":1}"#;
    assert_eq!((lines.lines().count(), lines.lines().last()), (30_000, Some(last)));
    assert!(run("split: {from: order.items}", &order(1_100_000)).contains("would hold over 1 GiB"));
}
