//! Finds secrets inside text, by their shape or because the settings hold them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::is_secret;

/// No shape fits a shorter text.
const SHORTEST_TEXT: usize = 8;
/// A shorter `Secret` could be an ordinary word, and a shorter word after `Bearer` is no token.
const SHORTEST_SECRET: usize = 16;
const MAX_KNOWN: usize = 256;
/// As much of a name as can tell that it is a secret's.
const NAME_BYTES: usize = 32;

/// Gives the place of the next secret of one shape, from some place on.
type Finder = fn(&[u8], usize) -> Option<Range<usize>>;

const SHAPES: [(&str, Finder); 4] =
    [("URL password", url_password), ("Bearer", bearer), ("JWT", jwt), ("name=value", named_value)];

/// The text of each `Secret` that this process has made.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Has this text masked from now on, wherever it stands.
pub fn remember_secret(text: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if text.len() >= SHORTEST_SECRET && known.len() < MAX_KNOWN && !known.iter().any(|other| other == text) {
        known.push(text.to_owned());
    }
}

/// The text, with as many `*` in place of each secret in it.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut copy = Cow::Borrowed(text.as_bytes());
    mask_text(&mut copy, &mut Vec::new());
    match copy {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// Overwrites each secret in `text` with `*`, and adds its shape to `names`.
pub fn mask_in_place(text: &mut [u8], names: &mut Vec<String>) {
    let mut copy = Cow::Borrowed(&*text);
    mask_text(&mut copy, names);
    if let Cow::Owned(masked) = copy {
        text.copy_from_slice(&masked);
    }
}

/// Masking text again changes nothing, so a fact has one digest with its secrets and without.
fn mask_text(text: &mut Cow<'_, [u8]>, names: &mut Vec<String>) {
    if text.len() < SHORTEST_TEXT {
        return;
    }
    for secret in KNOWN.read().unwrap_or_else(PoisonError::into_inner).iter() {
        let whole = |text: &[u8], from| end_of(text, from, secret.as_bytes()).map(|end| end - secret.len()..end);
        mask_each(text, whole, "Secret", names);
    }
    for (shape, find) in SHAPES {
        mask_each(text, find, shape, names);
    }
}

fn mask_each(
    text: &mut Cow<'_, [u8]>,
    find: impl Fn(&[u8], usize) -> Option<Range<usize>>,
    what: &str,
    names: &mut Vec<String>,
) {
    let mut from = 0;
    while let Some(secret) = find(text, from) {
        from = secret.end;
        if !is_masked(&text[secret.clone()]) {
            text.to_mut()[secret].fill(b'*');
            if !names.iter().any(|name| name == what) {
                names.push(what.to_owned());
            }
        }
    }
}

/// Whether it has nothing but `*`.
pub fn is_masked(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte == b'*')
}

/// Where the next `needle` ends.
fn end_of(text: &[u8], from: usize, needle: &[u8]) -> Option<usize> {
    let is_match = |window: &[u8]| window[0] == needle[0] && window == needle;
    Some(from + text[from..].windows(needle.len()).position(is_match)? + needle.len())
}

/// From `start` up to the first space, quote or byte of `stops`.
fn word(text: &[u8], start: usize, stops: &[u8]) -> Range<usize> {
    let ends_it = |byte: &u8| byte.is_ascii_whitespace() || b"\"'\\".contains(byte) || stops.contains(byte);
    start..text[start..].iter().position(ends_it).map_or(text.len(), |length| start + length)
}

/// As in `postgres://game:secret@host`. With no colon, all before the `@` is taken for a token.
fn url_password(text: &[u8], from: usize) -> Option<Range<usize>> {
    let authority = word(text, end_of(text, from, b"://")?, b"/");
    let Some(length) = text[authority.clone()].iter().rposition(|&byte| byte == b'@') else {
        return Some(authority.start..authority.start);
    };
    let login = authority.start..authority.start + length;
    Some(end_of(&text[..login.end], login.start, b":").unwrap_or(login.start)..login.end)
}

fn bearer(text: &[u8], from: usize) -> Option<Range<usize>> {
    let token = word(text, end_of(text, from, b"Bearer ")?, b"");
    Some(if token.len() >= SHORTEST_SECRET { token } else { token.end..token.end })
}

/// Its first part is JSON in base64, which always begins in this way.
fn jwt(text: &[u8], from: usize) -> Option<Range<usize>> {
    let start = end_of(text, from, b"eyJ")? - 3;
    let length = text[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)).count();
    let end = start + length;
    let dots = text[start..end].iter().filter(|&&byte| byte == b'.').count();
    Some(if dots >= 2 { start..end } else { end..end })
}

/// As in `?api_key=…`, `password=…` or `"token": "…"`.
fn named_value(text: &[u8], from: usize) -> Option<Range<usize>> {
    let sign = from + text[from..].iter().position(|byte| b"=:".contains(byte))?;
    let nothing = sign + 1..sign + 1;
    let before = &text[sign.saturating_sub(NAME_BYTES)..sign];
    let name = match before.strip_suffix(b"\"") {
        Some(name) => name,
        None if text[sign] == b'=' => before,
        None => return Some(nothing),
    };
    if !is_secret(name, usize::MAX) {
        return Some(nothing);
    }
    let value = match text[sign + 1..].trim_ascii_start() {
        [b'"', rest @ ..] => quoted(text, text.len() - rest.len()),
        _ if text[sign] == b'=' => word(text, sign + 1, b"&;"),
        _ => return Some(nothing),
    };
    Some(if is_secret(name, value.len()) { value } else { nothing })
}

/// From `start` up to the first quote that is not escaped.
fn quoted(text: &[u8], start: usize) -> Range<usize> {
    let mut end = start;
    while end < text.len() && text[end] != b'"' {
        end += if text[end] == b'\\' { 2 } else { 1 };
    }
    start..end.min(text.len())
}
