//! Finds secrets in what is about to be recorded, and overwrites each with as many `*`.
//!
//! A secret is known by the name of its field, by its shape, or by being the text of a [`Secret`](crate::settings::Secret).

use std::ops::Range;

use playkernel_bus::secrets::{is_masked, is_secret, mask_in_place};
use rmp::Marker;

/// Masks MessagePack, and adds what it has masked to `names`.
pub(super) fn mask(bytes: &mut [u8], names: &mut Vec<String>) {
    mask_fields(bytes, names);
    mask_contents(bytes, names, true);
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
