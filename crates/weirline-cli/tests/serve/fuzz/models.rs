//! What each parser's result must mean, worked out on serde_json's values.

use serde_json::{Map, Value as Json, json};
use weirline_documents::{Document, Editor, Edits, Escaping, FieldPath, Template, Value, View};

fn keys_of(path: &str) -> Option<Vec<String>> {
    let (mut keys, mut characters) = (vec![String::new()], path.chars());
    while let Some(next) = characters.next() {
        match next {
            '.' => keys.push(String::new()),
            '\\' => keys.last_mut()?.push(characters.next().filter(|it| ".\\".contains(*it))?),
            _ => keys.last_mut()?.push(next),
        }
    }
    (keys.len() <= weirline_documents::MAX_DEPTH && !keys.contains(&String::new())).then_some(keys)
}

fn path_of(keys: &[String]) -> Option<FieldPath> {
    if let [key] = keys {
        return Some(FieldPath::key(key));
    }
    let spelled = Vec::from_iter(keys.iter().map(|it| it.replace('\\', r"\\").replace('.', r"\.")));
    spelled.join(".").parse().ok()
}

fn get<'a>(json: &'a Json, keys: &[String]) -> Option<&'a Json> {
    keys.iter().try_fold(json, |json, key| json.as_object()?.get(key))
}

fn set(mut json: &mut Json, keys: &[String], new: Json) -> bool {
    for key in keys {
        if json.is_null() {
            *json = Json::Object(Map::new());
        }
        let Some(object) = json.as_object_mut() else { return false };
        json = object.entry(key.clone()).or_insert(Json::Null);
    }
    *json = new;
    true
}

fn remove(json: &mut Json, keys: &[String]) {
    let (last, parents) = keys.split_last().unwrap();
    let parent = parents.iter().try_fold(json, |json, key| json.as_object_mut()?.get_mut(key));
    parent.and_then(Json::as_object_mut).map(|object| object.remove(last));
}

fn read(value: Option<Value<'_>>) -> Option<Json> {
    value.map(|it| serde_json::from_str(it.json()).unwrap())
}

fn written(document: &Document, layers: &[Edits]) -> Vec<u8> {
    let mut line = Vec::new();
    View::new(document, &Vec::from_iter(layers)).write(&mut line);
    line
}

fn some_keys(json: &Json, dice: &mut fastrand::Rng) -> Vec<String> {
    let (mut keys, mut at) = (Vec::new(), Some(json));
    while keys.is_empty() || keys.len() < 5 && dice.u8(..5) < 2 {
        let key = match at.and_then(Json::as_object).filter(|it| !it.is_empty() && dice.u8(..5) > 0)
        {
            Some(object) => object.keys().nth(dice.usize(..object.len())).unwrap().clone(),
            None => ["a", "k", "é\"\n", "a.b"][dice.usize(..4)].to_owned(),
        };
        at = at.and_then(|it| it.get(&key));
        keys.push(key);
    }
    keys
}

/// Each field reads as serde_json reads it, and random edits in several layers do the same to both.
pub fn document(line: &[u8], document: &Document) {
    let Ok(mut model) = serde_json::from_slice::<Json>(line) else { return };
    for (key, value) in model.as_object().unwrap() {
        let found = View::new(document, &[]).get(&FieldPath::key(key));
        if let Some(text) = value.as_str() {
            assert_eq!(found.as_ref().unwrap().as_text().unwrap(), text);
            assert_eq!(read(Some(Value::text(text))).as_ref(), Some(value));
        }
        assert_eq!(read(found).as_ref(), Some(value), "{key:?}");
    }
    let seed = line.iter().fold(0u64, |sum, &it| sum.wrapping_mul(31).wrapping_add(it.into()));
    let (mut dice, mut layers) = (fastrand::Rng::with_seed(seed), Vec::new());
    for _ in 0..dice.u8(1..4) {
        let earlier = Vec::from_iter(&layers);
        let mut editor = Editor::new("stage", View::new(document, &earlier));
        let most = if dice.u8(..8) == 0 { 30 } else { 4 };
        for _ in 0..dice.u8(1..most) {
            let keys = some_keys(&model, &mut dice);
            let Some(path) = path_of(&keys) else { continue };
            assert_eq!(read(editor.get(&path)).as_ref(), get(&model, &keys), "{path:?}");
            if dice.u8(..3) == 0 {
                editor.remove(&path);
                remove(&mut model, &keys);
            } else {
                let new =
                    ["1", "null", "{ }", r#""\"x""#, r#"{"a":{"k":2},"k":[]}"#][dice.usize(..5)];
                let is_set = editor.set(&path, Value::from_json(new).unwrap()).is_ok();
                assert_eq!(is_set, set(&mut model, &keys, serde_json::from_str(new).unwrap()));
            }
        }
        let edits = editor.finish();
        layers.extend(edits);
    }
    let line = written(document, &layers);
    Document::parse(&line).unwrap();
    assert_eq!(serde_json::from_slice::<Json>(&line).unwrap(), model);
}

pub fn field_path(text: &str, document: &Document) {
    let (keys, path) = (keys_of(text), text.parse::<FieldPath>().ok());
    assert_eq!(keys.is_some(), path.is_some());
    let Some((keys, path)) = keys.zip(path).filter(|(keys, _)| keys.len() < 100) else { return };
    let mut model: Json = serde_json::from_str(document.as_str()).unwrap();
    assert_eq!(read(View::new(document, &[]).get(&path)).as_ref(), get(&model, &keys));
    let mut editor = Editor::new("stage", View::new(document, &[]));
    assert_eq!(editor.set(&path, Value::text("new")).is_ok(), set(&mut model, &keys, json!("new")));
    let line = written(document, &Vec::from_iter(editor.finish()));
    assert_eq!(serde_json::from_slice::<Json>(&line).unwrap(), model);
}

/// `None` where floats cannot tell.
fn same(a: &Json, b: &Json) -> Option<bool> {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => {
            ((a.as_f64()? - b.as_f64()?).abs() > 1e-6).then_some(false)
        }
        (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
            all(a.iter().zip(b).map(|(a, b)| same(a, b)))
        }
        (Json::Object(a), Json::Object(b)) if a.len() == b.len() => {
            all(a.iter().map(|(key, a)| b.get(key).map_or(Some(false), |b| same(a, b))))
        }
        _ => Some(a == b),
    }
}

