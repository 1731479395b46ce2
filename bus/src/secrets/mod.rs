//! Keeps passwords and tokens out of what is logged, shown or recorded, by their fields' names or their shapes.

mod shapes;

use std::fmt::{self, Debug, Write};

#[doc(hidden)]
pub use shapes::{is_masked, mask_in_place, masked, remember_secret};

use crate::catch;

/// The most that [`describe`] gives, in bytes.
pub const MAX_TEXT_BYTES: usize = 500;

/// A field whose name ends in one of these is secret, whatever it holds.
const ALWAYS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "authorization", "cookie", "api_key", "api-key", "apikey"];
/// Games have tokens and keys too, so these are secret only if they are too long to be a word.
const IF_LONG: [&str; 4] = ["token", "key", "jwt", "signature"];
const LONG_BYTES: usize = 16;

/// Whether a field or a header with this name, and text of this length, is taken for a secret.
#[inline]
pub fn is_secret(name: &[u8], value_bytes: usize) -> bool {
    let ends_in = |word: &&str| {
        name.len().checked_sub(word.len()).is_some_and(|start| name[start..].eq_ignore_ascii_case(word.as_bytes()))
    };
    ALWAYS.iter().any(ends_in) || (value_bytes >= LONG_BYTES && IF_LONG.iter().any(ends_in))
}

/// Prints `value` with `Debug`, with its secrets masked, in [`MAX_TEXT_BYTES`] at most. It never panics.
pub fn describe(value: &dyn Debug) -> String {
    let mut printed = Bounded::default();
    let is_whole = match catch(|| write!(printed, "{value:?}")) {
        Ok(outcome) => outcome.is_ok(),
        Err(panic) => return format!("(its `Debug` {panic})"),
    };
    let mut text = mask_fields(&masked(&printed.0), is_whole);
    if !is_whole || text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// Stops a `Debug` that has printed enough.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = MAX_TEXT_BYTES - self.0.len();
        self.0.push_str(&text[..text.floor_char_boundary(room)]);
        if text.len() > room { Err(fmt::Error) } else { Ok(()) }
    }
}

fn mask_fields(mut rest: &str, is_whole: bool) -> String {
    let mut masked = String::new();
    while let Some((name, after)) = rest.split_once(": ") {
        masked.push_str(name);
        masked.push_str(": ");
        rest = after;
        let name = name.trim_end_matches('"').as_bytes();
        if !is_secret(name, usize::MAX) {
            continue;
        }
        let length = value_length(rest);
        // A value that was cut short may be of any length.
        if is_secret(name, length) || (!is_whole && length == rest.len()) {
            masked.push_str("***");
            rest = &rest[length..];
        }
    }
    masked + rest
}

/// Where the value at the start of `text` ends: at the first comma or closing bracket that is not its own.
fn value_length(text: &str) -> usize {
    let mut depth = 0;
    let mut is_in_string = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '(' | '[' | '{' => depth += 1,
            ',' | ')' | ']' | '}' if depth == 0 => return text[..at].trim_end().len(),
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(text: &str) -> String {
        describe(&format_args!("{text}"))
    }

    #[test]
    fn secret_fields_are_masked_whatever_their_shape_and_the_rest_is_kept() {
        let login = r#"Login { name: "red", password: Some("a, \"b\" }"), token: "ace", door: Door { key: 7 } }"#;
        assert_eq!(described(login), r#"Login { name: "red", password: ***, token: "ace", door: Door { key: 7 } }"#);
        assert_eq!(described(r#"{"accessToken": "0123456789abcdef"}"#), r#"{"accessToken": ***}"#);
    }

    #[test]
    fn a_secret_is_masked_by_its_shape_under_any_name() {
        let call = r#"Call { pass: "eyJh.eyJz.c2ln", to: "postgres://game:hunter2@db/x", note: "a.b.c" }"#;
        let expected = r#"Call { pass: "**************", to: "postgres://game:*******@db/x", note: "a.b.c" }"#;
        assert_eq!(described(call), expected);
    }

    #[test]
    fn text_is_whole_up_to_the_limit_and_marked_as_cut_past_it() {
        let longest = "a".repeat(MAX_TEXT_BYTES);
        assert_eq!(described(&longest), longest);
        let cut = described(&format!("{longest}a"));
        assert!(cut.len() == MAX_TEXT_BYTES && cut.ends_with("a…"), "{cut}");
    }

    #[test]
    fn a_token_that_the_limit_cuts_short_is_still_masked() {
        let text = described(&format!("{}, token: \"{}\"", "é".repeat(240), "s".repeat(40)));
        assert!(text.ends_with("token: ***…") && text.len() <= MAX_TEXT_BYTES, "{text}");
    }
}
