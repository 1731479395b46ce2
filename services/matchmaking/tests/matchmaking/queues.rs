//! Queues on one server.

use playkernel::rooms::LeaveReason;

use crate::support::*;

#[test]
fn parties_of_3_2_and_2_and_two_lone_players_fill_eight_seats_and_one_stays_queued() -> ServiceResult {
    let mut game = lone_server();
    game.party(&["a1", "a2", "a3"]);
    game.party(&["b1", "b2"]);
    game.party(&["c1", "c2"]);
    for leader in ["a1", "b1", "c1", "d", "e"] {
        game.queue(leader, "teams", 1500)?;
    }
    game.advance(30 * SECOND);
    assert_eq!(game.matches(), ["a1 a2 a3 b1 b2 c1 c2 d"]);
    assert!(game.is_in_battle("a3"));
    assert_eq!(game.ends(), [TicketEnd::Matched; 4]);
    assert_eq!(game.queue("e", "teams", 1500), Err(MatchError::AlreadyQueued));
    game.finish()
}

#[test]
fn nobody_is_matched_with_a_player_who_has_lost_the_network_until_they_are_back() -> ServiceResult {
    let mut game = lone_server();
    game.party(&["a1", "a2", "a3", "a4"]);
    game.queue("a1", "teams", 0)?;
    game.queue("red", "duel", 0)?;
    game.set_away("a3", true);
    game.set_away("red", true);
    game.queue("blue", "duel", 0)?;
    game.advance(20 * SECOND);
    assert!(game.matches().is_empty());

    game.set_away("red", false);
    game.set_away("a3", false);
    game.advance(SECOND);
    assert_eq!(game.matches(), ["blue red", "a1 a2 a3 a4"]);
    game.finish()
}

#[test]
fn the_range_widens_with_the_wait_and_stops_at_its_end() -> ServiceResult {
    let mut game = lone_server();
    game.queue("red", "duel", 1000)?;
    game.queue("blue", "duel", 1650)?;
    game.queue("top", "duel", i32::MAX)?;
    game.queue("near the top", "duel", i32::MAX - 1101)?;
    game.queue("bottom", "duel", i32::MIN)?;
    game.advance(5 * SECOND);
    assert!(game.matches().is_empty(), "the range is 600");
    game.advance(2 * SECOND);
    assert_eq!(game.matches(), ["blue red"]);
    game.advance(60 * SECOND);
    assert_eq!(game.matches().len(), 1);
    game.finish()
}

#[test]
fn the_nearest_rating_is_chosen_and_modes_do_not_mix() -> ServiceResult {
    let mut game = lone_server();
    game.queue("red", "duel", 1000)?;
    game.queue("other mode", "teams", 1000)?;
    game.queue("far", "duel", 1090)?;
    game.queue("near", "duel", 950)?;
    game.advance(TICK);
    assert_eq!(game.matches(), ["near red"]);
    game.finish()
}

#[test]
fn a_smaller_match_waits_for_the_patience_and_keeps_to_the_multiple() -> ServiceResult {
    let mut game = lone_server();
    for player in ["a", "b", "c", "d", "e", "f", "g"] {
        game.queue(player, "teams", 0)?;
    }
    game.advance(3 * SECOND - TICK);
    assert!(game.matches().is_empty());
    game.advance(2 * SECOND);
    assert_eq!(game.matches(), ["a b c d e f"]);
    game.finish()
}

#[test]
fn a_nearer_party_is_passed_over_when_only_farther_ones_add_up() -> ServiceResult {
    let mut game = lone_server();
    game.party(&["a1", "a2", "a3", "a4"]);
    game.party(&["b1", "b2", "b3"]);
    game.party(&["c1", "c2"]);
    game.party(&["d1", "d2"]);
    for (leader, rating) in [("a1", 0), ("b1", 1), ("c1", 50), ("d1", -50)] {
        game.queue(leader, "teams", rating)?;
    }
    game.advance(TICK);
    assert_eq!(game.matches(), ["a1 a2 a3 a4 c1 c2 d1 d2"]);
    game.finish()
}

#[test]
fn a_ticket_outlasts_a_reload_with_its_wait_but_not_a_cancel_a_quit_or_a_minute_away() -> ServiceResult {
    let mut game = lone_server();
    for (player, rating) in [("reloads", 0), ("cancels", 5000), ("quits", 10_000), ("vanishes", 15_000)] {
        game.queue(player, "duel", rating)?;
    }
    game.advance(10 * SECOND);
    let reloaded = game.start_session("reloads")?;
    game.advance(TICK);
    let status = game.heard().statuses.last().unwrap();
    assert_eq!(status.session, reloaded);
    assert!(status.ticket.as_ref().unwrap().seconds_waited >= 10.0);

    game.act("cancels", |io, session| io.leave_queue(session))?;
    game.act("quits", |io, session| io.end_session(session));
    game.act("vanishes", |io, session| io.end_session_with(session, EndReason::Lost("no network".into())));
    game.advance(59 * SECOND);
    assert_eq!(game.ends(), [TicketEnd::Cancelled, TicketEnd::Gone]);
    game.advance(2 * SECOND);
    assert_eq!(game.ends()[2], TicketEnd::Gone);

    for (player, rating) in [("a", 1000), ("b", 5000), ("c", 10_000), ("d", 15_000)] {
        game.queue(player, "duel", rating)?;
    }
    game.advance(2 * SECOND);
    assert_eq!(game.matches(), ["a reloads"]);
    game.finish()
}

#[derive(Debug, serde::Serialize, playkernel::Milestone)]
#[milestone("Test.Loaded")]
struct Loaded(SessionId);