fn all(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let answers = Vec::from_iter(answers);
    answers.contains(&Some(false)).then_some(false).or((!answers.contains(&None)).then_some(true))
}

/// Whether a query holds, or `None` where this model cannot tell.
pub fn holds(query: &Json, document: &Json) -> Option<bool> {
    let field = |path: &str| Some(get(document, &keys_of(path)?));
    let equals =
        |(path, value): (&String, &Json)| field(path)?.map_or(Some(false), |it| same(it, value));
    let not = |answer: Option<bool>| answer.map(|it| !it);
    all(query.as_object()?.iter().map(|(operator, value)| match operator.as_str() {
        "equals" => all(value.as_object()?.iter().map(equals)),
        "not_equals" => all(value.as_object()?.iter().map(equals).map(not)),
        "exists" => {
            let paths = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            all(paths.iter().map(|path| Some(field(path.as_str()?)?.is_some())))
        }
        "action" => value.as_str().map(|it| it == "add"),
        "touched" => value.as_str().map(|_| false),
        "all" => all(value.as_array()?.iter().map(|it| holds(it, document))),
        "any" => not(all(value.as_array()?.iter().map(|it| not(holds(it, document))))),
        "not" => not(holds(value, document)),
        _ => None,
    }))
}

const TAME: &str = "\u{2135}";
const WILD: &str = "\"\u{2135}\\/?&#{{a}}\n";

fn tamed(json: Json) -> Json {
    match json {
        Json::String(text) => text.replace(WILD, TAME).into(),
        Json::Array(items) => items.into_iter().map(tamed).collect(),
        Json::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key.replace(WILD, TAME), tamed(it))).collect()
        }
        other => other,
    }
}

/// A value stays data: a wild one changes nothing around it.
pub fn template(text: &str) {
    assert_eq!(text.replace("{{", "{{{{").parse::<Template>().unwrap().fixed(), Some(text));
    let Ok(template) = text.parse::<Template>() else { return };
    if text.contains(TAME) || text.contains("2135") || text.contains("%E2") {
        return;
    }
    let line = |it| json!({ "a": it, "b": { "c": it }, "n": 10 }).to_string();
    let documents = [TAME, WILD].map(|it| Document::parse(line(it).as_bytes()).unwrap());
    let render = |escaping| {
        let of = |it| template.render(&mut Editor::new("stage", View::new(it, &[])), escaping).ok();
        documents.each_ref().map(of)
    };
    let [tame, wild] = render(Escaping::Text);
    assert_eq!(tame.map(|it| it.replace(TAME, WILD)), wild);
    let [tame, wild] = render(Escaping::Url);
    let encoded = "%22%E2%84%B5%5C%2F%3F%26%23%7B%7Ba%7D%7D%0A";
    assert_eq!(tame, wild.map(|it| it.replace(encoded, "%E2%84%B5")));
    if let [Some(tame), wild] = render(Escaping::Json)
        && let Ok(tame) = serde_json::from_str::<Json>(&tame)
    {
        assert_eq!(tamed(serde_json::from_str(&wild.unwrap()).unwrap()), tame);
    }
}
