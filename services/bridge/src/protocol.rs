//! The messages on the wire. `docs/protocol.md` is the specification.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::encoding::Format;

const MAX_REASON_BYTES: usize = 300;

/// The code of an intent that came too often.
pub(crate) const RATE_LIMITED: &str = "rate_limited";
/// The goodbye of a client that has been sent more than it has acknowledged.
pub(crate) const TOO_SLOW: &str = "too_slow";
/// The goodbye of a server that cannot serve the player just now.
pub(crate) const UNAVAILABLE: &str = "unavailable";
/// The goodbye whose reason is the address of the server to join.
pub(crate) const MOVED: &str = "moved";

impl Format {
    /// Splits an intent that is written in the usual way, without looking at its body. So a good one is parsed once.
    #[inline]
    pub(crate) fn split_intent(self, frame: &[u8]) -> Option<RawIntent<'_>> {
        match self {
            Self::Json => split_json_intent(frame),
            Self::MessagePack => split_message_pack_intent(frame),
        }
    }
}

/// An intent whose body has not been decoded.
#[derive(Debug, PartialEq)]
pub(crate) struct RawIntent<'a> {
    pub(crate) id: u64,
    pub(crate) name: &'a [u8],
    pub(crate) body: &'a [u8],
}

#[inline]
fn split_json_intent(frame: &[u8]) -> Option<RawIntent<'_>> {
    let inside = frame.strip_prefix(b"[\"intent\",")?.strip_suffix(b"]")?;
    let (digits, rest) = inside.split_at(inside.iter().position(|byte| !byte.is_ascii_digit())?);
    if *digits.first()? == b'0' {
        return None;
    }
    let mut id: u64 = 0;
    for digit in digits {
        id = id.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
    }
    let rest = rest.strip_prefix(b",\"")?;
    let (name, rest) = rest.split_at(rest.iter().position(|&byte| matches!(byte, b'"' | b'\\'))?);
    Some(RawIntent { id, name, body: rest.strip_prefix(b"\",")? })
}

#[inline]
fn split_message_pack_intent(frame: &[u8]) -> Option<RawIntent<'_>> {
    // An array of four, and a string of six bytes.
    let mut rest = frame.strip_prefix(b"\x94\xa6intent")?;
    let id = rmp::decode::read_int(&mut rest).ok()?;
    let length = rmp::decode::read_str_len(&mut rest).ok()?;
    let (name, body) = rest.split_at_checked(length as usize)?;
    Some(RawIntent { id, name, body })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hello {
    pub(crate) token: Option<String>,
    pub(crate) guest: Option<String>,
    pub(crate) resume: Option<String>,
    /// With `resume`: how many counted messages the client has.
    pub(crate) received: u64,
    /// The game's own version.
    pub(crate) version: Option<String>,
    /// How many intents the client holds for a new session.
    pub(crate) queued: u64,
    /// Asks for `wait` at each pulse until the welcome.
    pub(crate) pulse: bool,
    /// Asks for replicated state.
    pub(crate) state: bool,
    /// A number that the client has drawn for itself, and gives in each hello that asks for a new session.
    pub(crate) client: Option<u32>,
    /// The client has had a session, and is asking for another by itself.
    pub(crate) rejoin: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub(crate) session: String,
    pub(crate) player: String,
    pub(crate) key: String,
    /// The id of the last intent that the server has.
    pub(crate) intents: u64,
    /// Seconds.
    pub(crate) heartbeat: f64,
    /// The seconds between pings. A server that gives this also takes `alive`.
    pub(crate) pulse: Option<f64>,
    /// A larger frame ends the session.
    pub(crate) max_frame_bytes: Option<usize>,
}

/// Why a connection or an intent was turned away: a code for programs, and a reason for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) reason: Cow<'static, str>,
}

