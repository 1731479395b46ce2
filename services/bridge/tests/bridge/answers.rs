use std::collections::BTreeMap;

use crate::support::*;

#[derive(Debug, Serialize, Deserialize, Query)]
#[query("Test.Try", answer = bool)]
enum Try {
    Works,
    Denied,
    Fails,
    Panics,
    Floats(BTreeMap<String, Vec<Option<(f32, f64)>>>),
}

#[derive(Debug, Serialize, Deserialize, Query)]
#[query("Test.Later", answer = u32)]
struct Later;

#[derive(Default)]
struct Desk(Option<Ticket<Later>>);
impl Service for Desk {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_query(|desk, io, asked: &Intent<Try>| match asked.body {
            Try::Denied => deny("not your turn"),
            Try::Fails => Err("a secret".into()),
            Try::Panics => panic!("a secret"),
            _ => Ok(desk.0.take().is_some_and(|ticket| io.sessions.reply(ticket, &7).is_ok())),
        });
        cx.on(|desk, _, later: &Intent<Later>| desk.0 = Some(later.ticket()));
        Ok(())
    }
}

fn floats(single: f32, double: f64) -> Try {
    Try::Floats([("at".into(), vec![None, Some((single, double))])].into())
}

fn failures() -> [(Try, &'static str); 5] {
    let failed = "failed: the server could not do this";
    let invalid = "invalid: a number is NaN or infinite";
    [
        (Try::Denied, "denied: not your turn"),
        (Try::Fails, failed),
        (Try::Panics, failed),
        (floats(f32::NAN, 0.0), invalid),
        (floats(0.0, f64::INFINITY), invalid),
    ]
}

#[tokio::test]
async fn a_query_always_gets_an_answer_and_never_the_servers_error() {
    let server = Server::custom(settings(), |game| {
        game.service(bridge().intent::<Try>().intent::<Later>()).service(Desk::default())
    });
    let mut login = Login::token("a");
    login.format = Format::MessagePack;
    let mut client = Client::connect(url(server.port), login).await.unwrap();
    for (query, expected) in failures() {
        let Err(ClientError::Refused { code, reason }) = client.ask(&query).await else { panic!("{query:?}") };
        assert_eq!(format!("{code}: {reason}"), expected);
    }
    let id = client.send(&Later).await.unwrap();
    assert_eq!(client.ask(&floats(f32::MAX, -0.0)).await, Ok(true));
    assert!(
        matches!(client.next().await, Ok(Notice::Reply { id: answered, body }) if answered == id && body.read() == Ok(7))
    );

    // JSON has no infinity, but this becomes one in an `f32`.
    let mut raw = server.welcomed("b").await;
    raw.send(json!(["intent", 1, "Test.Try", { "Floats": { "at": [[1e300, 0]] } }])).await;
    assert_eq!(raw.next().await[2], "invalid");
}

#[test]
fn a_test_kernel_is_told_what_a_client_would_be() -> ServiceResult {
    let mut game = TestKernel::of(Desk::default())?;
    let red = game.start_session("red")?;
    for (query, expected) in failures() {
        assert_eq!(game.query(red, query).unwrap_err().to_string(), expected);
    }
    assert_eq!(game.take_faults().len(), 2);
    assert_eq!(game.query(red, Later).unwrap_err().code, "unanswered");
    assert_eq!(game.query(red, Try::Works), Ok(true), "and not the answer to the earlier one");
    assert_eq!(game.intend(red, Say(13)).unwrap_err().reason, "unlucky");
    game.probe(|cx| cx.guard(|_, _: &mut MayIntend<Say>| deny("muted")));
    assert_eq!(game.intend(red, Say(1)).unwrap_err().reason, "muted");
    game.finish()
}

#[test]
fn answering_with_a_result_shows_only_words_that_are_meant_for_players() -> ServiceResult {
    use playkernel::Refusal::{Guard, GuardFailed};

    let mut game = TestKernel::of(Desk::default())?;
    let red = game.join("red")?;
    let results = [
        (Ok(7), Ok(7)),
        (Err(Denied::new(Guard, "too poor")), Err("too poor")),
        (Err(Denied::new(GuardFailed, "a secret")), Err("the server could not check this")),
    ];
    for (result, expected) in results {
        assert_eq!(game.query(red, Later).unwrap_err().code, "unanswered");
        let answer = |cx: &mut Cx<Desk>| {
            let ticket = cx.0.take().unwrap();
            cx.sessions().answer(ticket, result)
        };
        game.with(answer).unwrap()?;
        let told = game.reply_to::<Later>(red).map_err(|refused| refused.reason);
        assert_eq!(told, expected.map_err(str::to_owned));
    }
    game.finish()
}
