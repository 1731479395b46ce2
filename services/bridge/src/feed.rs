//! A second stream to each client, for infrastructure such as `playkernel-state`. Games do not use it directly.
//!
//! A feed is for data that goes out of date. Its frames are bytes, and are not kept for a resume. The bridge says when a
//! client can take no more, and when it must be sent everything again. A frame comes before the facts of its own tick.

use std::cell::RefCell;
use std::rc::Rc;

use playkernel::ext::OwnerMap;
use playkernel::testing::TestKernel;
use playkernel::{Cx, ServiceResult, SessionId, ensure};

pub use crate::endpoint::FeedEvent;
use crate::endpoint::FeedFrame;
use crate::testing::Refused;
use crate::{Bridge, FEED_MARK};

/// Sends frames to the clients whose hellos asked for state.
#[derive(Clone, Default)]
pub struct Feed(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    epochs: OwnerMap<u32>,
    events: Vec<(SessionId, FeedEvent)>,
    frames: Vec<FeedFrame>,
}

impl Feed {
    /// Opens the bridge's one feed. Call it in the `init` of a service that needs the bridge, through `cx.with`.
    ///
    /// # Errors
    ///
    /// Another service has opened it.
    pub fn open(cx: &mut Cx<Bridge>) -> ServiceResult<Self> {
        let feed = Self::default();
        ensure!(cx.attach_feed(feed.clone()), "a bridge has one feed, and another service has opened it");
        Ok(feed)
    }

    /// What has happened to the clients since the last call, in order. Call it in each tick, before sending.
    pub fn take_events(&self) -> Vec<(SessionId, FeedEvent)> {
        std::mem::take(&mut self.0.borrow_mut().events)
    }

    /// Sends a frame with this tick's output. It does nothing for a session whose client has no feed.
    ///
    /// # Panics
    ///
    /// The frame does not begin with [`FEED_MARK`].
    #[inline]
    pub fn send(&self, session: SessionId, frame: &[u8]) {
        assert!(frame.first() == Some(&FEED_MARK), "a feed's frame begins with `FEED_MARK`");
        let state = &mut *self.0.borrow_mut();
        if let Some(&epoch) = state.epochs.get(session.owner()) {
            state.frames.push(FeedFrame { session, epoch, bytes: frame.into() });
        }
    }

    pub(crate) fn record(&self, session: SessionId, epoch: u32, event: FeedEvent) {
        let state = &mut *self.0.borrow_mut();
        state.epochs.insert(session.owner(), epoch);
        state.events.push((session, event));
    }

    pub(crate) fn forget(&self, session: SessionId) {
        self.0.borrow_mut().epochs.remove(session.owner());
    }

    pub(crate) fn take_frames(&self) -> Vec<FeedFrame> {
        let frames = &mut self.0.borrow_mut().frames;
        std::mem::replace(frames, Vec::with_capacity(frames.len()))
    }
}

/// Gives the frames of a [`Feed`] that a test's client has been sent since the last call.
///
/// # Errors
///
/// The session has ended, or its client has been sent over 64 MiB since the last call.
pub fn take_frames(game: &mut TestKernel, session: SessionId) -> Result<Vec<Vec<u8>>, Refused> {
    crate::testing::take_feed_frames(game, session)
}
