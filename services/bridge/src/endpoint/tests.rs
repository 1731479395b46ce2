//! The endpoint alone, with the time passed in.

use std::time::Duration;

use playkernel::{EndReason, SessionId};
use serde_json::{Value, json};

use super::{Admitted, Arrival, ConnectionId, Disconnect, Endpoint, Frame, Output, Rules, Transmit};
use crate::encoding::Format;

const HELLO: &[u8] = br#"["hello",{"guest":"sixteen characters or more"}]"#;

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

fn session() -> SessionId {
    "1-1".parse().unwrap()
}

fn endpoint() -> Endpoint<ConnectionId> {
    Endpoint::new(Rules { takes_guests: true, ..Rules::default() })
}

/// Has a guest say hello, and gives the kernel's yes.
fn ask_to_join(endpoint: &mut Endpoint<ConnectionId>) -> (ConnectionId, Output) {
    let id = endpoint.connect(Format::Json, Duration::ZERO, |id| id);
    endpoint.handle_frame(id, HELLO, Duration::ZERO);
    let Some(Arrival::Join(request)) = endpoint.arrivals().pop() else { panic!("it did not ask to join") };
    let admitted = Admitted { session: session(), player: request.player };
    (id, Output { admissions: vec![(id, Ok(admitted))], ready: vec![session()], ..Output::default() })
}

/// An endpoint with one client that was welcomed at time zero, and that client's resume key.
fn welcomed() -> (Endpoint<ConnectionId>, ConnectionId, Value) {
    let mut endpoint = endpoint();
    let (id, yes) = ask_to_join(&mut endpoint);
    endpoint.handle_output(yes, Duration::ZERO);
    let key = messages(&mut endpoint, id)[0][1]["key"].clone();
    (endpoint, id, key)
}

/// All that waits for a connection.
fn messages(endpoint: &mut Endpoint<ConnectionId>, id: ConnectionId) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut read = |frame: &[u8]| messages.extend(serde_json::from_slice::<Vec<Value>>(frame).unwrap());
    while endpoint.transmit(id, &mut read) == Transmit::Frame {}
    messages
}

fn broadcast(payload: &str) -> Output {
    let frame = Frame { count: 1, bytes: json!([["fact", "News", payload]]).to_string().as_bytes().into() };
    Output { broadcast: [Some(frame), None], ..Output::default() }
}

fn resume(endpoint: &mut Endpoint<ConnectionId>, key: &Value, received: u64, now: Duration) -> Vec<Value> {
    let id = endpoint.connect(Format::Json, now, |id| id);
    let hello = json!(["hello", { "resume": key, "received": received }]);
    endpoint.handle_frame(id, hello.to_string().as_bytes(), now);
    messages(endpoint, id)
}

#[test]
fn a_hello_has_ten_seconds() {
    let mut endpoint = endpoint();
    let id = endpoint.connect(Format::Json, Duration::ZERO, |id| id);
    assert_eq!(endpoint.next_timeout(), Some(seconds(10.0)));
    endpoint.handle_timeout(seconds(9.999));
    assert!(messages(&mut endpoint, id).is_empty());
    endpoint.handle_timeout(seconds(10.0));
    assert_eq!(messages(&mut endpoint, id), [json!(["bye", "timeout", "the hello took too long"])]);
    assert_eq!(endpoint.next_timeout(), None, "nothing of it is left");
}

#[test]
fn a_silent_client_gets_two_pings_and_then_its_grace() {
    let (mut endpoint, id, _) = welcomed();
    for time in [5.0, 10.0] {
        endpoint.handle_timeout(seconds(time));
        assert_eq!(messages(&mut endpoint, id), [json!(["ping", 0])]);
    }
    endpoint.handle_timeout(seconds(15.0));
    assert_eq!(endpoint.transmit(id, |_| {}), Transmit::Gone);
    endpoint.handle_timeout(seconds(44.999));
    assert!(endpoint.arrivals().is_empty());
    endpoint.handle_timeout(seconds(45.0));
    assert!(matches!(endpoint.arrivals()[..], [Arrival::Left { reason: EndReason::Left, .. }]));
}

#[test]
fn no_client_is_dropped_while_the_kernel_has_too_much_waiting() {
    let (mut endpoint, id, _) = welcomed();
    endpoint.handle_frame(id, br#"["intent",1,"Nothing",0]"#, Duration::ZERO);
    for beat in 1..=10 {
        endpoint.handle_timeout(seconds(5.0) * beat);
        assert_eq!(messages(&mut endpoint, id), [json!(["ping", 1])]);
    }
}

#[test]
fn a_resume_goes_on_from_the_clients_count_and_ends_the_old_socket() {
    let (mut endpoint, old, key) = welcomed();
    endpoint.handle_output(broadcast("first"), seconds(1.0));
    endpoint.handle_output(broadcast("lost"), seconds(2.0));
    assert_eq!(messages(&mut endpoint, old).len(), 2);

    let resumed = resume(&mut endpoint, &key, 1, seconds(3.0));
    assert_eq!(resumed[0][0], "welcome");
    assert_eq!(resumed[1..], [json!(["fact", "News", "lost"])]);
    assert_eq!(endpoint.transmit(old, |_| {}), Transmit::Gone);
    endpoint.handle_disconnect(old, Disconnect::Left, seconds(4.0));
    assert!(endpoint.arrivals().is_empty(), "the old socket's close does not end the session");
}

#[test]
fn a_client_that_goes_while_its_session_starts_leaves_no_ghost() {
    let mut endpoint = endpoint();
    let (id, yes) = ask_to_join(&mut endpoint);
    endpoint.handle_disconnect(id, Disconnect::Dropped, Duration::ZERO);
    endpoint.handle_output(yes, Duration::ZERO);
    assert!(matches!(endpoint.arrivals()[..], [Arrival::Left { session: left, .. }] if left == session()));
}

#[test]
fn acknowledging_what_was_never_written_does_not_hide_a_slow_client() {
    let (mut endpoint, id, _) = welcomed();
    for count in 1..=3 {
        endpoint.handle_output(broadcast(&"x".repeat(400_000)), Duration::ZERO);
        endpoint.handle_frame(id, json!(["ack", count]).to_string().as_bytes(), Duration::ZERO);
    }
    assert_eq!(messages(&mut endpoint, id).last().unwrap()[1], "too_slow");
}

#[test]
fn lost_frames_close_every_session_and_leave_no_gap() {
    let (mut endpoint, id, _) = welcomed();
    let mut output = broadcast("lost");
    output.drop_frames();
    endpoint.handle_output(output, Duration::ZERO);
    endpoint.handle_output(broadcast("after the gap"), Duration::ZERO);
    let messages = messages(&mut endpoint, id);
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0][1], "too_slow");
}
