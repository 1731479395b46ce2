//! What a recording masks. A replay is given all that the file holds, so these look at what it is given.

use playkernel::settings::Secret;
use serde::Deserialize;

use super::*;

#[derive(Default)]
struct Heard(Vec<String>);

impl Service for Heard {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|heard, _, said: &Said| heard.0.push(said.0.clone()));
        Ok(())
    }
}

/// Each line as a replay gets it. The facts that hold them must still match.
fn recorded(lines: &[&str]) -> Vec<String> {
    let game = || console(echo).service(Heard::default());
    let recording = Recording::of_lines(game(), lines);
    let mut replay = game().replay(&recording.path).unwrap();
    replay.finish().unwrap().check().unwrap();
    replay.service::<Heard>().unwrap().0.clone()
}

#[test]
fn a_secret_inside_text_is_masked_by_its_shape() {
    let cases = [
        ("postgres://game:hünter2@db/game", "postgres://game:********@db/game"),
        ("see nats://t0ken@a and nats://b:c@d", "see nats://*****@a and nats://b:*@d"),
        ("https://a.example/?page=2&api_key=abc&x=1", "https://a.example/?page=2&api_key=***&x=1"),
        ("host=db password=abc user=game", "host=db password=*** user=game"),
        (r#"{"name": "red", "secret": "a\"b"}"#, r#"{"name": "red", "secret": "****"}"#),
        ("Bearer 0123456789abcdef", "Bearer ****************"),
        ("it is eyJhbGc.eyJzdWI.c2ln, I think", "it is ********************, I think"),
        ("key=0123456789abcdef", "key=****************"),
    ];
    let (lines, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(recorded(&lines), expected);
}

#[test]
fn ordinary_text_is_kept() {
    let lines = [
        "https://a.example:8080/@red?page=2",
        "Bearer 0123456789abcde",
        "key=0123456789abcde",
        "the secret: there is none",
        "eyJ is no token.",
        "red@a.example=",
    ];
    assert_eq!(recorded(&lines), lines);
}

#[test]
fn the_text_of_a_secret_of_16_bytes_is_masked_under_any_name() {
    let _secrets = ["open-sesame-0123", "open-barley-012"].map(Secret::from);
    assert_eq!(
        recorded(&["/hook/open-sesame-0123/7", "open-barley-012"]),
        ["/hook/****************/7", "open-barley-012"]
    );
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Topic)]
#[topic("Account.Reset")]
struct Reset {
    password: Vec<String>,
    names: Vec<String>,
    #[serde(with = "serde_bytes")]
    secret: Vec<u8>,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

#[derive(Default)]
struct Desk {
    inlet: Option<Inlet<Reset>>,
    resets: Vec<Reset>,
    read: Vec<String>,
}

impl Service for Desk {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.recordable::<Reset>();
        cx.inlet = Some(cx.inlet("resets", 1, |cx, reset: Reset| {
            cx.publish(&reset);
            cx.resets.push(reset);
        }));
        for (name, value) in [("api_key", "abc"), ("address", "redis://:abc@cache"), ("motto", "abc")] {
            let read = cx.recorded(name, || value.to_owned())?;
            cx.read.push(read);
        }
        Ok(())
    }
}

#[test]
fn lists_bytes_and_values_that_were_read_are_masked_too() {
    let reset = |password: [&str; 2], secret: &[u8], body: &[u8]| Reset {
        password: password.map(str::to_owned).into(),
        names: vec!["red".into()],
        secret: secret.into(),
        body: body.into(),
    };
    let game = || console(echo).service(Desk::default());
    let recording = Recording::of(game(), |live| {
        let desk = live.service::<Desk>().unwrap();
        assert_eq!(desk.read[0], "abc");
        desk.inlet.as_ref().unwrap().send(reset(["old", "newer"], &[0xff, 0], b"a=1&passwd=abc")).unwrap();
        tick(live, &[]);
    });
    let mut replay = game().replay(&recording.path).unwrap();
    let summary = replay.finish().unwrap();
    summary.check().unwrap();
    let desk = replay.service::<Desk>().unwrap();
    assert_eq!(desk.resets, [reset(["***", "*****"], b"**", b"a=1&passwd=***")]);
    assert_eq!(desk.read, ["***", "redis://:***@cache", "abc"]);
    assert_eq!(summary.gaps[0].what, "the secret `api_key` in `api_key` of Desk");
}
