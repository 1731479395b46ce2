//! Notices a turn that shares many facts. The broker's side would take those a few at a time, and pay for each packet.

use std::cell::Cell;

/// How many facts in one turn make a burst.
const BURST: u64 = 8;

pub(crate) struct Bursts {
    running_turn: Box<dyn Fn() -> u64>,
    /// The latest turn that shared a fact.
    turn: Cell<u64>,
    facts_in_turn: Cell<u64>,
    has_begun: Cell<bool>,
}

impl Bursts {
    pub(crate) fn new(running_turn: impl Fn() -> u64 + 'static) -> Self {
        Self {
            running_turn: Box::new(running_turn),
            turn: Cell::new(0),
            facts_in_turn: Cell::new(0),
            has_begun: Cell::new(false),
        }
    }

    #[inline]
    pub(crate) fn count_fact(&self) {
        let turn = (self.running_turn)();
        if turn != self.turn.get() {
            self.turn.set(turn);
            self.facts_in_turn.set(0);
        }
        self.facts_in_turn.update(|facts| facts + 1);
        if self.facts_in_turn.get() == BURST {
            self.has_begun.set(true);
        }
    }

    /// Returns true once for each burst.
    #[inline]
    pub(crate) fn take_beginning(&self) -> bool {
        self.has_begun.take()
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_burst_begins_once_in_a_turn_and_never_across_turns() {
        let turn = Rc::new(Cell::new(0));
        let running = turn.clone();
        let bursts = Bursts::new(move || running.get());
        for (facts, expected) in [(BURST - 1, 0), (BURST - 1, 0), (BURST, 1), (3 * BURST, 1)] {
            turn.update(|turn| turn + 1);
            let mut beginnings = 0;
            for _ in 0..facts {
                bursts.count_fact();
                beginnings += u32::from(bursts.take_beginning());
            }
            assert_eq!(beginnings, expected, "{facts} facts");
        }
    }
}
