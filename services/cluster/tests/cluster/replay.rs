//! A server of a cluster is recorded, and replayed with no broker.

use crate::support::*;

/// Asks the sender of each chat line who it is.
struct Curious;

impl Service for Curious {
    fn needs(needs: &mut Needs) {
        needs.service::<Cluster>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, say: &Say| {
            let Some(origin) = cx.origin() else { return };
            cx.ask_server(Whom::Server(&origin.peer), &Who(say.0), PATIENCE, |cx, answer| {
                cx.publish_named("Chat.Answer", &format!("{answer:?}"));
            });
        });
        Ok(())
    }
}

#[test]
fn facts_questions_answers_and_an_outage_are_replayed_with_no_broker_and_no_settings() -> ServiceResult {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.recording");
    let broker = Nats::start();
    let mut a = Node::of(builder(settings(broker.port, "a"), cluster()).service(Curious).record(&path));
    let mut b = Node::new(broker.port, "b");
    b.share_says(0..2);
    until(&mut [&mut a, &mut b], |nodes| nodes[0].game().heard.len() == 4);
    assert_eq!(ask(&mut [&mut b, &mut a], Whom::Server("a"), 0, PATIENCE), Ok("a".into()));
    drop(broker);
    a.until(|a| a.game().notes.iter().any(|note| note.contains("Down")));
    a.kernel.shutdown()?;

    let mut replay = builder(ClusterSettings::default(), cluster()).service(Curious).replay(&path)?;
    let summary = replay.finish()?;
    summary.check()?;
    assert_eq!((summary.faults, summary.gaps, summary.cut_short), (0, Vec::new(), None));
    let replayed = replay.service::<Game>().unwrap();
    assert_eq!((&replayed.heard, &replayed.notes), (&a.game().heard, &a.game().notes));
    Ok(())
}
