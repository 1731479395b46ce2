//! Every NATS subject that is used. Topic names travel inside packets, so they can never break one.

use std::fmt::Display;
use std::ops::RangeInclusive;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playkernel::{ServiceResult, ensure};

use super::{Interest, To};
use crate::ClusterSettings;
use crate::packet::Kind;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_NAME_BYTES: usize = 255;
/// The lengths that a namespace or a server's name may have.
pub(crate) const NAME_BYTES: RangeInclusive<usize> = 1..=MAX_NAME_BYTES;

/// What the broker's "nobody is listening" was about.
pub(super) enum Bounce {
    Probe(u64),
    Facts(u64),
    Question(u64),
}

pub(super) struct Subjects {
    root: String,
    boot: u64,
}

fn token(text: &str) -> impl Display {
    utf8_percent_encode(text, ESCAPED)
}

impl Subjects {
    pub(super) fn new(ClusterSettings { namespace, name, .. }: &ClusterSettings, boot: u64) -> ServiceResult<Self> {
        let mend = "set it in the `cluster` section, to a name such as \"staging\"";
        ensure!(NAME_BYTES.contains(&namespace.len()), "`namespace` needs 1 to {MAX_NAME_BYTES} bytes; {mend}");
        ensure!(NAME_BYTES.contains(&name.len()), "the server's `name` needs 1 to {MAX_NAME_BYTES} bytes");
        Ok(Self { root: format!("playkernel.{}", token(namespace)), boot })
    }

    pub(super) fn of(&self, to: &To) -> String {
        let root = &self.root;
        match to {
            To::Everyone => format!("{root}.all"),
            To::Player(player) => format!("{root}.player.{}", token(player.as_str())),
            To::Server(name) => format!("{root}.server.{}", token(name)),
            To::Group(question) => format!("{root}.question.{}", token(question)),
            To::Asker(boot) => format!("{root}.reply.{boot:x}.answer"),
            To::Nobody => format!("{root}.nobody"),
        }
    }

    /// The subject, and whether only one of its subscribers gets each message.
    pub(super) fn of_interest(&self, interest: &Interest) -> (String, bool) {
        match interest {
            Interest::Replies => (format!("{}.reply.{:x}.*", self.root, self.boot), false),
            Interest::In(to) => (self.of(to), matches!(to, To::Server(_) | To::Group(_))),
        }
    }

    /// Where the broker should say that nobody heard a packet.
    pub(super) fn bounce(&self, to: &To, kind: &Kind) -> Option<String> {
        let (letter, number) = match (to, kind) {
            (To::Nobody, &Kind::Answer { id }) => ('p', id),
            (_, &Kind::Personal { count }) => ('f', count.into()),
            (_, &Kind::Question { id, .. }) => ('q', id),
            _ => return None,
        };
        Some(format!("{}.reply.{:x}.{letter}{number}", self.root, self.boot))
    }
}

impl Bounce {
    pub(super) fn of(subject: &str) -> Option<Self> {
        let (letter, number) = subject.rsplit('.').next()?.split_at_checked(1)?;
        let bounce = match letter {
            "p" => Self::Probe,
            "f" => Self::Facts,
            _ => Self::Question,
        };
        number.parse().ok().map(bounce)
    }
}
