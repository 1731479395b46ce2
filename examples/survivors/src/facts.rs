//! The Bus facts that the services share.

use playkernel::prelude::*;
use serde::Serialize;

/// Sig was cleared for a new run, so each service listens afresh. Timers bound to `run` end with it.
#[derive(Debug, Serialize, Topic)]
#[topic("Run.Begin")]
pub struct RunBegin {
    pub run: ScopeId,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Run.Over")]
pub struct RunOver {
    pub survived: bool,
    pub level: u32,
}

/// Damage for the nearest mob.
#[derive(Debug, Serialize, Topic)]
#[topic("Effect.Strike")]
pub struct Strike(pub u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Effect.Heal")]
pub struct Heal(pub u32);
