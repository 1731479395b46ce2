//! Rooms: their kinds, their limits and their ends. `seats` has what happens to a seat as sessions come and go.

use playkernel::rooms::*;
use playkernel::{ScopeError, SessionError};

use crate::support::*;

#[derive(Debug, Room)]
#[room("Duel", seats = 2, hold = 30)]
pub struct Duel(pub u32);

#[derive(Debug, Room)]
#[room("Party", seats = 4)]
pub struct Party;

#[derive(Room)]
#[room("Town", seats = 100, keep_empty)]
struct Town;

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Runs one tick, `time` from now.
pub fn wait(game: &mut Kernel, time: Duration) {
    game.tick(game.now() + time);
}

/// A game that notes every fact of its duels.
pub fn duels() -> TestKernel {
    duels_from(Kernel::builder())
}

fn duels_from(builder: playkernel::KernelBuilder) -> TestKernel {
    game_from(builder, |cx| {
        cx.on(|log, _, joined: &Joined<Duel>| log.note(format!("+{}@{}", joined.player, joined.seat)));
        cx.on(|log, _, entered: &Entered<Duel>| log.note(format!("show:{}", entered.player)));
        cx.on(|log, _, away: &Away<Duel>| log.note(format!("away:{}", away.player)));
        cx.on(|log, _, back: &Back<Duel>| {
            let how = if back.is_new_session { "reloaded" } else { "resumed" };
            log.note(format!("{how}:{}", back.player));
        });
        cx.on(|log, _, left: &Left<Duel>| log.note(format!("-{}:{:?}", left.player, left.reason)));
        cx.on(|log, _, _: &Closed<Duel>| log.note("closed"));
        Ok(())
    })
}

/// Runs `work` as one turn of a method handler.
pub fn with_io<R>(game: &mut Kernel, work: impl FnOnce(&mut Io) -> R) -> R {
    act(game, |cx| work(&mut cx.io()))
}

pub fn open(game: &mut Kernel, state: impl Room) -> ScopeId {
    with_io(game, |io| io.create_room(state)).unwrap()
}

/// Seats a player in a room of whichever kind.
pub fn seat_in(io: &mut Io, room: ScopeId, session: SessionId) -> Result<usize, RoomError> {
    match io.seat::<Duel>(room, session) {
        Err(RoomError::WrongKind { kind: "Party", .. }) => io.seat::<Party>(room, session),
        Err(RoomError::WrongKind { kind: "Town", .. }) => io.seat::<Town>(room, session),
        result => result,
    }
}

pub fn reserve_in(io: &mut Io, room: ScopeId, players: &[&str], expiry: Duration) -> Result<(), RoomError> {
    match io.reserve::<Duel>(room, players.iter().copied(), expiry) {
        Err(RoomError::WrongKind { .. }) => io.reserve::<Party>(room, players.iter().copied(), expiry),
        result => result,
    }
}

pub fn seat(game: &mut Kernel, room: ScopeId, session: SessionId) -> Result<usize, RoomError> {
    with_io(game, |io| seat_in(io, room, session))
}

pub fn reserve(game: &mut Kernel, room: ScopeId, players: &[&str], expiry: Duration) -> Result<(), RoomError> {
    with_io(game, |io| reserve_in(io, room, players, expiry))
}

/// Starts a session, and gives it a seat.
pub fn sit(game: &mut Kernel, room: ScopeId, player: &str) -> SessionId {
    let session = game.start_session(player).unwrap();
    seat(game, room, session).unwrap();
    session
}

fn players(game: &mut Kernel, room: ScopeId) -> Vec<String> {
    game.scopes().seats(room).unwrap().map(|seat| seat.player.to_string()).collect()
}

#[test]
fn players_with_slow_loads_who_race_for_seats_never_pass_the_limit() -> ServiceResult {
    let mut game = game(|cx| {
        cx.sessions().require::<Ready>();
        Ok(())
    });
    let room = open(&mut game, Town);
    game.scopes().set_seat_limit(room, 4)?;
    act(&mut game, |cx| {
        cx.subscribe(move |cx, start: &SessionStart| {
            let session = start.session;
            let load_time = ms(cx.io().dice.range(100..3000));
            cx.during(session).after(load_time, move |cx| _ = cx.reach(Ready(session)));
            // Half of them would give up before their profile has come.
            let patience = ms(cx.io().dice.range(100..3000));
            cx.during(session).after(patience, move |cx| _ = cx.end_session(session));
            match cx.io().seat::<Town>(room, session) {
                Ok(_) => cx.note("seated"),
                Err(full) => assert_eq!(full, RoomError::Full { kind: "Town", free: 0, wanted: 1 }),
            }
        })
    });
    let mut most_taken = 0;
    for number in 0..100 {
        game.start_session(format!("player{number}"))?;
        most_taken = most_taken.max(game.scopes().seats(room)?.len());
        assert!(game.scopes().members(room)?.len() <= 4);
        game.advance(ms(150));
    }
    game.advance(seconds(3));
    assert_eq!(most_taken, 4);
    let seated = act(&mut game, |cx| cx.0.len());
    assert!((5..100).contains(&seated), "{seated}");
    assert!((1..seated).contains(&game.count::<Joined<Town>>()));
    assert_eq!(game.count::<Left<Town>>(), seated);
    game.finish()
}

