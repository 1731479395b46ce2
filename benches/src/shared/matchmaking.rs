//! What a ticket costs among 1,000 and among 100,000, and the longest tick that a long queue causes.

use std::time::Duration;

use playkernel::rooms::Room;
use playkernel::{Config, Dice, KernelBuilder, prelude::*};
use playkernel_cluster::Cluster;
use playkernel_matchmaking::prelude::*;
use playkernel_matchmaking::{MatchmakingSettings, across_servers};
use playkernel_testkit::Nats;

use crate::{Figure, Trial, timed};

const FEW: usize = 1_000;
const MANY: usize = 100_000;
const MOST_GROWTH: f64 = 3.0;
/// Ratings this far apart never match.
const APART: i32 = 2_000;

#[derive(Room)]
#[room("Battle", seats = 8)]
struct Battle;

struct Lobby;

impl Service for Lobby {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

struct Server {
    kernel: Kernel,
    /// The time spent in ticks and in the verb that queues.
    spent: Duration,
    longest_tick: Duration,
}

impl Server {
    fn builder() -> KernelBuilder {
        let duel = Mode::new("duel", 2..=2, |_, _| Battle);
        let teams = Mode::new("teams", 8..=8, |_, _| Battle);
        Kernel::builder().service(Matchmaking::default().mode(duel).mode(teams)).service(Lobby)
    }

    fn new(builder: KernelBuilder) -> Self {
        Self { kernel: builder.boot().unwrap(), spent: Duration::ZERO, longest_tick: Duration::ZERO }
    }

    /// Logs in a party of each size, or a lone player for a 1, and gives the leaders. This is not measured.
    fn log_in(&mut self, prefix: &str, sizes: impl Iterator<Item = usize>) -> Vec<SessionId> {
        let mut leaders = Vec::new();
        for (party, size) in sizes.enumerate() {
            let leader = self.kernel.start_session(format!("{prefix} {party}")).unwrap();
            leaders.push(leader);
            if size > 1 {
                let code = self.act(|io| io.create_party(leader)).to_string();
                for member in 1..size {
                    let session = self.kernel.start_session(format!("{prefix} {party} {member}")).unwrap();
                    self.act(|io| io.join_party(session, &code));
                }
            }
            if party % 100 == 0 {
                self.kernel.tick(self.kernel.now());
            }
        }
        leaders
    }

    fn act<T>(&mut self, verb: impl FnOnce(&mut Io) -> Result<T, MatchError>) -> T {
        self.kernel.with(|cx: &mut Cx<Lobby>| verb(&mut cx.io())).unwrap().unwrap()
    }

    fn queue(&mut self, leaders: &[SessionId], mode: &str, ratings: impl IntoIterator<Item = i32>) {
        let time = timed(|| {
            for (&leader, rating) in leaders.iter().zip(ratings) {
                self.act(|io| io.queue(leader, mode, rating));
            }
        });
        self.spent += time;
    }

    fn tick(&mut self) {
        let now = self.kernel.now() + Config::default().step();
        let time = timed(|| self.kernel.tick(now));
        self.spent += time;
        self.longest_tick = self.longest_tick.max(time);
        assert_eq!(self.kernel.fault_count(), 0);
    }

    fn metric(&self, name: &str) -> usize {
        self.kernel.monitor().metric(name).unwrap() as usize
    }

    fn tick_until(&mut self, metric: &str, least: usize) {
        let deadline = self.kernel.now() + Duration::from_secs(600);
        while self.metric(metric) < least {
            assert!(self.kernel.now() < deadline, "`{metric}` stopped at {}", self.metric(metric));
            self.tick();
        }
    }

