//! Keeps Hydra's stages as they are, as the workers of one `pool`.

use super::json::{self, Json, Object};
use super::parameters::{Parameters, Problem, Translated, integer, text};
use super::query::Query;
use super::{Configuration, ImportError, Imported, secrets, yaml};

/// Makes a pipeline whose one stage is a `pool` with each whole configuration.
///
/// # Errors
/// If Hydra could not read one of them, or two have the same name.
pub fn import_pool(configurations: &[Configuration]) -> Result<Imported, ImportError> {
    let (mut workers, mut variables, mut notes) = (Object::new(), Vec::new(), Vec::new());
    for Configuration { name, text } in configurations {
        let refuse = |why: String| ImportError(format!("stage `{name}`: {why}"));
        if name.is_empty() || workers.contains_key(name) {
            return Err(refuse("each stage needs a name of its own; rename a file".into()));
        }
        let settings = json::parse(text).map_err(refuse)?;
        if let Err(Problem::Refused(why)) = check(&Parameters::new(&settings)) {
            return Err(refuse(why));
        }
        let (mut settings, known) = (Json::Object(settings), variables.len());
        secrets::hide(&mut settings, name, &mut variables);
        let note = |variable| format!("stage `{name}`: {}", secrets::note(variable, true));
        notes.extend(variables[known..].iter().map(note));
        workers.insert(name.clone(), settings);
    }
    let mut yaml = String::from("stages:\n");
    notes.iter().for_each(|note| yaml::comment(&mut yaml, 2, note));
    let pool = Json::object([("workers", Json::Object(workers))]);
    yaml::stage(&mut yaml, &Object::from([("pool".into(), pool)]));
    Ok(Imported { yaml, notes })
}

/// The stage's own parameters are for its class to check.
fn check(parameters: &Parameters<'_>) -> Translated<()> {
    parameters.required("stageClass", text())?;
    parameters.optional("numberOfThreads", integer())?;
    parameters.optional("processingTimeout", integer())?;
    Query::read(parameters).map(drop)
}
