//! The reader and the edits, each against serde_json.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value as Tree};
use weirline_documents::{Document, Editor, Edits, FieldPath, Value, View};

/// Keys as a line spells them. Few, so that they collide.
const SPELLED_KEYS: &[&str] = &["a", "b", "c", r"\u0061", "a.b", r#"q\"\n"#, r"q\u0022\u000a", "é"];
/// Keys, each with its spelling in a path.
const KEYS: &[(&str, &str)] = &[
    ("a", "a"),
    ("a", "a"),
    ("b", "b"),
    ("c", "c"),
    ("a.b", r"a\.b"),
    ("q\"\n", "q\"\n"),
    ("é", "é"),
];

fn space() -> impl Strategy<Value = &'static str> {
    select(&["", "", "", " ", "\t \r"][..])
}

fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let member = (space(), select(SPELLED_KEYS), space(), value, space())
        .prop_map(|(s, key, t, value, u)| format!("{s}\"{key}\"{t}:{t}{value}{u}"));
    (vec(member, 0..5), space()).prop_map(|(members, s)| format!("{{{}{s}}}", members.join(",")))
}

fn json() -> impl Strategy<Value = String> {
    let bare = select(&["null", "true", "false", "0", "-12", "1.5", "2e3", "-0.25E-1"][..]);
    let pieces =
        ["x", "東", r"\\", r#"\""#, r"\u00e9", r"\ud83d\ude00", "}],", "twenty plain letters"];
    let text = vec(select(pieces.to_vec()), 0..7).prop_map(|text| format!("\"{}\"", text.concat()));
    prop_oneof![bare.prop_map(String::from), text].prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            1 => (vec(inner.clone(), 0..3), space())
                .prop_map(|(items, s)| format!("[{s}{}]", items.join(&format!("{s},")))),
            3 => object(inner),
        ]
    })
}

/// A line with up to two bytes replaced, inserted or removed, or cut short.
fn damaged_line() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![3 => select(&b"\"\\{}[],:.-+0189eEudD \0\x1F"[..]), 1 => any::<u8>()];
    let line = prop_oneof![9 => object(json()), 1 => json()];
    (line, vec((0..7, any::<Index>(), byte), 0..3)).prop_map(|(line, damage)| {
        let mut line = line.into_bytes();
        for (kind, at, byte) in damage {
            let at = at.index(line.len() + 1);
            match kind {
                0 | 1 if at < line.len() => line[at] = byte,
                2 | 3 if at < line.len() => drop(line.remove(at)),
                4 => line.truncate(at),
                _ => line.insert(at, byte),
            }
        }
        line
    })
}

fn path() -> impl Strategy<Value = (Vec<&'static str>, FieldPath)> {
    vec(select(KEYS), 1..4).prop_map(|keys| {
        let (keys, spelled): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        (keys, spelled.join(".").parse().unwrap())
    })
}

fn tree_set(tree: &mut Tree, keys: &[&str], value: Tree) -> bool {
    let Some((key, rest)) = keys.split_first() else {
        *tree = value;
        return true;
    };
    if tree.is_null() {
        *tree = Map::new().into();
    }
    let Some(object) = tree.as_object_mut() else { return false };
    tree_set(object.entry(*key).or_insert(Tree::Null), rest, value)
}

fn tree_remove(tree: &mut Tree, keys: &[&str]) -> Option<Tree> {
    let (last, parents) = keys.split_last()?;
    let parent = parents.iter().try_fold(tree, |tree, key| tree.get_mut(key))?;
    parent.as_object_mut()?.shift_remove(*last)
}

/// Compact text, which unlike a tree's `==` tells the order of keys.
fn normal(json: &[u8]) -> String {
    serde_json::from_slice::<Tree>(json).unwrap().to_string()
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config(5000))]

    #[test]
    fn the_reader_accepts_the_objects_that_serde_json_accepts(line in damaged_line()) {
        let theirs = serde_json::from_slice::<Tree>(&line);
        prop_assume!(!theirs.as_ref().is_err_and(|error| error.to_string().contains("out of range")));
        let ours = Document::parse(&line);
        prop_assert_eq!(ours.is_ok(), theirs.is_ok_and(|tree| tree.is_object()));
        if let Ok(document) = ours {
            prop_assert_eq!(document.as_str().as_bytes(), line);
        }
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn edits_agree_with_editing_a_tree(
        line in object(json()),
        stages in vec(vec((path(), proptest::option::weighted(0.6, json()), path()), 1..4), 1..7)
            .boxed()
            // Long stages have an index of their edits.
            .prop_union(vec(vec((path(), proptest::option::weighted(0.8, json()), path()), 20..50), 1..3).boxed()),
    ) {
        let document = Document::parse(line.as_bytes()).unwrap();
        let mut tree: Tree = serde_json::from_str(&line).unwrap();
        let mut results: Vec<Edits> = Vec::new();
        for stage in stages {
            let layers: Vec<_> = results.iter().collect();
            let mut editor = Editor::new("stage", View::new(&document, &layers));
            for ((keys, path), json, probe) in stage {
                if let Some(json) = json {
                    // Taken from a document, so that it keeps its spacing and duplicate keys.
                    let holder = Document::parse(format!("{{\"\":{json}}}").as_bytes()).unwrap();
                    let value = View::new(&holder, &[]).get(&FieldPath::key("")).unwrap();
                    let expected = tree_set(&mut tree, &keys, serde_json::from_str(&json).unwrap());
                    prop_assert_eq!(editor.set(&path, value).is_ok(), expected);
                } else {
                    tree_remove(&mut tree, &keys);
                    editor.remove(&path);
                }
                let top = (vec![keys[0]], FieldPath::key(keys[0]));
                for (keys, path) in [(keys, path), top, probe] {
                    let expected = keys.iter().try_fold(&tree, |tree, key| tree.get(key));
                    let found = editor.get(&path);
                    prop_assert_eq!(
                        found.as_ref().map(|value| normal(value.json().as_bytes())),
                        expected.map(Tree::to_string)
                    );
                    prop_assert_eq!(found, expected.map(|tree| Value::from_serialize(tree).unwrap()));
                }
            }
            results.extend(editor.finish());
            let mut written = Vec::new();
            View::new(&document, &results.iter().collect::<Vec<_>>()).write(&mut written);
            prop_assert_eq!(normal(&written), tree.to_string());
        }
    }
}
