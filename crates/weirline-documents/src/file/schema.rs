//! The JSON Schema of a pipeline file, for editors.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, json_schema};
use serde_json::{Map, Value as Json, json};

use crate::run::{InputSpec, OutputSpec};
use crate::testing::Case;
use crate::{FieldPath, PipelineFile, Query, Registry};

impl PipelineFile {
    /// The JSON Schema (draft 7) of a file that names the stages of `registry`, as JSON text.
    ///
    /// It knows keys and types. Only loading a file also checks patterns, paths and how parameters
    /// fit together.
    pub fn schema(registry: &Registry) -> String {
        let mut generator = SchemaSettings::draft07().into_generator();
        let mut stage = Map::new();
        for kind in registry.kinds() {
            let Some(mut schema) = registry.schema(kind, &mut generator) else { continue };
            // `discard:` with nothing after it is the same as `discard: {}`.
            if schema.get("required").is_none() && schema.get("type").is_some() {
                schema.insert(ALLOWS_NULL.into(), true.into());
            }
            stage.insert(kind.into(), schema.into());
        }
        let text = |description| json!({ "type": "string", "description": description });
        let duration = |description| json!({ "type": "string", "pattern": r"\d\s*[a-zA-Zµ]|:|\$\{", "description": description });
        let times = json!({ "type": "integer", "minimum": 0, "description": "How many more attempts follow a failure." });
        let settings = json!({
            "id": text("Its name in the summary, in rejects and for `touched`; by default, its kind."),
            "when": generator.subschema_for::<Query>(),
            "on_error": {
                "enum": ["reject", "skip", "discard"],
                "description": "What follows a failure; by default, `reject`.",
            },
            "retry": { "anyOf": [times, {
                "type": "object",
                "required": ["times"],
                "properties": {
                    "times": times,
                    "backoff": duration("The first wait, such as `500ms`."),
                    "max_backoff": duration("The longest wait, such as `4s`."),
                },
            }] },
            "timeout": duration("How long each attempt may take, such as `30s`."),
        });
        stage.extend(settings.as_object().cloned().unwrap_or_default());
        let kinds = Vec::from_iter(registry.kinds().map(|kind| json!({ "required": [kind] })));
        let stage = json!({ "type": "object", "properties": stage, "oneOf": kinds });
        let list = |items: Json, description| json!({ "type": "array", "items": items, "description": description, ALLOWS_NULL: true });
        let field = generator.subschema_for::<FieldPath>();
        let field = |description| json!({ "allOf": [field], "description": description });
        let mut schema = json_schema!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "Weirline pipeline file",
            "type": "object",
            "properties": {
                "name": text("The pipeline's name; by default, that of the file."),
                "id_field": field("The field with a document's id; by default, `id`."),
                "parent_id_field": field("The field with the id of a child's parent; by default, `parent_id`."),
                "action_field": field("The field with a document's action: `add`, `update` or `delete`; by default, none."),
                "sequence_field": text("Under `weirline serve`, a field in which outputs get each document's sequence number; by default, none."),
                "inputs": list(generator.subschema_for::<InputSpec>().into(), "Where documents come from."),
                "stages": list(stage, "The stages, which run on each document in order."),
                "outputs": list(generator.subschema_for::<OutputSpec>().into(), "Where documents go."),
                "tests": list(generator.subschema_for::<Case>().into(), "What `weirline test` runs."),
            },
            "definitions": generator.take_definitions(true),
        });
        read_as_the_file_does(&mut schema);
        format!("{:#}", schema.as_value())
    }
}

/// Marks the few places where the file takes a key with nothing after it.
const ALLOWS_NULL: &str = "x-allows-null";

/// Changes what holds for JSON and serde into what holds for a pipeline file.
fn read_as_the_file_does(schema: &mut Schema) {
    // An optional parameter is left out, and never `null`.
    if let Some(Json::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    transform_subschemas(&mut read_as_the_file_does, schema);
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    if schema.get("default").is_some_and(Json::is_null) {
        schema.remove("default");
    }
    // Rust's names for sizes of numbers mean nothing to an editor.
    schema.remove("format");
    let mut types = match schema.remove("type") {
        Some(Json::Array(types)) => types,
        one => Vec::from_iter(one),
    };
    types.retain(|it| it != "null");
    let has = |name: &str| types.iter().any(|it| it == name);
    // A variable may stand for any plain value, and a number or a boolean is read as text.
    if let Some(words) = schema.remove("enum") {
        let variable = json!({ "type": "string", "pattern": VARIABLE });
        schema.insert("anyOf".into(), json!([{ "enum": words }, variable]));
    } else if has("string") && !schema.contains_key("pattern") {
        let plain = ["number", "boolean"].into_iter().filter(|name| !has(name));
        types.extend(Vec::from_iter(plain.map(Json::from)));
    } else if !has("string") && ["integer", "number", "boolean"].into_iter().any(has) {
        types.push("string".into());
        schema.insert("pattern".into(), VARIABLE.into());
    }
    types.extend(schema.remove(ALLOWS_NULL).map(|_| "null".into()));
    if !types.is_empty() {
        schema.insert("type".into(), if types.len() == 1 { types.remove(0) } else { types.into() });
    }
}

const VARIABLE: &str = r"\$\{";
