//! From `publish_remote` to the clients' frames: who gets a fact now, and who gets it on joining.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use playkernel::{Event, Io, ScopeId, ServiceResult, SessionId, Sessions};

use super::marks::{Audience, Encode, Marks};
use super::outbox::{Encoded, Outbox, Peer};
use super::replies::SendError;
use super::retained::Retained;
use crate::encoding::Format;
use crate::endpoint::Output;

pub(super) struct Forwarder {
    marks: Marks,
    outbox: Rc<RefCell<Outbox>>,
    /// How many peers speak each format.
    speakers: [usize; 2],
    retained_for_all: Retained,
    retained_by_scope: BTreeMap<ScopeId, Retained>,
    max_retained_bytes: usize,
    /// Scratch space for the fact that is being sent.
    encoded: Encoded,
}

impl Forwarder {
    pub(super) fn new(marks: Marks, max_backlog_bytes: usize) -> Self {
        Self {
            marks,
            outbox: Rc::new(RefCell::new(Outbox::new(max_backlog_bytes))),
            speakers: [0; 2],
            retained_for_all: Retained::default(),
            retained_by_scope: BTreeMap::new(),
            max_retained_bytes: max_backlog_bytes / 2,
            encoded: Encoded::default(),
        }
    }

    /// How many sessions have a client.
    pub(super) fn peer_count(&self) -> usize {
        self.speakers.iter().sum()
    }

    pub(super) fn forward(&mut self, io: &mut Io, event: &Event) -> ServiceResult {
        let (audience, encode) = self.marks.find(event, io)?;
        let (scope, keep) = match audience {
            Audience::Shared { scope, keep } => (scope, keep),
            Audience::Session(session) => {
                if let Some(peer) = Peer::of(io.sessions, session) {
                    peer.send(|format, bytes| encode(format, bytes, event)).map_err(SendError::Unencodable)?;
                }
                return Ok(());
            }
            Audience::Nobody => return Ok(()),
        };
        self.encode(event, encode, keep.is_some())?;
        let retained = match scope {
            None => {
                self.outbox.borrow_mut().broadcast(&self.encoded);
                Some(&mut self.retained_for_all)
            }
            Some(scope) => {
                // An ended scope has no members.
                let Ok(members) = io.scopes.members(scope) else { return Ok(()) };
                let mut retained = match keep {
                    Some(_) => Some(self.retained_by_scope.entry(scope).or_default()),
                    None => self.retained_by_scope.get_mut(&scope),
                };
                if let Some(retained) = &mut retained {
                    retained.catch_up(io.sessions, members, keep.is_some());
                }
                for &session in members {
                    self.encoded.send_to(io.sessions, session);
                }
                retained
            }
        };
        if let (Some(retained), Some(keep)) = (retained, keep) {
            retained.apply(event.topic(), keep, &self.encoded, self.max_retained_bytes)?;
        }
        Ok(())
    }

    /// A retained fact is encoded in both formats, since any client may join later.
    fn encode(&mut self, event: &Event, encode: Encode, is_retained: bool) -> Result<(), SendError> {
        for (format, bytes) in Format::ALL.into_iter().zip(&mut self.encoded.0) {
            bytes.clear();
            if is_retained || self.speakers[format as usize] > 0 {
                encode(format, bytes, event).map_err(SendError::Unencodable)?;
            }
        }
        Ok(())
    }

    /// Gives a session a client, which is sent what is retained for everyone.
    pub(super) fn add_peer(&mut self, sessions: &mut Sessions, session: SessionId, format: Format) -> ServiceResult {
        sessions.data_mut(session)?.insert(Peer::new(session, format, &self.outbox));
        self.speakers[format as usize] += 1;
        self.retained_for_all.send_all(sessions, session);
        Ok(())
    }

    /// Takes a session's client away, and puts its last frame in `output`.
    pub(super) fn remove_peer(
        &mut self,
        sessions: &mut Sessions,
        session: SessionId,
        output: &mut Output,
    ) -> Option<Peer> {
        let mut peer = sessions.data_mut(session).ok()?.remove::<Peer>()?;
        self.speakers[peer.format as usize] -= 1;
        output.frames.push((session, peer.finish(&self.outbox.borrow())));
        Some(peer)
    }

    /// Puts this tick's frames in `output`.
    pub(super) fn finish(&mut self, io: &mut Io, output: &mut Output) {
        self.retained_by_scope.retain(|&scope, _| io.scopes.contains(scope));
        // New members of a quiet scope have had nothing yet.
        for (&scope, retained) in &mut self.retained_by_scope {
            if let Ok(members) = io.scopes.members(scope) {
                retained.catch_up(io.sessions, members, false);
                retained.forget_all_but(members);
            }
        }
        self.outbox.borrow_mut().finish(io.sessions, output);
    }
}
