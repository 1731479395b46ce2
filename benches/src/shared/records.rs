//! Transactions on a record: on one server beside trades, and on two beside row locks. Each counts once it is durable.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use playkernel::Out;
use playkernel::prelude::*;
use playkernel_data::DataSettings;
use playkernel_data::admin::Admin;
use playkernel_data::prelude::*;

use super::row_lock;
use crate::data::{Bag, Database, Game, Server, on_each_store};
use crate::measure::{median, percentile};
use crate::{Figure, Trial};

const KEY: &str = "guild";
const ROUNDS: usize = 3;
const ALONE_FOR: Duration = Duration::from_secs(1);
pub(super) const CONTENDED_FOR: Duration = Duration::from_secs(4);
pub(super) const MANY_IN_FLIGHT: usize = 1000;

/// Each adds one to the `changes` of the bags that it names.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// Two players' bags.
    Trade,
    /// A player's bag and the record.
    Deposit,
    /// The record alone.
    Record,
}

/// What one server does.
#[derive(Clone)]
struct Load {
    change: Change,
    in_flight: usize,
    length: Duration,
    /// What each player and the record begin with.
    bag: Bag,
}

/// What one server, or both, got done.
#[derive(Default)]
pub(super) struct Run {
    /// How long each change took to be durable, in milliseconds.
    pub(super) waits: Vec<f64>,
    pub(super) seconds: f64,
    kernel_seconds: f64,
}

impl Run {
    pub(super) fn rate(&self) -> f64 {
        self.waits.len() as f64 / self.seconds
    }

    pub(super) fn note_durable(&mut self, asked: Instant, began: Instant) {
        self.waits.push(asked.elapsed().as_secs_f64() * 1e3);
        self.seconds = began.elapsed().as_secs_f64();
    }

    /// Runs servers 0 and 1 side by side. Each waits at the barrier once it is ready.
    pub(super) fn on_two_servers(serve: impl Fn(usize, &Barrier) -> Self + Sync) -> Self {
        let start = Barrier::new(2);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| serve(1, &start));
            let mut run = serve(0, &start);
            let other = other.join().unwrap();
            run.waits.extend(other.waits);
            run.seconds = run.seconds.max(other.seconds);
            run
        })
    }
}

/// Begins a change whenever one is durable, until the time is up.
struct Teller {
    load: Load,
    players: Vec<SessionId>,
    began: Instant,
    in_flight: usize,
    run: Run,
}

impl Service for Teller {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

fn begin(cx: &mut Cx<Teller>) {
    let asked = Instant::now();
    let giver = cx.players[0];
    let taker = cx.players[1];
    cx.in_flight += 1;
    if cx.load.change == Change::Trade {
        let trade = |transaction: &mut Transaction<'_>| {
            transaction.part::<Bag>(giver)?.changes += 1;
            transaction.part::<Bag>(taker)?.changes += 1;
            Ok(())
        };
        cx.sessions().transact(trade).unwrap();
        cx.confirm(giver, move |cx, stored| finish(cx, asked, stored)).unwrap();
        return;
    }
    let work = move |teller: &mut Teller, transaction: &mut Transaction<'_>, _: &mut Out<'_>| {
        if teller.load.change == Change::Deposit {
            transaction.part::<Bag>(giver)?.changes += 1;
        }
        transaction.record(KEY)?.get_or_insert_with(|| teller.load.bag.clone()).changes += 1;
        Ok(())
    };
    cx.transaction().record::<Bag>(KEY).run(work, move |cx, stored| finish(cx, asked, stored)).unwrap();
}

fn finish(cx: &mut Cx<Teller>, asked: Instant, stored: Result<(), impl std::fmt::Debug>) {
    let began = cx.began;
    cx.in_flight -= 1;
    cx.run.note_durable(asked, began);
    if let Err(error) = &stored {
        cx.report("change", format!("{error:?}"));
    }
    if stored.is_ok() && began.elapsed() < cx.load.length {
        begin(cx);
    } else if cx.in_flight == 0 {
        cx.handle().request_shutdown();
    }
}

