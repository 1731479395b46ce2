//! Seeded runs in which players queue, cancel and reload, while packets and servers are lost.
//!
//! Each ticket has a rating of its own, by which it is known in a lineup. `SEEDS` sets how many runs are played.

use std::collections::{BTreeMap, BTreeSet};

use crate::network::Network;
use crate::support::*;

const SERVERS: usize = 3;

struct Run {
    network: Network,
    /// By rating.
    tickets: BTreeMap<i32, Vec<PlayerId>>,
    /// The step at which each server's trouble ends.
    mended_at: [u32; SERVERS],
}

impl Run {
    fn random_server(&mut self) -> usize {
        self.network.dice.range(0..SERVERS)
    }

    fn queue_newcomers(&mut self, server: usize) {
        let rating = self.tickets.len() as i32;
        let size = *self.network.dice.pick(&[1, 1, 1, 2, 2, 3, 5]).unwrap();
        let mode = if size <= 2 && self.network.dice.chance(0.4) { "duel" } else { "teams" };
        let names: Vec<_> = (0..size).map(|member| format!("{rating}.{member}")).collect();
        let game = self.network.at(server);
        if size > 1 {
            game.party(&Vec::from_iter(names.iter().map(String::as_str)));
        }
        game.queue(&names[0], mode, rating).unwrap();
        self.tickets.insert(rating, names.into_iter().map(PlayerId::from).collect());
    }

    fn disturb_a_player(&mut self, server: usize) {
        let mut sessions: Vec<_> = self.network.at(server).sessions().ids().collect();
        let newest = sessions.split_off(sessions.len().saturating_sub(8));
        let Some(&session) = self.network.dice.pick(&newest) else { return };
        let player = self.network.at(server).sessions().player(session).unwrap().to_string();
        let other = self.random_server();
        let choice = self.network.dice.range(0..6);
        let game = self.network.at(server);
        match choice {
            0 => game.act(&player, |io, session| io.leave_queue(session)).unwrap(),
            1 => _ = game.act(&player, |io, session| io.leave_party(session)),
            2 => _ = game.end_session(session),
            3 => game.set_away(&player, true),
            4 => _ = game.start_session(player).unwrap(),
            _ => _ = self.network.at(other).start_session(player).unwrap(),
        }
    }

    /// The trouble may outlast any of matchmaking's waits.
    fn disturb_a_server(&mut self, server: usize, step: u32) {
        self.mended_at[server] = step + self.network.dice.range(0..400);
        match self.network.dice.range(0..5) {
            0 => self.network.restart(server),
            1 | 2 => self.network.servers[server].is_stalled = true,
            _ => self.network.servers[server].is_cut_off = true,
        }
    }

    fn mend(&mut self, step: u32) {
        for (server, &mended_at) in self.network.servers.iter_mut().zip(&self.mended_at) {
            if step >= mended_at {
                server.is_stalled = false;
                server.is_cut_off = false;
            }
        }
    }

    fn count_matches(&self) -> usize {
        self.network.games().map(|game| game.heard().matches.len()).sum()
    }

    fn play(seed: u64) -> Self {
        let mut run = Self { network: Network::new(SERVERS, seed), tickets: BTreeMap::new(), mended_at: [0; SERVERS] };
        run.network.trouble = [0.0, 0.05, 0.25][seed as usize % 3];
        for step in 0..800 {
            let server = run.random_server();
            let is_running = !run.network.servers[server].is_stalled;
            match run.network.dice.range(0..400) {
                0..100 if is_running => run.queue_newcomers(server),
                100..140 if is_running => run.disturb_a_player(server),
                140 => run.disturb_a_server(server, step),
                _ => {}
            }
            let matches = run.count_matches();
            run.network.step();
            // Trouble does the most harm while a verdict is on its way.
            if run.count_matches() > matches && run.network.dice.chance(0.1) {
                run.disturb_a_server(server, step);
            }
            run.mend(step);
        }
        run.mend(u32::MAX);
        run.network.trouble = 0.0;
        run.network.advance(40 * SECOND);
        run
    }

    /// Gives the ratings of the tickets that were placed.
    fn check_matches(&self) -> BTreeSet<i32> {
        let mut placed = BTreeSet::new();
        for lineup in self.network.games().flat_map(|game| &game.heard().matches) {
            let sizes: &[usize] = if &*lineup.mode == "duel" { &[2] } else { &[4, 6, 8] };
            assert!(sizes.contains(&lineup.players().count()), "{lineup:?} has a size that is not allowed");
            for group in &lineup.groups {
                assert_eq!(group.players, self.tickets[&group.rating], "a party was split");
                assert!(placed.insert(group.rating), "{group:?} was placed twice");
            }
        }
        placed
    }

    /// Each ticket ends once at most, and what its players are told is true.
    fn check_ends(&self, placed: &BTreeSet<i32>) {
        let mut ended = BTreeSet::new();
        for end in self.network.games().flat_map(|game| &game.heard().ends) {
            let (rating, _) = end.players[0].as_str().split_once('.').unwrap();
            let rating = rating.parse().unwrap();
            assert!(ended.insert(rating), "{end:?} came twice");
            if end.reason != TicketEnd::Lost {
                assert_eq!(placed.contains(&rating), end.reason == TicketEnd::Matched, "{end:?} is not true");
            }
        }
    }

    /// Once all is mended, too few are left waiting to make a match.
    fn check_nobody_is_stuck(&mut self) {
        let mut waiting = Vec::new();
        for players in self.tickets.values().filter(|players| players.len() == 1) {
            for server in &mut self.network.servers {
                let Some(session) = server.game.sessions().of_player(&players[0]) else { continue };
                let status = server.game.heard().statuses.iter().rfind(|status| status.session == session);
                let is_queued = status.is_some_and(|status| status.ticket.is_some());
                if is_queued && !server.game.sessions().is_away(session) {
                    waiting.push(&players[0]);
                }
            }
        }
        assert!(waiting.len() <= 1 + 3, "{waiting:?} could play a duel or in teams");
    }
}

#[test]
fn nobody_is_placed_twice_no_party_is_split_and_nobody_is_left_behind() {
    let seeds = std::env::var("SEEDS").map_or(18, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut run = Run::play(seed);
        let placed = run.check_matches();
        assert!(placed.len() > run.tickets.len() / 4, "too few were matched to show anything");
        run.check_ends(&placed);
        run.check_nobody_is_stuck();
    }
}

#[test]
fn the_same_inputs_give_the_same_matches() {
    assert_eq!(Run::play(2).network.matches(), Run::play(2).network.matches());
}
