//! A game server whose players come, go, trade, send gifts, use guild banks and are paid, as fast as they can.
//!
//! It prints a line for each thing that is confirmed, and for each fault.

use std::time::Duration;

use fastrand::Rng;
use playkernel::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{Board, DataSettings, Leaderboards, Record, TransactionError};
use serde::{Deserialize, Serialize};

pub const PLAYERS: u32 = 60;
pub const STARTING_GOLD: i64 = 1000;
pub const BANKS: u32 = 2;
pub const ITEMS_PER_BANK: u32 = 50;
/// Each player's gold, and how many marks they have.
pub const GOLD: Board = Board::latest("gold");
pub const MARKS: Board = Board::total("marks");

/// A new order comes this often, and every server keeps trying the latest few.
const MILLIS_PER_ORDER: u64 = 250;
const OPEN_ORDERS: u64 = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wallet {
    pub gold: i64,
    /// A random mark for each confirmation asked for, so that a lost write cannot be hidden by later ones.
    pub marks: Vec<u64>,
    pub items: Vec<u32>,
    /// The orders that have been paid to this player.
    pub orders: Vec<u64>,
}

impl Default for Wallet {
    fn default() -> Self {
        Self { gold: STARTING_GOLD, marks: Vec::new(), items: Vec::new(), orders: Vec::new() }
    }
}

impl Part for Wallet {
    const NAME: &'static str = "wallet";
}

#[derive(Serialize, Deserialize, Letter)]
#[letter("gift")]
pub struct Gift(pub i64);

#[derive(Serialize, Deserialize, Letter)]
#[letter("payment")]
pub struct Payment(pub u64);

#[derive(Serialize, Deserialize, Record)]
#[record("bank")]
pub struct Bank {
    pub items: Vec<u32>,
    /// Numbers its changes, so that two servers cannot both be confirmed from one state.
    pub changes: u64,
}

impl Bank {
    fn new(number: u32) -> Self {
        Self { items: (number * ITEMS_PER_BANK..).take(ITEMS_PER_BANK as usize).collect(), changes: 0 }
    }
}

pub fn boards() -> Leaderboards {
    Leaderboards::default().board(GOLD).board(MARKS)
}

struct Market(Rng);

impl Service for Market {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.declare::<Wallet>()?;
        cx.on_letter(|_, transaction, _, mail: Mail<Gift>| add_gold(transaction, mail.session, mail.letter.0))?;
        cx.on_letter(|_, transaction, _, mail: Mail<Payment>| {
            transaction.part::<Wallet>(mail.session)?.orders.push(mail.letter.0);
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
            add_gold(transaction, from, -gold)?;
            Ok(transaction.send(from, anyone, &Gift(gold))?)
        })?,
        25..30 => use_a_bank(cx, from)?,
        30 => move_between_banks(cx)?,
        31..35 => pay_an_order(cx)?,
        _ => cx.sessions().transact(|transaction| {
            add_gold(transaction, from, -gold)?;
            add_gold(transaction, to, gold)?;
            let item = transaction.part::<Wallet>(from)?.items.pop();
            transaction.part::<Wallet>(to)?.items.extend(item);
            Ok(())
        })?,
    }
    if roll > 90 {
        confirm_a_mark(cx, to)?;
    }
    Ok(())
}

fn add_gold(transaction: &mut Transaction<'_>, session: SessionId, gold: i64) -> ServiceResult {
    let wallet = transaction.part::<Wallet>(session)?;
    wallet.gold += gold;
    let total = wallet.gold;
    transaction.score(session, GOLD, total, "")?;
    Ok(())
}

/// Gives the bank, with this change counted.
fn change_bank<'a>(transaction: &'a mut Transaction<'_>, number: u32) -> ServiceResult<&'a mut Bank> {
    let bank = transaction.record::<Bank>(number.to_string())?.get_or_insert_with(|| Bank::new(number));
    bank.changes += 1;
    Ok(bank)
}

/// Puts in an item if the member has one, and otherwise takes one out.
fn use_a_bank(cx: &mut Cx<Market>, member: SessionId) -> ServiceResult {
    let number = cx.0.u32(..BANKS);
    let mark = cx.0.u64(..);
    let player = cx.sessions().player(member)?.clone();
    cx.transaction().record::<Bank>(number.to_string()).run(
        move |_, transaction, _| {
            let deposit = transaction.part::<Wallet>(member)?.items.pop();
            let bank = change_bank(transaction, number)?;
            let withdrawal = if deposit.is_none() { bank.items.pop() } else { None };
            bank.items.extend(deposit);
            let change = bank.changes;
            let wallet = transaction.part::<Wallet>(member)?;
            wallet.items.extend(withdrawal);
            wallet.marks.push(mark);
            transaction.score(member, MARKS, 1, "")?;
            Ok(change)
        },
        move |_, result| {
            if let Ok(change) = result {
                println!("confirmed {player} {mark}");
                println!("banked {number} {change}");
            }
        },
    )?;
    Ok(())
}

fn move_between_banks(cx: &mut Cx<Market>) -> ServiceResult {
    let from = cx.0.u32(..BANKS);
    let to = (from + 1) % BANKS;
    cx.transaction().record::<Bank>(from.to_string()).record::<Bank>(to.to_string()).run(
        move |_, transaction, _| {
            let item = change_bank(transaction, from)?.items.pop();
            let bank = change_bank(transaction, to)?;
            bank.items.extend(item);
            Ok(bank.changes)
        },
        move |_, result| {
            if let Ok(change) = result {
                println!("banked {to} {change}");
            }
        },
    )?;
    Ok(())
}

fn pay_an_order(cx: &mut Cx<Market>) -> ServiceResult {
    let order = cx.utc_now().unix_millis() / MILLIS_PER_ORDER - cx.0.u64(..OPEN_ORDERS);
    let buyer = format!("p{}", order % u64::from(PLAYERS));
    cx.transaction().once(order.to_string()).run(
        move |_, transaction, _| Ok(transaction.send_letter(buyer, &Payment(order))?),
        move |_, result| match result {
            Ok(()) => println!("paid {order}"),
            Err(TransactionError::AlreadyDone) => println!("repeated {order}"),
            Err(_) => {}
        },
    )?;
    Ok(())
}

fn confirm_a_mark(cx: &mut Cx<Market>, session: SessionId) -> ServiceResult {
    let mark = cx.0.u64(..);
    cx.sessions().part_mut::<Wallet>(session)?.marks.push(mark);
    cx.sessions().score(session, MARKS, 1, "")?;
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
        .service(boards())
        .service(Market(Rng::with_seed(seed)))
        .boot()?
        .run()?)
}
