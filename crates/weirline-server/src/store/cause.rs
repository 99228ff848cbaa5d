//! What the causes of like failures have in common.

/// The first line of a cause, with `…` for what differs from one document to the next: its id and
/// its values, text in double quotes or parentheses, and numbers other than a status.
///
/// `texts` are the document and its lineage, which tell a quoted value from the name of a field.
pub(super) fn pattern(cause: &str, id: &str, texts: [&str; 2]) -> String {
    let line = cause.lines().next().unwrap_or_default();
    let line =
        line[..line.floor_char_boundary(1000)].replace("\\\"", "").replace(&format!("'{id}'"), "…");
    let is_value = |text: &str| {
        let start = text.trim_end_matches(['.', '…']);
        let end = if start.len() < text.len() { "" } else { "\"" };
        let [body, lineage] = texts;
        text == id
            || (!body.contains(&format!("\"{text}\":"))
                && body.contains(&format!("\"{start}{end}")))
            || lineage.contains(&format!("\"value\":\"{start}{end}"))
    };
    let line = masked(&masked(&line, '"', |_| true), '`', is_value);
    let (mut pattern, mut depth) = (String::new(), 0usize);
    for word in line.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let end = word.trim_start_matches(char::is_alphanumeric);
        let is_number =
            word.contains(|c: char| c.is_ascii_digit()) && !pattern.ends_with("status ");
        match depth {
            0 if is_number => pattern.extend(["…", end]),
            0 => pattern.push_str(word),
            1 if end == ")" => pattern.push_str("…)"),
            _ => {}
        }
        depth = (depth + usize::from(end == "(")).saturating_sub(usize::from(end == ")"));
    }
    pattern.chars().filter(|c| !c.is_control()).take(240).collect()
}

fn masked(text: &str, quote: char, is_masked: impl Fn(&str) -> bool) -> String {
    let parts = text.split(quote).enumerate().map(|(at, part)| match at % 2 {
        0 => part.to_owned(),
        _ if is_masked(part) => "…".to_owned(),
        _ => format!("{quote}{part}{quote}"),
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_and_fields_and_statuses_stay() {
        let of = |cause| pattern(cause, "doc", [r#"{"n":"abc","t":"soon"}"#, ""]);
        assert_eq!(of("`abc` in `n` is not a number"), "… in `n` is not a number");
        assert_eq!(of("`t` is \"so\\\"on\" (at (byte) 3); mend it\nat X"), "`t` is … (…); mend it");
        assert_eq!(of("status 400, id 'doc' has 12 faults"), "status 400, id … has … faults");
    }
}
