//! A server for the TypeScript client's tests. It sends back what it is sent, and says what Rust made of it.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Value {
    U32(u32),
    U64(u64),
    I64(i64),
    U128(u128),
    I128(i128),
    F64(Option<f64>),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

/// The reply is the value, and its `Debug` text.
#[derive(Debug, Serialize, Deserialize)]
struct Echo(Value);
impl Command for Echo {
    const NAME: &'static str = "Mirror.Echo";
}
impl Query for Echo {
    type Reply = (Value, String);
}

/// The reply is 1 divided by the number.
#[derive(Debug, Serialize, Deserialize)]
struct Invert(f64);
impl Command for Invert {
    const NAME: &'static str = "Mirror.Invert";
}
impl Query for Invert {
    type Reply = f64;
}

/// The reply has maps with keys that only MessagePack can carry.
#[derive(Debug, Serialize, Deserialize)]
struct OddKeys;
impl Command for OddKeys {
    const NAME: &'static str = "Mirror.OddKeys";
}
impl Query for OddKeys {
    type Reply = (BTreeMap<(u8, bool), u8>, BTreeMap<Option<u128>, u8>);
}

/// Each value comes back as a fact, all in one frame.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Mirror.Show")]
struct Show(Vec<Value>);

#[derive(Debug, Serialize, Topic)]
#[topic("Mirror.Shown")]
struct Shown(Value);

/// Ends the sender's session.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Mirror.End")]
enum End {
    Kick,
    MoveTo(String),
}

struct Mirror;
impl Service for Mirror {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_query(|_, _, echo: &Intent<Echo>| Ok((echo.body.0.clone(), format!("{:?}", echo.body.0))));
        cx.on_query(|_, _, invert: &Intent<Invert>| Ok(1.0 / invert.body.0));
        cx.on_query(|_, _, _: &Intent<OddKeys>| {
            let by_pair = BTreeMap::from([((1, true), 1)]);
            let by_option = BTreeMap::from([(None, 2), (Some(u64::MAX.into()), 3), (Some(u128::MAX), 4)]);
            Ok((by_pair, by_option))
        });
        cx.on_intent(|_, io, show: &Intent<Show>| {
            for value in &show.body.0 {
                io.out.post_remote(Shown(value.clone()));
            }
            Ok(())
        });
        cx.on_intent(|_, io, end: &Intent<End>| {
            let reason = match &end.body {
                End::Kick => EndReason::Kicked("as you asked".into()),
                End::MoveTo(address) => EndReason::Moved(address.clone()),
            };
            io.end_session_with(end.session, reason);
            Ok(())
        });
        Ok(())
    }
}

fn main() -> ServiceResult {
    let bridge = Bridge::default()
        .guests()
        .intent::<Echo>()
        .intent::<Invert>()
        .intent::<OddKeys>()
        .intent::<Show>()
        .intent::<End>()
        .forward_public::<Shown>();
    let mut kernel = Kernel::builder().service(bridge).service(Mirror).boot()?;
    if let Some(address) = kernel.service().and_then(Bridge::address) {
        println!("ws://{address}/ws");
    }
    kernel.run()?;
    Ok(())
}
