//! Players who meet across servers, with each mishap at a chosen step.

use playkernel::ext::DatabaseId;
use playkernel_matchmaking::link;

use crate::network::{Link, Network};
use crate::support::*;

/// Queues `a1`, `a2` and `a3` on server 1, `b1` and `b2` on server 2, and `c` on server 0. Server 1 will be the host.
fn queue_six() -> (Network, String) {
    let mut network = Network::new(3, 0);
    network.at(1).party(&["a1", "a2", "a3"]);
    let code = network.at(2).party(&["b1", "b2"]);
    for (server, leader) in [(1, "a1"), (2, "b1"), (0, "c")] {
        network.at(server).queue(leader, "teams", 0).unwrap();
    }
    (network, code)
}

/// Plays until server 2 has granted its party's ticket, and that grant is on its way.
fn until_granted(network: &mut Network) {
    let is_busy = |io: &mut Io, session| io.remove_from_party(session, &"b2".into()) == Err(MatchError::Busy);
    // The step before the host makes the room is found on a twin, since looking would disturb the party.
    let (mut twin, _) = queue_six();
    twin.step();
    while twin.matches().is_empty() {
        twin.step();
        network.step();
    }
    assert!(network.at(2).act("b1", is_busy));
    assert!(network.matches().is_empty());
}

#[test]
fn players_go_to_the_server_that_has_most_of_them_and_a_party_stays_one() {
    let (mut network, code) = queue_six();
    network.advance(6 * SECOND);
    assert_eq!(network.at(1).matches(), ["a1 a2 a3 b1 b2 c"]);
    assert!(network.at(1).is_in_battle("b2") && network.at(1).is_in_battle("c"));
    assert_eq!(network.at(2).party_of("b1"), None);

    let room = network.at(1).scopes().room_of::<Battle>("c").unwrap();
    network.at(1).end_scope(room);
    network.at(0).join_party("b3", &code).unwrap();
    network.advance(SECOND);
    assert_eq!(network.at(1).party_of("b2"), Some((code, "b1* b2 b3".into())));
    assert_eq!(network.at(1).queue("b1", "teams", 0), Ok(()));
}

#[test]
fn a_wrong_code_and_a_full_party_are_told_apart_across_servers() {
    let mut network = Network::new(2, 0);
    let code = network.at(0).party(&["1", "2", "3", "4", "5", "6", "7", "8"]);
    network.at(1).join_party("late", &code).unwrap();
    network.at(1).join_party("lost", "3333 3333 3333").unwrap();
    assert_eq!(network.at(1).queue("lost", "duel", 0), Err(MatchError::Busy));
    network.advance(2 * SECOND);
    assert_eq!(network.at(1).heard().failures, [JoinFailure::PartyFull, JoinFailure::NoSuchParty]);
}

#[test]
fn a_code_that_is_typed_while_its_party_is_being_matched_finds_it_on_the_host() {
    let (mut network, code) = queue_six();
    until_granted(&mut network);
    network.at(2).join_party("b3", &code).unwrap();
    network.advance(2 * SECOND);
    assert_eq!(network.at(1).party_of("b3").unwrap().1, "b1* b2 b3");
}

#[test]
fn a_cancel_that_comes_after_the_grant_loses_to_the_match() {
    let (mut network, _) = queue_six();
    until_granted(&mut network);
    network.at(2).act("b2", |io, session| io.leave_queue(session)).unwrap();
    network.advance(SECOND);
    assert_eq!(network.at(2).ends(), [TicketEnd::Matched]);
    assert!(network.at(1).is_in_battle("b2"));
}

#[test]
fn a_cancel_at_any_step_ends_in_a_whole_match_or_in_none_with_that_party() {
    let mut outcomes = Vec::new();
    for steps in 55..100 {
        let (mut network, _) = queue_six();
        network.advance(steps * TICK);
        if network.at(2).sessions().of_player("b2").is_some() {
            network.at(2).act("b2", |io, session| io.leave_queue(session)).unwrap();
        }
        network.advance(4 * SECOND);
        let ends = network.at(2).ends();
        let expected = if ends == [TicketEnd::Cancelled] { "a1 a2 a3 c" } else { "a1 a2 a3 b1 b2 c" };
        assert_eq!(network.matches(), [expected]);
        outcomes.extend(ends);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [TicketEnd::Cancelled, TicketEnd::Matched]);
}

