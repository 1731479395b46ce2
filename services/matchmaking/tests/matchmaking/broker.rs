//! Real servers on a real broker. The matchmaker is a process of its own, so that it can be stopped and killed.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use playkernel_cluster::{Cluster, ClusterSettings};
use playkernel_matchmaking::across_servers;
use playkernel_testkit::Nats;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(120);
const BROKER_PORT: &str = "MATCHMAKING_TEST_BROKER";

fn boot(port: u16, name: &str) -> Kernel {
    let url = Nats::url(port).as_str().into();
    let settings = ClusterSettings { namespace: "test".into(), name: name.into(), url, ..ClusterSettings::default() };
    across_servers(builder(name), Cluster::default()).section(settings).boot().unwrap()
}

#[test]
#[ignore = "the other tests run it as a server"]
fn server() {
    let Ok(port) = std::env::var(BROKER_PORT) else { return };
    let mut kernel = boot(port.parse().unwrap(), "oldest");
    println!("booted");
    kernel.run().unwrap();
}

struct Process(Child);

impl Process {
    fn start(port: u16) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "--nocapture", "broker::server"]).env(BROKER_PORT, port.to_string());
        let mut process = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("booted")));
        process
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Two servers, called 0 and 1, whose clients go where they are sent.
struct Pair {
    servers: [Kernel; 2],
    booted_at: Instant,
    followed: [usize; 2],
    /// How many of each server's ended tickets its players have looked at.
    seen: [usize; 2],
}

impl Pair {
    fn new(port: u16) -> Self {
        let servers = ["0", "1"].map(|name| boot(port, name));
        Self { servers, booted_at: Instant::now(), followed: [0; 2], seen: [0; 2] }
    }

    fn step(&mut self) {
        self.servers[0].wait_for_work(Duration::from_millis(5));
        for index in 0..2 {
            let server = &mut self.servers[index];
            server.catch_up(self.booted_at.elapsed());
            assert_eq!(server.fault_count(), 0);

            // A player whose ticket is lost in an outage queues again.
            let ends = server.heard().ends[self.seen[index]..].to_vec();
            self.seen[index] += ends.len();
            for end in ends.iter().filter(|end| end.reason == TicketEnd::Lost) {
                server.queue(end.players[0].as_str(), &end.mode, 0).unwrap();
            }
            let moves = server.heard().moves[self.followed[index]..].to_vec();
            self.followed[index] += moves.len();
            for (player, to) in moves {
                self.servers[to.parse::<usize>().unwrap()].start_session(player).unwrap();
            }
        }
    }

    #[track_caller]
    fn until(&mut self, holds: impl Fn(&mut [Kernel; 2]) -> bool) {
        let began = Instant::now();
        while !holds(&mut self.servers) {
            assert!(began.elapsed() < PATIENCE, "it never held: {:?}", self.servers.each_ref().map(Players::matches));
            self.step();
        }
    }

    /// Queues one player on each server, so that they can meet only through the broker.
    fn queue_two(&mut self, round: &str) -> [String; 2] {
        let players = [format!("{round} red"), format!("{round} blue")];
        for (server, player) in self.servers.iter_mut().zip(&players) {
            server.queue(player, "duel", 0).unwrap();
        }
        players
    }

    #[track_caller]
    fn until_they_meet(&mut self, players: &[String]) {
        self.until(|servers| servers.iter_mut().any(|server| players.iter().all(|player| server.is_in_battle(player))));
    }

    /// Waits until another server is the matchmaker for a ticket of each.
    fn until_offered_elsewhere(&mut self) {
        for (server, rating) in self.servers.iter_mut().zip([1_000_000, 2_000_000]) {
            _ = server.queue(&format!("unmatchable {rating}"), "duel", rating);
        }
        self.until(|servers| {
            servers.iter().all(|server| gauge(server, "tickets") == 1 && gauge(server, "offers") == 0)
        });
    }

    fn matches(&self) -> Vec<String> {
        let mut matches: Vec<_> = self.servers.iter().flat_map(Players::matches).collect();
        matches.sort();
        matches
    }
}

fn gauge(server: &Kernel, name: &str) -> usize {
    server.monitor().metric(&format!("matchmaking_{name}")).unwrap() as usize
}

#[test]
fn another_server_takes_over_from_a_matchmaker_that_stalls_comes_back_and_is_killed() {
    let broker = Nats::start();
    let matchmaker = Process::start(broker.port);
    let mut pair = Pair::new(broker.port);
    pair.until_offered_elsewhere();

    matchmaker.signal(Signal::STOP);
    let players = pair.queue_two("stall");
    pair.until_they_meet(&players);

    // It wakes to offers of tickets that have been placed, and believes that it is still the matchmaker.
    matchmaker.signal(Signal::CONT);
    pair.until_offered_elsewhere();
    let players = pair.queue_two("wake");
    pair.until_they_meet(&players);

    let players = pair.queue_two("kill");
    matchmaker.signal(Signal::KILL);
    pair.until_they_meet(&players);
    assert_eq!(pair.matches(), ["kill blue kill red", "stall blue stall red", "wake blue wake red"]);
}

#[test]
fn each_server_matches_its_own_while_the_broker_is_dead_and_the_rest_meet_when_it_is_back() {
    let mut broker = Nats::start();
    let mut pair = Pair::new(broker.port);
    let players = pair.queue_two("before");
    pair.until_they_meet(&players);

    broker.kill();
    let local = ["near 1".to_owned(), "near 2".to_owned()];
    for player in &local {
        pair.servers[1].queue(player, "duel", 50_000).unwrap();
    }
    let players = pair.queue_two("outage");
    pair.until_they_meet(&local);
    broker.restart();
    pair.until_they_meet(&players);
    assert_eq!(pair.matches(), ["before blue before red", "near 1 near 2", "outage blue outage red"]);
}

#[test]
fn a_code_works_from_another_server_and_the_party_travels_to_its_match() {
    let broker = Nats::start();
    let mut pair = Pair::new(broker.port);
    let players = pair.queue_two("first");
    pair.until_they_meet(&players);

    let code = pair.servers[0].party(&["a1"]);
    pair.until(|servers| {
        // A server that is starved for seconds is taken for dead, and a player then tries again.
        if servers[0].sessions().of_player("a2").is_none() {
            _ = servers[1].join_party("a2", &code);
        }
        servers[0].sessions().of_player("a2").is_some()
    });
    // Neither party is a size that could play by itself.
    pair.servers[0].join_party("a3", &code).unwrap();
    pair.servers[1].party(&["b1", "b2", "b3", "b4", "b5"]);
    pair.servers[1].queue("b1", "teams", 0).unwrap();
    pair.servers[0].queue("a1", "teams", 0).unwrap();
    pair.until(|servers| servers[1].is_in_battle("a1") && servers[0].party_of("a1").is_none());
    assert_eq!(pair.servers[1].party_of("a1"), Some((code, "a1* a2 a3".into())));
}
