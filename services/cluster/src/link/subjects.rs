//! Every NATS subject that is used. Topic names travel inside packets, so they can never break one.

use std::fmt::Display;
use std::ops::RangeInclusive;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playkernel::{ServiceResult, ensure};

use super::{Interest, To};
use crate::ClusterSettings;
use crate::packet::{Kind, Packet};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_NAME_BYTES: usize = 255;
/// The lengths that a namespace or a server's name may have.
pub(crate) const NAME_BYTES: RangeInclusive<usize> = 1..=MAX_NAME_BYTES;

/// What a reply subject is about, by its number. The broker's "nobody is listening" comes to it.
pub(super) enum Reply {
    Probe(u64),
    Marker(u64),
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
    pub(super) fn new(ClusterSettings { namespace, name, .. }: &ClusterSettings, boot: u64) -> ServiceResult<Self> {
        let mend = "set it in the `cluster` section, to a name such as \"staging\"";
        ensure!(NAME_BYTES.contains(&namespace.len()), "`namespace` needs 1 to {MAX_NAME_BYTES} bytes; {mend}");
        ensure!(NAME_BYTES.contains(&name.len()), "the server's `name` needs 1 to {MAX_NAME_BYTES} bytes");
        let root = format!("playkernel.{}", token(namespace));
        let replies = format!("{root}.reply.{boot:x}.");
        Ok(Self { root, boot, replies })
    }

    pub(super) fn of(&self, to: &To) -> String {
        let root = &self.root;
        match to {
            To::Everyone => format!("{root}.all"),
            To::Player(player) => format!("{root}.player.{}", token(player.as_str())),
            To::Server(name) => format!("{root}.server.{}", token(name)),
            To::Group(question) => format!("{root}.question.{}", token(question)),
            To::Asker(boot) => format!("{root}.reply.{boot:x}.answer"),
            // No name is escaped to a lone `%`.
            To::Nobody(family) => format!("{root}.{family}.%"),
            To::Witness => format!("{root}.witness.{:x}", self.boot),
        }
    }

    /// The subject, and whether only one of its subscribers gets each message.
    pub(super) fn of_interest(&self, interest: &Interest) -> (String, bool) {
        match interest {
            Interest::Replies => (format!("{}*", self.replies), false),
            Interest::In(to) => (self.of(to), matches!(to, To::Server(_) | To::Group(_))),
        }
    }

    /// The reply subject that a packet is sent with, if it needs one.
    pub(super) fn reply_for(&self, to: &To, packet: &Packet) -> Option<String> {
        let (letter, number) = match (to, &packet.kind) {
            (To::Nobody(_), &Kind::Answer { id }) => ('p', id),
            (To::Witness, &Kind::Answer { id }) => ('m', id),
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
        matches!(subject.rsplit('.').next().and_then(Self::parse), Some(Self::Packet(_)))
    }

    fn parse(token: &str) -> Option<Self> {
        let (letter, number) = token.split_at_checked(1)?;
        let number = number.parse().ok()?;
        match letter {
            "p" => Some(Self::Probe(number)),
            "m" => Some(Self::Marker(number)),
            "r" => Some(Self::Packet(number)),
            _ => None,
        }
    }
}
