//! `import-hydra`, and the `remote` stages that it leaves.

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

/// What became of a case, in the form of its `expected`; `None` if its stage stays remote.
fn outcome(case: &Value) -> Option<Value> {
    let mut config = case["config"].clone();
    // The cases were recorded without matching the query.
    if case["expected"].get("config_error").is_none() {
        config.as_object_mut().unwrap().remove("query");
    }
    let folder = Folder::new("").with("stage.json", config.to_string());
    let imported = folder.run("import-hydra stage.json");
    if imported.status == Some(1) {
        return Some(json!({ "config_error": true }));
    }
    let folder = folder.with("p.yaml", imported.exits(0).stdout);
    let ran = folder.with("in.jsonl", case["input"].to_string()).run("run p.yaml in.jsonl");
    Some(match ran.status {
        Some(0) if ran.stdout.is_empty() => json!({ "discarded": true }),
        Some(0) => json!({ "fields": serde_json::from_str::<Value>(&ran.stdout).unwrap() }),
        Some(3) if case["expected"].get("failed").is_some() => json!({ "failed": true }),
        Some(1) if ran.stderr.contains("no workers for `remote`") => return None,
        _ => json!(ran.stderr),
    })
}

/// The cases were recorded from Hydra's own classes. `WEIRLINE_STAGE_CASES` may name other ones.
#[test]
fn hydras_recorded_cases_give_the_same_results() {
    let cases = match std::env::var_os("WEIRLINE_STAGE_CASES") {
        Some(path) => std::fs::read_to_string(path).unwrap(),
        None => include_str!("hydra-stages.jsonl").to_owned(),
    };
    let (mut count, mut remote, mut different) = (0, Vec::new(), Vec::new());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        count += 1;
        match outcome(&case) {
            None => remote.push(case["name"].to_string()),
            Some(outcome) if outcome == case["expected"] => {}
            Some(outcome) => different.push(format!("{}: {outcome}", case["name"])),
        }
    }
    println!("{count} cases, {} remote: {remote:?}", remote.len());
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert!(count > 0 && remote.len() * 10 <= count, "{remote:?}");
}

#[test]
fn a_remote_stage_is_valid_but_nothing_is_run() {
    let folder = Folder::new("stages: [{ id: enrich, remote: { any: [1, { thing: null }] } }]");
    folder.run("check p.yaml").exits(0);
    folder.run("run p.yaml absent.jsonl -o out.jsonl").exits(1).says("replace `enrich`");
    assert_eq!(folder.names(), ["p.yaml"]);
}

#[test]
fn passwords_are_left_to_the_environment() {
    let config = "{ stageClass: org.example.Feed, basicAuthPassword: 'plum-7', \
                  db: { url: 'pg://ann:plum-8@db/${x}' } }";
    let folder = Folder::new("").with("my-feed.json", config);
    let imported = folder.run("import-hydra my-feed.json").exits(0).says("MY_FEED_DB_URL_PASSWORD");
    assert!(!imported.stdout.contains("plum") && !imported.stderr.contains("plum"));
    assert!(imported.stdout.contains("pg://ann:${MY_FEED_DB_URL_PASSWORD}@db/$${x}"));
    let folder = folder.with("p.yaml", imported.stdout);
    folder.run("check p.yaml").exits(1).says("MY_FEED_BASICAUTHPASSWORD");
    let variables = [("MY_FEED_BASICAUTHPASSWORD", "a"), ("MY_FEED_DB_URL_PASSWORD", "b")];
    Ran::of(folder.command("check p.yaml").envs(variables)).exits(0);
}

#[test]
fn the_example_of_the_manual_gives_the_file_it_shows() {
    let page = include_str!("../../../../docs/from-hydra.md");
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    let [_, tag, title, pipeline, _, pool] = blocks[..] else { panic!("{blocks:?}") };
    let json = |block: &str| block.strip_prefix("js").unwrap().to_owned();
    let folder = Folder::new("").with("tag.json", json(tag)).with("title.json", json(title));
    let imported = folder.run("import-hydra tag.json title.json").exits(0);
    assert_eq!(imported.stdout, pipeline.strip_prefix("yaml\n").unwrap());
    let imported = folder.run("import-hydra --pool tag.json title.json").exits(0);
    assert_eq!(imported.stdout, pool.strip_prefix("yaml\n").unwrap());
}

#[test]
fn a_pool_is_named_and_says_how_its_passwords_reach_the_workers() {
    let config = "{ stageClass: org.example.Feed, password: 'plum-7' }";
    let folder = Folder::new("").with("feed.json", config).with("bad.json", "{ query: {} }");
    let imported = folder.run("import-hydra --pool --name news feed.json").exits(0);
    assert!(imported.stdout.starts_with("name: news\n") && !imported.stdout.contains("plum"));
    imported.says("--share-env FEED_PASSWORD");
    folder.run("import-hydra --pool bad.json").exits(1).says("`stageClass` is missing");
    folder.run("import-hydra --pool feed.json feed.json").exits(1).says("a name of its own");
}

#[test]
fn a_password_is_found_in_a_connection_string_and_below_its_key() {
    let config = "{ stageClass: org.example.Feed, db: 'jdbc:pg://db/a?user=ann&password=plum-1', \
                  credentials: { key: plum-2 }, pass: plum-3, url: 'pg://ann:plum/4@db' }";
    let folder = Folder::new("").with("feed.json", config);
    for option in ["", "--pool"] {
        let yaml = folder.run(&format!("import-hydra feed.json {option}")).exits(0).stdout;
        assert!(
            !yaml.contains("plum") && yaml.contains("ann&password=${FEED_DB_PASSWORD}"),
            "{yaml}"
        );
    }
}

#[test]
fn a_key_that_hydra_ignores_is_pointed_out() {
    let config = "{ stageClass: com.findwise.hydra.stage.SetStaticFieldStage, libId: 7, \
                  fieldValueMap: { a: 1 }, overwritepolicy: SKIP, query: { exist: { a: true } } }";
    let imported = Folder::new("").with("tag.json", config).run("import-hydra tag.json").exits(0);
    assert!(imported.stdout.contains("# The parameter `overwritepolicy` is unknown"));
    assert_eq!(
        imported.says("mean `overwritePolicy`?").says("mean `exists`?").stderr.lines().count(),
        2
    );
}
