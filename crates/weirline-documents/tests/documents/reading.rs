use weirline_documents::{Document, MAX_DEPTH};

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
