//! All that the services know of each other.

use std::rc::Rc;

use playkernel::prelude::*;
use serde::Serialize;

/// The match reports that someone went down. `by` is `None` when the map did it.
#[derive(Debug, Serialize, Topic)]
#[topic("Match.Frag")]
pub struct Frag {
    pub by: Option<SessionId>,
    pub victim: SessionId,
    pub weapon: Rc<str>,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Match.Pickup")]
pub struct Pickup {
    pub player: SessionId,
    pub item: String,
}

/// One player killed another.
#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
pub struct Kill {
    pub killer: SessionId,
    pub victim: SessionId,
    pub weapon: Rc<str>,
}

/// A player died, in whatever way.
#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Death")]
pub struct Death(pub SessionId);

#[derive(Debug, Serialize, Topic)]
#[topic("Quest.Done")]
pub struct QuestDone {
    pub player: SessionId,
    pub quest: Rc<str>,
}
