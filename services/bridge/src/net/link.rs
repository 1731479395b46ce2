//! A session's thread to its client. It outlives any one socket, which is what makes resuming possible.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::task::Waker;

use playkernel::{PlayerId, SessionId};
use tokio_tungstenite::tungstenite::Message;

use super::gate::Allowance;
use super::lock;
use crate::protocol::{Format, Refusal};

pub(super) const TOO_SLOW: &str = "too_slow";

pub(crate) struct Link {
    pub(super) session: SessionId,
    pub(super) player: PlayerId,
    pub(super) format: Format,
    /// The secret that resumes it.
    pub(super) key: String,
    /// Kept here, so that reconnecting does not refill it.
    pub(super) allowance: Mutex<Allowance>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Frames that the client has not acknowledged, each with the count of messages up to its end.
    frames: VecDeque<(u64, Message)>,
    bytes: usize,
    acknowledged: u64,
    /// How many of `frames` the present socket has been given.
    written: usize,
    /// Counts the sockets that have carried it. Only the latest may.
    socket: u64,
    waker: Option<Waker>,
    bye: Option<Refusal>,
}

/// What a socket should do next.
pub(super) enum Next {
    Write(Message),
    Wait,
    Close(Refusal),
    /// Another socket has taken over.
    Yield,
}

impl Link {
    pub(super) fn new(session: SessionId, player: PlayerId, format: Format, allowance: Allowance) -> Self {
        let mut key = [0; 24];
        // Not the crypto library's, whose first use would hold up a tick for tens of milliseconds.
        getrandom::fill(&mut key).expect("the system has randomness");
        Self { session, player, format, key: hex::encode(key), allowance: Mutex::new(allowance), log: Mutex::default() }
    }

    /// Queues a frame of `count` messages. Past `limit` unacknowledged bytes, the link ends instead.
    pub(crate) fn push(&self, count: u32, frame: Message, limit: usize) {
        let log = &mut *lock(&self.log);
        if log.bye.is_some() {
            return;
        }
        log.bytes += frame.len();
        if log.bytes > limit {
            let bye = Refusal::new(TOO_SLOW, format!("more than {limit} bytes were sent and not acknowledged"));
            *log = Log { socket: log.socket, waker: log.waker.take(), bye: Some(bye), ..Log::default() };
        } else {
            log.frames.push_back((log.frames.back().map_or(log.acknowledged, |last| last.0) + u64::from(count), frame));
        }
    }

    pub(super) fn wake(&self) {
        let waker = lock(&self.log).waker.take();
        waker.into_iter().for_each(Waker::wake);
    }

    pub(super) fn end(&self, bye: Refusal) {
        lock(&self.log).bye.get_or_insert(bye);
        self.wake();
    }

    /// Makes the caller the link's socket, from the message after `received`. Gives its number.
    pub(super) fn attach(&self, received: u64) -> Option<u64> {
        let mut log = lock(&self.log);
        let is_a_frames_end = received == log.acknowledged || log.frames.iter().any(|frame| frame.0 == received);
        if !is_a_frames_end {
            return None;
        }
        log.forget_up_to(received);
        (log.written, log.socket) = (0, log.socket + 1);
        log.waker.take().into_iter().for_each(Waker::wake);
        Some(log.socket)
    }

    pub(super) fn acknowledge(&self, socket: u64, received: u64) {
        let mut log = lock(&self.log);
        // Only what was written can have been received, or a client could read nothing and never seem slow.
        let written = log.written.checked_sub(1).map_or(0, |last| log.frames[last].0);
        if log.socket == socket {
            log.forget_up_to(received.min(written));
        }
    }

    /// With `can_write` false, it only says whether to stop.
    pub(super) fn next(&self, socket: u64, can_write: bool, waker: &Waker) -> Next {
        let log = &mut *lock(&self.log);
        if log.socket != socket {
            return Next::Yield;
        } else if can_write && let Some((_, frame)) = log.frames.get(log.written) {
            log.written += 1;
            return Next::Write(frame.clone());
        } else if let Some(bye) = &log.bye {
            return Next::Close(bye.clone());
        }
        log.waker = Some(waker.clone());
        Next::Wait
    }

    pub(super) fn is_carried_by(&self, socket: u64) -> bool {
        lock(&self.log).socket == socket
    }
}

impl Log {
    fn forget_up_to(&mut self, received: u64) {
        while let Some((end, frame)) = self.frames.pop_front_if(|frame| frame.0 <= received) {
            (self.acknowledged, self.bytes, self.written) =
                (end, self.bytes - frame.len(), self.written.saturating_sub(1));
        }
    }
}
