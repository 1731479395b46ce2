//! The client that a game loop polls.

use std::time::Instant;

use playkernel_bridge::client::{PolledClient, Status};

use crate::support::*;

/// Plays frames until something comes.
fn next(client: &mut PolledClient) -> Result<Notice, ClientError> {
    let began = Instant::now();
    loop {
        if let Some(notice) = client.poll()? {
            return Ok(notice);
        }
        assert!(began.elapsed() < PATIENCE, "nothing came");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[tokio::test]
async fn a_polled_client_joins_asks_hears_and_leaves() -> ServiceResult {
    let server = Server::start();
    let mut client = PolledClient::connect(url(server.port), Login::token("red"))?;
    assert_eq!(next(&mut client)?, Notice::Reset);
    assert_ne!(client.status(), Status::Joining);
    let asked = client.send(&Double(21))?;
    let Notice::Reply { id, body } = next(&mut client)? else { panic!("it is no reply") };
    assert_eq!((id, body.read::<u32>()?), (asked, 42));
    client.send(&Say(1))?;
    assert_eq!(next(&mut client)?.fact()?, Some(News(1)));

    let mut listener = server.client("blue").await;
    client.send(&Say(2))?;
    client.leave();
    assert_eq!(facts(&mut listener, 1).await, "2");
    server.noted("-red:Left").await;
    Ok(())
}

#[test]
fn a_polled_client_gives_its_last_facts_before_its_goodbye() -> ServiceResult {
    let server = Server::start();
    let mut client = PolledClient::connect(url(server.port), Login::token("red"))?;
    assert_eq!(next(&mut client)?, Notice::Reset);
    server.act(|cx| {
        cx.publish_remote(&News(7));
        let red = cx.sessions().of_player("red").unwrap();
        cx.end_session_with(red, EndReason::Kicked("cheating".into()));
    });
    assert_eq!(next(&mut client)?.fact()?, Some(News(7)));
    assert_eq!(next(&mut client), Err(ClientError::Closed { code: "kicked".into(), reason: "cheating".into() }));
    Ok(())
}

#[test]
fn a_polled_client_with_no_session_refuses_to_send() -> ServiceResult {
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let mut client = PolledClient::connect(url(silent.local_addr()?.port()), Login::token("red"))?;
    assert_eq!(client.send(&Say(1)), Err(ClientError::NoSession));
    assert_eq!(client.poll(), Ok(None));
    Ok(())
}

#[test]
fn past_65_536_unread_notices_the_rest_wait_and_none_is_lost() -> ServiceResult {
    const UNREAD: u32 = 65_536;
    let server = Server::start();
    let mut client = PolledClient::connect(url(server.port), Login::token("red"))?;
    assert_eq!(next(&mut client)?, Notice::Reset);
    // These come as one frame, so all but the first are unread once that has been read.
    server.act(|cx| {
        for number in 0..=UNREAD {
            cx.publish_remote(&News(number));
        }
    });
    assert_eq!(next(&mut client)?.fact()?, Some(News(0)));
    server.act(|cx| cx.publish_remote(&News(UNREAD + 1)));
    for number in 1..=UNREAD + 1 {
        assert_eq!(next(&mut client)?.fact()?, Some(News(number)));
    }
    Ok(())
}
