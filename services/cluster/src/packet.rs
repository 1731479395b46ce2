//! What servers send each other: a version, then MessagePack. Many facts travel in one packet.

use std::sync::Arc;

use playkernel::ext::catch;
use rmp::Marker;
use rmp_serde::config::{DefaultConfig, HumanReadableConfig};
use rmp_serde::decode::ReadRefReader;
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;
const MAX_DEPTH: usize = 128;
/// What even an empty packet counts for in a queue.
pub(crate) const EMPTY_WEIGHT: usize = 256;

/// The largest fact, question or answer, once encoded. With its envelope it fits NATS's default limit.
pub const MAX_BYTES: usize = 1_000_000;

/// Why a value cannot go to another server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// Its `Serialize` failed.
    #[error("it cannot be encoded: {0}")]
    Unencodable(String),
    /// It is over [`MAX_BYTES`].
    #[error("it takes {0} bytes, and {MAX_BYTES} may go to another server; store it, and send its key")]
    TooLarge(usize),
    /// With its envelope, it is over the limit that the broker has announced.
    #[error("it takes {bytes} bytes, and the broker leaves room for {room}; raise `max_payload` on the broker")]
    OverBrokerLimit {
        /// What it takes, with its name.
        bytes: usize,
        /// The broker's `max_payload`, less the envelope.
        room: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// Facts for every server. `before` is how many the sender shared earlier, so that a gap can be counted.
    Shared {
        before: u64,
        count: u32,
    },
    /// Facts for the server that has one player.
    Personal {
        count: u32,
    },
    Question {
        id: u64,
        name: String,
        millis: u64,
    },
    Answer {
        id: u64,
    },
    Refusal {
        id: u64,
        reason: String,
    },
    /// The numbers of packets that have arrived, in eight bytes each. It goes only to servers that ask for it.
    Receipts,
}

impl Kind {
    pub(crate) fn facts(&self) -> u64 {
        match *self {
            Self::Shared { count, .. } | Self::Personal { count } => count.into(),
            _ => 0,
        }
    }

    pub(crate) fn holds_facts(&self) -> bool {
        matches!(self, Self::Shared { .. } | Self::Personal { .. })
    }

