//! Topic names, patterns and session ids.

use playkernel::{SessionId, name};

pub fn parse(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let is_plain = |it: char| it != '*' && !it.is_whitespace() && !it.is_control();
    let is_valid =
        text.len() <= name::MAX_BYTES && text.split('.').all(|it| !it.is_empty() && it.chars().all(is_plain));
    // It also refuses some invisible characters that are neither.
    assert!(name::check(text).is_ok() == is_valid || (is_valid && !text.is_ascii()));
    let mut patterns = name::Patterns::default();
    if patterns.insert(text).is_ok() {
        assert!(patterns.matches(&text.replace('*', "Any.Name")));
    }
    assert!(name::families(text).all(|stem| text.starts_with(stem)));
    if let Ok(id) = text.parse::<SessionId>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
}
