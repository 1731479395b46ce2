use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn a_named_server_answers_refuses_or_is_missed() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "eu west.1");
    let mut c = Node::of(builder(settings(broker.port, "c"), Cluster::default()));
    let mut ask = |name, question| ask(&mut [&mut a, &mut b, &mut c], Whom::Server(name), question, PATIENCE);
    assert_eq!(ask("eu west.1", 0), Ok("eu west.1".into()));
    assert_eq!(ask("a", 0), Ok("a".into()));
    assert_eq!(ask("eu west.1", 1), Err(AskError::Refused("no".into())));
    assert_eq!(ask("eu west.1", 3), Err(AskError::Refused("no service answered it".into())));
    assert!(matches!(ask("c", 0), Err(AskError::Refused(reason)) if reason.contains("`answers`")));
    for name in ["gone", "", "*"] {
        assert_eq!(ask(name, 0), Err(AskError::Nobody), "{name:?}");
    }
}

#[test]
fn an_answer_may_come_later_but_not_after_the_deadline() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    assert_eq!(ask(&mut [&mut a, &mut b], Whom::Server("b"), 2, Duration::from_millis(50)), Err(AskError::TimedOut));
    a.act(|cx| cx.ask_server(Whom::Server("b"), &Who(2), PATIENCE, |cx, answer| cx.answers.push(answer)));
    b.until(|b| b.game().kept.len() == 2 && !b.game().kept[0].is_waiting());
    assert!(b.game().kept[1].is_waiting());
    for (responder, answer) in b.game().kept.iter().zip(["late", "in time"]) {
        responder.answer(&answer.into()).unwrap();
    }
    a.until(|a| !a.game().answers.is_empty());
    assert_eq!(a.game().answers, [Ok("in time".into())]);
}

#[test]
fn any_one_of_a_group_answers_and_a_lone_server_answers_itself() {
    let broker = Nats::start();
    let mut plain = Node::of(builder(settings(broker.port, "plain"), Cluster::default()));
    assert_eq!(ask(&mut [&mut plain], Whom::Any, 0, PATIENCE), Err(AskError::Nobody));
    let mut a = Node::new(broker.port, "a");
    assert_eq!(ask(&mut [&mut a], Whom::Any, 0, PATIENCE), Ok("a".into()));

    let mut b = Node::new(broker.port, "b");
    let nodes = &mut [&mut plain, &mut a, &mut b];
    let mut answerers = BTreeSet::new();
    while answerers.len() < 2 {
        answerers.insert(ask(nodes, Whom::Any, 0, PATIENCE).unwrap());
    }
    for _ in 0..20 {
        nodes[0].act(|cx| cx.ask_server(Whom::Any, &Who(2), PATIENCE, |_, _| {}));
    }
    // These follow the twenty, so by then any second copy would have come.
    for name in ["a", "b"] {
        assert!(ask(nodes, Whom::Server(name), 0, PATIENCE).is_ok());
    }
    assert_eq!(a.game().kept.len() + b.game().kept.len(), 20);
}

#[test]
fn a_question_or_an_answer_of_another_shape_is_an_error_for_the_asker() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Newer<T>(T);
    impl<T: std::fmt::Debug + Serialize + serde::de::DeserializeOwned + 'static> Question for Newer<T> {
        const NAME: &'static str = Who::NAME;
        type Answer = bool;
    }

    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let note = |cx: &mut Cx<Game>, answer| cx.notes.push(format!("{answer:?}"));
    a.act(|cx| cx.ask_server(Whom::Any, &Newer(true), PATIENCE, note));
    b.notes("Fault");
    a.notes("Refused(\"the question could not be decoded");
    a.act(|cx| cx.ask_server(Whom::Any, &Newer(0), PATIENCE, note));
    until(&mut [&mut a, &mut b], |nodes| nodes[0].game().notes.concat().contains("Undecodable"));
}

#[test]
fn a_question_is_cancelled_by_disconnecting_or_with_its_session() {
    let broker = Nats::start();
    let mut a = Node::new(broker.port, "a");
    let mut b = Node::new(broker.port, "b");
    let session = a.kernel.start_session("red").unwrap();
    a.act(|cx| {
        let keep = |cx: &mut Cx<Game>, answer| cx.answers.push(answer);
        for server in ["b", "gone", ""] {
            let question = cx.ask_server(Whom::Server(server), &Who(1), PATIENCE, keep);
            assert!(cx.disconnect(question), "{server:?}");
        }
        cx.during(session).ask_server(Whom::Server("b"), &Who(1), PATIENCE, keep);
    });
    a.kernel.end_session(session);
    // The refusals come before this answer.
    assert_eq!(ask(&mut [&mut a, &mut b], Whom::Server("b"), 0, Duration::MAX), Ok("b".into()));
    assert_eq!(a.game().answers, []);
}

#[test]
fn past_max_tasks_a_question_fails_until_a_waiting_one_has_ended() {
    let broker = Nats::start();
    let config = playkernel::Config { max_tasks: 4, ..playkernel::Config::default() };
    let mut a = Node::of(builder(settings(broker.port, "a"), cluster()).section(config));
    for _ in 0..4 {
        a.act(|cx| cx.ask_server(Whom::Server("a"), &Who(2), PATIENCE, |cx, answer| cx.answers.push(answer)));
    }
    assert_eq!(ask(&mut [&mut a], Whom::Server("a"), 0, PATIENCE), Err(AskError::Unavailable));
    assert_eq!(a.kernel.monitor().turned_away("max_tasks"), Some(1));

    a.until(|a| a.game().kept.len() == 4);
    a.game().kept[0].refuse("no");
    a.until(|a| !a.game().answers.is_empty());
    a.act(|cx| cx.answers.clear());
    assert_eq!(ask(&mut [&mut a], Whom::Server("a"), 0, PATIENCE), Ok("a".into()));
}
