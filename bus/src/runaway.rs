//! Ends a chain that has hit the nesting cap.
//!
//! Refusing one publish is not enough: a listener that publishes twice would take 2⁶⁴ steps to unwind. So the
//! culprits are muted until the turn ends.

use std::panic::Location;

use crate::turn::Frame;
use crate::wire::MUTED;
use crate::{Caller, Fault, FaultKind, Hub};

#[derive(Default)]
pub(crate) struct Runaway {
    any_muted: bool,
    /// Listeners above this age were made in the current turn.
    settled_age: u64,
    /// Lines whose listeners recur by subscribing fresh copies of themselves.
    breeding: Vec<&'static Location<'static>>,
}

impl Runaway {
    pub(crate) fn breeds_at(&self, location: &Location<'_>) -> bool {
        self.breeding.contains(&location)
    }

    fn is_new(&self, caller: &Caller) -> bool {
        caller.age > self.settled_age
    }
}

impl<H: 'static> Hub<H> {
    pub(crate) fn stop_runaway(&mut self, deepest: &Frame<'_>, refused: &str) {
        let frames = || std::iter::successors(Some(deepest), |frame| frame.parent);
        let listeners = frames().filter_map(|frame| Some((frame.topic, frame.caller.filter(|it| it.age > 0)?)));
        let (topics, stack): (Vec<_>, Vec<_>) = listeners.unzip();
        let already_reported = stack.iter().any(|caller| caller.has(MUTED));

        let mut culprit = None;
        for (at, &caller) in stack.iter().enumerate() {
            let below = &stack[at + 1..];
            let runaway = &self.backlog.runaway;
            let is_copy = |other: &&Caller| other.location == caller.location && runaway.is_new(other);
            if !below.iter().any(|other| other.age == caller.age) {
                if !runaway.is_new(caller) || !below.iter().any(is_copy) {
                    continue;
                }
                self.mute_copies(caller.location);
            }
            caller.mark(MUTED, true);
            culprit = culprit.or(Some(caller));
        }
        let culprit = culprit.or(stack.first().copied());
        culprit.inspect(|culprit| culprit.mark(MUTED, true));
        self.backlog.runaway.any_muted = true;
        self.unsettled = true;

        if !already_reported {
            let chain = describe(topics.into_iter().rev().chain([refused]).collect());
            let cap = self.limits.nesting;
            let message =
                format!("nested more than {cap} deep: {chain}; break the loop, or use `post` for a long chain");
            self.raise(Fault::new(FaultKind::TooDeep, culprit, refused, message));
        }
    }

    fn mute_copies(&mut self, location: &'static Location<'static>) {
        let runaway = &mut self.backlog.runaway;
        if !runaway.breeds_at(location) {
            runaway.breeding.push(location);
            let callers = self.registry.wires().map(|wire| &wire.caller);
            callers.filter(|it| it.location == location && runaway.is_new(it)).for_each(|it| it.mark(MUTED, true));
        }
    }

    #[inline]
    pub(crate) fn unmute(&mut self) {
        let runaway = &mut self.backlog.runaway;
        runaway.settled_age = self.registry.last_age;
        if runaway.any_muted {
            std::hint::cold_path();
            runaway.any_muted = false;
            runaway.breeding.clear();
            self.registry.wires().for_each(|wire| wire.caller.mark(MUTED, false));
        }
    }
}

/// The chain up to the first topic that comes round again.
fn describe(chain: Vec<&str>) -> String {
    match (1..chain.len()).find(|&at| chain[..at].contains(&chain[at])) {
        Some(repeat) => format!("{} → …", chain[..=repeat].join(" → ")),
        None => chain.join(" → "),
    }
}
