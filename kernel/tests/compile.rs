//! The contract compiles and passes, and wrong programs get errors that a user can read.

#[test]
fn right_programs_compile_and_wrong_ones_say_why() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/contract/contract.rs");
    cases.compile_fail("tests/compile_fail/*.rs");
}
