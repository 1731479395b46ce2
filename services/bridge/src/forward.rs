//! From `publish_remote` to the clients' parcels: who gets a fact now, and what is kept for late joiners.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use playkernel::Sessions;
use playkernel::prelude::*;

use crate::SendError;
use crate::broadcasts::Broadcasts;
use crate::marks::{Audience, Keep, Marks};
use crate::peer::Peer;
use crate::protocol::Format;

/// A message, encoded once however many get it. It is empty in a format that nobody needs.
#[derive(Clone, Default)]
struct Encoded([Vec<u8>; 2]);

impl Encoded {
    fn len(&self) -> usize {
        self.0[0].len().max(self.0[1].len())
    }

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
    bytes: usize,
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

    /// A late joiner is sent all of it at once, so past `limit` bytes nobody could join.
    fn apply(&mut self, topic: &str, keep: Keep, fact: &Encoded, limit: usize) -> ServiceResult {
        self.version += 1;
        let (is_kept, Keep::Latest(key) | Keep::Forget(key)) = (matches!(keep, Keep::Latest(_)), keep);
        let key = (topic.to_owned(), key);
        self.bytes -= self.places.remove(&key).and_then(|place| self.facts.remove(&place)).map_or(0, |old| old.len());
        if is_kept {
            let mend = "use `Keep::Forget`, or raise `max_backlog_bytes`";
            ensure!(self.bytes + fact.len() <= limit, "{limit} bytes may be retained, so this fact is not; {mend}");
            self.bytes += fact.len();
            self.places.insert(key, self.version);
            self.facts.insert(self.version, fact.clone());
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Forwarder {
    pub(crate) marks: Marks,
    /// Every session with a client.
    pub(crate) peers: BTreeSet<SessionId>,
    /// How many of them speak each format.
    speakers: [usize; 2],
    pub(crate) broadcasts: Rc<RefCell<Broadcasts>>,
    /// The most that one client may be sent at once.
    pub(crate) limit: usize,
    shelves: BTreeMap<Option<ScopeId>, Shelf>,
    encoded: Encoded,
}

impl Forwarder {
    pub(crate) fn forward(&mut self, io: &mut Io, event: &Event) -> ServiceResult {
        let (scope, keep, encode) = match self.marks.find(event, io.sessions)? {
            Some((Audience::Shared(scope, keep), encode)) => (scope, keep, encode),
            Some((Audience::Personal(Some(session)), encode)) => {
                let sent =
                    Peer::of(io.sessions, session).map(|peer| peer.send(|format, bytes| encode(format, bytes, event)));
                return Ok(sent.unwrap_or(Ok(())).map_err(SendError::Unencodable)?);
            }
            _ => return Ok(()),
        };
        for (format, bytes) in Format::ALL.into_iter().zip(&mut self.encoded.0) {
            bytes.clear();
            if keep.is_some() || self.speakers[format as usize] > 0 {
                encode(format, bytes, event).map_err(SendError::Unencodable)?;
            }
        }
        let fact = &self.encoded;
        match scope {
            None => self.broadcasts.borrow_mut().push(&fact.0, self.limit),
            Some(scope) => {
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
        keep.map_or(Ok(()), |keep| {
            self.shelves.entry(scope).or_default().apply(event.topic(), keep, fact, self.limit / 2)
        })
    }

    pub(crate) fn add_peer(&mut self, sessions: &mut Sessions, session: SessionId, format: Format) {
        self.peers.insert(session);
        self.speakers[format as usize] += 1;
        self.shelves.get(&None).inspect(|shelf| shelf.send_all(sessions, session));
    }

    pub(crate) fn remove_peer(&mut self, session: SessionId, format: Format) {
        self.peers.remove(&session);
        self.speakers[format as usize] -= 1;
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
