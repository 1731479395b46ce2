//! The messages on the wire. `docs/protocol.md` is the specification.

use std::borrow::Cow;
use std::fmt;

use playkernel::ext::catch;
use rmp_serde::config::{DefaultConfig, HumanReadableConfig};
use rmp_serde::decode::ReadRefReader;
use serde::de::{self, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tokio_tungstenite::tungstenite::Message;

/// As deep as `serde_json` goes.
const MAX_DEPTH: usize = 128;

pub(crate) fn message_pack(
    bytes: &[u8],
) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>, HumanReadableConfig<DefaultConfig>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable();
    reader.set_max_depth(MAX_DEPTH);
    reader
}

/// How messages are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// In text frames.
    #[default]
    Json,
    /// In binary frames, with the same shapes.
    MessagePack,
}

impl Format {
    pub(crate) const ALL: [Self; 2] = [Self::Json, Self::MessagePack];

    pub(crate) fn subprotocol(self) -> &'static str {
        match self {
            Self::Json => "playkernel.v1.json",
            Self::MessagePack => "playkernel.v1.msgpack",
        }
    }

    /// Appends `value`. After an error, `bytes` is as it was.
    pub(crate) fn write(self, bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), String> {
        let before = bytes.len();
        let written = catch(|| match self {
            Self::Json => serde_json::to_writer(&mut *bytes, value).map_err(|error| error.to_string()),
            Self::MessagePack => {
                let mut writer = rmp_serde::Serializer::new(&mut *bytes).with_struct_map().with_human_readable();
                value.serialize(&mut writer).map_err(|error| error.to_string())
            }
        });
        written.flatten().inspect_err(|_| bytes.truncate(before))
    }

    pub(crate) fn read<'de, T: Deserialize<'de>>(self, bytes: &'de [u8]) -> Result<T, String> {
        match self {
            Self::Json => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            Self::MessagePack => T::deserialize(&mut message_pack(bytes)).map_err(|error| error.to_string()),
        }
    }

    /// The body of a frame that is known to be an intent.
    pub(crate) fn read_body<T: de::DeserializeOwned>(self, frame: &[u8]) -> Result<T, String> {
        self.read::<(IgnoredAny, IgnoredAny, IgnoredAny, T)>(frame).map(|intent| intent.3)
    }

    pub(crate) fn frame(self, bytes: Vec<u8>) -> Message {
        match self {
            Self::Json => Message::text(String::from_utf8(bytes).expect("serde_json writes UTF-8")),
            Self::MessagePack => Message::binary(bytes),
        }
    }

    /// A server's frame of one message that always encodes.
    pub(crate) fn single(self, message: impl Serialize) -> Message {
        let mut bytes = Vec::new();
        self.write(&mut bytes, &[message]).expect("text and numbers always encode");
        self.frame(bytes)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hello {
    pub(crate) token: Option<String>,
    pub(crate) guest: Option<String>,
    pub(crate) resume: Option<String>,
    /// With `resume`: how many counted messages the client has.
    pub(crate) received: u64,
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
}

/// Why a connection or an intent was turned away: a code for programs, and a reason for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) reason: Cow<'static, str>,
}

impl Refusal {
    pub(crate) fn new(code: &'static str, reason: impl Into<Cow<'static, str>>) -> Self {
        let mut reason = reason.into();
        // A decoder's error can quote the client, and replies must stay small.
        if reason.len() > 300 {
            reason = reason[..reason.floor_char_boundary(300)].to_owned().into();
        }
        Self { code, reason }
    }
}

/// A client's message. An intent's body is only skipped here, and is read once its type is known.
#[derive(Debug)]
pub(crate) enum Incoming<'a> {
    Hello(Box<Hello>),
    Ack(u64),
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
        f.write_str("an array that begins with \"hello\", \"intent\" or \"ack\"")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let short = || de::Error::custom("the message is too short");
        let message = match &*items.next_element::<Text<'_>>()?.ok_or_else(short)?.0 {
            "hello" => Incoming::Hello(items.next_element()?.ok_or_else(short)?),
            "ack" => Incoming::Ack(items.next_element()?.ok_or_else(short)?),
            "intent" => match (items.next_element()?, items.next_element()?, items.next_element()?) {
                (Some(id), Some(Text(name)), Some(IgnoredAny)) => Incoming::Intent(id, name),
                _ => return Err(short()),
            },
            _ => return Err(de::Error::invalid_value(de::Unexpected::Other("another word"), &self)),
        };
        items.next_element::<IgnoredAny>()?.map_or(Ok(message), |_| Err(de::Error::custom("the message is too long")))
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
        format.write(&mut bytes, value).map(|()| bytes).unwrap()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_intent_reads_back_and_no_part_of_it_does(id: u64, name in ".{0,12}", body in value(), binary: bool) {
            let format = Format::ALL[usize::from(binary)];
            let bytes = encoded(format, &("intent", id, &name, &body));
            prop_assert!(matches!(format.read(&bytes), Ok(Incoming::Intent(got, it)) if got == id && it == name));
            prop_assert_eq!(format.read_body(&bytes), Ok(body));
            prop_assert!((0..bytes.len()).all(|end| format.read::<Incoming<'_>>(&bytes[..end]).is_err()));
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
