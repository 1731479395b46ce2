//! Affixes: listeners whose names come from a content file, which is what Sig is for.

use std::rc::Rc;

use playkernel::prelude::*;
use serde::Deserialize;

use crate::facts::{Heal, RunBegin, Strike};
use crate::names;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Affix {
    on: Trigger,
    tag: Option<String>,
    /// In percent.
    chance: u8,
    effect: Effect,
}

/// A name that the game really fires, so that a misspelt affix is an error and not a dud.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Trigger(String);

impl TryFrom<String> for Trigger {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if names::ALL.contains(&&*name) {
            return Ok(Self(name));
        }
        Err(format!("nothing fires {name:?}; choose from {}", names::ALL.join(", ")))
    }
}

#[derive(Deserialize)]
enum Effect {
    Strike(u32),
    Heal(u32),
}

pub struct AffixService {
    affixes: Vec<Rc<Affix>>,
}

impl AffixService {
    pub fn new(affixes: Vec<Rc<Affix>>) -> Self {
        Self { affixes }
    }
}

impl Service for AffixService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(equip);
        Ok(())
    }
}

fn equip(cx: &mut Cx<AffixService>, _: &RunBegin) {
    for affix in cx.affixes.clone() {
        let name = affix.on.0.clone();
        cx.sig().on(&name, move |cx, fired| apply(cx, &affix, fired), Priority::EFFECTS);
    }
}

fn apply(cx: &mut Cx<AffixService>, affix: &Affix, fired: &SigContext) {
    if affix.tag.as_ref().is_some_and(|tag| tag != fired.str1) {
        return;
    }
    if cx.dice().range(0..100) >= affix.chance {
        return;
    }
    match affix.effect {
        Effect::Strike(damage) => cx.publish(&Strike(damage)),
        Effect::Heal(health) => cx.publish(&Heal(health)),
    }
}