#[test]
fn a_reload_between_the_grant_and_the_verdict_keeps_the_seat() {
    let (mut network, _) = queue_six();
    until_granted(&mut network);
    network.at(2).start_session("b2").unwrap();
    network.advance(SECOND);
    assert!(network.at(1).is_in_battle("b2"));
}

#[test]
fn a_lost_verdict_is_asked_for_again() {
    let (mut network, _) = queue_six();
    until_granted(&mut network);
    network.servers[2].is_cut_off = true;
    network.advance(5 * SECOND);
    assert!(network.at(2).ends().is_empty());
    network.servers[2].is_cut_off = false;
    network.advance(2 * SECOND);
    assert!(network.at(1).is_in_battle("b2"));
    assert_eq!(network.matches().len(), 1);
}

#[test]
fn a_host_that_stalls_with_its_grants_unread_makes_no_match_of_tickets_that_have_ended() {
    let (mut network, _) = queue_six();
    until_granted(&mut network);
    network.servers[1].is_stalled = true;
    network.advance(12 * SECOND);
    assert_eq!(network.at(2).ends(), [TicketEnd::Lost]);
    network.servers[1].is_stalled = false;
    network.advance(10 * SECOND);
    assert!(network.matches().is_empty());
    assert_eq!(network.at(1).queue("a1", "teams", 0), Err(MatchError::AlreadyQueued));
}

#[test]
fn a_host_that_drains_before_its_verdict_gives_the_match_to_another() {
    let (mut network, _) = queue_six();
    until_granted(&mut network);
    network.at(1).probe(|cx| cx.drain()).unwrap();
    network.advance(3 * SECOND);
    assert_eq!(network.at(2).matches(), ["a1 a2 a3 b1 b2 c"]);
    assert_eq!(network.at(2).party_of("a3").unwrap().1, "a1* a2 a3");
}

#[test]
fn a_host_that_drains_after_its_verdict_still_lets_the_players_in() {
    let (mut network, _) = queue_six();
    network.until(|network| !network.matches().is_empty());
    network.at(1).probe(|cx| cx.drain()).unwrap();
    network.advance(SECOND);
    assert!(network.at(1).is_in_battle("b2") && network.at(1).is_in_battle("c"));
}

#[test]
fn a_seat_waits_30_seconds_for_a_player_who_is_on_their_way() {
    let (mut network, _) = queue_six();
    network.clients_follow = false;
    network.until(|network| !network.matches().is_empty());
    network.advance(30 * SECOND - 2 * TICK);
    network.at(1).start_session("b1").unwrap();
    network.advance(4 * TICK);
    assert!(network.at(1).is_in_battle("b1"));
    assert_eq!(network.at(1).scopes().room_of::<Battle>("c"), None);
}

#[test]
fn a_party_whose_host_dies_before_it_arrives_is_still_a_party_at_home() {
    let (mut network, code) = queue_six();
    network.clients_follow = false;
    network.until(|network| network.at(2).heard().moves.len() == 2);
    network.restart(1);
    network.advance(15 * SECOND);
    for player in ["b2", "b1"] {
        network.at(2).start_session(player).unwrap();
    }
    network.at(2).join_party("b3", &code).unwrap();
    network.advance(SECOND);
    assert_eq!(network.at(2).party_of("b1"), Some((code, "b1* b2 b3".into())));
    assert_eq!(network.at(2).queue("b1", "teams", 0), Ok(()));
}

