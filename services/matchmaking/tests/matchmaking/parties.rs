//! Parties on one server.

use crate::support::*;

const WRONG_CODE: &str = "3333-3333-3333";

fn members(game: &mut TestKernel, player: &str) -> String {
    game.party_of(player).map(|(_, members)| members).unwrap_or_default()
}

#[test]
fn a_code_is_read_in_any_case_and_with_any_spacing() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["host"]);
    game.join_party("a", &code.to_lowercase())?;
    game.join_party("b", &code.replace('-', ""))?;
    game.join_party("c", &format!("\t“{}”.\r\n", code.replace('-', " – ")))?;
    assert_eq!(members(&mut game, "host"), "host* a b c");

    for text in ["", &code[1..], &format!("{code}3"), &code.repeat(100), "ÅÅÅÅ-ÅÅÅÅ-ÅÅÅÅ"] {
        assert_eq!(game.join_party("d", text), Err(MatchError::MalformedCode));
    }
    game.finish()
}

#[test]
fn codes_do_not_follow_the_seed_and_leave_the_dice_alone() {
    let mut first = lone_server();
    let mut second = lone_server();
    let dice = first.probe(|cx| cx.dice().clone());
    assert_eq!(first.seed(), second.seed());
    assert_ne!(first.party(&["host"]), second.party(&["host"]));
    assert_eq!(first.probe(|cx| cx.dice().clone()), dice);
}

#[test]
fn five_wrong_codes_stop_a_player_for_a_minute_even_if_they_log_in_again() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["host"]);
    for _ in 0..5 {
        game.join_party("guesser", WRONG_CODE)?;
    }
    assert_eq!(game.heard().failures, [JoinFailure::NoSuchParty; 5]);
    game.act("guesser", |io, session| io.end_session(session));
    game.advance(59 * SECOND);
    assert_eq!(game.join_party("guesser", &code), Err(MatchError::TooManyGuesses));
    game.join_party("friend", &code)?;

    game.advance(2 * SECOND);
    game.join_party("guesser", &code)?;
    assert_eq!(members(&mut game, "host"), "host* friend guesser");
    game.finish()
}

#[test]
fn a_party_refuses_a_ninth_a_second_party_a_follower_who_queues_and_a_mode_that_is_too_small() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["1", "2", "3", "4", "5", "6", "7", "8", "9"]);
    assert_eq!(game.heard().failures, [JoinFailure::PartyFull]);
    assert_eq!(game.join_party("2", &code), Err(MatchError::InParty));
    assert_eq!(game.act("2", |io, session| io.create_party(session)), Err(MatchError::InParty));
    assert_eq!(game.queue("2", "teams", 0), Err(MatchError::NotLeader));
    assert_eq!(game.queue("1", "duel", 0), Err(MatchError::PartyTooLarge));
    game.finish()
}

#[test]
fn a_leader_who_reloads_still_leads_and_is_told_of_the_party_again() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["host", "friend"]);
    game.act("host", |io, session| io.end_session_with(session, EndReason::Replaced));
    assert!(game.heard().statuses.last().unwrap().party.as_ref().unwrap().members[0].is_away);

    let reloaded = game.start_session("host")?;
    let status = game.heard().statuses.iter().rfind(|status| status.session == reloaded).unwrap();
    let party = status.party.as_ref().unwrap();
    assert_eq!(party.code.to_string(), code);
    assert!(party.members[0].is_leader && !party.members[1].is_leader);
    assert!(party.members.iter().all(|member| !member.is_away));
    game.finish()
}

#[test]
fn the_lead_passes_to_a_member_who_is_here_and_the_code_ends_with_the_party() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["host", "away", "here"]);
    game.act("away", |io, session| io.end_session_with(session, EndReason::Lost("no network".into())));
    game.act("host", |io, session| io.leave_party(session))?;
    assert_eq!(members(&mut game, "here"), "away here*");
    let host = game.sessions().of_player("host").unwrap();
    assert_eq!(game.heard().statuses.iter().rfind(|status| status.session == host).unwrap().party, None);

    game.advance(61 * SECOND);
    assert_eq!(members(&mut game, "here"), "here*");
    game.act("here", |io, session| io.end_session(session));
    game.join_party("host", &code)?;
    assert_eq!(game.heard().failures, [JoinFailure::NoSuchParty]);
    game.finish()
}

