use super::*;
use crate::endpoint::FeedFrame;

fn join(rig: &mut Rig) -> Guest {
    let (id, yes) = rig.ask_to_join(&json!({ "guest": SECRET, "state": true }));
    rig.welcome(id, yes)
}

/// A tick's output, whose frame of state is JSON here so that the rig can read it.
fn state(guest: &Guest, epoch: u32, bytes: usize) -> Output {
    let bytes = json!([["state", "x".repeat(bytes)]]).to_string().as_bytes().into();
    Output { feed: vec![FeedFrame { session: guest.session, epoch, bytes }], ..Output::default() }
}

fn kinds(messages: &[Value]) -> Vec<&str> {
    messages.iter().filter_map(|message| message[0].as_str()).collect()
}

#[test]
fn each_ticks_state_comes_just_before_its_facts_and_only_to_those_who_asked() {
    for wants_state in [true, false] {
        let mut rig = Rig::new();
        let guest = if wants_state { join(&mut rig) } else { rig.join() };
        for _ in 0..2 {
            let output = Output { broadcast: broadcast("news").broadcast, ..state(&guest, 0, 1) };
            rig.endpoint.handle_output(output, rig.now);
        }
        let tick = if wants_state { &["state", "fact"][..] } else { &["fact"] };
        assert_eq!(kinds(&rig.read(guest.id)), tick.repeat(2));
    }
}

#[test]
fn state_that_was_made_for_the_old_socket_is_not_sent_after_a_resume() {
    let mut rig = Rig::new();
    let mut guest = join(&mut rig);
    rig.endpoint.handle_output(state(&guest, 0, 1), rig.now);
    assert_eq!(kinds(&rig.resume(&mut guest, 0)), ["welcome", "ping"]);
    assert_eq!(rig.told, ["Opened"]);
    rig.endpoint.handle_output(state(&guest, 0, 1), rig.now);
    assert!(rig.read(guest.id).is_empty());
    rig.endpoint.handle_output(state(&guest, 1, 1), rig.now);
    assert_eq!(kinds(&rig.read(guest.id)), ["state"]);
}

#[test]
fn the_window_grows_on_a_quick_link_up_to_a_mebibyte_and_shrinks_when_a_ping_is_late() {
    let mut rig = Rig::new();
    let guest = join(&mut rig);
    // Gives how many KiB are taken before the kernel is told to pause, and then has the client answer.
    let fill = |rig: &mut Rig, delay: f64| {
        let mut kibibytes = 0;
        while rig.told.is_empty() {
            rig.endpoint.handle_output(state(&guest, 0, 1024 - r#"[["state",""]]"#.len()), rig.now);
            rig.take_arrivals();
            kibibytes += 1;
        }
        let pings = rig.read(guest.id).iter().filter(|message| message[0] == "ping").count();
        rig.now += Duration::from_secs_f64(delay);
        for _ in 0..pings {
            rig.send(guest.id, &json!(["ack", 0]));
        }
        rig.take_arrivals();
        assert_eq!(std::mem::take(&mut rig.told), ["Paused", "Resumed"]);
        kibibytes - 1
    };
    let windows = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.3, 0.3, 0.0].map(|delay| fill(&mut rig, delay));
    assert_eq!(windows, [32, 64, 128, 256, 512, 1024, 1024, 256, 64]);
}
