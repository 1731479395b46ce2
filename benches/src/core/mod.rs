//! The `core` group: dispatch, scale, the boot and the `quest` example.

mod floor;
pub(crate) mod ours;
#[cfg(feature = "peers")]
mod peers;
mod trials;

use crate::{Group, Race, Target};

/// The operations that the peers also have.
#[derive(Clone, Copy)]
enum Work {
    Publish(usize),
    Nested,
    Guards,
    /// So many posts in one turn.
    Post(u64),
}

pub fn group() -> Group {
    let shared = |name: &str, target, work| {
        let race = Race::new(name, target, move || ours::of(work)).against("floor", move || floor::of(work));
        #[cfg(feature = "peers")]
        let race = peers::join(race, work);
        race
    };
    let near_floor = |name, ours: fn() -> _| {
        Race::new(name, Target::FloorPlus(8.0), ours).against("floor", || floor::of(Work::Publish(1)))
    };
    let among = |name, many, ours: fn(usize) -> _| {
        Race::new(name, Target::Times(1.5, "among one"), move || ours(many)).against("among one", move || ours(1))
    };
    let races = vec![
        shared("publish to 0 subscribers", Target::HalfThePeers, Work::Publish(0)),
        shared("publish to 1 subscriber", Target::HalfThePeers, Work::Publish(1)),
        shared("publish to 8 subscribers", Target::HalfThePeers, Work::Publish(8)),
        shared("publish nested 4 deep", Target::HalfThePeers, Work::Nested),
        shared("ask 3 guards", Target::HalfThePeers, Work::Guards),
        shared("post a fact and deliver it", Target::Times(0.5, "bevy_ecs"), Work::Post(1)),
        shared("post 16 facts in a turn and deliver them", Target::Times(0.5, "bevy_ecs"), Work::Post(16)),
        near_floor("publish to a family", || ours::among_families(1)),
        near_floor("publish by name", || ours::named_among_topics(1)),
        near_floor("publish by name to a typed listener", ours::named_to_typed),
        near_floor("publish by name to a family", || ours::named_among_families(1)),
        near_floor("Sig fire", ours::sig),
        among("one fact among 10,000 topics", 10_000, ours::among_topics),
        among("one name among 10,000 topics", 10_000, ours::named_among_topics),
        among("one fact among 1,000 families", 1_000, ours::among_families),
        among("one name among 1,000 families", 1_000, ours::named_among_families),
        among("one fact among 1,000 scopes", 1_000, ours::among_scopes),
        Race::new("resubscribe and publish among 1,000 families", Target::None, || ours::churning(1_000))
            .against("among one", || ours::churning(1)),
        Race::new("emit a Signal", Target::None, ours::signal),
        Race::new("a refused ask", Target::None, ours::refused),
        Race::new("start a session, reach a milestone, end it", Target::None, ours::session),
    ];
    Group { name: "core", races, trials: trials::all() }
}
