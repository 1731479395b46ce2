//! Finds secrets in what is about to be recorded, and overwrites each with as many `*`.
//!
//! A secret is known by the name of its field, by its shape, or by being the text of a [`Secret`](crate::settings::Secret).

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use playkernel_bus::secrets::is_secret;
use rmp::Marker;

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

pub(crate) fn remember_secret(text: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if text.len() >= SHORTEST_SECRET && known.len() < MAX_KNOWN && !known.iter().any(|other| other == text) {
        known.push(text.to_owned());
    }
}

/// Masks MessagePack, and adds what it has masked to `names`.
pub(super) fn mask(bytes: &mut [u8], names: &mut Vec<String>) {
    mask_fields(bytes, names);
    mask_contents(bytes, names, true);
}

/// Text as a recording holds it.
pub(super) fn masked(text: &str) -> Cow<'_, str> {
    let mut copy = Cow::Borrowed(text.as_bytes());
    mask_text(&mut copy, &mut Vec::new());
    match copy {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// Finds each short string that is a secret's name and has a string after it, and overwrites that second one.
///
/// It looks at every byte, so it also finds them in MessagePack that is packed inside other bytes.
fn mask_fields(bytes: &mut [u8], names: &mut Vec<String>) {
    for at in 0..bytes.len() {
        // Most names have a number after them, which one look at a marker shows.
        let after = match bytes[at..] {
            [marker @ 0xa3..=0xbf, ..] => at + 1 + usize::from(marker & 0x1f),
            [0xd9, length, ..] => at + 2 + usize::from(length),
            _ => continue,
        };
        if !matches!(bytes.get(after), Some(0xa1..=0xbf | 0xd9..=0xdb)) {
            continue;
        }
        let Ok((name, rest)) = rmp::decode::read_str_from_slice(&bytes[at..]) else { continue };
        let Ok((text, rest)) = rmp::decode::read_str_from_slice(rest) else { continue };
        if is_secret(name.as_bytes(), text.len()) && !is_masked(text.as_bytes()) {
            names.push(name.to_owned());
            let end = bytes.len() - rest.len();
            let start = end - text.len();
            bytes[start..end].fill(b'*');
        }
    }
}

/// What begins at some place in MessagePack. The items of a list or a map follow as tokens of their own.
enum Token {
    Text(Range<usize>),
    Bytes(Range<usize>),
    List(usize),
    Other,
}

/// Masks the secrets inside each text, and the bytes or the list of texts in a secret's field.
fn mask_contents(bytes: &mut [u8], names: &mut Vec<String>, opens_bytes: bool) {
    let mut at = 0;
    let mut name = 0..0;
    // How many of the next tokens are items of the list that `name` names.
    let mut items_left: usize = 0;
    while let Some((token, end)) = token_at(bytes, at) {
        at = end;
        let is_item = items_left > 0;
        items_left = items_left.saturating_sub(1);
        match token {
            Token::List(length) => items_left = length,
            Token::Text(text) if !is_item => {
                mask_in_place(&mut bytes[text.clone()], names);
                name = text;
            }
            Token::Text(value) | Token::Bytes(value) => {
                if is_secret(&bytes[name.clone()], value.len()) && !is_masked(&bytes[value.clone()]) {
                    names.push(String::from_utf8_lossy(&bytes[name.clone()]).into_owned());
                    bytes[value].fill(b'*');
                } else if str::from_utf8(&bytes[value.clone()]).is_ok() {
                    mask_in_place(&mut bytes[value], names);
                } else if opens_bytes {
                    mask_contents(&mut bytes[value], names, false);
                }
                if items_left == 0 {
                    name = 0..0;
                }
            }
            Token::Other => {
                name = 0..0;
                items_left = 0;
            }
        }
    }
}

/// Gives the token, and where the next begins.
fn token_at(bytes: &[u8], at: usize) -> Option<(Token, usize)> {
    let mut rest = bytes.get(at..)?;
    let place = |rest: &[u8], length: u32| {
        let start = bytes.len() - rest.len();
        rest.get(..length as usize).map(|inside| start..start + inside.len())
    };
    let size = match Marker::from_u8(*rest.first()?) {
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let length = rmp::decode::read_str_len(&mut rest).ok()?;
            return place(rest, length).map(|text| (Token::Text(text.clone()), text.end));
        }
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
            let length = rmp::decode::read_bin_len(&mut rest).ok()?;
            return place(rest, length).map(|inner| (Token::Bytes(inner.clone()), inner.end));
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let length = rmp::decode::read_array_len(&mut rest).ok()?;
            return Some((Token::List(length as usize), bytes.len() - rest.len()));
        }
        Marker::FixPos(_) | Marker::FixNeg(_) | Marker::FixMap(_) | Marker::Null | Marker::True | Marker::False => 1,
        Marker::U8 | Marker::I8 => 2,
        Marker::U16 | Marker::I16 | Marker::Map16 => 3,
        Marker::U32 | Marker::I32 | Marker::F32 | Marker::Map32 => 5,
        Marker::U64 | Marker::I64 | Marker::F64 => 9,
        _ => {
            let length = rmp::decode::read_ext_meta(&mut rest).ok()?.size;
            place(rest, length)?.end - at
        }
    };
    Some((Token::Other, at + size))
}

fn mask_in_place(text: &mut [u8], names: &mut Vec<String>) {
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

fn is_masked(text: &[u8]) -> bool {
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