impl Refusal {
    pub(crate) fn new(code: &'static str, reason: impl Into<Cow<'static, str>>) -> Self {
        let mut reason = reason.into();
        // A decoder's error can quote the client, and replies must stay small.
        if reason.len() > MAX_REASON_BYTES {
            reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned().into();
        }
        Self { code, reason }
    }

    /// The goodbye of a client whose player has come again on a later connection.
    pub(crate) fn replaced() -> Self {
        Self::new("replaced", "this player has logged in again")
    }

    /// The goodbye of a server that is stopping.
    pub(crate) fn shutdown() -> Self {
        Self::new("shutdown", "the server is shutting down")
    }
}

/// A client's message. An intent's body is only skipped here, and is read once its type is known.
#[derive(Debug)]
pub(crate) enum Incoming<'a> {
    Hello(Box<Hello>),
    Ack(u64),
    Alive,
    Intent(u64, Cow<'a, str>),
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Incoming<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Incoming<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array that begins with \"hello\", \"intent\", \"ack\" or \"alive\"")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let short = || de::Error::custom("the message is too short");
        let message = match &*items.next_element::<Text<'_>>()?.ok_or_else(short)?.0 {
            "hello" => Incoming::Hello(items.next_element()?.ok_or_else(short)?),
            "ack" => Incoming::Ack(items.next_element()?.ok_or_else(short)?),
            "alive" => Incoming::Alive,
            "intent" => match (items.next_element()?, items.next_element()?, items.next_element()?) {
                (Some(id), Some(Text(name)), Some(IgnoredAny)) => Incoming::Intent(id, name),
                _ => return Err(short()),
            },
            _ => return Err(de::Error::invalid_value(de::Unexpected::Other("another word"), &self)),
        };
        if items.next_element::<IgnoredAny>()?.is_some() {
            return Err(de::Error::custom("the message is too long"));
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), ".{0,8}".prop_map(Value::from)];
        leaf.prop_recursive(4, 20, 4, |inner| {
            let map = prop::collection::vec((".{0,4}", inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), map]
        })
    }

    fn encoded(format: Format, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = Vec::new();
        format.write(&mut bytes, value).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_intent_reads_back_and_no_part_of_it_does(id: u64, name in ".{0,12}", body in value(), binary: bool) {
            let format = Format::ALL[usize::from(binary)];
            let bytes = encoded(format, &("intent", id, &name, &body));
            prop_assert!(matches!(format.read(&bytes), Ok(Incoming::Intent(got, it)) if got == id && it == name));
            prop_assert_eq!(format.read(format.items(&bytes).unwrap()[3]), Ok(body));
            prop_assert!((0..bytes.len()).all(|end| format.read::<Incoming<'_>>(&bytes[..end]).is_err()));
        }

        #[test]
        fn the_quick_split_agrees_with_the_full_parse(id in 1u64.., body in value(), binary: bool, damage: Option<(prop::sample::Index, u8)>) {
            let format = Format::ALL[usize::from(binary)];
            let mut bytes = encoded(format, &("intent", id, "Move", &body));
            prop_assert!(format.split_intent(&bytes).is_some());
            if let Some((place, byte)) = damage {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Some(intent) = format.split_intent(&bytes)
                && intent.name == b"Move"
                && format.read::<Value>(intent.body).is_ok()
            {
                prop_assert!(matches!(format.read(&bytes), Ok(Incoming::Intent(got, name)) if got == intent.id && name == "Move"));
            }
        }

        #[test]
        fn a_damaged_frame_is_read_only_if_it_is_still_well_formed(body in value(), binary: bool, damage: Vec<(prop::sample::Index, u8)>) {
            let format = Format::ALL[usize::from(binary)];
            let mut bytes = encoded(format, &("intent", 1, "Move", &body));
            for (place, byte) in damage.into_iter().take(3) {
                *place.get_mut(&mut bytes) = byte;
                let is_well_formed = format.read::<IgnoredAny>(&bytes).is_ok();
                prop_assert!(is_well_formed || format.read::<Incoming<'_>>(&bytes).is_err());
            }
        }
    }
}
