//! The game with no socket, no database file and no waiting.

use std::collections::BTreeMap;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_state::prelude::*;
use serde_json::Value;

use crate::facts::*;

/// State is set in each tick, so this much must pass before a client has it.
const TICK: Duration = Duration::from_millis(17);
const TURN_TIME: Duration = Duration::from_secs(20);
/// Long enough for a letter to arrive.
const LETTER_TIME: Duration = Duration::from_secs(3);

fn boot() -> ServiceResult<TestKernel> {
    Ok(TestKernel::boot(crate::game(DataDriver::in_memory(), bridge().in_memory()))?)
}

fn join_with_cards(game: &mut TestKernel, player: &str, cards: [Card; 5]) -> ServiceResult<SessionId> {
    let session = game.join(player)?;
    game.sessions().part_mut::<Deck>(session)?.cards = cards.to_vec();
    game.intend(session, Rename(player.to_uppercase()))?;
    Ok(session)
}

/// Each of red's cards beats each of blue's.
fn in_lobby() -> ServiceResult<(TestKernel, SessionId, SessionId)> {
    let mut game = boot()?;
    let red = join_with_cards(&mut game, "red", [13, 12, 11, 10, 9])?;
    let blue = join_with_cards(&mut game, "blue", [2, 3, 4, 5, 6])?;
    Ok((game, red, blue))
}

/// Red leads.
fn in_duel() -> ServiceResult<(TestKernel, SessionId, SessionId)> {
    let (mut game, red, blue) = in_lobby()?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;
    Ok((game, red, blue))
}

/// Each `T` that a client has after the next tick.
fn seen<T: Replicate>(game: &mut TestKernel, session: SessionId) -> ServiceResult<BTreeMap<u64, T>> {
    game.advance(TICK);
    game.mirror(session)
}

fn board(game: &mut TestKernel, session: SessionId) -> ServiceResult<Board> {
    Ok(seen(game, session)?.remove(&0).ok_or("it sees no board")?)
}

fn listing(game: &mut TestKernel, session: SessionId, player: &str) -> ServiceResult<Listing> {
    let mut listings = seen::<Listing>(game, session)?.into_values();
    let wanted = game.sessions().of_player(player);
    Ok(listings.find(|listing| Some(listing.session) == wanted).ok_or("they are not listed")?)
}

/// What has become of an offer, as far as a client knows.
fn offer_state(game: &mut TestKernel, session: SessionId, id: u32) -> ServiceResult<Value> {
    let changes = game.received::<OfferChanged>(session)?;
    let last = changes.iter().rfind(|change| change["offer"]["id"] == id).ok_or("it was not sent")?;
    Ok(last["state"].clone())
}

fn wins(game: &mut TestKernel, session: SessionId) -> ServiceResult<u32> {
    game.advance(LETTER_TIME);
    Ok(game.sessions().part::<Deck>(session)?.wins)
}

fn terms(to: SessionId, give: Card, want: Card) -> Propose {
    Propose { to, give, want }
}

#[test]
fn a_newcomer_is_dealt_five_cards_once() -> ServiceResult {
    let mut game = boot()?;
    let red = game.join("red")?;
    let dealt = listing(&mut game, red, "red")?;
    assert_eq!(dealt.cards.len(), 5);

    let reloaded = game.join("red")?;
    assert_eq!(listing(&mut game, reloaded, "red")?, Listing { session: reloaded, ..dealt });
    game.finish()
}

#[test]
fn a_name_is_checked_and_saved() -> ServiceResult {
    let mut game = boot()?;
    let red = game.join("red")?;
    game.intend(red, Rename(format!(" {} ", "é".repeat(20))))?;
    for bad in [" ".to_owned(), "two\nlines".to_owned(), "x".repeat(21)] {
        assert_eq!(game.intend(red, Rename(bad)).unwrap_err().reason, "a name is 1 to 20 characters, on one line");
    }
    let reloaded = game.join("red")?;
    assert_eq!(listing(&mut game, reloaded, "red")?.name, "é".repeat(20));
    game.finish()
}

#[test]
fn a_waiting_player_is_not_matched_until_they_are_back() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    game.intend(red, FindDuel)?;
    game.cut(red)?;
    game.intend(blue, FindDuel)?;
    game.expect_none::<Paired>()?;

    game.resume(red)?;
    let hands = seen::<Hand>(&mut game, blue)?;
    assert_eq!([&hands[&0].name, &hands[&1].name], ["RED", "BLUE"]);
    game.finish()
}

#[test]
fn nobody_is_matched_with_themselves_or_after_they_stop_waiting() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    game.intend(red, FindDuel)?;
    game.intend(red, FindDuel)?;
    game.intend(red, StopWaiting)?;
    game.intend(blue, FindDuel)?;
    game.expect_none::<Paired>()?;
    game.finish()
}

