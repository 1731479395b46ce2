//! The framework's own specs, each on a scratch bus.

mod bus;
mod hooks;
mod milestones;
mod sig;

use playkernel_bus::{Bus, Turn};
use playkernel_milestones::Milestones;

use crate::Spec;

/// The suites that every boot runs first, by name.
pub fn framework() -> [(&'static str, Vec<Spec>); 4] {
    [("Bus", bus::suite()), ("Hooks", hooks::suite()), ("Milestones", milestones::suite()), ("Sig", sig::suite())]
}

#[derive(Default)]
struct Scratch {
    heard: Vec<String>,
    milestones: Milestones,
}

impl AsMut<Milestones> for Scratch {
    fn as_mut(&mut self) -> &mut Milestones {
        &mut self.milestones
    }
}

fn scratch() -> Bus<Scratch> {
    let mut bus = Bus::new(Scratch::default());
    bus.hub().stop_logging_faults();
    bus
}

fn note(turn: &mut Turn<'_, Scratch>, what: impl Into<String>) {
    turn.host().heard.push(what.into());
}
