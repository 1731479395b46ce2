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

#[derive(Serialize, Deserialize)]
struct Gift(i64);
impl Letter for Gift {
    const NAME: &'static str = "gift";
}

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
        cx.each_tick(|cx, _| (0..3).try_for_each(|_| play(cx)));
        Ok(())
    }
}

fn play(cx: &mut Cx<Market>) -> ServiceResult {
    let sessions = cx.sessions();
    let loaded: Vec<_> = sessions.ids().filter(|&session| sessions.part::<Wallet>(session).is_ok()).collect();
    let (roll, anyone, gold, mark) =
        (cx.0.u8(..100), format!("p{}", cx.0.u32(..PLAYERS)), cx.0.i64(1..50), cx.0.u64(..));
    let pair = cx.0.choice(&loaded).copied().zip(cx.0.choice(&loaded).copied());
    let Some((from, to)) = pair.filter(|_| roll >= 10) else {
        _ = (cx.sessions().len() < 15).then(|| cx.start_session(anyone));
        return Ok(());
    };
    if roll < 14 {
        cx.end_session(from);
        return Ok(());
    }
    cx.sessions().transact(|transaction| {
        transaction.part::<Wallet>(from)?.gold -= gold;
        if roll < 25 {
            transaction.send(from, anyone, &Gift(gold))?;
        } else {
            transaction.part::<Wallet>(to)?.gold += gold;
        }
        Ok(())
    })?;
    if roll > 90 {
        cx.sessions().part_mut::<Wallet>(to)?.marks.push(mark);
        let player = cx.sessions().player(to)?.clone();
        cx.confirm(to, move |_, result| result.iter().for_each(|()| println!("confirmed {player} {mark}")))?;
    }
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
