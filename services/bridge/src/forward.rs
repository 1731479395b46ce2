//! From `publish_remote` to the clients' parcels: what is marked, who gets it, and what is kept for late joiners.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use playkernel::prelude::*;
use playkernel::{Payload, Sessions, name};

use crate::broadcasts::Broadcasts;
use crate::peer::Peer;
use crate::protocol::Format;

/// How many retained facts one scope, or the whole server outside scopes, may have.
const MAX_RETAINED: usize = 100_000;

/// What a retained fact does to its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It becomes the value that late joiners get.
    Latest(String),
    /// Late joiners get nothing for that key.
    Forget(String),
}

/// Each gives `None` for a payload of another type.
type Ask<R> = Box<dyn Fn(&dyn Payload, &Sessions) -> Option<R>>;

pub(crate) enum Mark {
    /// To the members of the fact's scope, or with none to everyone.
    Shared(Ask<(Option<ScopeId>, Option<Keep>)>),
    Personal(Ask<Option<SessionId>>),
}

/// A message in each format, encoded once however many get it.
#[derive(Clone, Default)]
struct Encoded([Vec<u8>; 2]);

impl Encoded {
    #[inline]
    fn send(&self, sessions: &mut Sessions, session: SessionId) {
        if let Some(peer) = Peer::of(sessions, session) {
            peer.push(&self.0[peer.format as usize]);
        }
    }
}

/// The retained facts of one scope, oldest first.
#[derive(Default)]
struct Shelf {
    places: HashMap<(String, String), u64>,
    facts: BTreeMap<u64, Encoded>,
    /// Goes up with each change.
    version: u64,
    /// The version that each member has been brought to. One who left and came back is behind, and gets all again.
    members: HashMap<SessionId, u64>,
}

impl Shelf {
    fn send_all(&self, sessions: &mut Sessions, session: SessionId) {
        self.facts.values().for_each(|fact| fact.send(sessions, session));
    }

    fn catch_up(&mut self, sessions: &mut Sessions, session: SessionId, to: u64) {
        if self.members.insert(session, to) != Some(self.version) {
            self.send_all(sessions, session);
        }
    }

    fn apply(&mut self, topic: &str, keep: Keep, fact: &Encoded) -> ServiceResult {
        self.version += 1;
        let (is_kept, Keep::Latest(key) | Keep::Forget(key)) = (matches!(keep, Keep::Latest(_)), keep);
        let key = (topic.to_owned(), key);
        self.places.remove(&key).and_then(|place| self.facts.remove(&place));
        if is_kept {
            ensure!(
                self.facts.len() < MAX_RETAINED,
                "{MAX_RETAINED} facts are retained, so this one is not; use `Keep::Forget`"
            );
            self.places.insert(key, self.version);
            self.facts.insert(self.version, fact.clone());
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Forwarder {
    pub(crate) topics: HashMap<&'static str, Mark>,
    pub(crate) patterns: name::Patterns,
    /// Every session with a client.
    pub(crate) peers: BTreeSet<SessionId>,
    pub(crate) broadcasts: Rc<RefCell<Broadcasts>>,
    /// The most that one client may be sent at once.
    pub(crate) limit: usize,
    shelves: BTreeMap<Option<ScopeId>, Shelf>,
    encoded: Encoded,
}

impl Forwarder {
    pub(crate) fn forward(&mut self, io: &mut Io, event: &Event) -> ServiceResult {
        let (topic, payload) = (event.topic(), event.payload());
        let wrong_type = || format!("`{topic}` is marked for another type than this, so it was not sent");
        let (recipient, (scope, keep)) = match self.topics.get(topic) {
            Some(Mark::Shared(ask)) => (None, ask(payload, io.sessions).ok_or_else(wrong_type)?),
            Some(Mark::Personal(ask)) => match ask(payload, io.sessions).ok_or_else(wrong_type)? {
                Some(session) => (Some(session), (None, None)),
                None => return Ok(()),
            },
            None if self.patterns.matches(topic) => (None, (event.scope(), None)),
            None => return Ok(()),
        };
        for (format, bytes) in Format::ALL.into_iter().zip(&mut self.encoded.0) {
            bytes.clear();
            format.write(bytes, &("fact", topic, payload)).map_err(crate::SendError::Unencodable)?;
        }
        let fact = &self.encoded;
        match (recipient, scope) {
            (Some(session), _) => fact.send(io.sessions, session),
            (None, None) => self.broadcasts.borrow_mut().push(&fact.0, self.limit),
            (None, Some(scope)) => {
                // An ended scope has no members.
                let Ok(members) = io.scopes.members(scope) else { return Ok(()) };
                if keep.is_some() {
                    self.shelves.entry(Some(scope)).or_default();
                }
                let mut shelf = self.shelves.get_mut(&Some(scope));
                for &session in members {
                    if let Some(shelf) = &mut shelf {
                        shelf.catch_up(io.sessions, session, shelf.version + u64::from(keep.is_some()));
                    }
                    fact.send(io.sessions, session);
                }
            }
        }
        keep.map_or(Ok(()), |keep| self.shelves.entry(scope).or_default().apply(topic, keep, fact))
    }

    pub(crate) fn add_peer(&mut self, sessions: &mut Sessions, session: SessionId) {
        self.peers.insert(session);
        self.shelves.get(&None).inspect(|shelf| shelf.send_all(sessions, session));
    }

    /// Brings new members of quiet scopes up to date, and forgets the scopes that have ended.
    pub(crate) fn follow_scopes(&mut self, io: &mut Io) {
        self.shelves.retain(|scope, shelf| {
            let Some(scope) = *scope else { return true };
            let Ok(members) = io.scopes.members(scope) else { return false };
            members.iter().for_each(|&session| shelf.catch_up(io.sessions, session, shelf.version));
            if shelf.members.len() > members.len() {
                shelf.members.retain(|session, _| members.contains(session));
            }
            true
        });
    }
}
