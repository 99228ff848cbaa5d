//! No input may panic, and what is accepted must be usable.

use serde::de::IgnoredAny;
use serde_json::json;
use weirline_documents::hydra::{Configuration, import};
use weirline_documents::{
    Document, Editor, Escaping, FieldPath, PipelineFile, Query, Registry, Template, View,
};

use super::{fuzz, fuzz_text, models};

const DOCUMENT: &str = r#"{"a":"x\"é\ud83d\ude00","b":{"c":[1,-2.5e3,null]},"n":10,"a.b":true}"#;

fn document() -> Document {
    Document::parse(DOCUMENT.as_bytes()).unwrap()
}

#[test]
fn documents() {
    let long =
        format!(r#" {{ "text" : "{}" , "e" : [ ] }} "#, "sixty-four bytes and more ".repeat(4));
    fuzz(&[DOCUMENT, &long, "{}"], r#""k":1, \n \" \\ \udc00 E+"#, |line| {
        let ours = Document::parse(line);
        let theirs = serde_json::from_slice::<serde_json::Map<_, _>>(line);
        let Ok(document) = ours else {
            assert!(theirs.is_err());
            return false;
        };
        // serde_json takes fewer levels and smaller numbers, but skips over both.
        let is_beyond = |why: String| why.contains("out of range") || why.contains("recursion");
        assert!(theirs.err().is_none_or(|why| is_beyond(why.to_string())));
        serde_json::from_slice::<IgnoredAny>(line).unwrap();
        let mut written = Vec::new();
        View::new(&document, &[]).write(&mut written);
        assert_eq!(written.trim_ascii(), line.trim_ascii());
        models::document(line, &document);
        true
    });
}

#[test]
fn field_paths() {
    let document = document();
    fuzz_text(&["b.c", r"a\.b", r"é\\.x"], r"a b c \. \\ *", |text| {
        models::field_path(text, &document);
        let Ok(path) = text.parse::<FieldPath>() else { return false };
        assert_eq!(path.to_string().parse::<FieldPath>().unwrap(), path);
        let mut editor = Editor::new("stage", View::new(&document, &[]));
        if editor.set(&path, weirline_documents::Value::text("new")).is_ok() {
            let (edits, mut line) = (editor.finish(), Vec::new());
            View::new(&document, &Vec::from_iter(&edits)).write(&mut line);
            let written = Document::parse(&line).unwrap();
            assert_eq!(View::new(&written, &[]).get(&path).unwrap().json(), "\"new\"");
        }
        true
    });
}

#[test]
fn queries() {
    let seeds = [
        r#"{"equals":{"n":1e1,"b":{"c":[1,-2500,null]}},"exists":["a","b.c"]}"#,
        r#"{"any":[{"not":{"matches":{"a":"^x.+"}}},{"action":"add"},{"touched":"s"}]}"#,
        r#"{"all":[{"not_equals":{"n":10.0}}]}"#,
    ];
    let document = document();
    let model: serde_json::Value = serde_json::from_str(DOCUMENT).unwrap();
    fuzz_text(&seeds, r#"{"not": "n":0, e-9 e9223372036854775807 .000 (?i) {9}"#, |text| {
        let Ok(query) = Query::from_json(text) else { return false };
        let (view, opposite) = (View::new(&document, &[]), format!("{{\"not\":{text}}}"));
        let holds = query.holds(&view);
        let expected = serde_json::from_str(text).ok().and_then(|it| models::holds(&it, &model));
        assert!(expected.is_none_or(|it| it == holds));
        assert!(Query::from_json(&opposite).ok().is_none_or(|it| it.holds(&view) != holds));
        true
    });
}

#[test]
fn templates() {
    let seeds = ["{{a}} and {{ missing:-none }}", r#"{"q":"{{a}}","all":{{b}}}"#, "/{{n}}?q={{a}}"];
    let document = document();
    fuzz_text(&seeds, r"{{ }} :- {{a}} \{{ b.c ..", |text| {
        models::template(text);
        let Ok(template) = text.parse::<Template>() else { return false };
        let render = |escaping| {
            template.render(&mut Editor::new("stage", View::new(&document, &[])), escaping).ok()
        };
        let [plain, ..] = [Escaping::Text, Escaping::Url, Escaping::Json].map(render);
        assert!(template.fixed().is_none_or(|fixed| plain.as_deref() == Some(fixed)));
        true
    });
}

/// What the importer prints must load.
#[test]
fn java_patterns() {
    let seeds = [r"(?i)^(\w+)\s*[a-c&&[^b]]{1,2}+\Q.\E$", r"(?<n>\p{Alpha}|\x41)(?=\d)\k<n>\1\b"];
    let words =
        r"(?x) (?s: (?<! (?> \Q \E \p{ \P{L} \x{ \0 \c \R \h \Z \G \u00e9 && ^ $ | * + ? {2,} #";
    let registry = Registry::standard();
    fuzz_text(&seeds, words, |pattern| {
        let rule = json!({ "inField": "a", "outField": "b", "regex": pattern, "substitute": "$0" });
        let stage =
            json!({ "stageClass": "com.findwise.hydra.stage.RegexStage", "regexConfigs": [rule] });
        let configuration = Configuration { name: "s".into(), text: stage.to_string() };
        let Ok(imported) = import(&[configuration]) else { return false };
        let secret = |_: &str| Some("x".to_owned());
        PipelineFile::parse_with_environment(&imported.yaml, "p.yaml", &registry, secret).unwrap();
        imported.notes.is_empty()
    });
}

#[test]
fn pipeline_files() {
    let seeds = [
        include_str!("../../../../../examples/news/pipeline.yaml"),
        include_str!("../../../../../bench/articles.yaml"),
    ];
    let registry = Registry::standard();
    fuzz_text(&seeds, "&a *a <<: !!str | > ? ' # --- ${ ${A:-x} % password: {{", |text| {
        weirline_documents::hide_logins(text);
        let file = PipelineFile::parse_with_environment(text, "p.yaml", &registry, |_| None);
        file.map_err(|why| assert!(why.to_string().contains("p.yaml"))).is_ok()
    });
}

#[test]
fn the_deepest_pattern_in_the_deepest_query_fits_a_threads_stack() {
    let read = |repetitions: usize| {
        let inner = json!({ "matches": { "a": format!("x{}", "+".repeat(repetitions)) } });
        Query::from_json(&(0..62).fold(inner, |query, _| json!({ "not": query })).to_string())
    };
    assert!(read(100).unwrap().holds(&View::new(&document(), &[])));
    assert!(read(240).unwrap_err().message.contains("(100)"));
}
