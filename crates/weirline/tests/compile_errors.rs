//! The wording of compile errors. After a change, `TRYBUILD=overwrite` rewrites it for review.

#[test]
fn mistakes_are_refused_with_advice() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}
