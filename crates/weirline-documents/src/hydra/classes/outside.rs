//! The classes that stay with Java. Their parameters are checked as Hydra would all the same.

use crate::hydra::parameters::{
    Parameters, Problem, Translated, flag, integer, list, object, text,
};

/// Why a class, named without Hydra's package, stays remote.
pub(super) fn reason(class: &str, stage: &Parameters<'_>) -> Translated<&'static str> {
    let tika = "Tika reads more formats than `extract`, and names its fields differently";
    let (parameters, reason) = match class {
        "stage.webstages.RenderHTMLStage" => {
            stage.filled("fields", list())?;
            ("", "its text has Jericho's layout of lines, links and lists; `html` gives plain text")
        }
        "stage.SimpleHttpFetchingStage" => (
            "outputField:text! identifierField:text acceptedContent:text retries:integer \
             ignoredIdentifiers:object basicAuthUsername:text basicAuthPassword:text \
             basicAuthHost:text basicAuthPort:integer sessionCookieUri:text \
             sslHostExceptions:list cacheExpiration:integer",
            "it reaches any host, where `fetch` has to be told of each private one",
        ),
        "stage.tika.TikaStage" => ("addMetaData:flag addLanguage:flag", tika),
        "stage.tika.SimpleFetchingTikaStage" => (
            "urlFieldPattern:text! username:text password:text addMetaData:flag addLanguage:flag",
            tika,
        ),
        "stage.tika.TextExtractionStage" => {
            let needs = |limit: &str, field: &str, is_set: bool| match stage.get(field) {
                None if is_set => {
                    Err(Problem::Refused(format!("`{limit}` needs `{field}`; add it")))
                }
                _ => Ok(()),
            };
            let size = stage.optional("maxSizeInBytes", integer())?;
            needs("maxSizeInBytes", "fileSizeField", size.is_some_and(|size| size > 0))?;
            let formats = stage.optional("allowedFileFormats", list())?;
            needs(
                "allowedFileFormats",
                "fileFormatField",
                formats.is_some_and(|it| !it.is_empty()),
            )?;
            (
                "urlField:text! contentField:text! metadataPrefix:text! fileSizeField:text \
                 fileFormatField:text",
                tika,
            )
        }
        "stage.groovyrunner.GroovyRunnerStage" => {
            ("groovyScript:text!", "Groovy needs Java; it can be rewritten as a `script`")
        }
        "debugging.FilesToDiskDumper" => {
            ("path:text prefixWithId:flag", "no stage of Weirline writes files")
        }
        _ => ("", "its class is not one that comes with Hydra"),
    };
    // Each is `name:type`, with `!` if it is required.
    for (name, kind) in parameters.split(' ').filter_map(|it| it.split_once(':')) {
        match kind {
            "text!" => _ = stage.required(name, text())?,
            "text" => _ = stage.optional(name, text())?,
            "list" => _ = stage.optional(name, list())?,
            "flag" => _ = stage.optional(name, flag())?,
            "integer" => _ = stage.optional(name, integer())?,
            _ => _ = stage.optional(name, object())?,
        }
    }
    Ok(reason)
}
