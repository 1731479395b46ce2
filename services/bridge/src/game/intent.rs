//! A client's command on the Bus: the question that its guards are asked, and the fact that it becomes.

use std::cell::{Cell, OnceCell};
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use playkernel::ext::Owner;
use playkernel::{Caller, Hook, SessionId, Topic};
use serde::Serialize;

use crate::command::Command;

/// A client's command that has passed every check. Only the bridge can make one.
#[derive(Serialize)]
pub struct Intent<T> {
    /// The session that sent the command.
    pub session: SessionId,
    /// What they sent.
    pub body: T,
    pub(super) id: u64,
    /// Whether the client waits for an answer.
    #[serde(skip)]
    pub(super) is_query: Cell<bool>,
    /// The service and the line of the handler that has taken it.
    #[serde(skip)]
    pub(super) handler: OnceCell<Caller>,
    /// Made with its first ticket.
    #[serde(skip)]
    pub(super) answered: OnceCell<Answered>,
}

impl<T> Intent<T> {
    pub(super) fn new(session: SessionId, id: u64, body: T, is_query: bool) -> Self {
        Self { session, body, id, is_query: Cell::new(is_query), handler: OnceCell::new(), answered: OnceCell::new() }
    }

    /// The intent's number, which counts from 1 in each session. A client is given it as it sends the intent.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Gives a ticket to answer this intent with, now or later, through [`Replies`](crate::Replies).
    pub fn ticket(&self) -> Ticket<T> {
        let answered = self.answered.get_or_init(Answered::default).clone();
        Ticket { session: self.session, id: self.id, answered, command: PhantomData }
    }
}

impl<T: Debug> Debug for Intent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intent")
            .field("session", &self.session)
            .field("body", &self.body)
            .field("id", &self.id)
            .finish()
    }
}

impl<T: Command> Topic for Intent<T> {
    const NAME: &'static str = T::NAME;
    const LOCAL: bool = true;

    fn session_key(&self) -> Option<Owner> {
        Some(self.session.owner())
    }
}

/// Whether an intent has had its one answer. Its tickets share this.
#[derive(Clone, Debug, Default)]
pub(super) struct Answered(Arc<AtomicBool>);

impl Answered {
    pub(super) fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether anyone but the caller could still answer.
    pub(super) fn has_tickets(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The right to answer an intent after its handler has returned. Use it with [`Replies`](crate::Replies).
///
/// A query whose ticket is dropped, or kept for 40 seconds, is refused, and that is a fault.
#[derive(Debug)]
pub struct Ticket<T> {
    pub(super) session: SessionId,
    pub(super) id: u64,
    pub(super) answered: Answered,
    command: PhantomData<fn(T)>,
}

/// May this command run? Guards may change the body, but not who sent it.
#[derive(Debug)]
pub struct MayIntend<T> {
    pub(super) session: SessionId,
    /// What was sent.
    pub body: T,
}

impl<T> MayIntend<T> {
    /// The session that sent the command.
    pub fn session(&self) -> SessionId {
        self.session
    }
}

impl<T: Command> Hook for MayIntend<T> {
    const NAME: &'static str = T::NAME;

    fn shown(&self) -> Option<&dyn Debug> {
        Some(&self.body)
    }

    fn session_key(&self) -> Option<Owner> {
        Some(self.session.owner())
    }
}
