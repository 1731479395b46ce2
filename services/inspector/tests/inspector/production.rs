//! A server that nobody looks at, and its rooms and sessions once somebody does.

use playkernel::ext::Infrastructure;
use playkernel::rooms::Room;

use crate::support::*;

fn publishers(kernel: &mut Kernel, name: &str) -> (u64, usize) {
    let wiring = api(kernel, "wiring");
    let found = list(&wiring["names"]).find(|it| it["name"] == name).unwrap();
    (found["count"].as_u64().unwrap(), list(&found["by"]).count())
}

#[test]
fn with_nobody_looking_the_metrics_faults_and_refusals_are_still_whole() {
    let mut kernel = boot_watching(false);
    let red = kernel.start_session("red").unwrap();
    act(&mut kernel, |cx| {
        cx.on(|_, _, _: &Done| -> ServiceResult { Err("no reward".into()) });
        cx.on(|_, _, _: &Kill| -> ServiceResult { Err("no score".into()) });
        cx.guard(|_, _: &mut MayPeek| deny("no"));
    });
    for _ in 0..3 {
        kernel.publish(&Kill(Some(red)));
        kernel.publish_named("Made.Up", &0);
        kernel.fire("on_hit");
        assert!(kernel.ask(MayPeek).is_err());
    }
    kernel.tick(Duration::from_secs(1));

    let metrics = request(&mut kernel, "GET /metrics").1;
    for series in [
        "facts_total{topic=\"Quest.Done\"} 3",
        "facts_total{topic=\"(by name)\"} 3",
        "sig_fires_total{name=\"(by name)\"} 3",
        "asks_total{hook=\"Quest.MayFinish\"} 3",
        "refusals_total{hook=\"Quest.MayPeek\",service=\"Game\"} 3",
        "faults_total{kind=\"Error\",service=\"Game\"} 6",
        "tick_seconds_count 1",
    ] {
        assert!(metrics.contains(series), "{series} is not in {metrics}");
    }
    let overview = api(&mut kernel, "overview");
    let fault = |topic| list(&overview["faults"]).find(|it| it["topic"] == topic).unwrap()["context"].clone();
    assert_eq!(fault("Quest.Done")["chain"], json!(["Combat.Kill", "Quest.Done"]));
    assert_eq!(fault("Quest.Done")["player"], "red");
    assert!(text(&fault("Combat.Kill")["payload"]).starts_with("Kill(Some("));
    assert!(text(&overview["refusals"][0]["location"]).contains("production.rs"));
}

#[test]
fn handlers_are_followed_from_a_look_until_a_minute_after_the_last() {
    let mut kernel = boot_watching(false);
    kernel.publish(&Kill(None));
    assert_eq!(publishers(&mut kernel, "Quest.Done"), (1, 0), "it was counted, and not followed");
    kernel.tick(Duration::from_secs(59));
    kernel.publish(&Kill(None));
    assert_eq!(publishers(&mut kernel, "Quest.Done"), (2, 1));

    kernel.tick(Duration::from_secs(120));
    act(&mut kernel, |cx| cx.post(Done("from another line".into())));
    assert_eq!(publishers(&mut kernel, "Quest.Done"), (3, 1), "the second line was not seen");
    act(&mut kernel, |cx| cx.post(Done("from a third".into())));
    assert_eq!(publishers(&mut kernel, "Quest.Done"), (4, 2));
}

#[derive(Room)]
#[room("Duel", seats = 2)]
struct Duel;

#[test]
fn sessions_have_their_names_and_rooms_and_the_server_its_seats_and_counters() -> ServiceResult {
    let mut kernel = boot();
    let red = kernel.start_session("guest-1")?;
    kernel.start_session("guest-2")?;
    act(&mut kernel, |cx| {
        cx.sessions().set_name(red, "Red")?;
        let room = cx.io().create_room(Duel)?;
        cx.io().seat::<Duel>(room, red)?;
        cx.labelled_counter("state_bytes_total", "Bytes.", ("type", "Mob")).add(7);
        ServiceResult::Ok(())
    })?;

    let sessions = api(&mut kernel, "sessions?player=Red");
    let [row] = &sessions[1].as_array().unwrap()[..] else { panic!("{sessions}") };
    assert_eq!((&row["player"], &row["rooms"][0][0]), (&json!("guest-1"), &json!("Duel")));
    assert!(row["began"].as_u64().is_some_and(|began| began <= kernel.utc_now().unix_millis()));

    assert!(mistakes(&mut kernel).iter().all(|it| !it.contains("Room.Duel")), "a game need not hear a room's facts");

    let server = api(&mut kernel, "server");
    assert_eq!(server["rooms"][0]["seats"], json!([{ "player": "guest-1", "name": "Red", "state": "Present" }]));
    assert!(list(&server["samples"]).any(|sample| sample["label"] == "Mob" && sample["value"] == 7.0));
    assert!(request(&mut kernel, "GET /metrics").1.contains("playkernel_state_bytes_total{type=\"Mob\"} 7"));
    Ok(())
}