#[test]
fn two_who_reserved_both_get_in_when_the_second_comes_while_the_first_loads() -> ServiceResult {
    let mut game = duels();
    game.sessions().require::<Ready>();
    let room = open(&mut game, Duel(0));
    reserve(&mut game, room, &["red", "blue"], seconds(10))?;
    let red = game.start_session("red")?;
    let blue = game.start_session("blue")?;
    let stranger = game.start_session("stranger")?;
    game.reach(Ready(stranger));
    assert_eq!(seat(&mut game, room, stranger), Err(RoomError::Full { kind: "Duel", free: 0, wanted: 1 }));
    assert_eq!(seat(&mut game, room, blue), Ok(1), "asking for the seat that is theirs takes no other");
    assert_eq!(heard(&mut game), "");
    game.reach(Ready(blue));
    game.reach(Ready(red));
    assert_eq!(heard(&mut game), "+blue@1 show:blue +red@0 show:red");
    assert_eq!(game.scopes().members(room)?, &[red, blue].into());
    game.finish()
}

#[test]
fn a_player_in_a_party_and_a_duel_is_found_in_each_by_its_kind() -> ServiceResult {
    let mut game = duels();
    let party = open(&mut game, Party);
    let duel = open(&mut game, Duel(7));
    let red = sit(&mut game, party, "red");
    assert_eq!(game.scopes().room_of::<Duel>(red), None);
    assert_eq!(heard(&mut game), "", "a duel's listeners do not hear a party");
    sit(&mut game, duel, "blue");
    seat(&mut game, duel, red)?;

    let scopes = game.scopes();
    assert_eq!(scopes.room_of::<Party>(red), Some(party));
    assert_eq!(scopes.room_of::<Duel>(red), Some(duel));
    assert_eq!(scopes.room_of::<Duel>("red"), Some(duel));
    assert_eq!(scopes.seat_of::<Party>(red).map(|seat| seat.number), Some(0));
    assert_eq!(scopes.seat_of::<Duel>(red).map(|seat| seat.number), Some(1));
    assert_eq!(scopes.room::<Duel>(duel)?.0, 7);
    let wrong_kind = RoomError::WrongKind { room: party, kind: "Party", wanted: "Duel" };
    assert_eq!(scopes.room::<Duel>(party).unwrap_err(), wrong_kind);
    game.finish()
}

#[test]
fn a_player_has_one_room_of_a_kind() -> ServiceResult {
    let mut game = duels();
    let first = open(&mut game, Duel(0));
    let second = open(&mut game, Duel(0));
    let red = sit(&mut game, first, "red");
    let taken = RoomError::AlreadySeated { player: "red".into(), kind: "Duel", room: first };
    assert_eq!(seat(&mut game, second, red), Err(taken.clone()));
    assert_eq!(reserve(&mut game, second, &["blue", "red"], seconds(10)), Err(taken));
    assert_eq!(game.scopes().free_seats(second), Ok(2));
    game.finish()
}

#[test]
fn a_reservation_is_for_everyone_or_for_nobody() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Party);
    sit(&mut game, room, "host");
    let too_many = reserve(&mut game, room, &["a", "b", "c", "d"], seconds(10));
    assert_eq!(too_many, Err(RoomError::Full { kind: "Party", free: 3, wanted: 4 }));
    assert_eq!(reserve(&mut game, room, &["a", ""], seconds(10)), Err(RoomError::BadPlayerId));
    assert_eq!(players(&mut game, room), ["host"]);
    reserve(&mut game, room, &["c", "host", "a", "c", "b"], seconds(10))?;
    assert_eq!(players(&mut game, room), ["host", "c", "a", "b"]);
    game.finish()
}

