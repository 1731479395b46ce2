//! Which cascades a capture keeps.

use foldhash::HashMap;
use playkernel::ext::Owner;
use playkernel::name::Patterns;
use playkernel::{PlayerId, ServiceResult};
use serde::Serialize;

/// A filter as the page gave it. Any part may be empty.
#[derive(Clone, Serialize)]
pub(crate) struct Asked {
    /// Names and families. One that begins with `-` is left out.
    pub(crate) names: String,
    pub(crate) session: String,
    pub(crate) player: String,
    /// Text that a payload or a reason must hold.
    pub(crate) text: String,
}

pub(crate) struct Filter {
    pub(super) asked: Asked,
    names: Option<Patterns>,
    left_out: Patterns,
    session: Option<Owner>,
}

/// What a cascade has had so far.
#[derive(Default)]
pub(super) struct Seen {
    /// Anything but inlets, handlers and the names that are left out.
    pub(super) activity: bool,
    /// One of the filter's names.
    pub(super) name: bool,
    /// The filter's session or player.
    pub(super) session: bool,
}

impl Filter {
    pub(crate) fn new(asked: Asked) -> ServiceResult<Self> {
        let mut names = None;
        let mut left_out = Patterns::default();
        for pattern in asked.names.split([',', ' ']).filter(|pattern| !pattern.is_empty()) {
            match pattern.strip_prefix('-') {
                Some(pattern) => left_out.insert(pattern)?,
                None => names.get_or_insert_with(Patterns::default).insert(pattern)?,
            }
        }
        let session = if asked.session.is_empty() { None } else { Some(asked.session.parse()?) };
        Ok(Self { asked, names, left_out, session })
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.names.as_ref().is_some_and(|names| names.matches(name)) && !self.leaves_out(name)
    }

    pub(super) fn leaves_out(&self, name: &str) -> bool {
        self.left_out.matches(name)
    }

    pub(super) fn has_session(&self, session: Owner, players: &HashMap<Owner, PlayerId>) -> bool {
        let wanted = &self.asked.player;
        let is_players = !wanted.is_empty() && players.get(&session).is_some_and(|player| player.as_str() == wanted);
        is_players || self.session == Some(session)
    }

    pub(super) fn passes(&self, seen: &Seen, text: &str) -> bool {
        let is_for_anyone = self.session.is_none() && self.asked.player.is_empty();
        (self.names.is_none() || seen.name) && (is_for_anyone || seen.session) && text.contains(&self.asked.text)
    }
}
