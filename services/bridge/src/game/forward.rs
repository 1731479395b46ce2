//! From `publish_remote` to the clients' frames: who gets a fact now, and who gets it on joining.

use std::cell::RefCell;
use std::rc::Rc;

use playkernel::ext::Journal;
use playkernel::{Event, Io, ScopeId, Scopes, ServiceResult, SessionId, Sessions, Topic};

use super::marks::{Audience, Encode, Marks};
use super::outbox::{Encoded, Outbox, Peer};
use super::replies::{SendError, send};
use super::retained::Retained;
use crate::encoding::Format;
use crate::endpoint::Output;

pub(super) struct Forwarder {
    marks: Marks,
    outbox: Rc<RefCell<Outbox>>,
    /// How many peers speak each format.
    speakers: [usize; 2],
    retained_for_all: Retained,
    max_retained_bytes: usize,
    journal: Journal,
    /// The sessions whose streams have begun in this tick.
    ready: Vec<SessionId>,
    /// Scratch space for the fact that is being sent.
    encoded: Encoded,
}

impl Forwarder {
    pub(super) fn new(marks: Marks, journal: Journal, max_backlog_bytes: usize) -> Self {
        Self {
            marks,
            outbox: Rc::new(RefCell::new(Outbox::new(max_backlog_bytes))),
            speakers: [0; 2],
            retained_for_all: Retained::default(),
            max_retained_bytes: max_backlog_bytes / 2,
            journal,
            ready: Vec::new(),
            encoded: Encoded::default(),
        }
    }

    /// How many sessions have a client.
    pub(super) fn peer_count(&self) -> usize {
        self.speakers.iter().sum()
    }

    pub(super) fn forward(&mut self, io: &mut Io, event: &Event) -> ServiceResult {
        self.serve_newcomers(io);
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
        match scope {
            None => self.outbox.borrow_mut().broadcast(&self.encoded),
            Some(scope) => {
                // An ended scope has no members.
                let Ok(recipients) = io.scopes.recipients(scope) else { return Ok(()) };
                for session in recipients {
                    if let Some(peer) = Peer::streaming(io.sessions, session) {
                        self.encoded.send_to(peer);
                    }
                }
            }
        }
        let Some(keep) = keep else { return Ok(()) };
        let retained = match scope {
            None => &mut self.retained_for_all,
            Some(scope) => io.scopes.data_mut(scope)?.get(),
        };
        retained.apply(event.topic(), keep, &self.encoded, self.max_retained_bytes)
    }

    /// Sends a local fact to one session.
    pub(super) fn relay<T: Topic>(&mut self, io: &mut Io, session: SessionId, fact: &T) -> ServiceResult {
        self.serve_newcomers(io);
        Ok(send(io.sessions, session, &("fact", T::NAME, fact))?)
    }

    /// Sends the present state to all who have joined a scope or become ready, ahead of whatever happens next.
    #[inline]
    fn serve_newcomers(&mut self, io: &mut Io) {
        let Some(newcomers) = self.journal.take() else { return };
        // Joins first, or a stream that begins here would be sent those scopes twice.
        for (scope, session) in newcomers.joined {
            let is_member = io.scopes.members(scope).is_ok_and(|members| members.contains(&session));
            if is_member && let Some(peer) = Peer::streaming(io.sessions, session) {
                send_retained(io.scopes, scope, peer);
            }
        }
        for session in newcomers.ready {
            self.begin_stream(io, session);
        }
    }

    fn begin_stream(&mut self, io: &mut Io, session: SessionId) {
        let Some(peer) = Peer::of(io.sessions, session) else { return };
        let has_begun = peer.begin_stream(|peer| {
            self.retained_for_all.send_all(peer);
            for scope in io.scopes.of_session(session).cloned().unwrap_or_default() {
                send_retained(io.scopes, scope, peer);
            }
        });
        if has_begun {
            self.ready.push(session);
        }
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

    /// Gives a session a client. Its stream begins once the session is ready.
    pub(super) fn add_peer(&mut self, io: &mut Io, session: SessionId, format: Format) -> ServiceResult {
        self.serve_newcomers(io);
        io.sessions.data_mut(session)?.insert(Peer::new(session, format, &self.outbox));
        self.speakers[format as usize] += 1;
        if io.sessions.is_ready(session) {
            self.begin_stream(io, session);
        }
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
        peer.finish(&self.outbox.borrow(), output);
        Some(peer)
    }

    /// Puts this tick's frames in `output`.
    pub(super) fn finish(&mut self, io: &mut Io, output: &mut Output) {
        self.serve_newcomers(io);
        output.ready = std::mem::take(&mut self.ready);
        self.outbox.borrow_mut().finish(io.sessions, output);
    }
}

fn send_retained(scopes: &mut Scopes, scope: ScopeId, peer: &mut Peer) {
    if let Ok(data) = scopes.data_mut(scope)
        && let Some(retained) = data.find_mut::<Retained>()
    {
        retained.send_all(peer);
    }
}
