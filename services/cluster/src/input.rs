//! All that the broker's side tells the kernel's thread, as plain data. Each input is a turn of its own.

use std::ops::Range;
use std::sync::Arc;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::facts::Dropped;
use crate::packet::{Kind, Packet, pop_fact};

#[derive(Serialize, Deserialize)]
pub(crate) enum Input {
    Fact(Fact),
    Question(Box<IncomingQuestion>),
    /// What became of this server's question with this id.
    Outcome {
        id: u64,
        outcome: Box<QuestionOutcome>,
    },
    /// The deadline has passed of the question that this server holds under this id.
    Expired {
        id: u64,
    },
    /// The broker is reached, and takes a packet whose body has up to `max_body` bytes.
    Up {
        max_body: usize,
    },
    Down {
        cause: String,
    },
    /// The totals since the boot.
    Dropped(Dropped),
    Fault {
        cause: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum QuestionOutcome {
    Answered(#[serde(with = "serde_bytes")] Vec<u8>),
    Refused(String),
    /// The broker was down, or a queue was full.
    Unsent,
    /// No server took it.
    NoResponders,
    TimedOut,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IncomingQuestion {
    pub(crate) server: Arc<str>,
    /// The asker's boot and its id for the question, which address the answer.
    pub(crate) boot: u64,
    pub(crate) id: u64,
    pub(crate) name: String,
    /// How long the asker waits.
    pub(crate) millis: u64,
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
}

/// One fact of a packet. They share its bytes, so that a burst allocates nothing for each.
pub(crate) struct Fact {
    batch: Arc<Batch>,
    /// Where its parts are in the batch's body.
    topic: Range<u32>,
    payload: Range<u32>,
    continues_run: bool,
}

struct Batch {
    server: Arc<str>,
    body: Vec<u8>,
}

impl Input {
    pub(crate) fn outcome(id: u64, outcome: QuestionOutcome) -> Self {
        Self::Outcome { id, outcome: Box::new(outcome) }
    }

    /// Calls `emit` with each input that a packet holds.
    pub(crate) fn unpack(packet: Packet, mut emit: impl FnMut(Self)) {
        let Packet { server, boot, kind, body, .. } = packet;
        match kind {
            Kind::Shared { .. } | Kind::Personal { .. } => unpack_facts(&Arc::new(Batch { server, body }), emit),
            Kind::Question { id, name, millis } => {
                emit(Self::Question(Box::new(IncomingQuestion { server, boot, id, name, millis, body })));
            }
            Kind::Answer { id } => emit(Self::outcome(id, QuestionOutcome::Answered(body))),
            Kind::Refusal { id, reason } => emit(Self::outcome(id, QuestionOutcome::Refused(reason))),
            // These are for the broker's side.
            Kind::Receipts => {}
        }
    }
}

fn unpack_facts(batch: &Arc<Batch>, mut emit: impl FnMut(Input)) {
    let mut topic = 0..0;
    let mut rest = &batch.body[..];
    while !rest.is_empty() {
        let is_first = rest.len() == batch.body.len();
        let Some((new_topic, payload)) = pop_fact(&mut rest) else {
            emit(Input::Fault { cause: format!("a packet from {:?} is cut short", batch.server) });
            return;
        };
        if let Some(name) = new_topic {
            topic = batch.place_of(name.as_bytes());
        }
        let continues_run = new_topic.is_none() && !is_first;
        emit(Input::Fact(Fact {
            batch: batch.clone(),
            topic: topic.clone(),
            payload: batch.place_of(payload),
            continues_run,
        }));
    }
}

impl Batch {
    /// Where a slice of the body lies in it. MessagePack keeps a body under 4 GiB.
    #[inline]
    fn place_of(&self, part: &[u8]) -> Range<u32> {
        let start = part.as_ptr().addr() - self.body.as_ptr().addr();
        start as u32..(start + part.len()) as u32
    }

    #[inline]
    fn part(&self, place: &Range<u32>) -> &[u8] {
        &self.body[place.start as usize..place.end as usize]
    }
}

impl Fact {
    pub(crate) fn server(&self) -> &str {
        &self.batch.server
    }

    pub(crate) fn topic(&self) -> &str {
        str::from_utf8(self.batch.part(&self.topic)).expect("it was read as text")
    }

    #[inline]
    pub(crate) fn payload(&self) -> &[u8] {
        self.batch.part(&self.payload)
    }

    /// Whether it is known to have the server and the topic of the fact before it.
    #[inline]
    pub(crate) fn continues_run(&self) -> bool {
        self.continues_run
    }
}

/// Only its own part of the batch.
impl Serialize for Fact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fact = serializer.serialize_struct("Fact", 3)?;
        fact.serialize_field("server", self.server())?;
        fact.serialize_field("topic", self.topic())?;
        fact.serialize_field("payload", serde_bytes::Bytes::new(self.payload()))?;
        fact.end()
    }
}

/// In a batch of its own.
impl<'de> Deserialize<'de> for Fact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Parts {
            server: Arc<str>,
            topic: String,
            payload: serde_bytes::ByteBuf,
        }
        let Parts { server, topic, payload } = Parts::deserialize(deserializer)?;
        let batch = Arc::new(Batch { server, body: [topic.as_bytes(), &payload].concat() });
        let (topic, payload) = batch.body.split_at(topic.len());
        Ok(Self { topic: batch.place_of(topic), payload: batch.place_of(payload), batch, continues_run: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::push_fact;

    #[test]
    fn a_packet_that_is_cut_short_gives_its_whole_facts_and_then_a_fault() {
        let mut body = Vec::new();
        push_fact(&mut body, Some("Chat.Say"), b"one");
        push_fact(&mut body, None, b"two");
        push_fact(&mut body, Some("Chat.Emote"), b"three");
        push_fact(&mut body, None, b"four");
        body.pop();
        let packet = Packet { server: "a".into(), boot: 7, number: 1, kind: Kind::Personal { count: 4 }, body };

        let mut seen = Vec::new();
        Input::unpack(packet, |input| match input {
            Input::Fact(fact) => {
                let payload = String::from_utf8_lossy(fact.payload());
                seen.push(format!("{} {payload} {}", fact.topic(), fact.continues_run()));
            }
            Input::Fault { cause } => seen.push(cause),
            _ => panic!("it holds only facts"),
        });
        let fault = "a packet from \"a\" is cut short";
        assert_eq!(seen, ["Chat.Say one false", "Chat.Say two true", "Chat.Emote three false", fault]);
    }
}
