//! What the server says, as a client reads it. A payload stays encoded until it is read as its type.

use bytes::Bytes;
use playkernel::{Cx, Origin, ReceiveError, Topic};
use serde::de::DeserializeOwned;

use crate::encoding::{Format, message_pack};
use crate::protocol::Welcome;

/// Why the client could not go on, or a query got no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The server could not be reached, or stopped answering.
    #[error("the server cannot be reached: {0}")]
    Unreachable(String),
    /// The server ended the session, or did not begin one.
    #[error("the server said goodbye ({code}): {reason}")]
    #[allow(missing_docs, reason = "the protocol page lists them")]
    Closed { code: String, reason: String },
    /// The server refused the query, or would have closed the connection for an intent of this size.
    #[error("it was refused ({code}): {reason}")]
    #[allow(missing_docs, reason = "the protocol page lists them")]
    Refused { code: String, reason: String },
    /// The query's session ended before it was answered, or there was none. The client is joining afresh.
    #[error("the session ended before the answer came, and the query may have been carried out; wait for the reset")]
    Reset,
    /// A `PolledClient` is joining, so the intent was not sent.
    #[error("the client has no session, so the intent was not sent; wait for the next `Notice::Reset`")]
    NoSession,
    /// A message does not fit its type.
    #[error("a message has the wrong shape: {0}; check that both sides use the same types")]
    Shape(String),
    /// Too many intents are unconfirmed, or too many notices unread.
    #[error("too much is waiting; call `next` or `poll` more often")]
    Backlog,
}

/// Something from the server.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the protocol page describes the fields")]
#[non_exhaustive]
pub enum Notice {
    /// A marked fact.
    Fact { topic: String, payload: Body },
    /// The answer to a query that was sent with `Client::send`.
    Reply { id: u64, body: Body },
    /// An intent was not carried out.
    Refused { id: u64, code: String, reason: String },
    /// A frame of replicated state, for the `Mirror` of `playkernel-state`. These come only if the login asked.
    State(Bytes),
    /// The client has joined afresh. Forget what the old session said, since what follows is for a newcomer.
    Reset,
}

/// A fact's payload or a query's answer, still encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Body(Format, Bytes);

impl Body {
    /// Decodes the value as a `T`. `serde_json::Value` reads any shape.
    ///
    /// # Errors
    ///
    /// It is not a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        self.0.read(&self.1).map_err(ClientError::Shape)
    }
}

impl Notice {
    /// The fact, if this is a `T`.
    ///
    /// # Errors
    ///
    /// It has the name of `T`, and another shape.
    pub fn fact<T: Topic + DeserializeOwned>(&self) -> Result<Option<T>, ClientError> {
        match self {
            Self::Fact { topic, payload } if topic == T::NAME => payload.read().map(Some),
            _ => Ok(None),
        }
    }

    /// Makes a fact an ordinary publish on the client's own kernel.
    ///
    /// # Errors
    ///
    /// That kernel does not [`accept`](Cx::accept) its type, or the payload does not fit it.
    pub fn publish<S: 'static>(&self, cx: &mut Cx<'_, S>) -> Result<(), ReceiveError> {
        let Self::Fact { topic, payload: Body(format, bytes) } = self else { return Ok(()) };
        let origin = Origin { bridge: "client", peer: "server".into() };
        match format {
            Format::Json => cx.receive(topic, origin, &mut serde_json::Deserializer::from_slice(bytes)),
            Format::MessagePack => cx.receive(topic, origin, &mut message_pack(bytes)),
        }
    }
}

pub(crate) enum ServerMessage {
    Notice(Notice),
    Welcome(Welcome),
    /// The welcome is still to come.
    Wait,
    /// The id of the last intent that the server has.
    Ping(u64),
    Bye {
        code: String,
        reason: String,
    },
}

pub(crate) fn parse_frame(format: Format, frame: &Bytes) -> Result<Vec<ServerMessage>, String> {
    format.items(frame)?.into_iter().map(|message| parse_message(format, frame, message)).collect()
}

fn parse_message(format: Format, frame: &Bytes, message: &[u8]) -> Result<ServerMessage, String> {
    let body = |item| Body(format, frame.slice_ref(item));
    let items = format.items(message)?;
    let (kind, rest) = items.split_first().ok_or("a message is empty")?;
    let notice = match (format.read(kind)?, rest) {
        ("fact", &[topic, payload]) => Notice::Fact { topic: format.read(topic)?, payload: body(payload) },
        ("reply", &[id, reply]) => Notice::Reply { id: format.read(id)?, body: body(reply) },
        ("refused", &[id, code, reason]) => {
            Notice::Refused { id: format.read(id)?, code: format.read(code)?, reason: format.read(reason)? }
        }
        ("welcome", &[welcome]) => return Ok(ServerMessage::Welcome(format.read(welcome)?)),
        ("wait", []) => return Ok(ServerMessage::Wait),
        ("ping", &[intents]) => return Ok(ServerMessage::Ping(format.read(intents)?)),
        ("bye", &[code, reason]) => {
            return Ok(ServerMessage::Bye { code: format.read(code)?, reason: format.read(reason)? });
        }
        (kind, _) => return Err(format!("{kind:?} with {} items is not in the protocol", rest.len())),
    };
    Ok(ServerMessage::Notice(notice))
}