fn cpu_seconds_of_this_thread() -> f64 {
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

/// Runs a server under `run`, and checks that its players' stored bags have each change.
fn serve(settings: &DataSettings, load: &Load, number: usize, start: &Barrier) -> Run {
    let teller =
        Teller { load: load.clone(), players: Vec::new(), began: Instant::now(), in_flight: 0, run: Run::default() };
    let mut server = Server::boot_with(Kernel::builder().service(teller), settings.clone());
    let players = [2 * number, 2 * number + 1];
    server.join(players);
    *server.bag(0) = load.bag.clone();
    *server.bag(1) = load.bag.clone();
    server.save_all();

    start.wait();
    let cpu_before = cpu_seconds_of_this_thread();
    let Server { mut kernel, sessions, .. } = server;
    let mut run = Run::default();
    allocation_counter::opt_out(|| {
        kernel.with(|cx: &mut Cx<Teller>| {
            cx.players = sessions;
            cx.began = Instant::now();
            for _ in 0..load.in_flight {
                begin(cx);
            }
        });
        kernel.run().unwrap();
    });
    run.kernel_seconds = cpu_seconds_of_this_thread() - cpu_before;
    assert_eq!(kernel.fault_count(), 0);
    let teller = kernel.service::<Teller>().unwrap();
    run.waits = teller.run.waits.clone();
    run.seconds = teller.run.seconds;

    let count = run.waits.len() as u64;
    let expected = match load.change {
        Change::Trade => [count, count],
        Change::Deposit => [count, 0],
        Change::Record => [0, 0],
    };
    let admin = Admin::open(settings).unwrap();
    let stored = |player| admin.read(format!("p{player}")).unwrap().unwrap().part::<Bag>().unwrap().unwrap().changes;
    assert_eq!(players.map(stored), expected);
    run
}

/// Deletes the record, through a new server, and gives how many changes it had.
fn take_record(settings: &DataSettings) -> usize {
    let mut server = Server::boot(settings.clone());
    let (sender, taken) = std::sync::mpsc::channel();
    server.kernel.with(|cx: &mut Cx<Game>| {
        let plan = cx.transaction().record::<Bag>(KEY);
        let begun = plan.run(
            |_, transaction, _| Ok(transaction.record::<Bag>(KEY)?.take()),
            move |_, bag| sender.send(bag).unwrap(),
        );
        begun.unwrap();
    });
    loop {
        server.wait_and_tick();
        if let Ok(bag) = taken.try_recv() {
            return bag.unwrap().unwrap().changes as usize;
        }
    }
}

/// The median over some rounds of a deposit's cost, as a multiple of a trade's. Each changes two bags.
fn beside_trades(database: &Database, bag: &Bag, in_flight: usize) -> (f64, String) {
    let mut trades = Vec::new();
    let mut deposits = Vec::new();
    for _ in 0..ROUNDS {
        for (change, runs) in [(Change::Trade, &mut trades), (Change::Deposit, &mut deposits)] {
            let load = Load { change, in_flight, length: ALONE_FOR, bag: bag.clone() };
            runs.push(serve(&database.settings, &load, 0, &Barrier::new(1)));
        }
        assert_eq!(take_record(&database.settings), deposits.last().unwrap().waits.len());
    }
    let [trade, deposit] = [&trades, &deposits].map(|runs| median(runs.iter().map(|run| 1e6 / run.rate())));
    let [trade_cpu, deposit_cpu] = [&trades, &deposits]
        .map(|runs| median(runs.iter().map(|run| 1e6 * run.kernel_seconds / run.waits.len() as f64)));
    let ratio = deposit / trade;
    let text = format!(
        "{in_flight} in flight: {deposit:.1} µs each against {trade:.1}, {ratio:.1}× \
        (the kernel's thread {deposit_cpu:.1} against {trade_cpu:.1})"
    );
    (ratio, text)
}

fn on_one_server(database: &Database, bag: &Bag) -> Figure {
    let (one, one_text) = beside_trades(database, bag, 1);
    let (many, many_text) = beside_trades(database, bag, MANY_IN_FLIGHT);
    Figure { measured: format!("{one_text}; {many_text}"), met: one <= 2.0 && many <= 2.0 }
}

fn full_bag() -> Bag {
    Bag::full(&mut fastrand::Rng::with_seed(1))
}

/// The row locks are PostgreSQL's, so on SQLite only the wait has a target.
fn on_two_servers(database: &Database) -> Figure {
    let settings = &database.settings;
    let load = Load { change: Change::Record, in_flight: MANY_IN_FLIGHT, length: CONTENDED_FOR, bag: full_bag() };
    let mut ours = Run::on_two_servers(|number, start| serve(settings, &load, number, start));
    assert_eq!(take_record(settings), ours.waits.len());
    let p99 = percentile(&mut ours.waits, 0.99);
    let worst = percentile(&mut ours.waits, 1.0);
    let mut measured = format!("{:.0} a second, with p99 {p99:.0} ms and the worst {worst:.0}", ours.rate());
    let mut met = p99 < 250.0;
    if let Some(url) = settings.url.reveal() {
        let (pool, mut theirs) = row_lock::quickest(url, &load.bag);
        let ratio = ours.rate() / theirs.rate();
        let their_p99 = percentile(&mut theirs.waits, 0.99);
        measured += &format!("; row locks on pools of {pool}, {:.0} and {their_p99:.0} ms: {ratio:.1}×", theirs.rate());
        met &= ratio >= 4.0;
    }
    Figure { measured, met }
}

fn small(database: &Database) -> Figure {
    on_one_server(database, &Bag::default())
}

fn large(database: &Database) -> Figure {
    on_one_server(database, &full_bag())
}

pub fn trials() -> Vec<Trial> {
    on_each_store! {
        "records: a small one", "within 2× of a trade", small;
        "records: one of 2 KB", "within 2× of a trade", large;
        "records: on two servers", "p99 under 250 ms, and 4× PostgreSQL's row locks", on_two_servers;
    }
}