#[test]
fn a_new_seat_has_the_lowest_free_number_and_rooms_are_listed_oldest_first() -> ServiceResult {
    let mut game = duels();
    let ended = open(&mut game, Party);
    let older = open(&mut game, Party);
    game.end_scope(ended);
    let newer = open(&mut game, Party);
    open(&mut game, Duel(0));
    assert_eq!(game.scopes().rooms::<Party>().collect::<Vec<_>>(), [older, newer]);

    reserve(&mut game, older, &["a", "b", "c"], seconds(10))?;
    for player in ["b", "a"] {
        assert_eq!(with_io(&mut game, |io| io.unseat(older, player, LeaveReason::Removed)), Ok(()));
    }
    assert_eq!(with_io(&mut game, |io| io.unseat(newer, "c", LeaveReason::Removed)), Err(RoomError::NotSeated(newer)));
    reserve(&mut game, older, &["x", "y", "z"], seconds(10))?;
    assert_eq!(players(&mut game, older), ["x", "y", "c", "z"]);
    game.finish()
}

#[test]
fn one_rooms_limit_can_change_but_not_to_less_than_is_taken() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let other = open(&mut game, Duel(0));
    game.scopes().set_seat_limit(room, 4)?;
    reserve(&mut game, room, &["a", "b", "c"], seconds(10))?;
    assert_eq!(game.scopes().set_seat_limit(room, 2), Err(RoomError::LimitTooLow { limit: 2, taken: 3 }));
    game.scopes().set_seat_limit(room, 3)?;
    assert_eq!(game.scopes().free_seats(room), Ok(0));
    assert_eq!(game.scopes().free_seats(other), Ok(2));
    game.finish()
}

#[test]
fn plain_join_and_leave_cannot_get_round_the_seats() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let red = sit(&mut game, room, "red");
    let blue = game.start_session("blue")?;
    assert_eq!(game.scopes().join(room, blue), Err(ScopeError::IsRoom(room)));
    act(&mut game, |cx| cx.defer(move |cx| _ = cx.scopes().leave(room, red)));
    game.expect_fault("use `io.unseat`")?;
    assert_eq!(game.scopes().members(room)?, &[red].into());

    let plain = game.create_scope()?;
    assert_eq!(seat(&mut game, plain, blue), Err(RoomError::NoSuchRoom(plain)));
    game.finish()
}

#[test]
fn a_session_that_is_ending_gets_no_seat() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let red = game.start_session("red")?;
    let seated = with_io(&mut game, |io| {
        io.end_session(red);
        io.seat::<Duel>(room, red)
    });
    assert_eq!(seated, Err(SessionError::NoSuchSession(red).into()));
    game.finish()
}

#[test]
fn a_room_ends_with_its_last_seat_unless_that_is_filled_again() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let red = sit(&mut game, room, "red");
    let blue = game.start_session("blue")?;
    act(&mut game, |cx| cx.once().on(move |_, io, left: &Left<Duel>| _ = io.seat::<Duel>(left.room, blue)));
    game.end_session(red);
    assert_eq!(heard(&mut game), "+red@0 show:red -red:Quit +blue@0 show:blue");
    game.end_session(blue);
    assert_eq!(heard(&mut game), "-blue:Quit closed");
    assert!(game.scopes().is_empty());
    game.finish()
}

#[test]
fn a_room_waits_five_minutes_for_its_first_seat_and_keep_empty_waits_for_ever() -> ServiceResult {
    let mut game = duels();
    let unused = open(&mut game, Duel(0));
    let used = open(&mut game, Duel(0));
    let town = open(&mut game, Town);
    let visitor = sit(&mut game, town, "visitor");
    game.end_session(visitor);
    wait(&mut game, seconds(299));
    sit(&mut game, used, "red");
    assert!(game.scopes().contains(unused));
    wait(&mut game, seconds(2));
    assert!(!game.scopes().contains(unused));
    assert!(game.scopes().contains(used) && game.scopes().contains(town));
    game.finish()
}

#[test]
fn a_rooms_own_handlers_hear_all_of_its_facts_and_can_read_its_state_to_the_last() -> ServiceResult {
    let mut game = game(|cx| {
        cx.subscribe(|cx, opened: &Opened<Duel>| {
            let room = opened.room;
            cx.during(room).on_named("Room.Duel.*", move |log, io, event| {
                log.note(format!("{}:{}", event.topic(), io.scopes.room::<Duel>(room)?.0));
                ServiceResult::Ok(())
            })?;
            ServiceResult::Ok(())
        });
        Ok(())
    });
    open(&mut game, Duel(1));
    let red = game.start_session("red")?;
    with_io(&mut game, |io| {
        let room = io.create_room(Duel(2))?;
        io.seat::<Duel>(room, red)?;
        io.end_scope(room);
        ServiceResult::Ok(())
    })?;
    assert_eq!(heard(&mut game), "Room.Duel.Joined:2 Room.Duel.Entered:2 Room.Duel.Left:2 Room.Duel.Closed:2");
    game.finish()
}