#[test]
fn a_reload_at_the_old_address_leads_back_to_the_match_before_the_arrival_and_after_it() {
    let (mut network, _) = queue_six();
    network.clients_follow = false;
    network.until(|network| network.at(2).heard().moves.len() == 2);
    network.clients_follow = true;
    for _ in 0..2 {
        let before = network.at(1).sessions().of_player("b1");
        network.at(2).start_session("b1").unwrap();
        network.advance(SECOND);
        assert_ne!(network.at(1).sessions().of_player("b1"), before);
        assert!(network.at(1).is_in_battle("b1"));
        assert_eq!(network.at(2).sessions().of_player("b1"), None);
    }
}

#[test]
fn a_player_who_queues_on_a_second_server_is_called_back_to_their_first_ticket() {
    let mut network = Network::new(2, 0);
    network.at(0).queue("blue", "duel", 0).unwrap();
    network.at(1).queue("red", "duel", 5000).unwrap();
    network.advance(SECOND);
    network.at(0).queue("red", "duel", 0).unwrap();
    network.advance(3 * SECOND);
    assert!(network.matches().is_empty());
    assert_eq!(network.at(0).ends(), [TicketEnd::Gone]);
    assert_eq!(network.at(1).queue("red", "duel", 0), Err(MatchError::AlreadyQueued));
}

#[test]
fn a_player_who_queued_on_both_sides_of_an_outage_is_not_matched_with_themselves() {
    let mut network = Network::new(2, 0);
    network.servers[1].is_cut_off = true;
    network.at(0).queue("red", "duel", 0).unwrap();
    network.at(1).queue("red", "duel", 0).unwrap();
    network.advance(5 * SECOND);
    network.servers[1].is_cut_off = false;
    network.advance(5 * SECOND);
    for player in ["blue", "green"] {
        network.at(0).queue(player, "duel", 0).unwrap();
        network.advance(3 * SECOND);
    }
    assert_eq!(network.matches(), ["blue red"]);
}

#[test]
fn a_cluster_with_no_address_does_not_boot() {
    let mut game = TestKernel::of(Matchmaking::default()).unwrap();
    let error = game.probe(|cx| link::open(&mut cx.io(), "a")).unwrap_err();
    assert!(error.to_string().contains("set `address`"));
}

#[test]
fn two_servers_with_one_address_are_a_fault() -> ServiceResult {
    let mut first = TestKernel::boot(builder("balancer").service(Link("first".into())))?;
    let mut second = TestKernel::boot(builder("balancer").service(Link("second".into())))?;
    first.advance(TICK);
    for outgoing in first.probe(|cx| link::take_outgoing(&mut cx.io()))? {
        second.probe(|cx| link::receive(&mut cx.io(), outgoing.packet))?;
    }
    second.advance(TICK);
    second.expect_fault("give each its own `address`")?;
    second.finish()
}

/// Plays the part of a driver.
struct Saves(DatabaseId);

impl Service for Saves {
    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let database = cx.0;
        cx.scopes().server_data().insert(database);
        Ok(())
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

#[test]
fn two_servers_with_different_databases_are_a_fault() -> ServiceResult {
    let boot =
        |name: &str, id| TestKernel::boot(builder(name).service(Link(name.into())).service(Saves(DatabaseId(id))));
    for (database, faults) in [(1, 0), (2, 1)] {
        let mut first = boot("first", 1)?;
        let mut second = boot("second", database)?;
        first.advance(TICK);
        for outgoing in first.probe(|cx| link::take_outgoing(&mut cx.io()))? {
            second.probe(|cx| link::receive(&mut cx.io(), outgoing.packet))?;
        }
        second.advance(TICK);
        let found = second.take_faults();
        assert_eq!(found.iter().filter(|fault| fault.message.contains("another database")).count(), faults);
    }
    Ok(())
}

#[test]
fn a_guess_counts_even_if_its_player_quits_before_the_answer() {
    let mut network = Network::new(2, 0);
    for _ in 0..5 {
        network.at(0).join_party("guesser", "3333 3333 3333").unwrap();
        network.at(0).act("guesser", |io, session| io.end_session(session));
    }
    assert_eq!(network.at(0).join_party("guesser", "3333 3333 3333"), Err(MatchError::TooManyGuesses));
}
