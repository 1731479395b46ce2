//! Each limit takes exactly its value, and refuses one more.

use serde::{Deserialize, Serialize};

use crate::support::*;

#[test]
fn a_float_may_be_as_many_steps_as_fit_in_31_bits() -> ServiceResult {
    // A tree's step is 0.5, so this is 2³¹ steps.
    let too_far = 2_f32.powi(30);
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.sight(&player("red"), [0.0, 0.0], f32::INFINITY);
    // From one end to the other, so that the change and its prediction are as large as they can be.
    for sign in [1.0, -1.0, 1.0, -1.0] {
        let furthest = Tree { at: [sign * too_far.next_down(), 0.0] };
        state.set(1, &furthest);
        assert_eq!(game.mirror::<Tree>(red)?[&1], furthest);
        state.set(1, &Tree { at: [sign * too_far, 0.0] });
        assert_eq!(game.mirror::<Tree>(red)?[&1], furthest);
        game.expect_fault("more than two billion of its steps")?;
    }
    game.finish()
}

#[test]
fn a_rewind_may_go_back_a_second() -> ServiceResult {
    let second = Duration::from_secs(1);
    let (mut game, state) = game_with(Replication::default().max_rewind(second));
    game.join("red")?;
    for round in 1..=40 {
        state.set(1, &walker(round as f32));
        game.advance(STEP);
    }
    assert_eq!(state.rewind(1, 0.0), Some(walker(20.0)));

    let further = Replication::default().max_rewind(second + Duration::from_nanos(1));
    let error = TestKernel::boot(builder(bridge().in_memory(), further)).err().expect("it booted").to_string();
    assert!(error.contains("`max_rewind`"), "{error}");
    game.finish()
}

#[test]
fn an_input_needs_a_rate_of_one_for_each_tick() -> ServiceResult {
    #[derive(Clone, Debug, Serialize, Deserialize, Command)]
    #[command("Game.Enough", per_second = 20)]
    struct Enough;

    #[derive(Clone, Debug, Serialize, Deserialize, Command)]
    #[command("Game.Short", per_second = 19)]
    struct Short;

    let bridge = bridge().intent::<Enough>().intent::<Short>().in_memory();
    let mut game = TestKernel::boot(builder(bridge, Replication::default()))?;
    game.probe(|cx| cx.queue_inputs::<Enough>());
    game.probe(|cx| cx.queue_inputs::<Short>());
    game.expect_fault("`Game.Short`")?;
    game.finish()
}
