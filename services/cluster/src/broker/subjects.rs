//! Every NATS subject that is used. Topic names travel inside packets, so they can never break one.

use std::fmt::Display;
use std::ops::RangeInclusive;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playkernel::{PlayerId, ServiceResult, ensure};

use crate::packet::{Kind, Packet};
use crate::settings::ClusterSettings;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_NAME_BYTES: usize = 255;
/// The lengths that a namespace or a server's name may have.
pub(crate) const NAME_BYTES: RangeInclusive<usize> = 1..=MAX_NAME_BYTES;

/// Where a packet goes, or what a server subscribes to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Everyone,
    Player(PlayerId),
    Server(String),
    /// One of the servers that answer this question.
    Group(&'static str),
    /// The server with this boot, for an answer or receipts.
    Boot(u64),
    /// Every reply subject of this server. It is only subscribed to.
    OwnReplies,
    /// A subject in this family that no server hears, for a probe.
    Nobody(&'static str),
    /// This server's second connection.
    Echo,
}

impl Address {
    /// Whether only one of its subscribers gets each message.
    pub(super) fn is_queue_group(&self) -> bool {
        matches!(self, Self::Server(_) | Self::Group(_))
    }
}

/// What a reply subject is about, by its number. The broker's "no responders" comes to it.
pub(super) enum Reply {
    Probe(u64),
    Echo(u64),
    /// A question, or facts for one player.
    Packet(u64),
}

pub(super) struct Subjects {
    root: String,
    boot: u64,
    /// What this server's reply subjects begin with.
    replies: String,
}

fn token(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED)
}

impl Subjects {
    pub(super) fn new(settings: &ClusterSettings, boot: u64) -> ServiceResult<Self> {
        let ClusterSettings { namespace, name, .. } = settings;
        let mend = "set it in the `cluster` section, to a name such as \"staging\"";
        ensure!(NAME_BYTES.contains(&namespace.len()), "`namespace` needs 1 to {MAX_NAME_BYTES} bytes; {mend}");
        ensure!(NAME_BYTES.contains(&name.len()), "the server's `name` needs 1 to {MAX_NAME_BYTES} bytes");
        let root = format!("playkernel.{}", token(namespace));
        let replies = format!("{root}.reply.{boot:x}.");
        Ok(Self { root, boot, replies })
    }

    pub(super) fn of(&self, to: &Address) -> String {
        let root = &self.root;
        match to {
            Address::Everyone => format!("{root}.all"),
            Address::Player(player) => format!("{root}.player.{}", token(player.as_str())),
            Address::Server(name) => format!("{root}.server.{}", token(name)),
            Address::Group(question) => format!("{root}.question.{}", token(question)),
            Address::OwnReplies => format!("{}*", self.replies),
            Address::Boot(boot) => format!("{root}.reply.{boot:x}.answer"),
            // No name is escaped to a lone `%`.
            Address::Nobody(family) => format!("{root}.{family}.%"),
            Address::Echo => format!("{root}.witness.{:x}", self.boot),
        }
    }

    /// The reply subject that a packet is sent with, if it needs one.
    pub(super) fn reply_for(&self, to: &Address, packet: &Packet) -> Option<String> {
        let (letter, number) = match (to, &packet.kind) {
            (Address::Nobody(_), &Kind::Answer { id }) => ('p', id),
            (Address::Echo, &Kind::Answer { id }) => ('m', id),
            (_, Kind::Personal { .. } | Kind::Question { .. }) => ('r', packet.number),
            _ => return None,
        };
        Some(format!("{}{letter}{number}", self.replies))
    }

    /// What `subject` is about, if it came from `reply_for`.
    pub(super) fn reply(&self, subject: &str) -> Option<Reply> {
        Reply::parse(subject.strip_prefix(&self.replies)?)
    }
}

impl Reply {
    /// Whether another server's reply subject asks for a receipt. A server that does not ask could not read one.
    pub(super) fn asks_for_receipt(subject: &str) -> bool {
        let last_token = subject.rsplit('.').next();
        matches!(last_token.and_then(Self::parse), Some(Self::Packet(_)))
    }

    fn parse(token: &str) -> Option<Self> {
        let (letter, number) = token.split_at_checked(1)?;
        let number = number.parse().ok()?;
        match letter {
            "p" => Some(Self::Probe(number)),
            "m" => Some(Self::Echo(number)),
            "r" => Some(Self::Packet(number)),
            _ => None,
        }
    }
}