#[test]
fn a_member_whom_the_leader_removes_cannot_come_back_with_the_old_code() -> ServiceResult {
    let mut game = lone_server();
    let old_code = game.party(&["host", "friend", "pest"]);
    game.party(&["stranger"]);
    let remove = |member: &'static str| move |io: &mut Io, session| io.remove_from_party(session, &member.into());
    assert_eq!(game.act("pest", remove("friend")), Err(MatchError::NotLeader));
    assert_eq!(game.act("host", remove("stranger")), Err(MatchError::NotInParty));
    game.act("host", remove("pest"))?;

    game.join_party("pest", &old_code)?;
    assert_eq!(game.heard().failures, [JoinFailure::NoSuchParty]);
    let (new_code, _) = game.party_of("host").unwrap();
    game.join_party("newcomer", &new_code)?;
    assert_eq!(members(&mut game, "host"), "host* friend newcomer");
    game.finish()
}

#[test]
fn a_ticket_ends_when_its_party_changes_and_any_member_may_cancel_it() -> ServiceResult {
    let mut game = lone_server();
    let code = game.party(&["host", "friend"]);
    game.queue("host", "teams", 0)?;
    game.queue("late", "teams", 0)?;
    game.join_party("late", &code)?;
    assert_eq!(game.ends(), [TicketEnd::PartyChanged; 2]);

    game.queue("host", "teams", 0)?;
    game.act("friend", |io, session| io.leave_party(session))?;
    game.queue("host", "teams", 0)?;
    game.act("late", |io, session| io.leave_queue(session))?;
    assert_eq!(game.ends()[2..], [TicketEnd::PartyChanged, TicketEnd::Cancelled]);
    game.finish()
}

#[test]
fn a_party_is_still_one_after_its_match_and_queues_again() -> ServiceResult {
    let mut game = lone_server();
    game.party(&["host", "friend"]);
    for _ in 0..2 {
        game.queue("host", "duel", 0)?;
        game.advance(TICK);
        let room = game.scopes().room_of::<Battle>("friend").unwrap();
        game.end_scope(room);
    }
    assert_eq!(game.matches(), ["friend host"; 2]);
    game.finish()
}

/// Makes a party by itself, since a replay repeats only what came through the kernel's inputs.
struct Script;

impl Service for Script {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.after(TICK, |cx| {
            let host = cx.start_session("host")?;
            let friend = cx.start_session("friend")?;
            cx.after(TICK, move |cx| {
                let code = cx.io().create_party(host)?;
                cx.io().join_party(friend, &code.to_string())?;
                Ok(cx.io().queue(host, "duel", 0)?)
            });
            ServiceResult::Ok(())
        });
        Ok(())
    }
}

#[test]
fn a_replay_has_the_same_codes_and_matches() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("recording");
    let mut live = builder("alone").service(Script).record(&path).boot()?;
    for tick in 1..5 {
        live.tick(tick * TICK);
    }
    assert_eq!(live.matches(), ["friend host"]);
    drop(live);
    Ok(builder("alone").service(Script).replay(&path)?.finish()?.check()?)
}

#[test]
fn a_replay_needs_none_of_the_live_servers_settings() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("recording");
    let linked = || builder("live").service(crate::network::Link("live".into())).service(Script);
    let mut live = linked().record(&path).boot()?;
    for tick in 1..5 {
        live.tick(tick * TICK);
    }
    assert_eq!(live.matches(), ["friend host"]);
    drop(live);

    // Each of these would stop the boot, or refuse the party or its ticket.
    let arrival_time = Duration::ZERO;
    let other =
        MatchmakingSettings { address: String::new(), arrival_time, party_size: 1, max_parties: 0, max_tickets: 0 };
    Ok(linked().section(other).replay(&path)?.finish()?.check()?)
}