#[test]
fn the_players_of_a_room_that_is_ending_can_be_seated_in_the_next_at_once() -> ServiceResult {
    let mut game = duels();
    let first = open(&mut game, Duel(1));
    let red = sit(&mut game, first, "red");
    reserve(&mut game, first, &["absent"], seconds(10))?;
    heard(&mut game);
    let rematch = with_io(&mut game, |io| {
        io.end_scope(first);
        assert_eq!(io.seat::<Duel>(first, red), Err(RoomError::NoSuchRoom(first)));
        let rematch = io.create_room(Duel(2))?;
        io.seat::<Duel>(rematch, red)?;
        ServiceResult::Ok(rematch)
    })?;
    wait(&mut game, seconds(20));
    assert_eq!(heard(&mut game), "+red@0 show:red -red:RoomEnded -absent:RoomEnded closed");
    assert_eq!(game.scopes().of_session(red)?, &[rematch].into());
    assert_eq!(game.scopes().room_of::<Duel>("red"), Some(rematch));
    game.finish()
}

#[test]
fn the_shutdown_frees_every_seat_with_that_reason() -> ServiceResult {
    let mut game = duels();
    let room = open(&mut game, Duel(0));
    sit(&mut game, room, "red");
    reserve(&mut game, room, &["absent"], seconds(10))?;
    game.shutdown()?;
    let log = game.service::<Log>().unwrap().0.join(" ");
    assert_eq!(log, "+red@0 show:red -red:Shutdown -absent:Shutdown closed");
    game.finish()
}

#[test]
fn a_reservation_expires_even_when_no_more_timers_may_be_set() -> ServiceResult {
    let mut game = duels_from(configured("max_timers: 1"));
    act(&mut game, |cx| cx.after(seconds(99), |_| {}));
    let room = open(&mut game, Duel(0));
    reserve(&mut game, room, &["absent"], seconds(1))?;
    game.advance(seconds(2));
    assert_eq!(heard(&mut game), "-absent:ReservationExpired closed");
    game.finish()
}

#[test]
fn what_a_player_can_cause_becomes_a_refusal_and_the_rest_stays_a_fault() {
    let full = RoomError::Full { kind: "Duel", free: 0, wanted: 1 }.deny::<()>().unwrap_err();
    assert_eq!(full.into_denied().unwrap().reason(), "the room is full");
    assert!(RoomError::LimitTooLow { limit: 1, taken: 2 }.deny::<()>().unwrap_err().into_denied().is_err());
}

#[test]
fn the_id_of_another_kind_of_room_gives_no_seat() -> ServiceResult {
    let mut game = duels();
    let party = open(&mut game, Party);
    let red = game.start_session("red")?;
    let wrong_kind = RoomError::WrongKind { room: party, kind: "Party", wanted: "Duel" };
    assert_eq!(with_io(&mut game, |io| io.seat::<Duel>(party, red)), Err(wrong_kind.clone()));
    assert_eq!(with_io(&mut game, |io| io.reserve::<Duel>(party, ["red"], seconds(5))), Err(wrong_kind));
    assert_eq!(game.scopes().free_seats(party)?, 4);
    game.finish()
}

#[test]
fn a_rooms_handler_for_something_that_every_room_would_hear_of_one_player_is_a_fault() -> ServiceResult {
    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("Duel.Kill")]
    struct Kill(SessionId);

    #[derive(Hook)]
    #[hook("Duel.MayCast")]
    struct MayCast(#[expect(dead_code, reason = "it lacks `#[scope]`")] ScopeId);

    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("Duel.Hit")]
    struct Hit(#[scope] ScopeId, SessionId);

    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("World.Dusk")]
    struct Dusk;

    let mut game = duels();
    let room = open(&mut game, Duel(0));
    let zone = game.probe(|cx| cx.create_scope())?;
    game.probe(|cx| {
        cx.during(room).on(|_, _, _: &Hit| {});
        cx.during(room).on(|_, _, _: &Dusk| {});
        cx.during(zone).on(|_, _, _: &Kill| {});
    });
    assert_eq!(game.fault_count(), 0);

    game.probe(|cx| {
        cx.during(room).on(|_, _, _: &Kill| {});
        cx.during(room).on_ask(|_, _, _: &mut MayCast| Ok(()));
        cx.during(room).on_reached(|_, _, _: &SessionStart| {});
    });
    for topic in ["Duel.Kill", "Duel.MayCast", "Kernel.SessionStart"] {
        assert!(game.expect_fault(topic)?.to_string().contains("also runs for every other room's"));
    }
    game.finish()
}