#[test]
fn a_player_must_leave_one_duel_to_find_another() -> ServiceResult {
    let (mut game, red, _) = in_duel()?;
    assert_eq!(game.intend(red, FindDuel).unwrap_err().reason, "finish this duel first");
    let reloaded = game.join("red")?;
    assert_eq!(game.intend(reloaded, FindDuel).unwrap_err().reason, "finish this duel first");
    game.intend(reloaded, LeaveDuel)?;
    game.intend(reloaded, FindDuel)?;
    game.finish()
}

/// The state is compared whole, so a field that is added to one must be added here, on purpose.
#[test]
fn a_player_is_sent_no_cards_but_their_own_and_those_played() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    let green = game.join("green")?;
    game.intend(red, Play { turn: 0, card: 9 })?;

    let turn_ends_at = (game.now() + TURN_TIME).as_millis().try_into()?;
    let led = Some(9);
    let table = Board { tricks: [0, 0], turn: 1, seat_to_play: 1, turn_ends_at, led, last_trick: None, outcome: None };
    assert_eq!(board(&mut game, blue)?, table);

    let theirs = Hand { player: "".into(), name: "RED".into(), cards: vec![], size: 4, is_away: false };
    let own = Hand { player: "blue".into(), name: "BLUE".into(), cards: vec![2, 3, 4, 5, 6], size: 5, is_away: false };
    assert_eq!(seen(&mut game, blue)?, BTreeMap::from([(0, theirs), (1, own)]));

    let listed = Listing {
        player: "".into(),
        session: red,
        name: "RED".into(),
        wins: 0,
        cards: vec![],
        is_waiting: false,
        is_in_duel: true,
        is_away: false,
    };
    assert_eq!(listing(&mut game, blue, "red")?, listed);
    assert_eq!(listing(&mut game, green, "red")?, listed);
    assert!(seen::<Hand>(&mut game, green)?.is_empty());
    assert!(seen::<Board>(&mut game, green)?.is_empty());
    game.finish()
}

#[test]
fn a_play_needs_the_right_player_card_and_turn() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    assert_eq!(game.intend(blue, Play { turn: 0, card: 2 }).unwrap_err().reason, "it is not your turn");
    assert_eq!(game.intend(red, Play { turn: 0, card: 2 }).unwrap_err().reason, "you lack that card");
    game.intend(red, Play { turn: 0, card: 9 })?;
    game.intend(blue, Play { turn: 1, card: 2 })?;
    assert_eq!(board(&mut game, red)?.last_trick, Some([9, 2]));

    // It is red's turn again, but this click was meant for the first.
    assert_eq!(game.intend(red, Play { turn: 0, card: 10 }).unwrap_err().reason, "that turn is over");
    game.finish()
}

#[test]
fn the_timer_plays_the_lowest_card_and_starts_again_for_each_turn() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    game.advance(TURN_TIME / 2);
    game.intend(red, Play { turn: 0, card: 13 })?;
    game.advance(TURN_TIME * 9 / 10);
    assert_eq!(board(&mut game, red)?.turn, 1, "blue has time left");
    game.advance(TURN_TIME / 5);
    assert_eq!(board(&mut game, red)?.last_trick, Some([13, 2]));

    game.advance(TURN_TIME * 6);
    assert_eq!(board(&mut game, blue)?.outcome, Some(Outcome { winner: 0, reason: WinReason::Tricks }));
    game.intend(red, LeaveDuel)?;
    game.intend(blue, LeaveDuel)?;
    assert_eq!(wins(&mut game, red)?, 1);
    assert_eq!(wins(&mut game, blue)?, 0, "leaving a decided duel forfeits nothing");
    assert_eq!(game.scopes().len(), 0, "the room has ended");
    game.finish()
}

#[test]
fn a_cut_or_a_reload_does_not_forfeit() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    game.cut(red)?;
    game.advance(Duration::from_secs(6));
    assert!(seen::<Hand>(&mut game, blue)?[&0].is_away);
    game.resume(red)?;
    assert!(!seen::<Hand>(&mut game, blue)?[&0].is_away);

    let reloaded = game.join("red")?;
    assert_eq!(seen::<Hand>(&mut game, reloaded)?[&0].cards, [9, 10, 11, 12, 13]);
    let time_left = Duration::from_millis(board(&mut game, reloaded)?.turn_ends_at) - game.now();
    assert_eq!(time_left.as_secs_f64().round(), 14.0, "a reload wins no time");
    game.intend(reloaded, Play { turn: 0, card: 9 })?;
    game.finish()
}

#[test]
fn quitting_forfeits() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    game.intend(red, LeaveDuel)?;
    assert_eq!(board(&mut game, blue)?.outcome, Some(Outcome { winner: 1, reason: WinReason::OpponentQuit }));
    assert!(seen::<Hand>(&mut game, red)?.is_empty(), "red has left the table");
    assert_eq!(game.intend(blue, Play { turn: 0, card: 2 }).unwrap_err().reason, "that turn is over");
    assert_eq!(wins(&mut game, blue)?, 1);
    game.finish()
}

#[test]
fn staying_away_forfeits() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    game.cut(red)?;
    game.advance(Duration::from_secs(44));
    assert_eq!(board(&mut game, blue)?.outcome, None);
    game.advance(Duration::from_secs(2));
    assert_eq!(board(&mut game, blue)?.outcome, Some(Outcome { winner: 1, reason: WinReason::OpponentStayedAway }));
    game.finish()
}

