//! Seeded play, after each turn of which the seats must agree with the limits, the members, the facts and the clock.

use std::collections::{BTreeMap, BTreeSet};

use playkernel::Dice;
use playkernel::ext::Infrastructure;
use playkernel::rooms::*;

use crate::rooms::{Duel, Party, reserve_in, seat_in, seconds, wait};
use crate::support::*;

const PLAYERS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
/// No hold and no reservation here is longer.
const LONGEST_WAIT: Duration = seconds(60);

/// What a game would know from the facts alone.
#[derive(Default)]
struct Mirror {
    /// The limit of each open room.
    limits: BTreeMap<ScopeId, usize>,
    /// The number of each seat that has been joined, and whether its player is away.
    seats: BTreeMap<(ScopeId, PlayerId), (usize, bool)>,
    /// The session that each seat's player last entered with.
    shown: BTreeMap<(ScopeId, PlayerId), SessionId>,
    /// When each player's last session ended, or their last reservation was made.
    last_seen: BTreeMap<PlayerId, Duration>,
    history: Vec<String>,
}

impl Mirror {
    fn follow<R: Room>(cx: &mut Cx<Self>) {
        cx.on(|mirror, _, opened: &Opened<R>| _ = mirror.limits.entry(opened.room).or_insert(R::SEATS));
        cx.on(|mirror, _, joined: &Joined<R>| {
            mirror.history.push(format!("+{}@{}", joined.player, joined.seat));
            assert_eq!(mirror.seats.insert((joined.room, joined.player.clone()), (joined.seat, false)), None);
        });
        cx.on(|mirror, _, entered: &Entered<R>| {
            let earlier = mirror.shown.insert((entered.room, entered.player.clone()), entered.session);
            assert_ne!(earlier, Some(entered.session));
        });
        cx.on(|mirror, _, away: &Away<R>| {
            let earlier = mirror.seats.insert((away.room, away.player.clone()), (away.seat, true));
            assert_eq!(earlier, Some((away.seat, false)));
        });
        cx.on(|mirror, _, back: &Back<R>| {
            let key = (back.room, back.player.clone());
            assert_eq!(back.is_new_session, mirror.shown[&key] != back.session);
            assert_eq!(mirror.seats.insert(key, (back.seat, false)), Some((back.seat, true)));
        });
        cx.on(|mirror, io, left: &Left<R>| {
            mirror.history.push(format!("-{}:{:?}", left.player, left.reason));
            let key = (left.room, left.player.clone());
            mirror.shown.remove(&key);
            assert_eq!(mirror.seats.remove(&key).is_some(), left.had_joined);
            if matches!(left.reason, LeaveReason::HoldExpired | LeaveReason::ReservationExpired) {
                assert_eq!(io.sessions.of_player(&left.player), None, "it was taken from a live session");
            }
        });
        cx.on(|mirror, _, closed: &Closed<R>| {
            assert!(mirror.seats.keys().all(|(room, _)| *room != closed.room));
            assert!(mirror.limits.remove(&closed.room).is_some());
        });
    }
}

impl Service for Mirror {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.sessions().require::<Ready>();
        cx.on(|mirror, io, end: &SessionEnd| _ = mirror.last_seen.insert(end.player.clone(), io.now()));
        Self::follow::<Duel>(cx);
        Self::follow::<Party>(cx);
        Ok(())
    }
}

fn act_at_random(cx: &mut Cx<Mirror>, random: &mut Dice) {
    let player = PLAYERS[random.range(0..PLAYERS.len())];
    let session = cx.sessions().of_player(player);
    let mut rooms: Vec<_> = cx.scopes().rooms::<Duel>().collect();
    rooms.extend(cx.scopes().rooms::<Party>());
    let room = random.pick(&rooms).copied();
    match (random.range(0..20), session, room) {
        (0, _, _) => _ = cx.io().create_room(Duel(0)).unwrap(),
        (1, _, _) => _ = cx.io().create_room(Party).unwrap(),
        (2..=4, _, _) => _ = cx.start_session(player).unwrap(),
        (5..=8, Some(session), _) => _ = cx.reach(Ready(session)),
        (9, Some(session), _) => _ = cx.set_away(session, random.chance(0.5)),
        (10, Some(session), _) => _ = cx.end_session_with(session, EndReason::Lost(String::new())),
        (11, Some(session), _) => _ = cx.end_session(session),
        (12..=14, Some(session), Some(room)) => _ = seat_in(&mut cx.io(), room, session),
        (15 | 16, _, Some(room)) => {
            let party = [player, PLAYERS[random.range(0..PLAYERS.len())]];
            let free = cx.scopes().free_seats(room);
            if reserve_in(&mut cx.io(), room, &party, seconds(random.range(0..60))).is_ok() {
                let now = cx.now();
                cx.last_seen.extend(party.map(|player| (player.into(), now)));
            } else {
                assert_eq!(cx.scopes().free_seats(room), free);
            }
        }
        (17, _, Some(room)) => _ = cx.io().unseat(room, player, LeaveReason::Removed),
        (18, _, Some(room)) => _ = cx.end_scope(room),
        (19, _, Some(room)) => {
            let limit = random.range(0..5);
            if cx.scopes().set_seat_limit(room, limit).is_ok() {
                cx.limits.insert(room, limit);
            }
        }
        _ => {}
    }
}

