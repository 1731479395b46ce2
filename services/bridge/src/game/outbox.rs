//! This tick's messages. Clients that are sent only what everyone is share one frame, and cost the tick nothing.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use playkernel::{EndReason, SessionId, Sessions};

use super::frame_builder::{FrameBuilder, Position};
use crate::encoding::Format;
use crate::endpoint::{Frame, FrameBytes, Output};

/// A message, encoded once however many get it. It is empty in a format that nobody needs.
#[derive(Clone, Default)]
pub(super) struct Encoded(pub(super) [Vec<u8>; 2]);

impl Encoded {
    /// Its size in the longer format.
    pub(super) fn len(&self) -> usize {
        self.0[0].len().max(self.0[1].len())
    }

    #[inline]
    pub(super) fn send_to(&self, peer: &mut Peer) {
        let message = &self.0[peer.format as usize];
        if let Some(frame) = peer.own_frame() {
            frame.push(message);
        }
    }
}

/// What the peers share.
pub(super) struct Outbox {
    /// The facts for everyone, in each format.
    broadcast: [FrameBuilder; 2],
    /// The sessions that will not get the broadcast as it is.
    with_own_frames: Vec<SessionId>,
    /// A client that is sent more bytes than this will be closed anyway, so nothing more is kept for it.
    limit: usize,
}

impl Outbox {
    pub(super) fn new(limit: usize) -> Self {
        Self { broadcast: Format::ALL.map(FrameBuilder::new), with_own_frames: Vec::new(), limit }
    }

    pub(super) fn broadcast(&mut self, message: &Encoded) {
        for (frame, bytes) in self.broadcast.iter_mut().zip(&message.0) {
            if !bytes.is_empty() && frame.len() <= self.limit {
                frame.push(bytes);
            }
        }
    }

    /// Moves every frame into `output`.
    pub(super) fn finish(&mut self, sessions: &mut Sessions, output: &mut Output) {
        for session in std::mem::take(&mut self.with_own_frames) {
            let Some(peer) = Peer::of(sessions, session) else { continue };
            if self.is_overfull(peer.format) {
                // The broadcast will close it, which is better than a gap.
                peer.reset();
            } else {
                peer.finish(self, output);
            }
        }
        output.broadcast = self.broadcast.each_mut().map(FrameBuilder::finish);
    }

    /// Whether some facts for everyone may have been left out.
    fn is_overfull(&self, format: Format) -> bool {
        self.broadcast[format as usize].len() > self.limit
    }
}

/// Counts refusals between two reports of them.
#[derive(Default)]
pub(super) struct RefusalCount {
    pub(super) next_report: Duration,
    pub(super) unreported: u64,
}

/// A session's client, as the kernel's thread knows it. It lives in the session's data.
pub(super) struct Peer {
    session: SessionId,
    pub(super) format: Format,
    outbox: Rc<RefCell<Outbox>>,
    /// False until its session is ready. Till then it is sent nothing that is shared, and the rest is held.
    is_streaming: bool,
    /// This tick's frames that come before `frame`.
    earlier_frames: Vec<Frame>,
    earlier_bytes: FrameBytes,
    /// This tick's messages, up to the last that was for it alone.
    frame: FrameBuilder,
    has_own_frame: bool,
    /// The broadcasts before this are in its frames, or came before its stream began.
    seen: Position,
    pub(super) rate_limited: RefusalCount,
    pub(super) rejected: RefusalCount,
    /// What its goodbye will say.
    pub(super) end_reason: EndReason,
}

impl Peer {
    pub(super) fn new(session: SessionId, format: Format, outbox: &Rc<RefCell<Outbox>>) -> Self {
        Self {
            session,
            format,
            outbox: outbox.clone(),
            is_streaming: false,
            earlier_frames: Vec::new(),
            earlier_bytes: FrameBytes::default(),
            frame: FrameBuilder::new(format),
            has_own_frame: false,
            seen: Position::default(),
            rate_limited: RefusalCount::default(),
            rejected: RefusalCount::default(),
            end_reason: EndReason::Left,
        }
    }

    #[inline]
    pub(super) fn of(sessions: &mut Sessions, session: SessionId) -> Option<&mut Self> {
        sessions.data_mut(session).ok()?.find_mut()
    }

    /// A session's peer, if it is sent what is shared.
    #[inline]
    pub(super) fn streaming(sessions: &mut Sessions, session: SessionId) -> Option<&mut Self> {
        Self::of(sessions, session).filter(|peer| peer.is_streaming)
    }

    /// Begins its stream with what `send_retained` sends, and then what was held. Returns false if it had begun.
    pub(super) fn begin_stream(&mut self, send_retained: impl FnOnce(&mut Self)) -> bool {
        if self.is_streaming {
            return false;
        }
        self.is_streaming = true;
        let held = std::mem::replace(&mut self.frame, FrameBuilder::new(self.format));
        self.seen = self.outbox.borrow().broadcast[self.format as usize].end();
        send_retained(self);
        if let Some(frame) = self.own_frame() {
            frame.append(&held, Position::default());
        }
        true
    }

    /// Adds a whole frame, whose bytes other clients can share.
    pub(super) fn send_frame(&mut self, frame: Frame) {
        let Some(builder) = self.own_frame() else { return };
        for frame in builder.finish().into_iter().chain([frame]) {
            self.earlier_bytes.add(&frame);
            self.earlier_frames.push(frame);
        }
    }

    /// Adds the message that `encode` appends.
    #[inline]
    pub(super) fn send(
        &mut self,
        encode: impl FnOnce(Format, &mut Vec<u8>) -> Result<(), String>,
    ) -> Result<(), String> {
        match self.own_frame() {
            Some(frame) => frame.push_with(encode),
            None => Ok(()),
        }
    }

    /// Its frame, with the broadcasts so far. `None` if that is already large enough to close it.
    #[inline]
    fn own_frame(&mut self) -> Option<&mut FrameBuilder> {
        let mut outbox = self.outbox.borrow_mut();
        if self.frame.len() > outbox.limit || self.earlier_bytes.exceeds(outbox.limit) {
            return None;
        }
        if !self.is_streaming {
            return Some(&mut self.frame);
        }
        if !self.has_own_frame {
            self.has_own_frame = true;
            outbox.with_own_frames.push(self.session);
        }
        let broadcast = &outbox.broadcast[self.format as usize];
        self.frame.append(broadcast, self.seen);
        self.seen = broadcast.end();
        Some(&mut self.frame)
    }

    /// Moves all that it has been sent in this tick into `output`.
    pub(super) fn finish(&mut self, outbox: &Outbox, output: &mut Output) {
        if !self.is_streaming {
            return;
        }
        for frame in self.earlier_frames.drain(..) {
            output.frames.push((self.session, Some(frame)));
        }
        // Too large a frame closes the client, which is better than a gap.
        let from = if outbox.is_overfull(self.format) { Position::default() } else { self.seen };
        self.frame.append(&outbox.broadcast[self.format as usize], from);
        output.frames.push((self.session, self.frame.finish()));
        self.reset();
    }

    fn reset(&mut self) {
        self.earlier_frames = Vec::new();
        self.earlier_bytes = FrameBytes::default();
        self.frame.clear();
        self.has_own_frame = false;
        self.seen = Position::default();
    }
}
