//! Which inputs are dropped when too many wait.

use playkernel_state::Predictor;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Clone, Debug, Default, Serialize, Deserialize, Command)]
#[command("Game.Aim", per_second = 1000)]
struct Aim {
    angle: f32,
    /// It differs in each input, as a game's own counter would.
    number: Option<u32>,
    is_firing: bool,
    throw: Option<f32>,
}

fn queueing() -> ServiceResult<(TestKernel, SessionId)> {
    let mut game = TestKernel::boot(builder(bridge().intent::<Aim>().in_memory(), Replication::default()))?;
    game.probe(|cx| cx.queue_inputs::<Aim>());
    let red = game.join("red")?;
    Ok((game, red))
}

fn take(game: &mut TestKernel, session: SessionId) -> Option<Aim> {
    game.advance(STEP);
    game.probe(|cx| cx.next_input(session))
}

#[test]
fn a_burst_after_a_stall_keeps_a_click_wherever_it_is() -> ServiceResult {
    for has_numbers in [false, true] {
        for click in 0..20 {
            let (mut game, red) = queueing()?;
            for number in 0..20 {
                let aim = Aim {
                    angle: number as f32,
                    number: Some(number).filter(|_| has_numbers),
                    is_firing: number == click,
                    throw: Some(0.5).filter(|_| number == (click + 7) % 20),
                };
                game.intend(red, aim)?;
            }
            let taken: Vec<_> = std::iter::from_fn(|| take(&mut game, red)).collect();
            assert_eq!(taken.len(), 5);
            assert_eq!(taken.iter().filter(|aim| aim.is_firing).count(), 1, "{taken:?}");
            assert_eq!(taken.iter().filter(|aim| aim.throw.is_some()).count(), 1, "{taken:?}");
            assert_eq!(taken[4].angle, 19.0);
            game.finish()?;
        }
    }
    Ok(())
}

#[test]
fn a_standing_backlog_goes_without_its_clicks() -> ServiceResult {
    for phase in 0..4 {
        let (mut game, red) = queueing()?;
        let mut taken = Vec::new();
        for number in 0..64 {
            game.intend(red, Aim { angle: number as f32, is_firing: number % 4 == phase, ..Aim::default() })?;
            if number >= 3 {
                taken.extend(take(&mut game, red));
            }
        }
        taken.extend(std::iter::from_fn(|| take(&mut game, red)));
        assert_eq!(taken.len(), 62);
        assert_eq!(taken.iter().filter(|aim| aim.is_firing).count(), 16);
        game.finish()?;
    }
    Ok(())
}

#[test]
fn a_click_that_the_game_does_not_take_is_not_kept_for_later_and_holds_up_no_client() -> ServiceResult {
    let (mut game, red) = queueing()?;
    let mut mirror = Mirror::default();
    let mut predictor = Predictor::new(|_: &mut Walker, _: &()| {});
    for id in 1..=100 {
        tick_into(&mut game, red, &mut mirror);
        assert!(predictor.take_step(&mirror, game.now()), "at input {id}");
        predictor.push(id, ());
        game.intend(red, Aim { is_firing: id == 1, ..Aim::default() })?;
    }
    assert!(std::iter::from_fn(|| take(&mut game, red)).all(|aim| !aim.is_firing));
    game.finish()
}
