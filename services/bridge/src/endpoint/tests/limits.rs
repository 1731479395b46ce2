use super::*;

#[test]
fn a_client_that_keeps_up_may_send_two_seconds_worth_at_once_however_long_it_has_been_idle() {
    let mut rig = Rig::new();
    let mut guest = rig.join();
    for _ in 0..30 {
        rig.wait(1.0);
        rig.answer(guest.id);
    }
    rig.wait(0.8);
    rig.steer(&mut guest, 121);
    assert_eq!(rig.passed, 120);
    assert_eq!(rig.told, ["rate_limited"]);
}

#[test]
fn what_piled_up_in_a_stall_is_all_taken_whichever_side_stalled_and_no_more() {
    for has_server_paused in [false, true] {
        let mut rig = Rig::new();
        let mut guest = rig.join();
        if has_server_paused {
            rig.now += Duration::from_secs(9);
        } else {
            rig.wait(9.0);
        }
        // It comes in parts, as it does on a slow link.
        for _ in 0..9 {
            rig.steer(&mut guest, 60);
            rig.wait(0.01);
        }
        assert_eq!(rig.passed, 540);
        assert!(!rig.told.contains(&"rate_limited".into()));
        rig.steer(&mut guest, 70);
        assert_eq!(rig.passed, 605, "ten seconds' worth, and what has come due since");
    }
}

#[test]
fn a_client_that_answers_no_ping_gains_no_more_than_five_minutes_worth() {
    let mut rig = Rig::new();
    let mut guest = rig.join();
    for _ in 0..400 {
        rig.wait(1.0);
        rig.send(guest.id, &json!(["alive"]));
    }
    rig.steer(&mut guest, 18_200);
    assert_eq!(rig.passed, 60 * (2 + 300));
}

#[test]
fn the_allowance_follows_the_player_to_a_new_session() {
    for is_replaced in [false, true] {
        let mut rig = Rig::new();
        let mut first = rig.join();
        rig.steer(&mut first, 120);
        rig.wait(0.5);
        if !is_replaced {
            rig.endpoint.handle_disconnect(first.id, Disconnect::Left, rig.now);
        }
        let (id, mut yes) = rig.ask_to_join(&json!({ "guest": SECRET }));
        yes.ended.push((first.session, Refusal::new("replaced", "")));
        let mut second = rig.welcome(id, yes);
        rig.steer(&mut second, 50);
        assert_eq!(rig.passed, 150);
    }
}

#[test]
fn intents_that_a_client_brings_with_it_are_no_flood_up_to_1024() {
    for (sent, is_closed) in [(1024 + 100, false), (1024 + 101, true)] {
        let mut rig = Rig::new();
        let (id, yes) = rig.ask_to_join(&json!({ "guest": SECRET, "queued": sent }));
        let mut guest = rig.welcome(id, yes);
        rig.steer(&mut guest, sent);
        assert_eq!(rig.passed, 120);
        assert_eq!(rig.answer(guest.id).iter().any(|message| message[1] == "flood"), is_closed);
    }
}

#[test]
fn acknowledgements_that_nobody_asked_for_count_as_frames() {
    let mut rig = Rig::new();
    let guest = rig.join();
    for _ in 0..400 {
        rig.send(guest.id, &json!(["ack", 0]));
    }
    assert!(rig.read(guest.id).is_empty());
    rig.send(guest.id, &json!(["ack", 0]));
    assert_eq!(rig.read(guest.id)[0][1], "flood");
}

#[test]
fn a_client_of_a_game_that_sends_100_kb_a_second_can_resume_for_its_whole_grace() {
    let mut rig = Rig::new();
    let mut guest = rig.join();
    for _ in 0..40 {
        rig.broadcast(&"x".repeat(100_000));
        rig.wait(1.0);
    }
    assert_eq!(rig.resume(&mut guest, 0).iter().filter(|message| message[0] == "fact").count(), 40);
}

#[test]
fn acknowledging_what_was_never_written_does_not_hide_a_slow_client() {
    let mut rig = Rig::new();
    let guest = rig.join();
    for count in 1..=3 {
        rig.broadcast(&"x".repeat(1_500_000));
        rig.send(guest.id, &json!(["ack", count]));
    }
    assert_eq!(rig.answer(guest.id).last().unwrap()[1], "too_slow");
    assert_eq!(rig.told, ["lost"], "a slow link is no kick");
}

#[test]
fn retained_facts_may_take_sixteen_times_the_backlog() {
    let mut rig = Rig::new();
    let guest = rig.join();
    let frame = Frame { count: 1, bytes: vec![b' '; 1 << 20].into(), is_retained: true };
    for mebibytes in [64, 1] {
        assert!(rig.told.is_empty());
        let frames = vec![(guest.session, Some(frame.clone())); mebibytes];
        rig.endpoint.handle_output(Output { frames, ..Output::default() }, rig.now);
        rig.take_arrivals();
    }
    assert_eq!(rig.told, ["lost"]);
}

#[test]
fn lost_frames_close_every_session_and_leave_no_gap() {
    let mut rig = Rig::new();
    let guest = rig.join();
    let mut output = broadcast("lost");
    output.drop_frames();
    rig.endpoint.handle_output(output, rig.now);
    rig.broadcast("after the gap");
    let messages = rig.read(guest.id);
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0][1], "too_slow");
}
