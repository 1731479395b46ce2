use playkernel_bus::{Event, Priority, ServiceResult, Terms, Topic, Turn};
use serde::Serialize;

use super::{Scratch, note, scratch};
use crate::{Spec, ensure, ensure_eq, specs};

#[derive(Debug, Serialize)]
struct Hit(u32);
impl Topic for Hit {
    const NAME: &'static str = "Combat.Hit";
}

#[derive(Debug, Serialize)]
struct Sale;
impl Topic for Sale {
    const NAME: &'static str = "Shop.Sale";
}

fn note_topic(turn: &mut Turn<'_, Scratch>, event: &Event<'_>) {
    note(turn, event.topic());
}

pub(super) fn suite() -> Vec<Spec> {
    specs![
        a_fact_arrives_with_its_topic_and_payload,
        other_topics_are_not_heard,
        a_family_hears_its_members_only,
        exact_listeners_run_first_then_by_priority,
        an_unsubscribed_listener_hears_no_more,
        a_posted_fact_follows_its_cause,
        a_remote_publish_is_heard_here_and_then_by_the_bridge,
        a_failing_listener_spares_the_others,
    ]
}

fn a_fact_arrives_with_its_topic_and_payload() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe(Terms::default(), |turn, hit: &Hit| note(turn, hit.0.to_string()));
    bus.hub().subscribe_named(Terms::default(), "Combat.Hit", |turn, event| {
        note(turn, format!("{} {:?}", event.topic(), event.payload()));
    })?;
    bus.publish(&Hit(7));
    bus.publish_named("Combat.Hit", &Hit(8));
    ensure_eq!(bus.host().heard, ["7", "Combat.Hit Hit(7)", "8", "Combat.Hit Hit(8)"]);
    Ok(())
}

fn other_topics_are_not_heard() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe(Terms::default(), |turn, _: &Hit| note(turn, "typed"));
    bus.hub().subscribe_named(Terms::default(), "Combat.Hit", note_topic)?;
    bus.publish(&Sale);
    bus.publish_named("Combat.Hit.Critical", &Hit(1));
    ensure!(bus.host().heard.is_empty());
    Ok(())
}

fn a_family_hears_its_members_only() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe_named(Terms::default(), "Combat.*", note_topic)?;
    bus.publish(&Hit(1));
    for name in ["Combat", "CombatX.Hit", "Combat.Hit.Critical"] {
        bus.publish_named(name, &());
    }
    ensure_eq!(bus.host().heard, ["Combat.Hit", "Combat.Hit.Critical"]);
    Ok(())
}

fn exact_listeners_run_first_then_by_priority() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe_named(Terms::at(Priority::CORE), "*", |turn, _| note(turn, "family"))?;
    bus.hub().subscribe(Terms::default(), |turn, _: &Hit| note(turn, "presentation"));
    bus.hub().subscribe(Terms::at(Priority::EFFECTS), |turn, _: &Hit| note(turn, "effects"));
    bus.publish(&Hit(1));
    ensure_eq!(bus.host().heard, ["effects", "presentation", "family"]);
    Ok(())
}

fn an_unsubscribed_listener_hears_no_more() -> ServiceResult {
    let mut bus = scratch();
    let connection = bus.hub().subscribe_named(Terms::default(), "Combat.*", note_topic)?;
    bus.publish(&Hit(1));
    ensure!(bus.hub().disconnect(connection));
    bus.publish(&Hit(2));
    ensure_eq!(bus.host().heard, ["Combat.Hit"]);
    Ok(())
}

fn a_posted_fact_follows_its_cause() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe(Terms::default(), |turn, _: &Hit| turn.outbox().post(Sale));
    bus.hub().subscribe_named(Terms::default(), "*", note_topic)?;
    bus.publish(&Hit(1));
    ensure_eq!(bus.host().heard, ["Combat.Hit", "Shop.Sale"]);
    Ok(())
}

fn a_remote_publish_is_heard_here_and_then_by_the_bridge() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().attach_bridge(Terms::default(), note_topic);
    bus.hub().subscribe(Terms::default(), |turn, _: &Hit| note(turn, "here"));
    bus.publish(&Sale);
    bus.turn(|turn| turn.publish_remote(&Hit(1)));
    ensure_eq!(bus.host().heard, ["here", "Combat.Hit"]);
    Ok(())
}

fn a_failing_listener_spares_the_others() -> ServiceResult {
    let mut bus = scratch();
    bus.hub().subscribe(Terms::default(), |_, _: &Hit| Err("broken".into()));
    bus.hub().subscribe_named(Terms::default(), "*", note_topic)?;
    bus.publish(&Hit(1));
    ensure_eq!(bus.host().heard, ["Combat.Hit", "Kernel.Fault"]);
    Ok(())
}
