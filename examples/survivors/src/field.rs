//! The rules. Entities live in a `hecs` world inside this service; the kernel knows nothing of them.

use std::time::Duration;

use hecs::{Entity, World};
use playkernel::prelude::*;

use crate::facts::{Heal, RunBegin, RunOver, Strike};
use crate::names::*;

const FULL_HEALTH: u32 = 100;
const RUN_LENGTH: Duration = Duration::from_secs(90);
const TAGS: [&str; 3] = ["", "undead", "beast"];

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
    health: u32,
    experience: u32,
    level: u32,
}

impl Service for FieldService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(begin);
        cx.subscribe(strike);
        cx.subscribe(heal);
        Ok(())
    }
}

// These handlers only change the field and post facts, so they are methods.
impl FieldService {
    fn add(&mut self, io: &mut Io, kind: Kind, health: u32) {
        let distance = Distance(io.dice.range(8.0..12.0));
        self.world.spawn((kind, Health(health), distance));
    }

    fn add_mob(&mut self, io: &mut Io, _: &Beat) {
        let tag = io.dice.pick(&TAGS).copied().unwrap_or_default();
        self.add(io, Kind::Mob { tag }, 22);
    }

    fn add_crate(&mut self, io: &mut Io, _: &Beat) {
        self.add(io, Kind::Crate, 1);
    }

    fn add_boss(&mut self, io: &mut Io) {
        self.add(io, Kind::Boss, 60);
        for _ in 0..3 {
            self.add(io, Kind::BossBody, 20);
        }
    }

    fn walk(&mut self, _: &mut Io, tick: &Tick) {
        let step = 2.5 * tick.delta.as_secs_f32();
        for distance in self.world.query_mut::<&mut Distance>() {
            distance.0 = (distance.0 - step).max(0.0);
        }
    }

    fn survive(&mut self, io: &mut Io) {
        io.out.post(RunOver { survived: true, level: self.level });
    }

    fn nearest(&mut self) -> Option<Entity> {
        let mobs = self.world.query_mut::<(Entity, &Distance)>().into_iter();
        let (mob, _) = mobs.min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0))?;
        Some(mob)
    }
}

// The rest add handlers or fire Sig names, for which they need the `Cx`.
fn begin(cx: &mut Cx<FieldService>, begin: &RunBegin) {
    cx.world = World::new();
    cx.health = FULL_HEALTH;
    cx.experience = 0;
    cx.level = 1;

    let mut run = cx.during(begin.run);
    run.on_tick(FieldService::walk);
    run.on_interval(Duration::from_millis(450), FieldService::add_mob);
    run.every(Duration::from_millis(500), |cx, _| cx.sig().fire(WEAPON_FIRE));
    run.every(Duration::from_secs(1), bite);
    run.on_interval(Duration::from_secs(12), FieldService::add_crate);
    run.every(Duration::from_secs(20), complete_wave);
    run.on_timeout(Duration::from_secs(45), FieldService::add_boss);
    run.on_timeout(RUN_LENGTH, FieldService::survive);

    let mut sig = run.sig();
    sig.on(WEAPON_FIRE, fire_weapon, Priority::CORE);
    sig.on(ENEMY_KILL, gain_experience, Priority::CORE);
    sig.on(PLAYER_HEALED, gain_health, Priority::CORE);
    sig.on(PLAYER_HIT, lose_health, Priority::CORE);
}

fn complete_wave(cx: &mut Cx<FieldService>, _: &Beat) {
    cx.sig().fire(SigContext { str1: "wave", ..SigContext::new(EVENT_COMPLETE) });
}

fn bite(cx: &mut Cx<FieldService>, _: &Beat) {
    let mut biters = Vec::new();
    for (mob, distance, kind) in cx.world.query_mut::<(Entity, &Distance, &Kind)>() {
        if distance.0 == 0.0 && *kind != Kind::Crate {
            biters.push(mob);
        }
    }
    for biter in biters {
        cx.sig().fire(SigContext { uid1: biter.to_bits().get(), num1: 2.0, ..SigContext::new(PLAYER_HIT) });
    }
    if cx.health == 0 {
        cx.post(RunOver { survived: false, level: cx.level });
    }
}

fn strike(cx: &mut Cx<FieldService>, &Strike(damage): &Strike) -> ServiceResult {
    let Some(mob) = cx.nearest() else { return Ok(()) };
    let (&kind, health) = cx.world.query_one_mut::<(&Kind, &mut Health)>(mob)?;
    health.0 = health.0.saturating_sub(damage);
    let died = health.0 == 0;
    // Before any fire, since an affix may strike again at once.
    if died {
        cx.world.despawn(mob)?;
    }
    let about = |name| SigContext { uid2: mob.to_bits().get(), num1: damage.into(), ..SigContext::new(name) };
    cx.sig().fire(about(DAMAGE_DEALT));
    if !died {
        return Ok(());
    }
    match kind {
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

fn heal(cx: &mut Cx<FieldService>, &Heal(health): &Heal) {
    cx.sig().fire(SigContext { num1: health.into(), ..SigContext::new(PLAYER_HEALED) });
}

fn fire_weapon(cx: &mut Cx<FieldService>, _: &SigContext) {
    let damage = 8 + cx.level;
    cx.publish(&Strike(damage));
}

fn gain_health(cx: &mut Cx<FieldService>, healed: &SigContext) {
    cx.health = cx.health.saturating_add(healed.num1 as u32).min(FULL_HEALTH);
}

fn lose_health(cx: &mut Cx<FieldService>, hit: &SigContext) {
    cx.health = cx.health.saturating_sub(hit.num1 as u32);
}

fn gain_experience(cx: &mut Cx<FieldService>, _: &SigContext) {
    cx.experience += 1;
    if cx.experience < 8 * cx.level {
        return;
    }
    cx.experience = 0;
    cx.level += 1;
    let level = cx.level.into();
    cx.sig().fire(SigContext { num1: level, ..SigContext::new(LEVEL_UP) });
}
