//! A seat belongs to a player, and follows their sessions.

use playkernel::ext::Infrastructure;
use playkernel::rooms::*;

use crate::rooms::{Duel, Party, duels, open, reserve, seat, seconds, sit, wait};
use crate::support::*;

/// A duel that red and blue have joined, and red's session.
fn table() -> (TestKernel, ScopeId, SessionId) {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let red = sit(&mut game, room, "red");
    sit(&mut game, room, "blue");
    heard(&mut game);
    (game, room, red)
}

fn lose(game: &mut Kernel, session: SessionId) {
    assert!(game.end_session_with(session, EndReason::Lost("the network".into())));
}

fn set_away(game: &mut Kernel, session: SessionId, is_away: bool) {
    assert!(act(game, |cx| cx.set_away(session, is_away)));
}

/// Checks that `facts` come `time` from now, and not a moment sooner.
#[track_caller]
fn expect_after(game: &mut TestKernel, time: Duration, facts: &str) {
    heard(game);
    let due = game.now() + time;
    game.tick(due - ms(1));
    assert_eq!(heard(game), "", "one millisecond early");
    game.tick(due);
    assert_eq!(heard(game), facts);
}

#[test]
fn a_reload_is_a_new_session_in_the_same_seats() -> ServiceResult {
    let (mut game, room, old) = table();
    let party = open(&mut game, Party);
    seat(&mut game, party, old)?;
    let new = game.start_session("red")?;
    assert_eq!(heard(&mut game), "away:red reloaded:red show:red");
    assert_eq!(game.scopes().of_session(new)?, &[room, party].into());
    let seat = game.scopes().seat_of::<Duel>(new).unwrap();
    assert_eq!((seat.number, seat.session, seat.state), (0, Some(new), SeatState::Present));
    wait(&mut game, seconds(600));
    assert_eq!(heard(&mut game), "");
    game.finish()
}

#[test]
fn a_lost_players_seat_is_held_against_others_until_they_come_back() -> ServiceResult {
    let (mut game, room, red) = table();
    lose(&mut game, red);
    let stranger = game.start_session("stranger")?;
    assert!(matches!(seat(&mut game, room, stranger), Err(RoomError::Full { .. })));
    wait(&mut game, seconds(29));
    let red = game.start_session("red")?;
    assert_eq!(heard(&mut game), "away:red reloaded:red show:red");

    lose(&mut game, red);
    expect_after(&mut game, seconds(30), "-red:HoldExpired");
    assert_eq!(seat(&mut game, room, stranger), Ok(0));
    game.finish()
}

#[test]
fn leaving_on_purpose_frees_the_seat_at_once() -> ServiceResult {
    let endings = [
        (EndReason::Left, "-red:Quit"),
        (EndReason::Kicked("rude".into()), "-red:Removed"),
        (EndReason::Moved("ws://elsewhere/ws".into()), "-red:Moved"),
    ];
    for (reason, expected) in endings {
        let (mut game, room, red) = table();
        game.end_session_with(red, reason);
        game.start_session("red")?;
        assert_eq!(heard(&mut game), expected);
        assert_eq!(game.scopes().free_seats(room), Ok(1));
        game.finish()?;
    }
    Ok(())
}

#[test]
fn the_hold_counts_from_when_the_player_last_went_away() -> ServiceResult {
    let (mut game, _, red) = table();
    set_away(&mut game, red, true);
    wait(&mut game, seconds(20));
    set_away(&mut game, red, false);
    set_away(&mut game, red, true);
    wait(&mut game, seconds(20));
    lose(&mut game, red);
    assert_eq!(heard(&mut game), "away:red resumed:red away:red");
    expect_after(&mut game, seconds(10), "-red:HoldExpired");
    game.finish()
}

#[test]
fn a_seat_is_never_taken_from_a_session_that_lives() -> ServiceResult {
    let (mut game, room, red) = table();
    set_away(&mut game, red, true);
    wait(&mut game, seconds(100));
    assert_eq!(heard(&mut game), "away:red");
    assert!(game.scopes().members(room)?.contains(&red));
    lose(&mut game, red);
    game.advance(ms(50));
    assert_eq!(heard(&mut game), "-red:HoldExpired");
    game.finish()
}

#[test]
fn a_player_whose_profile_loads_for_longer_than_the_hold_keeps_the_seat() -> ServiceResult {
    let (mut game, room, _) = table();
    game.sessions().require::<Ready>();
    let loading = game.start_session("red")?;
    wait(&mut game, seconds(100));
    assert_eq!(heard(&mut game), "away:red");
    assert_eq!(game.scopes().room_of::<Duel>(loading), None);
    assert_eq!(game.scopes().room_of::<Duel>("red"), Some(room));
    game.reach(Ready(loading));
    assert_eq!(heard(&mut game), "reloaded:red show:red");
    game.finish()
}

