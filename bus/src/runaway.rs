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
    self_copying: Vec<&'static Location<'static>>,
}

impl Runaway {
    pub(crate) fn copies_itself_at(&self, location: &Location<'_>) -> bool {
        self.self_copying.contains(&location)
    }

    fn is_new(&self, caller: &Caller) -> bool {
        caller.age > self.settled_age
    }
}

impl<H: 'static> Hub<H> {
    pub(crate) fn stop_runaway(&mut self, deepest: &Frame<'_>, refused: &str) {
        // The running listeners, deepest first.
        let mut topics = Vec::new();
        let mut stack = Vec::new();
        for frame in std::iter::successors(Some(deepest), |frame| frame.parent) {
            if let Some(caller) = frame.caller
                && caller.age > 0
            {
                topics.push(self.name_of(frame.about));
                stack.push(caller);
            }
        }
        let already_reported = stack.iter().any(|caller| caller.has(MUTED));

        let culprit = self.mute_recurring(&stack).or(stack.first().copied());
        if let Some(culprit) = culprit {
            culprit.mark(MUTED, true);
        }
        self.backlog.runaway.any_muted = true;
        self.unsettled = true;

        if !already_reported {
            let chain = describe(topics.into_iter().rev().chain([refused]).collect());
            let cap = self.limits.nesting;
            let message =
                format!("nested more than {cap} deep: {chain}; break the loop, or use `post` for a long chain");
            self.raise_in(deepest, Fault::new(FaultKind::TooDeep, culprit, refused, message));
        }
    }

    /// Mutes each listener that is on the stack twice, itself or as a fresh copy. Gives the deepest of them.
    fn mute_recurring<'a>(&mut self, stack: &[&'a Caller]) -> Option<&'a Caller> {
        let mut deepest = None;
        for (index, &caller) in stack.iter().enumerate() {
            let outer = &stack[index + 1..];
            let runaway = &self.backlog.runaway;
            let recurs = outer.iter().any(|other| other.age == caller.age);
            let is_copy = |other: &&Caller| other.location == caller.location && runaway.is_new(other);
            let recurs_as_copy = !recurs && runaway.is_new(caller) && outer.iter().any(is_copy);
            if recurs_as_copy {
                self.mute_copies(caller.location);
            }
            if recurs || recurs_as_copy {
                caller.mark(MUTED, true);
                deepest = deepest.or(Some(caller));
            }
        }
        deepest
    }

    fn mute_copies(&mut self, location: &'static Location<'static>) {
        let runaway = &mut self.backlog.runaway;
        if !runaway.copies_itself_at(location) {
            runaway.self_copying.push(location);
            for wire in self.registry.wires() {
                if wire.caller.location == location && runaway.is_new(&wire.caller) {
                    wire.caller.mark(MUTED, true);
                }
            }
        }
    }

    #[inline]
    pub(crate) fn unmute(&mut self) {
        let runaway = &mut self.backlog.runaway;
        runaway.settled_age = self.registry.last_age;
        if runaway.any_muted {
            std::hint::cold_path();
            runaway.any_muted = false;
            runaway.self_copying.clear();
            for wire in self.registry.wires() {
                wire.caller.mark(MUTED, false);
            }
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
