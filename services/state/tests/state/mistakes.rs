//! Mistakes that would leave a client with nothing, and no clue why.

use playkernel_bridge::client::{Login, Notice};

use crate::support::*;

#[test]
fn setting_an_entity_of_a_room_that_has_ended_is_a_fault() -> ServiceResult {
    let (mut game, _) = game();
    let room = game.create_scope()?;
    let state = game.probe(|cx| cx.state(room))?;
    state.set(1, &walker(0.0));
    game.end_scope(room);
    state.remove::<Walker>(1);
    game.advance(STEP);
    assert!(game.take_faults().is_empty(), "tidying up is no mistake");

    state.set(1, &walker(0.0));
    state.sync([(1, Tree { at: [0.0, 0.0] })]);
    game.advance(STEP);
    assert!(game.expect_fault("`Walker`, since its room has ended")?.message.contains("mistakes.rs"));
    game.expect_fault("`Tree`, since its room has ended")?;
    game.finish()
}

#[test]
fn five_seconds_with_no_sight_among_placed_entities_is_one_fault() -> ServiceResult {
    let (mut game, state) = game();
    for name in ["blind", "late", "red", "blue"] {
        game.join(name)?;
    }
    state.sight(&player("blind"), [0.0, 0.0], 0.0);
    state.remove::<Tree>(1);
    game.advance(STEP * 200);
    state.set(1, &Tree { at: [1.0, 1.0] });
    game.advance(STEP * 99);
    state.sight(&player("late"), [0.0, 0.0], 5.0);
    game.advance(STEP);
    assert!(game.take_faults().is_empty());

    game.advance(STEP);
    game.expect_fault("`red` has had no sight for 5s")?;
    game.advance(STEP * 200);
    game.finish()
}

#[test]
fn a_mirror_has_its_login_ask_for_state_and_one_that_has_not_takes_no_notice() {
    let mut login = Login::guest("a secret of sixteen characters or more");
    let mut mirror = Mirror::new(&mut login);
    assert!(login.state);
    for _ in 0..2 {
        assert_eq!(mirror.take(&Notice::Reset, Duration::ZERO), Ok(Vec::new()));
    }
    let error = Mirror::default().take(&Notice::Reset, Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("`Mirror::new(&mut login)`"), "{error}");
}
