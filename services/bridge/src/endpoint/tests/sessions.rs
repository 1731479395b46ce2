use super::*;

#[test]
fn a_hello_has_ten_seconds() {
    let mut rig = Rig::new();
    let id = rig.connect();
    rig.wait(9.999);
    assert!(rig.read(id).is_empty());
    rig.wait(0.001);
    assert_eq!(rig.read(id), [json!(["bye", "timeout", "the hello took too long"])]);
    assert_eq!(rig.endpoint.next_timeout(), None, "nothing of it is left");
}

#[test]
fn a_silent_client_is_away_two_seconds_after_a_ping_is_dropped_after_ten_and_then_has_its_grace() {
    let mut rig = Rig::new();
    let guest = rig.join();
    rig.wait(2.999);
    assert!(rig.told.is_empty());
    rig.wait(0.001);
    assert_eq!(rig.told, ["away"]);
    rig.wait(7.999);
    assert_eq!(rig.read(guest.id), [json!(["ping", 0])]);
    rig.wait(0.001);
    assert_eq!(rig.endpoint.state(guest.id), None);
    rig.wait(29.999);
    assert_eq!(rig.told, ["away"]);
    rig.wait(0.001);
    assert_eq!(rig.told, ["away", "lost"]);
}

#[test]
fn a_player_is_back_as_soon_as_they_are_heard_on_any_socket() {
    let mut rig = Rig::new();
    let mut guest = rig.join();
    rig.wait(6.0);
    rig.answer(guest.id);
    rig.endpoint.handle_disconnect(guest.id, Disconnect::Dropped, rig.now);
    rig.resume(&mut guest, 0);
    assert_eq!(rig.told, ["away", "back", "away", "back"]);
}

#[test]
fn a_client_that_says_it_is_alive_is_kept_while_its_pings_are_behind_a_large_frame() {
    let mut rig = Rig::new();
    let guest = rig.join();
    for _ in 0..100 {
        rig.wait(1.0);
        rig.send(guest.id, &json!(["alive"]));
    }
    assert!(rig.told.is_empty());
}

#[test]
fn a_pause_of_the_server_is_not_held_against_a_client() {
    let mut rig = Rig::new();
    let guest = rig.join();
    rig.now += Duration::from_secs(300);
    rig.wait(0.0);
    rig.answer(guest.id);
    rig.wait(1.0);
    assert!(rig.told.is_empty());
}

#[test]
fn no_client_is_dropped_while_the_kernel_has_too_much_waiting() {
    let mut rig = Rig::new();
    let guest = rig.join();
    rig.send(guest.id, &json!(["intent", 1, "Nothing", 0]));
    for second in 1..=60 {
        rig.endpoint.handle_timeout(Duration::from_secs(second));
        assert_eq!(rig.read(guest.id), [json!(["ping", 1])]);
    }
}

#[test]
fn a_ping_that_is_nearly_due_goes_with_a_frame() {
    let mut rig = Rig::new();
    let guest = rig.join();
    rig.wait(0.9);
    rig.broadcast("news");
    assert_eq!(rig.read(guest.id), [json!(["ping", 0]), json!(["fact", "News", "news"])]);
    rig.wait(0.999);
    assert!(rig.read(guest.id).is_empty());
    rig.wait(0.001);
    assert_eq!(rig.read(guest.id), [json!(["ping", 0])]);
}

#[test]
fn the_round_trip_follows_the_link_and_not_one_stall() {
    let mut rig = Rig::new();
    let guest = rig.join();
    let mut reported = Vec::new();
    for milliseconds in [80, 80, 900, 80, 84, 84, 200, 200] {
        rig.now = rig.endpoint.next_timeout().unwrap();
        rig.wait(0.0);
        rig.read(guest.id);
        rig.now += Duration::from_millis(milliseconds);
        rig.send(guest.id, &json!(["ack", 0]));
        rig.take_arrivals();
        reported.push(rig.round_trip.unwrap().as_millis());
    }
    assert_eq!(reported, [0, 80, 80, 80, 80, 80, 80, 200]);
}

