//! The game with no socket, no database file and no waiting.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

use crate::duels::TURN_TIME;
use crate::facts::*;

/// Red holds five 9s, and blue five 2s.
fn two_players() -> ServiceResult<(TestKernel, SessionId, SessionId)> {
    let mut game = TestKernel::boot(crate::game(DataDriver::in_memory(), bridge().in_memory()))?;
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    game.sessions().part_mut::<Deck>(red)?.cards = vec![9; 5];
    game.sessions().part_mut::<Deck>(blue)?.cards = vec![2; 5];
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
    assert_eq!(game.sessions().part::<Deck>(red)?.wins, 1);
    assert_eq!(game.scopes().len(), 0, "the duel is over");
    game.finish()
}

#[test]
fn only_the_two_players_see_their_duel() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    let green = game.join("green")?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;
    assert_eq!(game.received::<Table>(red)?.len(), 1);
    assert_eq!(game.received::<Table>(blue)?.len(), 1);
    game.expect_not_received::<Table>(green)?;
    game.finish()
}

#[test]
fn an_offer_reaches_only_the_player_that_it_names() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    let offer = Offer { to: "blue".into(), give: 9, want: 2 };
    game.intend(red, offer.clone())?;
    game.expect_received(blue, &Offered { from: "red".into(), offer })?;
    game.expect_not_received::<Offered>(red)?;
    game.finish()
}

#[test]
fn leaving_forfeits() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;
    game.leave(red)?;
    assert_eq!(game.sessions().part::<Deck>(blue)?.wins, 1);
    game.finish()
}

#[test]
fn a_trade_happens_whole_and_once_or_not_at_all() -> ServiceResult {
    let (mut game, red, blue) = two_players()?;

    game.intend(red, Offer { to: "blue".into(), give: 9, want: 5 })?;
    let refusal = game.query(blue, Accept { from: "red".into(), give: 9, want: 5 }).unwrap_err();
    assert_eq!(refusal.reason, "that card has gone");

    game.intend(red, Offer { to: "blue".into(), give: 9, want: 2 })?;
    let cards = game.query(blue, Accept { from: "red".into(), give: 9, want: 2 })?;
    assert_eq!(cards, [9, 2, 2, 2, 2]);

    let again = game.query(blue, Accept { from: "red".into(), give: 9, want: 2 });
    assert!(again.is_err());
    assert_eq!(game.sessions().part::<Deck>(red)?.cards, [2, 9, 9, 9, 9]);
    game.finish()
}
