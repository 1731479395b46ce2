//! Finds who and what a fault is about, and what led to it. All of this runs only once there is a fault.

use std::fmt::Debug;
use std::sync::Arc;

use crate::turn::Frame;
use crate::{Caller, Fault, Hub, Owner, name, secrets};

/// How many posted facts a chain goes back through.
const MAX_POSTS: usize = 8;
/// How many entries a chain has at most.
const MAX_CHAIN: usize = 16;
const ELLIPSIS: &str = "…";

/// What is kept so that a fault can be placed.
#[derive(Default)]
pub(crate) struct Context {
    tick: u64,
    unix_nanos: u64,
    sender: Option<Sender>,
}

/// A session has sent something, such as an intent, in the turn with this number.
#[derive(Clone, Copy)]
struct Sender {
    turn: u64,
    topic: &'static str,
    session: Owner,
}

impl<H: 'static> Hub<H> {
    /// Sets the tick and the date that faults are stamped with from now on.
    #[inline]
    pub fn set_time(&mut self, tick: u64, unix_nanos: u64) {
        self.context.tick = tick;
        self.context.unix_nanos = unix_nanos;
    }

    /// Says that the rest of this turn follows from something that `session` has sent.
    #[inline]
    pub fn note_sender(&mut self, topic: &'static str, session: Owner) {
        self.context.sender = Some(Sender { turn: self.turns.get(), topic, session });
    }

    /// Says whose session `owner` is, for the faults that are about it.
    pub fn set_player(&mut self, owner: Owner, player: Arc<str>) {
        if let Some(ownership) = self.registry.ownership_mut(owner) {
            ownership.player = Some(player);
        }
    }

    /// Says that a fault is about this request, which no frame can hold since its guards may change it.
    pub(crate) fn add_request(&self, fault: &mut Fault, request: Option<&dyn Debug>, session: Option<Owner>) {
        fault.payload = request.map(secrets::describe);
        fault.player = session.and_then(|session| self.player_of(session));
    }

    pub(crate) fn add_context(&self, fault: &mut Fault, innermost: &Frame<'_>) {
        fault.tick = self.context.tick;
        fault.unix_millis = self.context.unix_nanos / 1_000_000;
        let frames: Vec<_> = std::iter::successors(Some(innermost), |frame| frame.parent).collect();
        let sender = self.context.sender.filter(|sender| sender.turn == self.turns.get());

        let mut session = None;
        for frame in &frames {
            let Some(payload) = frame.about.payload() else { continue };
            fault.payload.get_or_insert_with(|| secrets::describe(payload));
            session = session.or_else(|| self.routes.session_of(self.name_of(frame.about), payload).flatten());
        }
        if fault.player.is_none() {
            let session = session.or(sender.map(|sender| sender.session));
            fault.player = session.and_then(|session| self.player_of(session));
        }
        fault.chain = self.chain(&frames, sender);
    }

    fn player_of(&self, session: Owner) -> Option<String> {
        Some(self.registry.ownership(session)?.player.as_deref()?.to_owned())
    }

    /// `frames` are innermost first. The last is the root, which has a name only while its turn settles.
    fn chain(&self, frames: &[&Frame<'_>], sender: Option<Sender>) -> Vec<String> {
        let mut links = frames.iter().rev().map(|frame| self.link(frame));
        let mut chain = Vec::from_iter(links.next().flatten());
        let running: Vec<_> = links.flatten().collect();
        if let Some(sender) = sender
            && (!chain.is_empty() || !running.iter().any(|link| link == sender.topic))
        {
            chain.push(sender.topic.to_owned());
        }
        chain.extend(self.posts_up_to_now().into_iter().map(str::to_owned));
        // The post that is being delivered is among the running frames too.
        let is_repeated = self.backlog.delivered > 0 && chain.last() == running.first();
        chain.extend(running.into_iter().skip(is_repeated.into()));
        if chain.len() > MAX_CHAIN {
            chain.splice(MAX_CHAIN / 2..=chain.len() - MAX_CHAIN / 2, [ELLIPSIS.to_owned()]);
        }
        chain
    }

    /// A fact by its name, and other work with its service and line.
    fn link(&self, frame: &Frame<'_>) -> Option<String> {
        let name = name::shortened(self.name_of(frame.about));
        let is_work = |caller: &&Caller| caller.age == 0;
        let Some(worker) = frame.about.worker().or(frame.caller.filter(is_work)) else {
            return Some(name.to_owned()).filter(|name| !name.is_empty());
        };
        let label = if name.is_empty() { "call" } else { name };
        let service = worker.service.unwrap_or("the kernel");
        Some(format!("{label} ({service} at {}:{})", worker.location.file(), worker.location.line()))
    }

    /// The post that is being delivered, after those that led to it.
    fn posts_up_to_now(&self) -> Vec<&'static str> {
        let mut topics = Vec::new();
        let mut number = self.backlog.delivered;
        while let Some(post) = number.checked_sub(1).and_then(|index| self.backlog.posts.get(index)) {
            if topics.len() == MAX_POSTS {
                topics.push(ELLIPSIS);
                break;
            }
            topics.push(*post.topic);
            number = post.cause;
        }
        topics.reverse();
        topics
    }
}
