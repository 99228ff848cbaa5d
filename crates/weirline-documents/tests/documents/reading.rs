use weirline_documents::{Document, FieldPath, MAX_DEPTH, Value, View};

#[test]
fn a_broken_line_is_refused_with_its_column_and_a_hint() {
    let cases: [(&[u8], &str); 15] = [
        (br#"{"id":"b","t":"#, "the JSON is cut off at column 15; a document must be whole"),
        (br#"{"t":"abc"#, "the JSON is cut off at column 10;"),
        (b"{\"t\":\"\xFF\"}", "not valid UTF-8 at column 7; save the file as UTF-8"),
        (b"id,title", "expected a JSON object at column 1;"),
        (br#"[{"a":1}]"#, "expected a JSON object, found a list at column 1; put each object"),
        (br#"{"a":1,}"#, "expected a key at column 8;"),
        (br#"{"a" 1}"#, "expected `:` at column 6;"),
        (r#"{"東京":NaN}"#.as_bytes(), "expected a value at column 7;"),
        (br#"{"a":"x"y"}"#, "expected `,` or `}` at column 9;"),
        (br#"{"a":[1 2]}"#, "expected `,` or `]` at column 9;"),
        (br#"{"a":007}"#, "not a JSON number at column 6;"),
        (b"{\"a\":\"\t\"}", "a control character in text at column 7;"),
        (br#"{"a":"C:\dir"}"#, "an unknown escape in text at column 9;"),
        (br#"{"a":"\ud800"}"#, "half of a surrogate pair in text at column 7;"),
        (b"{}{}", "text after the document at column 3;"),
    ];
    for (line, expected) in cases {
        let message = Document::parse(line).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn nesting_is_taken_up_to_the_limit() {
    let nested = |depth: usize| {
        let line = format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        Document::parse(line.as_bytes())
    };
    assert!(nested(MAX_DEPTH).is_ok());
    for depth in [MAX_DEPTH + 1, 1_000_000] {
        let message = nested(depth).unwrap_err().to_string();
        assert_eq!(message, "nested deeper than 256 levels at column 261; flatten the document");
    }
}

#[test]
fn every_byte_is_judged_rightly_at_every_place_in_a_long_text() {
    for place in 0..70 {
        for byte in 0..=255 {
            let mut line = format!("{{\"a\":\"{}\"}}", "x".repeat(70)).into_bytes();
            line[6 + place] = byte;
            let expected = serde_json::from_slice::<serde_json::Value>(&line).is_ok();
            assert_eq!(Document::parse(&line).is_ok(), expected, "{byte} at {place}");
        }
    }
}

#[test]
fn every_escape_is_judged_rightly_at_every_place_among_others() {
    let good = r#"\" \\ \/ \b \f \n \r \t \u00e9 \uABCD \ud7a3 \uE000 \ud83d\ude00 \\\\ \\u é"#;
    let bad = r#"" \\" \x \U00e9 \u00g9 \u00: \u00@0 \u00`0 \ud800 \uDFFF \uDbff\n \ude00\ud83d"#;
    let pieces =
        good.split(' ').chain(bad.split(' ')).chain(["\\\t", "\\ ", "\\u\x10\x10\x10\x10"]);
    for piece in pieces {
        for filler in ["x", r"\n", r"\\", r#"\""#, r"\u6c34"] {
            for (count, shift) in (0..140 / filler.len()).flat_map(|it| [(it, ""), (it, "y")]) {
                let text = format!("{shift}{}{piece}{}", filler.repeat(count), filler.repeat(70));
                let line = format!(r#"{{"{text}":"{text}","b":1}}"#);
                let expected = serde_json::from_str::<serde_json::Value>(&line).is_ok();
                assert_eq!(Document::parse(line.as_bytes()).is_ok(), expected, "{line}");
            }
        }
    }
}

#[test]
fn a_key_of_any_length_is_found_by_all_its_bytes_however_it_is_spelled() {
    for length in 1..=100 {
        let key = "k".repeat(length);
        let path = FieldPath::key(&key);
        for place in 0..length {
            let with = |letter: &str| format!("{}{letter}{}", &key[..place], &key[place + 1..]);
            let line = format!(r#"{{"{}":1,"{}":2,"z":"{key}{key}"}}"#, with(r"\u006b"), with("j"));
            let document = Document::parse(line.as_bytes()).unwrap();
            assert_eq!(View::new(&document, &[]).get(&path).unwrap().json(), "1", "{line}");
            let text = Value::text(&with("\""));
            assert_eq!(text.json(), format!("\"{}\"", with("\\\"")));
            assert_eq!(text.as_text().unwrap(), with("\""));
        }
    }
}