/// Gives how many of the seats have been joined.
fn check<R: Room>(cx: &mut Cx<Mirror>) -> usize {
    let (mirror, io) = cx.split();
    let mut players = BTreeSet::new();
    let mut joined = 0;
    for room in io.scopes.rooms::<R>() {
        let seats: Vec<_> = io.scopes.seats(room).unwrap().collect();
        assert!(seats.len() <= mirror.limits[&room]);
        let sessions: BTreeSet<_> = seats.iter().filter_map(|seat| seat.session).collect();
        assert_eq!(io.scopes.members(room), Ok(&sessions));
        for seat in seats {
            assert!(players.insert(&seat.player), "two seats of one kind");
            assert_eq!(io.scopes.room_of::<R>(&seat.player), Some(room));
            let live = io.sessions.of_player(&seat.player);
            assert_eq!(seat.session, live.filter(|&session| io.sessions.is_ready(session)));
            if live.is_none() {
                assert!(io.now() <= mirror.last_seen[&seat.player] + LONGEST_WAIT, "it is held too long");
            }
            let key = (room, seat.player.clone());
            let is_present = seat.session.is_some_and(|session| !io.sessions.is_away(session));
            assert_eq!(seat.state == SeatState::Present, is_present);
            if seat.state == SeatState::Reserved {
                assert_eq!(mirror.seats.get(&key), None);
            } else {
                assert_eq!(mirror.seats[&key], (seat.number, !is_present));
                joined += 1;
            }
            if let Some(session) = seat.session {
                assert_eq!(mirror.shown[&key], session);
                assert_eq!(io.scopes.room_of::<R>(session), Some(room));
            }
        }
    }
    for player in PLAYERS {
        assert_eq!(io.scopes.room_of::<R>(player).is_some(), players.contains(&PlayerId::from(player)));
    }
    joined
}

fn play(seed: u64) -> Vec<String> {
    let mut random = Dice::new(seed);
    let mut game = TestKernel::of(Mirror::default()).unwrap();
    for _ in 0..300 {
        // Several in one turn, so that some come while a session or a room is waiting for its end.
        game.with(|cx| {
            for _ in 0..random.range(1..5) {
                act_at_random(cx, &mut random);
            }
        });
        if random.range(0..4) == 0 {
            wait(&mut game, seconds(random.range(1..25)));
        }
        game.with(|cx| {
            let joined = check::<Duel>(cx) + check::<Party>(cx);
            assert_eq!(joined, cx.seats.len(), "seed {seed}");
        });
    }
    let sessions: Vec<_> = game.sessions().ids().collect();
    for session in sessions {
        game.end_session_with(session, EndReason::Lost(String::new()));
    }
    wait(&mut game, seconds(301));
    assert!(game.scopes().is_empty(), "seed {seed} leaks a room");
    assert_eq!(game.take_faults(), [], "seed {seed}");
    let mirror = game.service::<Mirror>().unwrap();
    assert!(mirror.limits.is_empty() && mirror.seats.is_empty(), "seed {seed}");
    mirror.history.clone()
}

#[test]
fn seats_keep_their_rules_through_random_play() {
    let history = (0..100).flat_map(play).collect::<Vec<_>>().concat();
    for reason in ["Quit", "Removed", "HoldExpired", "ReservationExpired", "RoomEnded"] {
        assert!(history.contains(reason), "no seat was ever freed as {reason}");
    }
}

#[test]
fn the_same_play_gives_the_same_facts_in_the_same_order() {
    assert_eq!(play(1), play(1));
}
