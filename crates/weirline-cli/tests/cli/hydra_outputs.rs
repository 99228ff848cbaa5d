//! What `import-hydra` makes of Hydra's output stages.

use serde_json::{Value, json};

use crate::stand_in::solr::Solr;
use crate::support::Folder;

const SOLR: &str = "com.findwise.hydra.output.solr.SolrOutputStage";
const ELASTICSEARCH: &str = "com.findwise.hydra.output.elasticsearch.ElasticsearchOutputStage";

fn import(stages: &[Value]) -> Folder {
    let (mut folder, mut command) = (Folder::new(""), "import-hydra".to_owned());
    for (number, stage) in stages.iter().enumerate() {
        folder = folder.with(&format!("s{number}.json"), stage.to_string());
        command += &format!(" s{number}.json");
    }
    let pipeline = folder.run(&command).exits(0).stdout;
    folder.with("p.yaml", pipeline)
}

#[test]
fn solr_gets_the_mapped_fields_and_the_next_output_only_what_it_left() {
    let solr = Solr::start();
    let folder = import(&[
        json!({
            "stageClass": SOLR, "solrDeployPath": format!("{}/solr/news", solr.server.url),
            "idField": "key", "commitWithin": 500, "query": { "equals": { "kind": "news" } },
            "fieldMappings": { "key": "id", "title": ["name", "text"], "tags": "text", "no": "x" },
        }),
        json!({ "stageClass": "com.findwise.hydra.debugging.StdoutOutput" }),
    ]);
    let pipeline = format!("action_field: op\n{}", folder.read("p.yaml"));
    let input = r#"{"key":"a","id":"own","kind":"news","title":"T","tags":["x"],"other":1}
                   {"key":"b","kind":"news"}
                   {"key":"b","kind":"news","op":"delete"}
{"key":"c","kind":"ad"}"#;
    let ran = folder.with("p.yaml", pipeline).with("in", input).run("run p.yaml in").exits(0);
    assert_eq!(ran.stdout, "{\"key\":\"c\",\"kind\":\"ad\"}\n");
    assert_eq!(solr.ids(), ["a"]);
    assert_eq!(
        solr.collection().searchable["a"],
        json!({ "id": "a", "name": "T", "text": ["T", "x"] })
    );
    assert!(solr.server.requests()[0].head.contains("commitWithin=500&"));
}

#[test]
fn elasticsearch_gets_an_address_an_index_and_the_id_field() {
    let stage = json!({ "stageClass": ELASTICSEARCH, "esNodes": ["search.example", "b.example"] });
    let folder = import(std::slice::from_ref(&stage));
    folder.run("check p.yaml").exits(0);
    let pipeline = folder.read("p.yaml");
    assert!(pipeline.starts_with("id_field: docId\n"), "{pipeline}");
    assert!(
        pipeline.ends_with("elasticsearch: { url: 'http://search.example:9200', index: main }\n")
    );

    let solr =
        json!({ "stageClass": SOLR, "solrDeployPath": "http://s.example/c", "sendAll": true });
    assert!(import(&[stage, solr]).read("p.yaml").contains("`s0` takes the id from another field"));
}

#[test]
fn a_password_in_solrs_address_is_left_to_the_environment() {
    let url = "http://ann:plum-7@s.example/solr/c";
    let folder = import(&[json!({ "stageClass": SOLR, "solrDeployPath": url, "sendAll": true })]);
    assert!(folder.read("p.yaml").contains("ann:${S0_URL_PASSWORD}@"));
}
