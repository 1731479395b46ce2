//! A session's client, as the kernel's thread knows it. It lives in the session's data.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use playkernel::{EndReason, SessionId, Sessions};

use crate::broadcasts::Broadcasts;
use crate::net::Link;
use crate::parcel::{Parcel, Place, copy_of};
use crate::protocol::Format;

pub(crate) struct Peer {
    pub(crate) link: Arc<Link>,
    pub(crate) format: Format,
    /// This tick's messages, up to its last own one.
    parcel: Parcel,
    broadcasts: Rc<RefCell<Broadcasts>>,
    /// The broadcasts before this are in `parcel`, or came before it joined.
    seen: Place,
    /// Past this the client will be closed anyway, so nothing more is kept.
    limit: usize,
    /// For `Net.RateLimited` and `Net.Rejected`: when each may next be published, and how many it would stand for.
    pub(crate) complaints: [(Duration, u64); 2],
    /// What its goodbye will say.
    pub(crate) end_reason: EndReason,
}

impl Peer {
    pub(crate) fn new(link: Arc<Link>, format: Format, broadcasts: Rc<RefCell<Broadcasts>>, limit: usize) -> Self {
        let (parcel, seen) = (Parcel::default(), broadcasts.borrow().end(format));
        let (complaints, end_reason) = (Default::default(), EndReason::Left);
        Self { link, format, parcel, broadcasts, seen, limit, complaints, end_reason }
    }

    #[inline]
    pub(crate) fn of(sessions: &mut Sessions, session: SessionId) -> Option<&mut Self> {
        sessions.data_mut(session).ok()?.find_mut()
    }

    #[inline]
    pub(crate) fn push(&mut self, message: &[u8]) {
        _ = self.send(copy_of(message));
    }

    /// Moves this tick's messages to the link, and gives the link if there were any. Clear the broadcasts next.
    pub(crate) fn seal(&mut self) -> Option<Arc<Link>> {
        let mut seen = std::mem::take(&mut self.seen);
        // Too large a frame closes the client, which is better than a gap for one that joined in this tick.
        let is_over = self.broadcasts.borrow().is_over(self.format, self.limit);
        let (count, frame) = if is_over || (self.parcel.count == 0 && seen == Place::default()) {
            self.broadcasts.borrow_mut().frame(self.format)?
        } else {
            self.broadcasts.borrow().copy(self.format, &mut seen, &mut self.parcel);
            let sealed = (self.parcel.count > 0).then(|| (self.parcel.count, self.parcel.frame(self.format)));
            self.parcel.clear();
            sealed?
        };
        self.link.push(count, frame, self.limit);
        Some(self.link.clone())
    }

    /// Adds a message that `write` appends, or leaves out if it fails.
    #[inline]
    pub(crate) fn send(
        &mut self,
        write: impl FnOnce(Format, &mut Vec<u8>) -> Result<(), String>,
    ) -> Result<(), String> {
        if self.parcel.len() > self.limit {
            return Ok(());
        }
        self.broadcasts.borrow().copy(self.format, &mut self.seen, &mut self.parcel);
        self.parcel.write(self.format, write)
    }
}