    fn result(&self, items: usize) -> Run {
        Run { each: self.spent / items as u32, longest_tick: self.longest_tick }
    }
}

const MATCHES: &str = "matchmaking_matches_total";
const SEARCHES: &str = "matchmaking_searches_total";

struct Run {
    each: Duration,
    longest_tick: Duration,
}

/// Ratings that never match, in a random order.
fn scattered(count: usize) -> Vec<i32> {
    let mut ratings: Vec<_> = (0..count as i32).map(|index| index * APART).collect();
    Dice::new(1).shuffle(&mut ratings);
    ratings
}

/// All are queued before the first tick, and nine in ten of their players are seated.
fn drain_a_queue(tickets: usize) -> Run {
    let mut server = Server::new(Server::builder());
    let sizes = [1, 1, 2, 1, 3, 1, 2, 1, 1, 4].into_iter().cycle().take(tickets);
    let players: usize = sizes.clone().sum();
    let leaders = server.log_in("player", sizes);
    let mut dice = Dice::new(1);
    let ratings = std::iter::repeat_with(|| dice.range(500..1500) + dice.range(0..1000));
    server.queue(&leaders, "teams", Vec::from_iter(ratings.take(tickets)));
    server.tick_until(MATCHES, players * 9 / 10 / 8);
    server.result(tickets * 9 / 10)
}

/// Each ticket is searched for five times, in vain. The cost is that of one search.
fn search_in_vain(mut server: Server, tickets: usize) -> Run {
    server.spent = Duration::ZERO;
    server.tick_until(SEARCHES, 5 * tickets);
    assert_eq!(server.metric(MATCHES), 0);
    server.result(server.metric(SEARCHES))
}

fn too_far_apart(tickets: usize) -> Run {
    let mut server = Server::new(Server::builder());
    let leaders = server.log_in("player", std::iter::repeat_n(1, tickets));
    server.queue(&leaders, "teams", scattered(tickets));
    search_in_vain(server, tickets)
}

fn parties_that_never_add_up(tickets: usize) -> Run {
    let mut server = Server::new(Server::builder());
    let leaders = server.log_in("player", std::iter::repeat_n(3, tickets));
    server.queue(&leaders, "teams", std::iter::repeat(1500));
    search_in_vain(server, tickets)
}

/// Newcomers each find the one waiting ticket that suits them.
fn join_a_long_queue(tickets: usize) -> Run {
    const NEWCOMERS: usize = 500;
    let mut server = Server::new(Server::builder());
    let waiting = server.log_in("waiting", std::iter::repeat_n(1, tickets));
    let newcomers = server.log_in("newcomer", std::iter::repeat_n(1, NEWCOMERS));
    let ratings = scattered(tickets);
    server.queue(&waiting, "duel", ratings.iter().copied());
    // The clock stands still, so that no sweep begins, and only the newcomers' own work is measured.
    let settle = |server: &mut Server| loop {
        let searches = server.metric(SEARCHES);
        let time = timed(|| server.kernel.tick(server.kernel.now()));
        server.spent += time;
        server.longest_tick = server.longest_tick.max(time);
        if server.metric(SEARCHES) == searches {
            return;
        }
    };
    settle(&mut server);
    // The first room makes the kernel's tables grow, once. That counts towards the longest tick only.
    server.queue(&newcomers[..1], "duel", [ratings[0]]);
    settle(&mut server);
    server.spent = Duration::ZERO;
    server.queue(&newcomers[1..], "duel", ratings[1..].iter().copied());
    settle(&mut server);
    assert_eq!(server.metric(MATCHES), NEWCOMERS);
    server.result(NEWCOMERS - 1)
}

/// An older server appears, and is sent every ticket through a real broker. The cost is that of both servers.
fn hand_over(tickets: usize) -> Run {
    let broker = Nats::start();
    let [mut matchmaker, mut home] = ["ws://matchmaker", "ws://home"].map(|address| {
        // Servers that boot in the same millisecond have no order.
        std::thread::sleep(Duration::from_millis(2));
        let address = MatchmakingSettings { address: address.into(), ..MatchmakingSettings::default() };
        let builder = Server::builder().section(address).section(crate::cluster::settings(broker.port));
        Server::new(across_servers(builder, Cluster::default()))
    });
    let leaders = home.log_in("player", std::iter::repeat_n(1, tickets));
    home.queue(&leaders, "teams", scattered(tickets));
    // The news of their logins is not measured.
    for _ in 0..30 {
        home.tick();
        std::thread::sleep(Config::default().step());
    }
    matchmaker.kernel.tick(Duration::ZERO);
    home.spent = Duration::ZERO;
    home.longest_tick = Duration::ZERO;
    while matchmaker.metric("matchmaking_offers") < tickets {
        assert!(home.kernel.now() < Duration::from_secs(60), "the tickets never arrived");
        matchmaker.tick();
        home.tick();
        std::thread::sleep(Config::default().step() / 2);
    }
    let each = (home.spent + matchmaker.spent) / tickets as u32;
    Run { each, longest_tick: home.longest_tick.max(matchmaker.longest_tick) }
}

/// The best of three runs at each size, so that one interruption of the process does not count.
fn compare(work: fn(usize) -> Run) -> Figure {
    let [few, many] = [FEW, MANY].map(|tickets| {
        let mut best = Run { each: Duration::MAX, longest_tick: Duration::MAX };
        allocation_counter::opt_out(|| {
            for _ in 0..3 {
                let run = work(tickets);
                best.each = best.each.min(run.each);
                best.longest_tick = best.longest_tick.min(run.longest_tick);
            }
        });
        best
    });
    let growth = many.each.as_secs_f64() / few.each.as_secs_f64();
    let budget = Config::default().budget();
    let measured = format!(
        "{:.1?} among {FEW}, {:.1?} among {MANY}: {growth:.1}×; longest tick {:.1?} of {budget:.1?}",
        few.each, many.each, many.longest_tick
    );
    Figure { measured, met: growth <= MOST_GROWTH && many.longest_tick <= budget }
}

pub fn trials() -> Vec<Trial> {
    let target = "within 3×, and no tick over its budget";
    vec![
        Trial { name: "tickets: queued, matched and seated", target, run: || compare(drain_a_queue) },
        Trial { name: "tickets: a newcomer to a long queue", target, run: || compare(join_a_long_queue) },
        Trial { name: "tickets: a search, all too far apart", target, run: || compare(too_far_apart) },
        Trial { name: "tickets: a search, threes for eight seats", target, run: || compare(parties_that_never_add_up) },
        Trial { name: "tickets: handed to another matchmaker", target, run: || compare(hand_over) },
    ]
}
