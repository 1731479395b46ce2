//! Plays a script of the `state` group through bevy_replicon, with no sockets.
//!
//! Each viewer is a real client, since the server sends a change again until it is acknowledged. Only the server is timed.

mod components;
#[path = "../../../src/bin/state-bench/rounds.rs"]
mod rounds;
#[path = "../../../src/bin/state-bench/script.rs"]
mod script;
mod table;

use std::time::Instant;

use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::TimePlugin;
use bevy_replicon::prelude::*;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::filters_mask::FilterBit;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;
use bevy_replicon::test_app::{ServerTestAppExt, TestClientEntity};

use rounds::{Measurement, Tally};
use script::{Script, Tick};
use table::Tables;

fn main() -> Result {
    let script = Script::read(std::env::args().nth(1).ok_or("give a script")?)?;
    rounds::print_median(|| round(&script))
}

fn round(script: &Script) -> Result<Measurement> {
    let mut server = Server::new();
    let mut clients: Vec<_> = (0..script.viewers).map(|_| server.connect()).collect();
    let mut tally = Tally::new(script.viewers, script.warm_up);
    for tick in &script.ticks {
        let start = Instant::now();
        server.play(tick);
        let time = start.elapsed();
        let messages = server.app.world().resource::<ServerMessages>();
        tally.add(messages.iter_sent().map(|(_, _, message)| message.len()).sum(), time);
        for client in &mut clients {
            server.app.exchange_with_client(client);
            client.update();
            server.app.exchange_with_client(client);
        }
    }
    if !server.tables.is_mirrored(&script.expected, clients[0].world_mut()) {
        return Err("bevy_replicon's client does not have the script's values".into());
    }
    Ok(tally.mean())
}

fn new_app(replicon: impl PluginGroup) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, StatesPlugin, replicon));
    components::register_all(&mut app);
    app.finish();
    app
}

struct Server {
    app: App,
    in_sight: FilterBit,
    viewers: Vec<Entity>,
    tables: Tables,
}

impl Server {
    fn new() -> Self {
        let plugins = RepliconPlugins.set(ServerPlugin::new(PostUpdate));
        let mut app = new_app(plugins.disable::<ClientPlugin>().disable::<ClientMessagePlugin>());
        let in_sight = app.world_mut().resource_scope(|world, mut filters: Mut<FilterRegistry>| {
            world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
            })
        });
        Self { app, in_sight, viewers: Vec::new(), tables: Tables::default() }
    }

    fn connect(&mut self) -> App {
        let mut client = new_app(RepliconPlugins.build().disable::<ServerPlugin>().disable::<ServerMessagePlugin>());
        self.app.connect_client(&mut client);
        let viewer = **client.world().resource::<TestClientEntity>();
        // As on a WebSocket, a tick's changes need not be split into packets, each with a header.
        self.app.world_mut().entity_mut(viewer).insert(ConnectedClient { max_size: 1 << 20 });
        self.viewers.push(viewer);
        client
    }

    fn play(&mut self, tick: &Tick) {
        let world = self.app.world_mut();
        self.tables.change(world, tick);
        for (&viewer, sight) in self.viewers.iter().zip(&tick.sights) {
            let mut visibility = world.get_mut::<ClientVisibility>(viewer).unwrap();
            // An entity is seen until it is hidden.
            let added = tick.walkers.added.iter().map(|(id, _)| id);
            for &id in added.chain(&sight.left) {
                visibility.set(self.tables.walker(id), self.in_sight, false);
            }
            for &id in &sight.entered {
                visibility.set(self.tables.walker(id), self.in_sight, true);
            }
        }
        self.app.update();
    }
}
