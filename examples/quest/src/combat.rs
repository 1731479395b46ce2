//! Decides what a frag counts as.

use playkernel::prelude::*;

use crate::facts::{Death, Frag, Kill};

pub struct CombatService;

impl CombatService {
    fn judge(&mut self, io: &mut Io, frag: &Frag) {
        io.out.post(Death(frag.victim));
        if let Some(killer) = frag.by
            && killer != frag.victim
        {
            io.out.post(Kill { killer, victim: frag.victim, weapon: frag.weapon.clone() });
        }
    }
}

impl Service for CombatService {
    fn specs() -> Vec<Spec> {
        specs![a_suicide_is_a_death_but_no_kill]
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::judge);
        Ok(())
    }
}

fn a_suicide_is_a_death_but_no_kill() -> ServiceResult {
    let mut game = TestKernel::of(CombatService)?;
    let player = game.start_session("red")?;
    game.publish(&Frag { by: Some(player), victim: player, weapon: "rocket".into() });
    game.expect(&Death(player))?;
    game.expect_none::<Kill>()?;
    game.finish()
}
