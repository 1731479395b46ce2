//! Several test kernels on a network in memory, which can lose, repeat, delay and reorder packets.

use playkernel::{Dice, UtcTime};
use playkernel_matchmaking::link::{self, Packet};

use crate::support::*;

pub struct Link(pub String);

impl Service for Link {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let name = cx.0.clone();
        link::open(&mut cx.io(), &name)
    }
}

pub struct Server {
    pub game: TestKernel,
    /// It neither ticks nor reads, and its packets wait for it.
    pub is_stalled: bool,
    /// Its packets are lost, both ways.
    pub is_cut_off: bool,
    /// How many of its moves the clients have made.
    followed: usize,
    /// The network's time at its boot.
    booted_at: Duration,
}

/// Each server's name is its index. The first is the oldest, and so the matchmaker.
pub struct Network {
    pub servers: Vec<Server>,
    /// Those that have been killed.
    pub dead: Vec<TestKernel>,
    pub dice: Dice,
    /// The chance that a packet is lost, and likewise that it is repeated, and that it is late.
    pub trouble: f64,
    /// Whether clients go where they are sent.
    pub clients_follow: bool,
    now: Duration,
    in_flight: Vec<(Duration, usize, Packet)>,
}

impl Network {
    pub fn new(size: usize, seed: u64) -> Self {
        let mut network = Self {
            servers: Vec::new(),
            dead: Vec::new(),
            dice: Dice::new(seed),
            trouble: 0.0,
            clients_follow: true,
            now: Duration::ZERO,
            in_flight: Vec::new(),
        };
        for index in 0..size {
            let server = network.boot(index);
            network.servers.push(server);
            network.advance(3 * TICK);
        }
        network
    }

    fn boot(&self, index: usize) -> Server {
        let name = index.to_string();
        let date = UtcTime::from_unix_millis(1_700_000_000_000) + self.now;
        let game = TestKernel::boot_at(builder(&name).service(Link(name)), date).unwrap();
        Server { game, is_stalled: false, is_cut_off: false, followed: 0, booted_at: self.now }
    }

    /// Kills a server with no goodbye, and starts another under its name.
    pub fn restart(&mut self, index: usize) {
        self.step();
        let fresh = self.boot(index);
        let old = std::mem::replace(&mut self.servers[index], fresh);
        self.dead.push(old.game);
    }

    pub fn at(&mut self, index: usize) -> &mut TestKernel {
        &mut self.servers[index].game
    }

    pub fn games(&self) -> impl Iterator<Item = &TestKernel> {
        self.servers.iter().map(|server| &server.game).chain(&self.dead)
    }

    pub fn matches(&self) -> Vec<String> {
        self.games().flat_map(|game| game.matches()).collect()
    }

    pub fn advance(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.step();
        }
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&mut Self) -> bool) {
        let end = self.now + 60 * SECOND;
        while !holds(self) {
            assert!(self.now < end, "it never held");
            self.step();
        }
    }

    /// A packet takes one step.
    pub fn step(&mut self) {
        self.now += TICK;
        let is_due = |(due, to, _): &mut (Duration, usize, Packet)| *due <= self.now && !self.servers[*to].is_stalled;
        let arrivals: Vec<_> = self.in_flight.extract_if(.., is_due).collect();
        for (_, to, packet) in arrivals {
            if !self.servers[to].is_cut_off {
                self.at(to).probe(|cx| link::receive(&mut cx.io(), packet)).unwrap();
            }
        }
        for index in 0..self.servers.len() {
            if !self.servers[index].is_stalled {
                self.tick(index);
                self.follow_moves(index);
            }
        }
    }

    fn tick(&mut self, from: usize) {
        let server = &mut self.servers[from];
        server.game.tick(self.now - server.booted_at);
        let outgoing = server.game.probe(|cx| link::take_outgoing(&mut cx.io())).unwrap();
        if server.is_cut_off {
            return;
        }
        for outgoing in outgoing {
            for to in (0..self.servers.len()).filter(|&to| to != from) {
                if outgoing.to.as_ref().is_none_or(|name| **name == *to.to_string()) {
                    self.send(to, &outgoing.packet);
                }
            }
        }
    }

    fn send(&mut self, to: usize, packet: &Packet) {
        let copies = usize::from(!self.dice.chance(self.trouble)) + usize::from(self.dice.chance(self.trouble));
        for _ in 0..copies {
            let delay = if self.dice.chance(self.trouble) { self.dice.range(0..300) } else { 0 };
            self.in_flight.push((self.now + delay * TICK, to, packet.clone()));
        }
    }

    fn follow_moves(&mut self, from: usize) {
        let server = &mut self.servers[from];
        let moves = server.game.heard().moves[server.followed..].to_vec();
        server.followed += moves.len();
        for (player, to) in moves {
            let server = &mut self.servers[to.parse::<usize>().unwrap()];
            if self.clients_follow && !server.is_stalled {
                // A server that is draining may refuse them.
                _ = server.game.start_session(player);
            }
        }
    }
}
