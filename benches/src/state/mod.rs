//! The `state` group: the bytes and the time that replicated state takes, beside Colyseus and bevy_replicon.
//!
//! Each side is a program that plays the same script: `state-bench`, `peers/state` and `peers/replicon`.

mod programs;
mod scene;
mod sockets;

use programs::Side;
use scene::Scene;

use crate::{Figure, Group, Trial};

const BYTES: &str = "a quarter of Colyseus, and half of bevy_replicon";
const TIME: &str = "a fifth of Colyseus, and half of bevy_replicon";
const DECODING: &str = "half of Colyseus";
const LINEAR: &str = "no more bytes, and at most 10× the time";

pub fn group() -> Group {
    let trial = |name, target, run: fn() -> Figure| Trial { name, target, run };
    let mut trials = Vec::new();
    if scene::movement_file().is_some() {
        trials.push(trial("bytes to a client: movement file", BYTES, || bytes(Scene::Movement)));
        trials.push(trial("encoding: movement file", TIME, || encoding(Scene::Movement)));
    }
    trials.extend([
        trial("bytes to a client: dungeon", BYTES, || bytes(Scene::Dungeon)),
        trial("bytes to a client: world", BYTES, || bytes(Scene::World)),
        trial("bytes to a client: arena", BYTES, || bytes(Scene::Arena)),
        trial("encoding: dungeon", TIME, || encoding(Scene::Dungeon)),
        trial("encoding: world", TIME, || encoding(Scene::World)),
        trial("encoding: arena", TIME, || encoding(Scene::Arena)),
        trial("encoding: world, synced from hecs", TIME, from_hecs),
        trial("sockets: 100 dungeons of 4 players", "a third of Colyseus, at 20 frames a second", || {
            sockets::compare(Scene::Dungeon, 100, 1.0 / 3.0)
        }),
        trial("sockets: world", "a fifth of Colyseus, at 20 frames a second", || {
            sockets::compare(Scene::World, 1, 0.2)
        }),
        trial("decoding in TypeScript: dungeon", DECODING, || decoding(Scene::Dungeon)),
        trial("decoding in TypeScript: world", DECODING, || decoding(Scene::World)),
        trial("ten times the entities, out of sight", LINEAR, || ten_times("unseen")),
        trial("ten times the entities, unchanged", LINEAR, || ten_times("unchanged")),
        trial("ten times the owners: 5,000, one change", LINEAR, || ten_times("purses")),
        trial("ten times the list: 10,000 items, one change", LINEAR, || ten_times("market")),
    ]);
    Group { name: "state", races: Vec::new(), trials }
}

/// Each peer comes with the largest share of its figure that ours may be. Without the `peers` feature, none is run.
fn against(ours: f64, unit: &str, peers: &[(Side, f64)], measure: impl Fn(Side) -> f64) -> Figure {
    let mut figure = Figure { measured: format!("{ours:.1} {unit}"), met: true };
    if !cfg!(feature = "peers") {
        return figure;
    }
    for &(peer, most) in peers {
        let theirs = measure(peer);
        figure.measured += &format!("; {peer} {theirs:.1} ({:.3}×)", ours / theirs);
        figure.met &= ours <= theirs * most;
    }
    figure
}

fn bytes(scene: Scene) -> Figure {
    let measure = |side| scene.replay(side).bytes_per_viewer();
    against(measure(Side::Playkernel), "bytes a tick", &[(Side::Colyseus, 0.25), (Side::Replicon, 0.5)], measure)
}

fn encoding(scene: Scene) -> Figure {
    against_encoders(scene.replay(Side::Playkernel).micros, scene)
}

fn against_encoders(micros: f64, scene: Scene) -> Figure {
    against(micros, "µs a tick", &[(Side::Colyseus, 0.2), (Side::Replicon, 0.5)], |side| scene.replay(side).micros)
}

fn from_hecs() -> Figure {
    let ours = programs::measure(programs::ours("hecs").arg(Scene::World.script()));
    let mut figure = against_encoders(ours.micros, Scene::World);
    figure.measured += &format!("; {:.1} bytes to a client", ours.bytes_per_viewer());
    figure
}

fn decoding(scene: Scene) -> Figure {
    let measure = |side| scene.decode(side).micros;
    against(measure(Side::Playkernel), "µs a frame", &[(Side::Colyseus, 0.5)], measure)
}

fn ten_times(work: &str) -> Figure {
    let small = programs::measure(programs::ours("scale").args([work, "1"]));
    let large = programs::measure(programs::ours("scale").args([work, "10"]));
    let growth = large.micros / small.micros;
    let measured = format!(
        "{:.1} µs a tick, from {:.1} ({growth:.1}×); {:.1} bytes to all clients, from {:.1}",
        large.micros, small.micros, large.bytes, small.bytes
    );
    Figure { measured, met: large.bytes <= small.bytes && growth <= 10.0 }
}