    pub(crate) fn question_id(&self) -> Option<u64> {
        match *self {
            Self::Question { id, .. } => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packet {
    pub(crate) server: Arc<str>,
    /// Tells one run of a server from the next.
    pub(crate) boot: u64,
    /// Counts the sender's packets, whatever their subject.
    pub(crate) number: u64,
    pub(crate) kind: Kind,
    /// For facts, each payload as bytes, after its name where that changes. Otherwise, the one payload.
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
}

impl Packet {
    /// What it counts for in a queue.
    pub(crate) fn weight(&self) -> usize {
        self.body.len() + EMPTY_WEIGHT
    }

    pub(crate) fn write(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.weight());
        bytes.push(VERSION);
        rmp_serde::encode::write(&mut bytes, self).expect("text and numbers always encode");
        bytes
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, String> {
        match bytes.split_first() {
            Some((&VERSION, rest)) => Self::deserialize(&mut reader(rest)).map_err(|error| error.to_string()),
            _ => Err(format!("it is not in version {VERSION} of the format; finish the upgrade of the servers")),
        }
    }
}

/// Replaces `bytes`. Fields are named, so that servers of two versions can understand each other.
#[inline]
pub(crate) fn encode(bytes: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
    bytes.clear();
    let mut writer = rmp_serde::Serializer::new(&mut *bytes).with_struct_map().with_human_readable();
    let written = catch(|| value.serialize(&mut writer).map_err(|error| error.to_string()));
    written.flatten().map_err(EncodeError::Unencodable)?;
    if bytes.len() > MAX_BYTES {
        // The buffer is let go, since it may be of any size.
        let too_large = std::mem::take(bytes);
        return Err(EncodeError::TooLarge(too_large.len()));
    }
    Ok(())
}

pub(crate) fn reader(
    bytes: &[u8],
) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>, HumanReadableConfig<DefaultConfig>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable();
    reader.set_max_depth(MAX_DEPTH);
    reader
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    catch(|| T::deserialize(&mut reader(bytes)).map_err(|error| error.to_string())).flatten()
}

/// With no topic, it has that of the fact before it.
#[inline]
pub(crate) fn push_fact(body: &mut Vec<u8>, topic: Option<&str>, payload: &[u8]) {
    if let Some(topic) = topic {
        rmp::encode::write_str(body, topic).expect("a list grows");
    }
    match u8::try_from(payload.len()) {
        // What `write_bin` writes, but inlined. Most facts are this small.
        Ok(length) => {
            body.extend_from_slice(&[Marker::Bin8.to_u8(), length]);
            body.extend_from_slice(payload);
        }
        Err(_) => rmp::encode::write_bin(body, payload).expect("a list grows"),
    }
}

/// Takes the first fact off `body`: its topic, unless it has that of the fact before it, and its payload.
///
/// Gives `None` if it is cut short.
#[inline(always)]
pub(crate) fn pop_fact<'a>(body: &mut &'a [u8]) -> Option<(Option<&'a str>, &'a [u8])> {
    // The usual fact of a burst: a small one, with no topic.
    if let [marker, length, rest @ ..] = *body
        && *marker == Marker::Bin8.to_u8()
    {
        *body = rest;
        let payload = body.split_off(..usize::from(*length))?;
        return Some((None, payload));
    }
    let mut topic = None;
    if !matches!(Marker::from_u8(*body.first()?), Marker::Bin8 | Marker::Bin16 | Marker::Bin32) {
        let (name, rest) = rmp::decode::read_str_from_slice(*body).ok()?;
        topic = Some(name);
        *body = rest;
    }
    let length = rmp::decode::read_bin_len(body).ok()?;
    let payload = body.split_off(..length as usize)?;
    Some((topic, payload))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn packet(facts: &[(String, Vec<u8>)]) -> Packet {
        let mut body = Vec::new();
        for (topic, payload) in facts {
            push_fact(&mut body, Some(topic), payload);
        }
        Packet { server: "a".into(), boot: 7, number: 1, kind: Kind::Shared { before: 0, count: 1 }, body }
    }

    fn facts(mut body: &[u8]) -> Vec<(String, Vec<u8>)> {
        let mut facts = Vec::new();
        while let Some((topic, payload)) = pop_fact(&mut body) {
            facts.push((topic.unwrap_or_default().into(), payload.into()));
        }
        facts
    }

    #[test]
    fn a_packet_has_the_bytes_that_older_servers_read() {
        let bytes = packet(&[("A.B".into(), vec![42])]).write();
        assert_eq!(bytes, b"\x01\x95\xa1a\x07\x01\x81\xa6Shared\x92\x00\x01\xc4\x07\xa3A.B\xc4\x01\x2a");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_packet_reads_back_and_no_part_of_it_does(sent in prop::collection::vec(any::<(String, Vec<u8>)>(), 0..6)) {
            let bytes = packet(&sent).write();
            prop_assert_eq!(facts(&Packet::read(&bytes).unwrap().body), sent);
            prop_assert!((0..bytes.len()).all(|end| Packet::read(&bytes[..end]).is_err()));
        }

        #[test]
        fn damage_never_makes_more_than_was_sent(sent in prop::collection::vec(any::<(String, Vec<u8>)>(), 1..4), damage: Vec<(prop::sample::Index, u8)>) {
            let mut bytes = packet(&sent).write();
            for (place, byte) in damage.into_iter().take(4) {
                *place.get_mut(&mut bytes) = byte;
                let found = Packet::read(&bytes).map(|packet| facts(&packet.body)).unwrap_or_default();
                prop_assert!(found.iter().map(|(topic, payload)| topic.len() + payload.len()).sum::<usize>() < bytes.len());
            }
        }
    }
}
