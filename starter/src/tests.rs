//! The game with no socket, no database file and no waiting.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::duels::TURN_TIME;
use crate::facts::*;

/// Red holds five 9s, and blue five 2s.
fn two_players() -> ServiceResult<(TestKernel, SessionId, SessionId)> {
    let mut game = TestKernel::boot(crate::game(DataDriver::in_memory()))?;
    let (red, blue) = (game.start_session("red")?, game.start_session("blue")?);
    for (session, card) in [(red, 9), (blue, 2)] {
        game.sessions().part_mut::<Deck>(session)?.cards = vec![card; 5];
    }
    Ok((game, red, blue))
}

#[test]
fn players_move_in_turn_and_the_timer_moves_for_those_who_do_not() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;
    assert_eq!(game.intend(blue, Play(2)).unwrap_err().reason, "it is not your turn");
    assert_eq!(game.intend(red, Play(13)).unwrap_err().reason, "you lack that card");
    game.advance(TURN_TIME / 2);
    game.intend(red, Play(9))?;
    game.advance(TURN_TIME * 9 / 2);
    assert_eq!(game.sessions().part::<Deck>(red)?.wins, 0, "one move is left");
    game.advance(TURN_TIME);
    assert_eq!((game.sessions().part::<Deck>(red)?.wins, game.scopes().len()), (1, 0));
    game.finish()
}

#[test]
fn leaving_forfeits() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;
    game.end_session(red);
    assert_eq!(game.sessions().part::<Deck>(blue)?.wins, 1);
    game.finish()
}

#[test]
fn a_trade_happens_whole_and_once_or_not_at_all() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    for (want, expected) in [(5, Err("that card has gone".into())), (2, Ok(vec![9, 2, 2, 2, 2]))] {
        game.intend(red, Offer { to: "blue".into(), give: 9, want })?;
        assert_eq!(game.query(blue, Accept { from: "red".into(), give: 9, want }).map_err(|it| it.reason), expected);
    }
    assert!(game.query(blue, Accept { from: "red".into(), give: 9, want: 2 }).is_err());
    assert_eq!(game.sessions().part::<Deck>(red)?.cards, [2, 9, 9, 9, 9]);
    game.finish()
}
