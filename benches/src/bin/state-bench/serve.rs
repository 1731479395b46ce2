//! Plays a script to real sockets, in as many rooms as the clients fill. It begins at the first line of input.

use std::io::stdin;

use playkernel::prelude::*;
use playkernel_bridge::BridgeSettings;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::set_changes;
use crate::rig::config;
use crate::script::Script;

struct Room {
    scope: ScopeId,
    state: State,
    viewers: Vec<PlayerId>,
}

struct Game {
    script: Script,
    rooms: Vec<Room>,
    /// There is none until play begins.
    next_tick: Option<usize>,
}

impl Game {
    fn seat(&mut self, io: &mut Io, start: &SessionStart) -> ServiceResult {
        if self.rooms.last().is_none_or(|room| room.viewers.len() == self.script.viewers) {
            let scope = io.create_scope()?;
            self.rooms.push(Room { scope, state: io.state(scope)?, viewers: Vec::new() });
        }
        let room = self.rooms.last_mut().expect("one has just been made if there was none");
        io.scopes.join(room.scope, start.session)?;
        room.viewers.push(start.player.clone());
        Ok(())
    }

    fn play(&mut self, _: &mut Io, _: &Tick) {
        let Some(number) = &mut self.next_tick else { return };
        let Some(tick) = self.script.ticks.get(*number) else { return };
        *number += 1;
        for room in &self.rooms {
            set_changes(&self.script, tick, &room.state, &room.viewers);
        }
    }
}

impl Service for Game {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::seat);
        cx.on_tick(Self::play);
        Ok(())
    }
}

pub fn serve(script: Script) -> ServiceResult {
    let settings = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() };
    let builder = Kernel::builder().section(config()).section(settings);
    let builder = builder.service(Bridge::default().guests()).service(Replication::default());
    let mut kernel = builder.service(Game { script, rooms: Vec::new(), next_tick: None }).boot()?;
    println!("{}", kernel.service().and_then(Bridge::address).ok_or("it is not listening")?.port());
    let handle = kernel.handle();
    std::thread::spawn(move || {
        for _ in stdin().lines().map_while(Result::ok) {
            if handle.with(|cx: &mut Cx<Game>| cx.next_tick = Some(0)).is_err() {
                break;
            }
        }
        handle.request_shutdown();
    });
    Ok(kernel.run()?)
}
