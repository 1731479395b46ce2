//! The frames that a client has not acknowledged. They are both the resume buffer and the measure of a slow client.

use std::collections::VecDeque;

use super::messages::{Frame, FrameBytes};

struct Entry {
    /// The count of messages up to this frame's end.
    end: u64,
    frame: Frame,
}

#[derive(Default)]
pub(super) struct Backlog {
    entries: VecDeque<Entry>,
    bytes: FrameBytes,
    /// The count of messages that have been pushed.
    pushed: u64,
    acknowledged: u64,
    /// How many of `entries` the present connection has been given.
    written: usize,
}

impl Backlog {
    #[inline]
    pub(super) fn push(&mut self, frame: Frame) {
        self.bytes.add(&frame);
        self.pushed += u64::from(frame.count);
        self.entries.push_back(Entry { end: self.pushed, frame });
    }

    #[inline]
    pub(super) fn bytes(&self) -> &FrameBytes {
        &self.bytes
    }

    /// How many messages there have been.
    #[inline]
    pub(super) fn pushed(&self) -> u64 {
        self.pushed
    }

    /// How many of them the client has, or has been written on the present connection.
    #[inline]
    pub(super) fn messages_written(&self) -> u64 {
        self.written.checked_sub(1).map_or(self.acknowledged, |last| self.entries[last].end)
    }

    /// The next frame to write.
    #[inline]
    pub(super) fn next(&mut self) -> Option<&[u8]> {
        let entry = self.entries.get(self.written)?;
        self.written += 1;
        Some(&entry.frame.bytes)
    }

    pub(super) fn acknowledge(&mut self, received: u64) {
        // Only what was written can have been received, or a client could read nothing and never seem slow.
        if let Some(last_written) = self.written.checked_sub(1) {
            self.forget_up_to(received.min(self.entries[last_written].end));
        }
    }

    /// Goes on from the message after `received`. Returns false if no frame that is kept begins there.
    pub(super) fn rewind(&mut self, received: u64) -> bool {
        if received != self.acknowledged && self.entries.iter().all(|entry| entry.end != received) {
            return false;
        }
        self.forget_up_to(received);
        self.written = 0;
        true
    }

    fn forget_up_to(&mut self, received: u64) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.end <= received) {
            self.acknowledged = entry.end;
            self.bytes.remove(&entry.frame);
            self.written = self.written.saturating_sub(1);
        }
    }
}
