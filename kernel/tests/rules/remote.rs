use playkernel::{Origin, ReceiveError};
use serde_json::json;

use crate::support::*;

#[test]
fn a_remote_publish_is_local_first_and_then_goes_to_each_attached_bridge() -> ServiceResult {
    let mut game = game(|cx| Ok(cx.subscribe::<Hit, _>(says("local"))));
    game.publish_remote(&Hit(1));
    assert_eq!(heard(&mut game), "local");

    let [broken, _] = act(&mut game, |cx| [cx.attach_bridge(|_, _| panic!("down")), cx.attach_bridge(names)]);
    game.publish(&Hit(1));
    game.publish_remote(&Hit(1));
    game.expect_fault("down")?;
    act(&mut game, |cx| {
        cx.disconnect(broken);
        cx.io().out.post_remote(Hit(1));
        cx.publish_remote_named("Chat.Say", &"hi");
    });
    assert_eq!(heard(&mut game), "local local Combat.Hit Chat.Say local Combat.Hit");
    game.finish()
}

#[test]
fn destroying_the_bus_drops_its_bridges_and_later_facts_are_faults() -> ServiceResult {
    let held = std::rc::Rc::new(());
    let inside = held.clone();
    let mut game = game(|cx| Ok(cx.attach_bridge(move |_, _| drop(inside.clone()))));
    game.shutdown()?;
    assert_eq!(std::rc::Rc::strong_count(&held), 1);
    assert_eq!(game.wiring().len(), 0);
    game.publish_remote(&Hit(1));
    game.expect_fault("the Bus is destroyed")?;
    game.finish()
}

#[test]
fn only_accepted_types_come_in_and_only_their_own_listeners_see_the_origin() {
    fn note_origin<T>(log: &mut Log, io: &mut Io, _: &T) {
        log.note(io.origin().map_or("here", |origin| &origin.peer));
    }
    let mut game = game(|cx| {
        cx.attach_bridge(|cx, _| cx.note("echo"));
        cx.subscribe(|cx, _: &Hit| cx.publish(&Sale(1)));
        cx.on(note_origin::<Sale>);
        cx.on(note_origin::<Hit>);
        Ok(())
    });
    act(&mut game, |cx| {
        let origin = || Origin { bridge: "test", peer: "east".into() };
        assert!(matches!(cx.receive("Combat.Hit", origin(), json!(1)), Err(ReceiveError::NotAccepted { .. })));
        cx.accept::<Hit>();
        assert!(matches!(cx.receive("Combat.Hit", origin(), json!("x")), Err(ReceiveError::Undecodable { .. })));
        cx.receive("Combat.Hit", origin(), json!(1)).unwrap();
        cx.publish(&Hit(1));
    });
    assert_eq!(heard(&mut game), "here east here here");
}