#[test]
fn a_player_who_is_still_loading_is_not_matched() -> ServiceResult {
    let mut game = lone_server();
    game.sessions().require::<Loaded>();
    game.queue("red", "duel", 0)?;
    game.queue("blue", "duel", 0)?;
    game.act("red", |io, session| io.reach(Loaded(session)));
    game.advance(5 * SECOND);
    assert!(game.matches().is_empty());
    game.act("blue", |io, session| io.reach(Loaded(session)));
    game.advance(TICK);
    assert_eq!(game.matches(), ["blue red"]);
    game.finish()
}

#[test]
fn a_seated_player_cannot_queue_and_one_whom_the_game_seats_is_not_matched() -> ServiceResult {
    let mut game = lone_server();
    game.queue("red", "duel", 0)?;
    let room = game.probe(|cx| cx.io().create_room(Battle))?;
    game.act("red", |io, session| io.seat::<Battle>(room, session))?;
    game.queue("blue", "duel", 0)?;
    game.advance(SECOND);
    assert_eq!(game.ends(), [TicketEnd::Seated]);
    assert_eq!(game.queue("red", "duel", 0), Err(MatchError::InMatch));

    game.act("red", |io, session| io.unseat(room, session, LeaveReason::Quit)).unwrap();
    game.queue("red", "duel", 0)?;
    game.advance(TICK);
    assert_eq!(game.matches(), ["blue red"]);
    game.finish()
}

fn with_mode(mode: Mode) -> playkernel::KernelBuilder {
    Kernel::builder().service(Matchmaking::default().mode(mode)).service(Heard::default())
}

#[test]
fn a_mode_that_is_open_to_seated_players_takes_them_out_of_their_room() -> ServiceResult {
    let mut game = TestKernel::boot(with_mode(Mode::new("solo", 1..=1, |_, _| Battle).open_to_seated()))?;
    let warm_up = game.probe(|cx| cx.io().create_room(Battle))?;
    game.act("red", |io, session| io.seat::<Battle>(warm_up, session))?;
    game.queue("red", "solo", 0)?;
    game.advance(TICK);
    assert!(game.is_in_battle("red"));
    assert!(!game.scopes().contains(warm_up));
    game.finish()
}

#[test]
fn a_room_that_cannot_be_made_is_one_fault_and_ends_its_tickets() -> ServiceResult {
    let mut game = TestKernel::boot(with_mode(Mode::new("solo", 1..=1, |_, _| -> Battle { panic!("no map") })))?;
    game.queue("red", "solo", 0)?;
    game.advance(5 * SECOND);
    game.expect_fault("could not make its room")?;
    assert_eq!(game.ends(), [TicketEnd::Lost]);
    game.finish()
}

#[test]
fn a_lone_server_that_drains_ends_its_tickets_and_takes_no_more() -> ServiceResult {
    let mut game = lone_server();
    game.queue("red", "duel", 0)?;
    game.queue("blue", "duel", 0)?;
    game.probe(|cx| cx.drain())?;
    game.advance(SECOND);
    assert_eq!(game.ends(), [TicketEnd::Closing; 2]);
    assert_eq!(game.queue("red", "duel", 0), Err(MatchError::Closing));
    game.finish()
}

#[test]
fn a_crowd_is_matched_over_several_ticks_and_the_limit_turns_the_rest_away() -> ServiceResult {
    let limits = MatchmakingSettings { max_tickets: 2000, max_parties: 1, ..MatchmakingSettings::default() };
    let mut game = TestKernel::boot(with_mode(Mode::new("duel", 2..=2, |_, _| Battle)).section(limits))?;
    game.party(&["host"]);
    assert_eq!(game.act("late", |io, session| io.create_party(session)), Err(MatchError::Full));
    for player in 0..2000 {
        game.queue(&player.to_string(), "duel", 0)?;
    }
    assert_eq!(game.queue("late", "duel", 0), Err(MatchError::Full));
    assert_eq!(game.monitor().turned_away("max_tickets"), Some(1));

    game.advance(TICK);
    assert!((1..1000).contains(&game.heard().matches.len()));
    game.advance(SECOND);
    assert_eq!(game.heard().matches.len(), 1000);
    game.finish()
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "these are the mistakes")]
fn a_mode_that_could_never_work_stops_the_boot() {
    let mode = |sizes| Mode::new("teams", sizes, |_, _| Battle);
    let mistakes = [
        (mode(2..=9), "has 8 seats"),
        (mode(0..=2), "within 1..=128"),
        (mode(4..=2), "allows no size"),
        (mode(5..=7).multiple_of(4), "allows no size"),
        (mode(2..=2).multiple_of(0), "allows no size"),
        (mode(2..=2).rating_range(400..=100, SECOND), "narrows"),
    ];
    for (mode, mend) in mistakes {
        let error = TestKernel::boot(with_mode(mode)).err().unwrap().to_string();
        assert!(error.contains(mend), "{error}");
    }
    let twice = TestKernel::of(Matchmaking::default().mode(mode(2..=2)).mode(mode(4..=4)));
    assert!(twice.err().unwrap().to_string().contains("two modes"));
}

#[test]
fn a_missing_service_is_a_fault_and_a_wrong_mode_is_a_refusal() -> ServiceResult {
    let mut bare = TestKernel::of(Heard::default())?;
    assert_eq!(bare.queue("red", "duel", 0), Err(MatchError::NotRunning));

    let mut game = lone_server();
    let session = game.start_session("red")?;
    game.probe(|cx| cx.after(TICK, move |cx| cx.io().queue(session, "dual", 0).or_else(MatchError::deny)));
    game.advance(SECOND);
    game.expect_denied(r#"there is no mode called "dual""#)?;
    game.finish()
}
