//! What no stage changed comes out as it went in, and nothing depends on the host.

use crate::support::{DATES, Folder, PASS_THROUGH, Ran, output_of};

#[test]
fn big_integers_keep_their_digits() {
    let line = "{\"id\":\"a\",\"n\":7305508620784263523,\"m\":123456789012345678901234567890}\n";
    assert_eq!(output_of(PASS_THROUGH, line), line);
}

#[test]
fn numbers_keep_their_spelling() {
    let line = "{\"id\":\"a\",\"w\":5.0,\"p\":19.90,\"r\":0.081}\n";
    assert_eq!(output_of(PASS_THROUGH, line), line);
}

#[test]
fn an_untouched_line_keeps_its_spaces_and_escapes() {
    let line = " { \"id\" : \"\\u0061\\/\", \"l\": [ 1E5, -0 ] } \n";
    assert_eq!(output_of(PASS_THROUGH, line), line);
}

#[test]
fn a_dotted_key_and_a_nested_one_stay_apart() {
    let line = "{\"id\":\"a\",\"doc.lang\":\"sv\",\"doc\":{\"lang\":\"en\"}}\n";
    assert_eq!(output_of(PASS_THROUGH, line), line);

    let pipeline = r#"
name: test
stages:
  - copy: { from: 'doc\.lang', to: flat }
  - copy: { from: doc.lang, to: nested }
"#;
    let expected = line.replace("}\n", ",\"flat\":\"sv\",\"nested\":\"en\"}\n");
    assert_eq!(output_of(pipeline, line), expected);
}

#[test]
fn keys_keep_their_order_and_new_ones_come_last() {
    let pipeline = "name: test\nstages:\n  - set: { fields: { k: 4 } }\n";
    assert_eq!(
        output_of(pipeline, r#"{"id":"a","z":1,"b":{"y":2,"c":3}}"#),
        "{\"id\":\"a\",\"z\":1,\"b\":{\"y\":2,\"c\":3},\"k\":4}\n"
    );
}

#[test]
fn the_hosts_time_zone_and_zone_database_change_nothing() {
    let in_zone = |zone: &str| DATES.replace("from: t,", &format!("from: t, zone: {zone},"));
    let hosts = [("TZ", "Asia/Tokyo"), ("TZ", "UTC"), ("TZDIR", "no-zones-here")];
    for (pipeline, hour) in [(DATES.to_owned(), 12), (in_zone("America/New_York"), 16)] {
        let folder = Folder::new(&pipeline).with("in.jsonl", r#"{"t":"2025-07-01 12:00:00"}"#);
        for (variable, value) in hosts {
            let ran = Ran::of(folder.command("run p.yaml in.jsonl").env(variable, value)).exits(0);
            assert_eq!(ran.stdout, format!("{{\"t\":\"2025-07-01T{hour}:00:00Z\"}}\n"), "{value}");
        }
    }
    Folder::new(&in_zone("America/Atlantis")).run("check p.yaml").exits(1).says("America/Atlantis");
}

#[test]
fn hundreds_of_fields_are_edited_like_a_few() {
    let each = |keys: std::ops::Range<u32>, spell: &dyn Fn(u32) -> String| {
        keys.map(spell).collect::<Vec<_>>().join(",")
    };
    let object = |keys| each(keys, &|key| format!(r#""f{key}":{key}"#));
    let pipeline = format!(
        "stages:\n  - copy: {{ from: f0, to: early }}\n  - remove: {{ fields: [{},{}] }}\n  \
         - set: {{ fields: {{ f1: back, o.f1: back }} }}\n  - copy: {{ from: d, to: late }}\n",
        each(0..490, &|key| format!("f{key}")),
        each(0..490, &|key| format!("o.f{key}")),
    );
    let (all, left) = (object(0..500), object(490..500));
    let input = format!(r#"{{"d":1,{all},"o":{{{all}}},"\u0064":2}}"#);
    let ran = Folder::new(&pipeline).with("in.jsonl", input).run("run p.yaml in.jsonl").exits(0);
    assert_eq!(
        ran.stdout.trim_end(),
        format!(
            r#"{{"d":1,{left},"o":{{{left},"f1":"back"}},"\u0064":2,"early":0,"f1":"back","late":2}}"#
        )
    );
}

#[test]
fn a_script_and_a_table_see_the_fields_of_an_indented_line() {
    let folder = crate::support::Folder::new("stages: [script: { source: 'doc.b = doc.a + 1;' }]");
    let folder = folder.with("in.jsonl", " \t{\"a\":1}\n");
    assert_eq!(folder.run("run p.yaml in.jsonl").exits(0).stdout.trim(), r#"{"a":1,"b":2}"#);
    let table = folder.run("run p.yaml in.jsonl --output-format csv").exits(0).stdout;
    assert_eq!(Vec::from_iter(table.lines()), ["a,b", "1,2"]);
}
