//! A market in which a rare bug destroys an item. Find the player and the cause from its recording alone.
//!
//! ```sh
//! cargo run -p playkernel-inspector --example vanishing -- record market.recording
//! cargo run -p playkernel-inspector --example vanishing -- open market.recording
//! ```

use std::collections::BTreeSet;
use std::time::Duration;

use playkernel::ext::{Infrastructure, Inlet};
use playkernel::prelude::*;
use playkernel::{Config, Dice, KernelBuilder};
use serde::{Deserialize, Serialize};

const PLAYERS: [&str; 8] = ["ash", "birch", "cedar", "elm", "fir", "hazel", "oak", "yew"];
const ITEMS_EACH: usize = 6;
const BAG_SIZE: usize = 13;
const TICKS: u32 = 3000;

/// What a player asks for.
#[derive(Serialize, Deserialize)]
enum Order {
    Join(PlayerId),
    Give { from: PlayerId, to: PlayerId, slot: usize },
}

#[derive(Default)]
struct Bag(Vec<String>);

#[derive(Debug, Serialize, Topic)]
#[topic("Trade.Give")]
struct Give {
    #[session]
    from: SessionId,
    to: SessionId,
    item: String,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Bag.Removed")]
struct Removed(#[session] SessionId, String);

#[derive(Debug, Serialize, Topic)]
#[topic("Bag.Added")]
struct Added(#[session] SessionId, String);

#[derive(Debug, Hook)]
#[hook("Bag.MayTake", shown)]
struct MayTake(#[session] SessionId, String);

/// It stands in for a network.
#[derive(Default)]
struct DoorService(Option<Inlet<Order>>);

impl Service for DoorService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.recordable::<Order>();
        cx.0 = Some(cx.tick_inlet("orders", 64, take_order));
        Ok(())
    }
}

fn take_order(cx: &mut Cx<DoorService>, order: Order) -> ServiceResult {
    match order {
        Order::Join(player) => _ = cx.start_session(player)?,
        Order::Give { from, to, slot } => {
            let from = cx.sessions().of_player(from).ok_or("the giver is away")?;
            let to = cx.sessions().of_player(to).ok_or("the taker is away")?;
            if let Some(item) = cx.sessions().get::<Bag>(from)?.0.get(slot).cloned() {
                cx.publish_from(from, &Give { from, to, item });
            }
        }
    }
    Ok(())
}

struct TradeService;

impl Service for TradeService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, give: &Give| {
            cx.sessions().get::<Bag>(give.from)?.0.retain(|item| *item != give.item);
            cx.publish(&Removed(give.from, give.item.clone()));
            // The bug: this question comes too late, since a no leaves the item in neither bag.
            let MayTake(to, item) = cx.ask(MayTake(give.to, give.item.clone()))?;
            cx.sessions().get::<Bag>(to)?.0.push(item.clone());
            cx.publish(&Added(to, item));
            Ok(())
        });
        Ok(())
    }
}

/// Hands out the items, keeps bags to their size, and counts the items every ten seconds.
#[derive(Default)]
struct BagService {
    items: BTreeSet<String>,
}

impl Service for BagService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|bags, io, start: &SessionStart| {
            for _ in 0..ITEMS_EACH {
                let kind = io.dice.pick(&["sword", "shield", "ring", "lamp"]).ok_or("there are no kinds")?;
                let item = format!("{kind} {:03}", bags.items.len());
                bags.items.insert(item.clone());
                io.sessions.get::<Bag>(start.session)?.0.push(item);
            }
            Ok(())
        });
        cx.on_ask(|_, io, take: &mut MayTake| {
            if io.sessions.get::<Bag>(take.0)?.0.len() >= BAG_SIZE {
                return deny("the bag is full");
            }
            Ok(())
        });
        cx.on_interval(Duration::from_secs(10), |bags, io, _| {
            let held: BTreeSet<_> = io.sessions.each::<Bag>().flat_map(|(_, bag)| bag.0.clone()).collect();
            let lost: Vec<_> = bags.items.extract_if(.., |item| !held.contains(item)).collect();
            ensure!(lost.is_empty(), "nobody has {}", lost.join(", "));
            Ok(())
        });
        Ok(())
    }
}

fn game() -> KernelBuilder {
    Kernel::builder().service(DoorService::default()).service(TradeService).service(BagService::default())
}

/// Plays fifty seconds of trading, as fast as it can.
fn record(path: &str) -> ServiceResult {
    let mut kernel = game().record(path).boot()?;
    let orders = kernel.service().and_then(|door: &DoorService| door.0.clone()).ok_or("the door is closed")?;
    for player in PLAYERS {
        orders.send(Order::Join(player.into()))?;
    }
    let mut players = Dice::new(5);
    for tick in 1..=TICKS {
        let from = PLAYERS[players.range(0..PLAYERS.len())].into();
        let to = PLAYERS[players.range(0..PLAYERS.len())].into();
        orders.send(Order::Give { from, to, slot: players.range(0..BAG_SIZE) })?;
        kernel.tick(Config::default().step() * tick);
    }
    Ok(kernel.shutdown()?)
}

fn main() -> ServiceResult {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["record", path] => record(path),
        ["open", path] => playkernel_inspector::open(path, 7360, || Ok(game())),
        _ => Err("give `record FILE` or `open FILE`".into()),
    }
}
