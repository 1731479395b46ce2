//! What the server says. A payload stays encoded until it is read as its type.

use playkernel::{Cx, Origin, ReceiveError, Topic};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use tokio_tungstenite::tungstenite::Bytes;

use super::ClientError;
use crate::Format;
use crate::protocol::{Welcome, message_pack};

/// Something from the server.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the protocol page describes the fields")]
pub enum Notice {
    /// A marked fact.
    Fact { topic: String, payload: Body },
    /// The answer to a query that was sent with [`Client::send`](super::Client::send).
    Reply { id: u64, body: Body },
    /// An intent was not carried out.
    Refused { id: u64, code: String, reason: String },
}

/// A value as it came.
#[derive(Clone, Debug, PartialEq)]
pub struct Body(Format, Bytes);

impl Body {
    /// Decodes it. `serde_json::Value` reads any shape.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        self.0.read(&self.1).map_err(ClientError::Shape)
    }
}

impl Notice {
    /// The fact, if this is a `T`.
    pub fn fact<T: Topic + DeserializeOwned>(&self) -> Result<Option<T>, ClientError> {
        match self {
            Self::Fact { topic, payload } if topic == T::NAME => payload.read().map(Some),
            _ => Ok(None),
        }
    }

    /// Makes a fact an ordinary publish on the client's own kernel, which must [`accept`](Cx::accept) its type.
    pub fn publish<S: 'static>(&self, cx: &mut Cx<'_, S>) -> Result<(), ReceiveError> {
        let Self::Fact { topic, payload: Body(format, bytes) } = self else { return Ok(()) };
        let origin = Origin { bridge: "client", peer: "server".into() };
        match format {
            Format::Json => cx.receive(topic, origin, &mut serde_json::Deserializer::from_slice(bytes)),
            Format::MessagePack => cx.receive(topic, origin, &mut message_pack(bytes)),
        }
    }
}

pub(super) enum Word {
    Notice(Notice),
    Welcome(Welcome),
    Ping(u64),
    Bye(ClientError),
}

/// The items of an array, each still encoded.
fn items(format: Format, mut array: &[u8]) -> Result<Vec<&[u8]>, String> {
    if format == Format::Json {
        return Ok(format.read::<Vec<&RawValue>>(array)?.into_iter().map(|item| item.get().as_bytes()).collect());
    }
    let count = rmp::decode::read_array_len(&mut array).map_err(|error| error.to_string())?;
    let item = |_| {
        let start = array;
        IgnoredAny::deserialize(&mut rmp_serde::Deserializer::new(&mut array)).map_err(|error| error.to_string())?;
        Ok(&start[..start.len() - array.len()])
    };
    (0..count).map(item).collect()
}

pub(super) fn words(format: Format, frame: &Bytes) -> Result<Vec<Word>, String> {
    let body = |item| Body(format, frame.slice_ref(item));
    let word = |message| {
        let items = items(format, message)?;
        let (kind, rest) = items.split_first().ok_or("a message is empty")?;
        Ok(match (format.read(kind)?, rest) {
            ("fact", &[topic, payload]) => {
                Word::Notice(Notice::Fact { topic: format.read(topic)?, payload: body(payload) })
            }
            ("reply", &[id, reply]) => Word::Notice(Notice::Reply { id: format.read(id)?, body: body(reply) }),
            ("refused", &[id, code, reason]) => Word::Notice(Notice::Refused {
                id: format.read(id)?,
                code: format.read(code)?,
                reason: format.read(reason)?,
            }),
            ("welcome", &[welcome]) => Word::Welcome(format.read(welcome)?),
            ("ping", &[intents]) => Word::Ping(format.read(intents)?),
            ("bye", &[code, reason]) => {
                Word::Bye(ClientError::Closed { code: format.read(code)?, reason: format.read(reason)? })
            }
            (kind, _) => return Err(format!("{kind:?} with {} items is not in the protocol", rest.len())),
        })
    };
    items(format, frame)?.into_iter().map(word).collect()
}