#[test]
fn a_winner_who_is_offline_still_gets_the_win() -> ServiceResult {
    let (mut game, red, blue) = in_duel()?;
    game.cut(red)?;
    game.advance(Duration::from_secs(40));
    assert_eq!(game.sessions().of_player("red"), None);
    game.intend(blue, LeaveDuel)?;

    let returned = game.join("red")?;
    assert_eq!(board(&mut game, returned)?.outcome, Some(Outcome { winner: 0, reason: WinReason::OpponentQuit }));
    assert_eq!(wins(&mut game, returned)?, 1);
    game.finish()
}

#[test]
fn a_trade_happens_once_and_only_its_two_players_hear_of_it() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    let green = join_with_cards(&mut game, "green", [2; 5])?;
    let id = game.query(red, terms(blue, 9, 2))?;
    game.intend(green, Cancel(id))?;
    for outsider in [red, green] {
        assert_eq!(game.intend(outsider, Accept(id)).unwrap_err().reason, "that offer is not open");
    }

    game.intend(blue, Accept(id))?;
    assert_eq!(game.intend(blue, Accept(id)).unwrap_err().reason, "that offer is not open");
    assert_eq!(game.sessions().part::<Deck>(red)?.cards, [13, 12, 11, 10, 2]);
    assert_eq!(game.sessions().part::<Deck>(blue)?.cards, [9, 3, 4, 5, 6]);
    game.expect_not_received::<OfferChanged>(green)?;
    game.finish()
}

#[test]
fn an_offer_needs_a_card_to_give_and_tells_nothing_of_the_other_hand() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    assert_eq!(game.query(red, terms(blue, 1, 2)).unwrap_err().reason, "you lack that card");
    assert_eq!(game.query(red, terms(blue, 9, 14)).unwrap_err().reason, "there is no such card");
    assert_eq!(game.query(red, terms(red, 9, 10)).unwrap_err().reason, "choose another player who is here");

    let id = game.query(red, terms(blue, 9, 7))?;
    assert_eq!(game.intend(blue, Accept(id)).unwrap_err().reason, "you lack that card");
    assert_eq!(offer_state(&mut game, red, id)?, "Open");
    assert_eq!(game.sessions().part::<Deck>(red)?.cards, [13, 12, 11, 10, 9], "half a trade is undone");
    game.finish()
}

#[test]
fn offers_stand_side_by_side_until_they_are_withdrawn_or_declined() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    let first = game.query(red, terms(blue, 9, 2))?;
    assert_eq!(game.query(red, terms(blue, 9, 2)).unwrap_err().reason, "you have made that offer already");
    let second = game.query(red, terms(blue, 9, 3))?;
    let third = game.query(red, terms(blue, 9, 4))?;
    game.advance(Duration::from_secs(1));
    assert_eq!(game.query(red, terms(blue, 9, 5)).unwrap_err().reason, "withdraw one of your offers first");

    game.intend(red, Cancel(first))?;
    game.intend(blue, Cancel(second))?;
    for session in [red, blue] {
        assert_eq!(offer_state(&mut game, session, first)?, "Withdrawn");
        assert_eq!(offer_state(&mut game, session, second)?, "Declined");
        assert_eq!(offer_state(&mut game, session, third)?, "Open");
    }
    assert_eq!(game.intend(blue, Accept(first)).unwrap_err().reason, "that offer is not open");
    game.finish()
}

#[test]
fn an_offer_lapses_when_its_card_or_its_player_goes() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    let taken = game.query(red, terms(blue, 9, 2))?;
    let same_card = game.query(red, terms(blue, 9, 3))?;
    let other_card = game.query(red, terms(blue, 10, 3))?;
    game.intend(blue, Accept(taken))?;
    assert_eq!(offer_state(&mut game, blue, same_card)?, "Lapsed");
    assert_eq!(offer_state(&mut game, blue, other_card)?, "Open");

    game.leave(red)?;
    assert_eq!(offer_state(&mut game, blue, other_card)?, "Lapsed");
    game.finish()
}

#[test]
fn a_card_that_is_in_a_duel_cannot_be_traded() -> ServiceResult {
    let (mut game, red, blue) = in_lobby()?;
    let green = join_with_cards(&mut game, "green", [7; 5])?;
    let from_red = game.query(red, terms(green, 9, 7))?;
    let to_red = game.query(green, terms(red, 7, 10))?;
    game.intend(red, FindDuel)?;
    game.intend(blue, FindDuel)?;

    let reason = "a card that is in a duel can't be traded";
    assert_eq!(game.intend(green, Accept(from_red)).unwrap_err().reason, reason);
    assert_eq!(game.intend(red, Accept(to_red)).unwrap_err().reason, reason);
    assert_eq!(game.query(red, terms(green, 11, 7)).unwrap_err().reason, reason);

    game.intend(blue, LeaveDuel)?;
    game.intend(green, Accept(from_red))?;
    game.finish()
}
