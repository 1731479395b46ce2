//! The rules. Entities live in a `hecs` world inside this service; the kernel knows nothing of them.

use std::time::Duration;

use fastrand::Rng;
use hecs::{Entity, World};
use playkernel::prelude::*;

use crate::facts::{Heal, RunBegin, RunOver, Strike};
use crate::names::*;

const FULL_HEALTH: u32 = 100;
const RUN_LENGTH: Duration = Duration::from_secs(90);

struct Distance(f32);
struct Health(u32);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Mob { tag: &'static str },
    BossBody,
    Boss,
    Crate,
}

#[derive(Default)]
pub struct FieldService {
    world: World,
    dice: Rng,
    health: u32,
    experience: u32,
    level: u32,
}

impl Service for FieldService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(begin);
        cx.subscribe(strike);
        cx.subscribe(|cx, heal: &Heal| {
            cx.sig().fire(SigContext { num1: heal.0.into(), ..SigContext::new(PLAYER_HEALED) })
        });
        Ok(())
    }
}

impl FieldService {
    fn add(&mut self, kind: Kind, health: u32) {
        self.world.spawn((kind, Health(health), Distance(8.0 + 4.0 * self.dice.f32())));
    }

    fn walk(&mut self, _: &mut Io, tick: &Tick) {
        for distance in self.world.query_mut::<&mut Distance>() {
            distance.0 = (distance.0 - 2.5 * tick.delta.as_secs_f32()).max(0.0);
        }
    }
}

fn begin(cx: &mut Cx<FieldService>, begin: &RunBegin) {
    **cx = FieldService { dice: Rng::with_seed(begin.seed), health: FULL_HEALTH, level: 1, ..FieldService::default() };
    let mut run = cx.during(begin.run);
    run.on_tick(FieldService::walk);
    run.every(Duration::from_millis(450), |cx, _| {
        let tag = ["", "undead", "beast"][cx.dice.usize(..3)];
        cx.add(Kind::Mob { tag }, 22);
    });
    run.every(Duration::from_millis(500), |cx, _| cx.sig().fire(WEAPON_FIRE));
    run.every(Duration::from_secs(1), |cx, _| bite(cx));
    run.every(Duration::from_secs(12), |cx, _| cx.add(Kind::Crate, 1));
    run.every(Duration::from_secs(20), |cx, _| {
        cx.sig().fire(SigContext { str1: "wave", ..SigContext::new(EVENT_COMPLETE) })
    });
    run.after(Duration::from_secs(45), |cx| {
        cx.add(Kind::Boss, 60);
        (0..3).for_each(|_| cx.add(Kind::BossBody, 20));
    });
    run.after(RUN_LENGTH, |cx| cx.post(RunOver { survived: true, level: cx.level }));

    let mut sig = run.sig();
    sig.on(WEAPON_FIRE, |cx, _| cx.publish(&Strike(8 + cx.level)), Priority::CORE);
    sig.on(ENEMY_KILL, |cx, _| gain_experience(cx), Priority::CORE);
    sig.on(
        PLAYER_HEALED,
        |cx, heal| cx.health = cx.health.saturating_add(heal.num1 as u32).min(FULL_HEALTH),
        Priority::CORE,
    );
    sig.on(PLAYER_HIT, |cx, hit| cx.health = cx.health.saturating_sub(hit.num1 as u32), Priority::CORE);
}

fn bite(cx: &mut Cx<FieldService>) {
    let mobs = cx.world.query_mut::<(Entity, &Distance, &Kind)>().into_iter();
    let biters: Vec<_> =
        mobs.filter(|(_, distance, kind)| distance.0 == 0.0 && **kind != Kind::Crate).map(|mob| mob.0).collect();
    for biter in biters {
        cx.sig().fire(SigContext { uid1: biter.to_bits().get(), num1: 2.0, ..SigContext::new(PLAYER_HIT) });
    }
    if cx.health == 0 {
        cx.post(RunOver { survived: false, level: cx.level });
    }
}

fn strike(cx: &mut Cx<FieldService>, &Strike(damage): &Strike) -> ServiceResult {
    let mobs = cx.world.query_mut::<(Entity, &Distance, &Kind, &mut Health)>().into_iter();
    let Some((mob, _, &kind, health)) = mobs.min_by(|a, b| a.1.0.total_cmp(&b.1.0)) else { return Ok(()) };
    health.0 = health.0.saturating_sub(damage);
    let died = health.0 == 0;
    // Before any fire, since an affix may strike again at once.
    if died {
        cx.world.despawn(mob)?;
    }
    let about = |name| SigContext { uid2: mob.to_bits().get(), num1: damage.into(), ..SigContext::new(name) };
    cx.sig().fire(about(DAMAGE_DEALT));
    match kind {
        _ if !died => {}
        Kind::Crate => cx.sig().fire(about(CRATE_BREAK)),
        Kind::Boss => cx.sig().fire(about(BOSS_KILL)),
        Kind::BossBody => cx.sig().fire(about(BOSS_BODY_KILL)),
        Kind::Mob { tag } => {
            cx.sig().fire(about(ENEMY_KILL));
            if !tag.is_empty() {
                cx.sig().fire(SigContext { str1: tag, ..about(TAGGED_KILL) });
            }
        }
    }
    Ok(())
}

fn gain_experience(cx: &mut Cx<FieldService>) {
    cx.experience += 1;
    if cx.experience >= 8 * cx.level {
        (cx.experience, cx.level) = (0, cx.level + 1);
        let level = cx.level.into();
        cx.sig().fire(SigContext { num1: level, ..SigContext::new(LEVEL_UP) });
    }
}