#[test]
fn a_resume_goes_on_from_the_clients_count_and_ends_the_old_socket() {
    let mut rig = Rig::new();
    let mut guest = rig.join();
    let old = guest.id;
    rig.broadcast("first");
    rig.broadcast("lost");
    assert_eq!(rig.read(old).len(), 2);

    let resumed = rig.resume(&mut guest, 1);
    assert_eq!(resumed[0][0], "welcome");
    assert_eq!(resumed[1..], [json!(["ping", 0]), json!(["fact", "News", "lost"])]);
    assert_eq!(rig.endpoint.state(old), None);
    rig.endpoint.handle_disconnect(old, Disconnect::Left, rig.now);
    assert!(rig.endpoint.arrivals().is_empty(), "the old socket's close does not end the session");
}

#[test]
fn a_client_that_was_out_of_reach_when_its_session_ended_is_told_the_real_reason() {
    for is_socket_broken in [false, true] {
        let mut rig = Rig::new();
        let mut guest = rig.join();
        if is_socket_broken {
            rig.endpoint.handle_disconnect(guest.id, Disconnect::Dropped, rig.now);
        }
        let ended = vec![(guest.session, Refusal::new("kicked", "cheating"))];
        rig.endpoint.handle_output(Output { ended, ..Output::default() }, rig.now);
        rig.wait(3600.0);
        assert_eq!(rig.resume(&mut guest, 0), [json!(["bye", "kicked", "cheating"])]);
    }
}

#[test]
fn the_reason_that_a_session_ended_is_kept_for_a_day() {
    const DAY: f64 = 86_400.0;
    for (seconds, code) in [(DAY - 1.0, "kicked"), (DAY + 1.0, "expired")] {
        let mut rig = Rig::new();
        let mut guest = rig.join();
        rig.endpoint.handle_disconnect(guest.id, Disconnect::Dropped, rig.now);
        let ended = vec![(guest.session, Refusal::new("kicked", "cheating"))];
        rig.endpoint.handle_output(Output { ended, ..Output::default() }, rig.now);
        rig.wait(seconds);
        assert_eq!(rig.resume(&mut guest, 0)[0][1], code);
    }
}

#[test]
fn a_client_that_goes_while_its_session_starts_leaves_no_ghost_and_has_not_quit() {
    let mut rig = Rig::new();
    let (id, yes) = rig.ask_to_join(&json!({ "guest": SECRET }));
    rig.endpoint.handle_disconnect(id, Disconnect::Dropped, rig.now);
    rig.endpoint.handle_output(yes, rig.now);
    rig.take_arrivals();
    assert_eq!(rig.told, ["lost"]);
}

#[test]
fn a_hello_that_the_network_held_up_takes_nothing_from_a_later_socket() {
    let mut rig = Rig::new();
    let late_join = rig.connect();
    let late_resume = rig.connect();
    let guest = rig.join();
    rig.send(late_join, &json!(["hello", { "guest": SECRET }]));
    rig.send(late_resume, &json!(["hello", { "resume": guest.key, "received": 0 }]));
    for late in [late_join, late_resume] {
        assert_eq!(rig.answer(late)[0][1], "replaced");
    }
    assert!(rig.told.is_empty());
    rig.broadcast("news");
    assert_eq!(rig.read(guest.id), [json!(["fact", "News", "news"])]);
}

#[test]
fn only_a_client_that_asks_hears_from_the_server_while_its_profile_loads() {
    for (pulse, waits) in [(true, 20), (false, 0)] {
        let mut rig = Rig::new();
        let (id, yes) = rig.ask_to_join(&json!({ "guest": SECRET, "pulse": pulse }));
        let mut heard = Vec::new();
        for _ in 0..20 {
            rig.wait(1.0);
            heard.extend(rig.read(id));
        }
        assert_eq!(heard, vec![json!(["wait"]); waits]);
        assert!(rig.welcome(id, yes).key.is_string());
    }
}
