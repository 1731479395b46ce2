use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn a_named_server_answers_refuses_or_is_missed() {
    let broker = Nats::start();
    let [mut a, mut b] = ["a", "eu west.1"].map(|name| Node::new(broker.port, name));
    let mut c = Node::of(builder(settings(broker.port, "c"), Cluster::default()));
    let mut ask = |name, question| ask(&mut [&mut a, &mut b, &mut c], Whom::Server(name), question, PATIENCE);
    assert_eq!((ask("eu west.1", 0), ask("a", 0)), (Ok("eu west.1".into()), Ok("a".into())));
    assert_eq!(ask("eu west.1", 1), Err(AskError::Refused("no".into())));
    assert_eq!(ask("eu west.1", 3), Err(AskError::Refused("no service answered it".into())));
    assert!(matches!(ask("c", 0), Err(AskError::Refused(reason)) if reason.contains("`answers`")));
    assert_eq!([ask("gone", 0), ask("", 0), ask("*", 0)], [const { Err(AskError::Nobody) }; 3]);
}

#[test]
fn an_answer_may_come_later_but_not_after_the_deadline() {
    let broker = Nats::start();
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(broker.port, name));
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
    (0..20).for_each(|_| _ = nodes[0].act(|cx| cx.ask_server(Whom::Any, &Who(2), PATIENCE, |_, _| {})));
    // These follow the twenty, so by then any second copy would have come.
    ["a", "b"].into_iter().for_each(|name| assert!(ask(nodes, Whom::Server(name), 0, PATIENCE).is_ok()));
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
    let [mut a, mut b] = ["a", "b"].map(|name| Node::new(broker.port, name));
    let note = |cx: &mut Cx<Game>, answer| cx.notes.push(format!("{answer:?}"));
    a.act(|cx| cx.ask_server(Whom::Any, &Newer(true), PATIENCE, note));
    b.notes("Fault");
    a.notes("Refused(\"the question could not be decoded");
    a.act(|cx| cx.ask_server(Whom::Any, &Newer(0), PATIENCE, note));
    until(&mut [&mut a, &mut b], |nodes| nodes[0].game().notes.concat().contains("Undecodable"));
}
