//! A tap is another client that subscribes to the cluster's subjects, as an operator's `nats sub` does.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

struct Tap(TcpStream);

impl Tap {
    /// Returns once the broker has the subscription.
    fn new(broker: &Nats, subject: &str) -> Self {
        let mut socket = TcpStream::connect(("127.0.0.1", broker.port)).unwrap();
        write!(socket, "CONNECT {{\"verbose\":false}}\r\nSUB {subject} 1\r\nPING\r\n").unwrap();
        let mut lines = BufReader::new(socket.try_clone().unwrap()).split(b'\n').map_while(Result::ok);
        assert!(lines.any(|line| line == b"PONG\r"));
        std::thread::spawn(move || lines.count());
        Self(socket)
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

#[test]
fn a_server_joins_rejoins_and_sends_its_last_facts_beside_a_tap() {
    let broker = Nats::start();
    let _tap = Tap::new(&broker, "playkernel.>");
    let relay = Proxy::to(broker.port);
    let mut a = Node::new(relay.port, "a");
    let mut b = Node::new(broker.port, "b");
    assert_eq!(a.notes("Up"), "Up");
    assert_eq!(b.notes("Up"), "Up");
    a.kernel.publish_remote(&Say(1));
    assert_eq!(b.hears(1), "a:Say(1)");

    relay.silence();
    a.notes("Down");
    relay.restore();
    a.notes("Up");
    a.kernel.publish_remote(&Say(2));
    drop(a);
    assert_eq!(b.hears(1), "a:Say(2)");
}

#[test]
fn a_question_to_nobody_fails_as_such_beside_a_tap_that_came_later() {
    for subject in [">", "playkernel.test.server.*", "playkernel.test.question.*"] {
        let broker = Nats::start();
        let mut a = Node::new(broker.port, "a");
        let _tap = Tap::new(&broker, subject);
        assert_eq!(ask(&mut [&mut a], Whom::Server("gone"), 0, PATIENCE), Err(AskError::Nobody), "{subject}");
        assert_eq!(ask(&mut [&mut a], Whom::Any, 0, PATIENCE), Ok("a".into()), "{subject}");
    }
}

#[test]
fn beside_a_tap_only_what_no_server_took_is_held_to_be_unheard() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    join(&mut a, &mut b, "red");
    let absent = a.cluster().dropped().absent;
    let _tap = Tap::new(&broker, "playkernel.>");

    a.act(|cx| cx.ask_server(Whom::Any, &Who(2), PATIENCE, |cx, answer| cx.answers.push(answer)));
    for player in ["red", "gone", "gone", "red", "away"] {
        a.kernel.publish_remote(&Whisper(player.into(), 1));
    }
    // Packets are judged oldest first, so this verdict follows the others.
    assert_eq!(ask(&mut [&mut a, &mut b], Whom::Server("gone"), 0, PATIENCE), Err(AskError::Nobody));
    assert_eq!(a.cluster().dropped().absent - absent, 3);
    assert!(a.game().kept.is_empty(), "the question that `b` holds was not asked again");

    b.game().kept[0].answer(&"late".into()).unwrap();
    a.until(|a| !a.game().answers.is_empty());
    assert_eq!(a.game().answers, [Ok("late".into())]);
}