#[test]
fn a_load_that_fails_does_not_start_the_hold_again() -> ServiceResult {
    let (mut game, _, _) = table();
    game.sessions().require::<Ready>();
    let loading = game.start_session("red")?;
    wait(&mut game, seconds(20));
    lose(&mut game, loading);
    expect_after(&mut game, seconds(10), "-red:HoldExpired");
    game.finish()
}

#[test]
fn a_reservation_expires_unless_it_is_renewed_or_its_player_is_loading() -> ServiceResult {
    let mut game = duels();
    game.sessions().require::<Ready>();
    let room = open(&mut game, Duel(0));
    reserve(&mut game, room, &["slow", "absent"], seconds(10))?;
    reserve(&mut game, room, &["absent"], seconds(15))?;
    reserve(&mut game, room, &["absent"], seconds(1))?;
    let slow = game.start_session("slow")?;
    expect_after(&mut game, seconds(15), "-absent:ReservationExpired");
    assert!(game.published(Left::<Duel>::NAME)[0].contains("had_joined: false"));
    game.reach(Ready(slow));
    assert_eq!(heard(&mut game), "+slow@0 show:slow");
    game.finish()
}

#[test]
fn a_player_who_is_seated_while_away_is_said_to_be_away() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let red = game.start_session("red")?;
    set_away(&mut game, red, true);
    seat(&mut game, room, red)?;
    set_away(&mut game, red, false);
    assert_eq!(heard(&mut game), "+red@0 show:red away:red resumed:red");
    game.finish()
}

#[test]
fn a_leavers_room_is_found_on_session_end_and_their_data_on_left() -> ServiceResult {
    let (mut game, room, red) = table();
    *game.sessions().get::<u32>(red)? = 7;
    act(&mut game, |cx| {
        cx.once().on(move |log, io, end: &SessionEnd| log.note(io.scopes.room_of::<Duel>(end.session) == Some(room)));
        cx.once().on(|log, io, left: &Left<Duel>| log.note(io.sessions.get::<u32>(left.session.unwrap()).unwrap()));
    });
    game.end_session(red);
    assert_eq!(heard(&mut game), "true -red:Quit 7");
    game.finish()
}

#[test]
fn a_reservation_made_just_after_a_kick_waits_for_the_next_session() -> ServiceResult {
    let (mut game, _, red) = table();
    let party = open(&mut game, Party);
    act(&mut game, |cx| {
        cx.end_session_with(red, EndReason::Kicked("update your client".into()));
        cx.io().reserve::<Party>(party, ["red"], seconds(10))
    })?;
    let red = game.start_session("red")?;
    assert_eq!(game.scopes().of_session(red)?, &[party].into());
    game.finish()
}

#[test]
fn a_draining_server_lets_a_player_back_to_their_seat_and_nobody_else() -> ServiceResult {
    let (mut game, room, red) = table();
    lose(&mut game, red);
    act(&mut game, |cx| cx.drain())?;
    assert!(game.start_session("stranger").is_err());
    let red = game.start_session("red")?;
    assert_eq!(game.scopes().room_of::<Duel>(red), Some(room));
    game.finish()
}

#[test]
fn time_for_which_the_server_stood_still_does_not_use_up_a_hold() -> ServiceResult {
    let (mut game, _, red) = table();
    lose(&mut game, red);
    heard(&mut game);
    let after_pause = game.now() + seconds(100);
    game.catch_up(after_pause);
    wait(&mut game, seconds(29));
    assert_eq!(heard(&mut game), "");
    wait(&mut game, seconds(2));
    assert_eq!(heard(&mut game), "-red:HoldExpired");
    game.finish()
}

#[test]
fn a_fact_that_is_posted_for_later_ends_with_its_room() -> ServiceResult {
    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("Duel.TurnOver")]
    struct TurnOver(#[scope] ScopeId);

    let (mut game, ended, _) = table();
    let open_room = open(&mut game, Duel(0));
    let turns = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let seen = turns.clone();
    act(&mut game, |cx| {
        cx.subscribe(move |_, turn: &TurnOver| seen.borrow_mut().push(turn.0));
        cx.io().out.post_after(seconds(5), TurnOver(ended));
        cx.io().out.post_after(seconds(5), TurnOver(open_room));
    });
    game.end_scope(ended);
    wait(&mut game, seconds(6));
    assert_eq!(*turns.borrow(), [open_room]);
    game.finish()
}
