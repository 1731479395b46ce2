//! Plays a script with no sockets, from each kind of store.

use playkernel::prelude::*;

use crate::entities::{Entity, NearWalker, check, set_changes, set_sights};
use crate::rig::Rig;
use crate::rounds::Measurement;
use crate::script::{Script, Walker};

/// Sets only what has changed. It leaves the first viewer's frames in `frames`.
pub fn changes(script: &Script, frames: &mut Vec<Vec<u8>>) -> ServiceResult<Measurement> {
    let mut rig = Rig::in_room(script.viewers, script.warm_up)?;
    if script.radius.is_none() {
        rig.show_everything();
    }
    for tick in &script.ticks {
        rig.tick(|state, viewers| set_changes(script, tick, state, viewers))?;
    }
    check(script, &rig.frames, &u64::from)?;
    *frames = rig.frames;
    Ok(rig.tally.mean())
}

/// Syncs every walker in each tick, from a list.
pub fn from_list<E: Entity<Record = Walker>>(script: &Script) -> ServiceResult<Measurement> {
    let mut rig = Rig::in_room(script.viewers, script.warm_up)?;
    let mut walkers = Vec::new();
    for tick in &script.ticks {
        walkers.extend(tick.walkers.added.iter().map(|(_, walker)| E::new(walker)));
        for (id, walker) in &tick.walkers.changed {
            walkers[*id as usize] = E::new(walker);
        }
        rig.tick(|state, viewers| {
            state.sync(walkers.iter().enumerate());
            set_sights(script, tick, state, viewers);
        })?;
    }
    check(script, &rig.frames, &u64::from)?;
    Ok(rig.tally.mean())
}

/// Syncs every walker in each tick, from a `hecs` world.
pub fn from_hecs(script: &Script) -> ServiceResult<Measurement> {
    let mut rig = Rig::in_room(script.viewers, script.warm_up)?;
    let mut world = hecs::World::new();
    let mut entities = Vec::new();
    for tick in &script.ticks {
        for (_, walker) in &tick.walkers.added {
            entities.push(world.spawn((NearWalker::new(walker),)));
        }
        for (id, walker) in &tick.walkers.changed {
            *world.query_one_mut::<&mut NearWalker>(entities[*id as usize])? = NearWalker::new(walker);
        }
        rig.tick(|state, viewers| {
            let walkers = world.query_mut::<(hecs::Entity, &NearWalker)>();
            state.sync(walkers.into_iter().map(|(entity, walker)| (entity.to_bits(), walker)));
            set_sights(script, tick, state, viewers);
        })?;
    }
    check(script, &rig.frames, &|id| entities[id as usize].to_bits().get())?;
    Ok(rig.tally.mean())
}
