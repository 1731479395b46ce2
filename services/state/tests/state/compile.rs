#[test]
fn likely_mistakes_fail_to_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
