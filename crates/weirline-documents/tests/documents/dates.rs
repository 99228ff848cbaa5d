use crate::run;

fn date(parameters: &str, text: &str) -> String {
    let line = run(&format!("date: {{ from: t, {parameters} }}"), &format!(r#"{{"t":"{text}"}}"#));
    line.trim_start_matches(r#"{"t":""#).trim_end_matches(r#""}"#).to_owned()
}

#[test]
fn times_around_a_clock_change_do_not_fail() {
    for format in ["format: '%F %T',", ""] {
        let berlin = format!("{format} zone: Europe/Berlin");
        assert_eq!(date(&berlin, "2025-03-30 02:30:00"), "2025-03-30T01:30:00Z");
        assert_eq!(date(&berlin, "2025-10-26 02:30:00"), "2025-10-26T00:30:00Z");
    }
}

#[test]
fn the_zone_is_utc_unless_the_file_or_the_text_gives_one() {
    let noon = "2025-07-01 12:00:00";
    assert_eq!(date("format: '%F %T'", noon), "2025-07-01T12:00:00Z");
    assert_eq!(date("format: '%F %T', zone: America/New_York", noon), "2025-07-01T16:00:00Z");
    assert_eq!(date("zone: '+02:00'", noon), "2025-07-01T10:00:00Z");
    assert_eq!(date("zone: Asia/Tokyo", "2025-07-01T12:00:00.25Z"), "2025-07-01T12:00:00.25Z");
    assert_eq!(
        date("format: '%F %T %z', zone: Asia/Tokyo", "2025-07-01 12:00:00 -0100"),
        "2025-07-01T13:00:00Z"
    );
    assert_eq!(date("format: '%F %R %Q'", "2025-07-01 12:00 Asia/Tokyo"), "2025-07-01T03:00:00Z");
}

/// Runs the test above as a host in another zone, and without a zone database, would.
#[test]
fn the_host_plays_no_part() {
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("the_zone_is_utc_unless")
        .envs([("TZ", "Asia/Tokyo"), ("TZDIR", env!("CARGO_TARGET_TMPDIR"))])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"));
}

#[test]
fn dates_are_read_as_people_type_them() {
    assert_eq!(date("format: '%d/%m/%Y %H:%M'", " 1/2/2024  9:05 "), "2024-02-01T09:05:00Z");
    assert_eq!(date("format: '%d %b %Y'", "01 FEB 2024"), "2024-02-01T00:00:00Z");
    assert_eq!(date("format: '%D %I:%M %p'", "02/01/24 03:00 pm"), "2024-02-01T15:00:00Z");
    assert_eq!(date("format: '%b %d', year: 2024", "Feb 29"), "2024-02-29T00:00:00Z");
}

#[test]
fn what_is_no_date_is_rejected_and_never_guessed() {
    for text in ["31/02/2024", "01/02/24", "2024-02-01", "01/02/2024 10:00"] {
        let fate = date("format: '%d/%m/%Y'", text);
        let expected = format!(
            "rejected by date: `t` is \"{text}\", which is not a date in the format `%d/%m/%Y` ("
        );
        assert!(fate.starts_with(&expected), "{fate}");
    }
}

#[test]
fn a_format_that_says_utc_outranks_the_zone() {
    for (format, text) in
        [("%FT%TZ", "2025-01-15T10:05:00Z"), ("%F %T UTC", "2025-01-15 10:05:00 UTC")]
    {
        let parameters = format!("format: '{format}', zone: Europe/Berlin");
        assert_eq!(date(&parameters, text), "2025-01-15T10:05:00Z");
    }
}

#[test]
fn formats_that_disagree_fail_and_a_count_yields() {
    let both = "format: ['%d/%m/%Y', '%m/%d/%Y']";
    assert_eq!(date(both, "13/02/2024"), "2024-02-13T00:00:00Z");
    assert_eq!(date(both, "02/13/2024"), "2024-02-13T00:00:00Z");
    assert_eq!(date(both, "02/02/2024"), "2024-02-02T00:00:00Z");
    assert!(date(both, "01/02/2024").contains("`%d/%m/%Y` and `%m/%d/%Y` read as different times"));
    assert_eq!(date("format: ['%s', '%Y%m%d']", "20250115"), "2025-01-15T00:00:00Z");
    assert_eq!(date("format: ['%s', '%Y%m%d']", "1400000000"), "2014-05-13T16:53:20Z");
    assert_eq!(date("format: unix_ms", "1400000000250"), "2014-05-13T16:53:20.25Z");
    assert!(date("format: '%s'", "1400000000250").contains("`unix_ms` is milliseconds"));
}

#[test]
fn a_format_that_reads_a_part_twice_is_refused() {
    for format in ["%Y-%m-%d %H:%m", "%F %H:%m", "%Y-%M-%d %R", "%d %b %Y %H:%m"] {
        let file = format!("stages: [date: {{ from: t, format: '{format}' }}]");
        let error = crate::try_load(&file).unwrap_err().to_string();
        assert!(error.contains("reads a part twice"), "{error}");
    }
}

#[test]
fn an_empty_cell_becomes_null() {
    assert_eq!(run("date: { from: t }", r#"{"t":" "}"#), r#"{"t":null}"#);
}
