//! Limits that keep time and memory in proportion to the job.

#[test]
fn stages_are_taken_up_to_their_limits() {
    for (stage, most) in [("trim: { from: a },", 1000), ("split: { from: a },", 32)] {
        let load = |count| crate::try_load(&format!("stages: [{}]", stage.repeat(count)));
        assert!(load(most).is_ok());
        let refusal = load(most + 1).err().unwrap();
        assert!(refusal.message().contains(&format!("may have {most} stages")), "{refusal}");
    }
}

#[cfg(feature = "html")]
#[test]
fn select_refuses_a_tag_with_endless_attributes() {
    let run = |count| {
        let page = format!("<b {}>", "x ".repeat(count)).repeat(2);
        crate::run(
            "html: { from: a, select: [{ css: b, to: a }] }",
            &format!(r#"{{"a":"{page}"}}"#),
        )
    };
    assert_eq!(run(1024), r#"{"a":""}"#);
    assert!(run(1025).contains("more than the 1024 attributes"));
}
