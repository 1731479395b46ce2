//! Matchmaking's packets, given one after another to a server that has tickets and a party of its own.

use std::time::Duration;

use playkernel::Config;
use playkernel::prelude::*;
use playkernel::rooms::Room;
use playkernel_matchmaking::MatchmakingSettings;
use playkernel_matchmaking::link::{self, Packet};
use playkernel_matchmaking::prelude::*;

use crate::{SEPARATOR, frames, packet};

const BETWEEN_PACKETS: Duration = Duration::from_millis(100);
const MAX_PACKETS: usize = 100;

#[derive(Room)]
#[room("Battle", seats = 4)]
struct Battle;

struct Link(&'static str);

impl Service for Link {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let name = cx.0;
        link::open(&mut cx.io(), name)
    }
}

/// A server with a party of two, in which so many others have queued alone. Gives the party's code too.
fn server(name: &'static str, queued: usize) -> (TestKernel, String) {
    let settings = MatchmakingSettings { address: format!("ws://{name}/ws"), ..MatchmakingSettings::default() };
    let matchmaking = Matchmaking::default().mode(Mode::new("teams", 4..=4, |_, _| Battle));
    // One tick for each packet keeps a run short.
    let config = Config { tick_rate: 10.try_into().unwrap(), ..Config::default() };
    let builder = Kernel::builder().section(config).section(settings).service(matchmaking).service(Link(name));
    let mut game = TestKernel::boot(builder).unwrap();
    let players = Vec::from_iter((0..2 + queued).map(|number| game.start_session(format!("{name}{number}")).unwrap()));
    let code = game.probe(|cx| {
        let mut io = cx.io();
        let code = io.create_party(players[0]).unwrap().to_string();
        io.join_party(players[1], &code).unwrap();
        for &player in &players[2..] {
            io.queue(player, "teams", 10).unwrap();
        }
        code
    });
    (game, code)
}

/// Lets a little time pass, and gives what the server has sent.
fn advance(game: &mut TestKernel) -> Vec<Packet> {
    game.advance(BETWEEN_PACKETS);
    let outgoing = game.probe(|cx| link::take_outgoing(&mut cx.io())).unwrap();
    outgoing.into_iter().map(|outgoing| outgoing.packet).collect()
}

fn receive(game: &mut TestKernel, packet: Packet) {
    game.probe(|cx| link::receive(&mut cx.io(), packet)).unwrap();
}

/// The first byte chooses the server, so that it has each of the roles in some sample.
pub fn parse(bytes: &[u8]) {
    let Some((role, bytes)) = bytes.split_first() else { return };
    let (name, queued) = ROLES[usize::from(*role) % ROLES.len()];
    let (mut game, _) = server(name, queued);
    for frame in frames(bytes).into_iter().take(MAX_PACKETS) {
        if let Ok(packet) = packet::decode(frame) {
            receive(&mut game, packet);
        }
        advance(&mut game);
    }
    // Until each claim has run out.
    game.fast_forward(Duration::from_secs(11));
    advance(&mut game);
}

/// Each server's name, and how many have queued there. Each pair of them makes one match.
const ROLES: [(&str, usize); 4] = [("a", 3), ("b", 1), ("a", 1), ("b", 3)];

/// What each server hears while the two make a match, and a player asks to join the other's party.
pub fn samples() -> Vec<Vec<u8>> {
    let mut samples = Vec::new();
    for first in [0, 2] {
        let mut servers = [first, first + 1].map(|role| server(ROLES[role].0, ROLES[role].1));
        let mut heard = [vec![first as u8], vec![first as u8 + 1]];
        for step in 0..60 {
            if step == 40 {
                let code = servers[0].1.clone();
                let guest = servers[1].0.start_session("guest").unwrap();
                servers[1].0.probe(|cx| cx.io().join_party(guest, &code)).unwrap();
            }
            for (from, to) in [(0, 1), (1, 0)] {
                for packet in advance(&mut servers[from].0) {
                    packet::encode(&mut heard[to], &packet).unwrap();
                    heard[to].extend(SEPARATOR);
                    receive(&mut servers[to].0, packet);
                }
            }
        }
        assert!(servers.iter().any(|(game, _)| game.count::<Matched>() > 0), "the samples make no match");
        samples.extend(heard);
    }
    samples
}
