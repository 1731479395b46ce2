//! A game server whose players come, go, trade and send gifts as fast as they can.

use std::time::Duration;

use fastrand::Rng;
use playkernel::prelude::*;
use playkernel_data::DataSettings;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

pub const PLAYERS: u32 = 60;
pub const STARTING_GOLD: i64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wallet {
    pub gold: i64,
    /// A random mark for each confirmation asked for, so that a lost write cannot be hidden by later ones.
    pub marks: Vec<u64>,
}

impl Default for Wallet {
    fn default() -> Self {
        Self { gold: STARTING_GOLD, marks: Vec::new() }
    }
}

impl Part for Wallet {
    const NAME: &'static str = "wallet";
}

#[derive(Serialize, Deserialize, Letter)]
#[letter("gift")]
struct Gift(i64);

struct Market(Rng);

impl Service for Market {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Wallet>()?;
        cx.on_letter(|_, transaction, _, mail: Mail<Gift>| {
            transaction.part::<Wallet>(mail.session)?.gold += mail.letter.0;
            Ok(())
        })?;
        cx.on(|_, _, fault: &Fault| println!("fault {}", fault.message));
        cx.each_tick(|cx, _| {
            for _ in 0..3 {
                play(cx)?;
            }
            Ok(())
        });
        Ok(())
    }
}

fn play(cx: &mut Cx<Market>) -> ServiceResult {
    let sessions = cx.sessions();
    let loaded: Vec<_> = sessions.ids().filter(|&session| sessions.part::<Wallet>(session).is_ok()).collect();
    let roll = cx.0.u8(..100);
    let anyone = format!("p{}", cx.0.u32(..PLAYERS));
    if roll < 10 || loaded.is_empty() {
        if cx.sessions().len() < 15 {
            _ = cx.start_session(anyone);
        }
        return Ok(());
    }
    let from = loaded[cx.0.usize(..loaded.len())];
    let to = loaded[cx.0.usize(..loaded.len())];
    let gold = cx.0.i64(1..50);
    match roll {
        ..14 => _ = cx.end_session(from),
        14..25 => cx.sessions().transact(|transaction| {
            transaction.part::<Wallet>(from)?.gold -= gold;
            Ok(transaction.send(from, anyone, &Gift(gold))?)
        })?,
        _ => cx.sessions().transact(|transaction| {
            transaction.part::<Wallet>(from)?.gold -= gold;
            transaction.part::<Wallet>(to)?.gold += gold;
            Ok(())
        })?,
    }
    if roll > 90 {
        confirm_a_mark(cx, to)?;
    }
    Ok(())
}

fn confirm_a_mark(cx: &mut Cx<Market>, session: SessionId) -> ServiceResult {
    let mark = cx.0.u64(..);
    cx.sessions().part_mut::<Wallet>(session)?.marks.push(mark);
    let player = cx.sessions().player(session)?.clone();
    cx.confirm(session, move |_, result| {
        if result.is_ok() {
            println!("confirmed {player} {mark}");
        }
    })?;
    Ok(())
}

/// The database comes from the environment.
pub fn run(seed: u64) -> ServiceResult {
    let settings = DataSettings {
        lease: Duration::from_secs(1),
        shutdown_patience: Duration::from_millis(500),
        ..DataSettings::default()
    };
    Ok(Kernel::builder()
        .section(settings)
        .service(DataDriver::default())
        .service(Market(Rng::with_seed(seed)))
        .boot()?
        .run()?)
}
