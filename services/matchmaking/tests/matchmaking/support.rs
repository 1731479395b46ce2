pub use std::time::Duration;

pub use playkernel::ext::Infrastructure;
pub use playkernel::prelude::*;
pub use playkernel::rooms::Room;
use playkernel::{Config, KernelBuilder};
pub use playkernel_matchmaking::prelude::*;
pub use playkernel_matchmaking::{JoinFailure, MatchmakingSettings};

pub const TICK: Duration = Duration::from_millis(50);
pub const SECOND: Duration = Duration::from_secs(1);

#[derive(Room)]
#[room("Battle", seats = 8)]
pub struct Battle;

/// What the game has been told on one server.
#[derive(Default)]
pub struct Heard {
    pub matches: Vec<Lineup>,
    pub ends: Vec<TicketEnded>,
    pub statuses: Vec<Status>,
    pub failures: Vec<JoinFailure>,
    /// Each player who has been sent to another server, with its name.
    pub moves: Vec<(PlayerId, String)>,
}

impl Service for Heard {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|heard, _, matched: &Matched| heard.matches.push(matched.lineup.clone()));
        cx.on(|heard, _, ended: &TicketEnded| heard.ends.push(ended.clone()));
        cx.on(|heard, _, status: &Status| heard.statuses.push(status.clone()));
        cx.on(|heard, _, failed: &JoinFailed| heard.failures.push(failed.reason));
        cx.on(|heard, _, end: &SessionEnd| {
            if let EndReason::Moved(address) = &end.reason {
                heard.moves.push((end.player.clone(), address.trim_start_matches("ws://").to_owned()));
            }
        });
        Ok(())
    }
}

/// A server with the modes `duel`, for two, and `teams`, for 4 to 8.
pub fn builder(name: &str) -> KernelBuilder {
    let duel = Mode::new("duel", 2..=2, |_, _| Battle).rating_range(100..=1100, 10 * SECOND);
    let teams = Mode::new("teams", 4..=8, |_, _| Battle).multiple_of(2).patience(3 * SECOND);
    Kernel::builder()
        .section(Config { tick_rate: 20.try_into().unwrap(), ..Config::default() })
        .section(MatchmakingSettings { address: format!("ws://{name}"), ..MatchmakingSettings::default() })
        .service(Matchmaking::default().mode(duel).mode(teams))
        .service(Heard::default())
}

pub fn lone_server() -> TestKernel {
    TestKernel::boot(builder("alone")).unwrap()
}

/// What players do, by name. Whoever has no session logs in first.
pub trait Players {
    fn heard(&self) -> &Heard;
    fn act<T>(&mut self, player: &str, verb: impl FnOnce(&mut Io, SessionId) -> T) -> T;
    fn set_away(&mut self, player: &str, is_away: bool);
    /// The players of each match that has been made here, in order of name.
    fn matches(&self) -> Vec<String>;
    fn ends(&self) -> Vec<TicketEnd>;
    fn party_of(&mut self, player: &str) -> Option<(String, String)>;
    fn is_in_battle(&mut self, player: &str) -> bool;

    fn queue(&mut self, player: &str, mode: &str, rating: i32) -> Result<(), MatchError> {
        self.act(player, |io, session| io.queue(session, mode, rating))
    }

    fn join_party(&mut self, player: &str, code: &str) -> Result<(), MatchError> {
        self.act(player, |io, session| io.join_party(session, code))
    }

    /// Makes a party that the first leads, and gives its code.
    fn party(&mut self, players: &[&str]) -> String {
        let code = self.act(players[0], |io, session| io.create_party(session)).unwrap().to_string();
        for player in &players[1..] {
            self.join_party(player, &code).unwrap();
        }
        code
    }
}

impl Players for Kernel {
    fn heard(&self) -> &Heard {
        self.service().unwrap()
    }

    fn act<T>(&mut self, player: &str, verb: impl FnOnce(&mut Io, SessionId) -> T) -> T {
        let session = self.sessions().of_player(player).unwrap_or_else(|| self.start_session(player).unwrap());
        self.with(|cx: &mut Cx<Heard>| verb(&mut cx.io(), session)).unwrap()
    }

    fn set_away(&mut self, player: &str, is_away: bool) {
        let session = self.sessions().of_player(player).unwrap();
        self.with(|cx: &mut Cx<Heard>| cx.set_away(session, is_away));
    }

    fn matches(&self) -> Vec<String> {
        let mut matches = Vec::new();
        for lineup in &self.heard().matches {
            let mut players: Vec<_> = lineup.players().map(PlayerId::as_str).collect();
            players.sort_unstable();
            matches.push(players.join(" "));
        }
        matches
    }

    fn ends(&self) -> Vec<TicketEnd> {
        self.heard().ends.iter().map(|ended| ended.reason).collect()
    }

    /// Its code, and its members by seat, with a star on the leader.
    fn party_of(&mut self, player: &str) -> Option<(String, String)> {
        let room = self.scopes().room_of::<Party>(player)?;
        let party = self.scopes().room::<Party>(room).unwrap();
        let code = party.code().to_string();
        let leader = party.leader().clone();
        let mut members = Vec::new();
        for seat in self.scopes().seats(room).unwrap() {
            let star = if seat.player == leader { "*" } else { "" };
            members.push(format!("{}{star}", seat.player));
        }
        Some((code, members.join(" ")))
    }

    fn is_in_battle(&mut self, player: &str) -> bool {
        let Some(session) = self.sessions().of_player(player) else { return false };
        self.scopes().room_of::<Battle>(session).is_some()
    }
}
