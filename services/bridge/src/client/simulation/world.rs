//! One run: a minute in which troubles begin, and then a calm in which everyone must get back to the game.

use std::time::Duration;

use playkernel::Dice;
use playkernel::prelude::*;

use super::STEP;
use super::clients::NewClient;
use super::game::Game;
use super::network::{Link, Packet};
use super::page::Page;
use super::server::Server;

const PLAYERS: usize = 2;
const TROUBLE_TIME: Duration = Duration::from_secs(60);
/// From the end of the last trouble.
const RECOVERY_TIME: Duration = Duration::from_secs(120);
/// One trouble of this length, alone, must not cost a page its session, or a player their seat.
const MILD_SECONDS: u64 = 15;

/// What all runs together came to.
#[derive(Debug, Default)]
pub(super) struct Totals {
    pub(super) troubles: u64,
    pub(super) stalls: u64,
    pub(super) resumes: u64,
    pub(super) rejoins: u64,
    pub(super) facts: u64,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Stall,
    StallUp,
    StallDown,
    Cut,
    SlowLink,
    PagePause,
    ServerPause,
    LargeFact,
    Reload,
    Restart,
    Crash,
}

const MILD: &[Kind] = &[
    Kind::Stall,
    Kind::StallUp,
    Kind::StallDown,
    Kind::Cut,
    Kind::SlowLink,
    Kind::PagePause,
    Kind::ServerPause,
    Kind::Reload,
];
const HARSH: &[Kind] = &[Kind::LargeFact, Kind::LargeFact, Kind::Reload, Kind::Restart, Kind::Crash];

#[derive(Clone, Copy, Debug)]
struct Trouble {
    kind: Kind,
    player: usize,
    start: Duration,
    end: Duration,
}

pub(super) struct World<'a> {
    dice: Dice,
    new_client: NewClient<'a>,
    troubles: Vec<Trouble>,
    is_mild: bool,
    load_time: Duration,
    server: Option<Server>,
    /// Until then the server is paused, or is down.
    server_returns_at: Duration,
    links: Vec<Link>,
    pages: Vec<Page>,
    now: Duration,
}

impl<'a> World<'a> {
    pub(super) fn new(seed: u64, new_client: NewClient<'a>) -> Self {
        let mut dice = Dice::new(seed);
        let is_mild = dice.chance(0.25);
        let count = if is_mild { 1 } else { dice.range(2..=12) };
        let troubles = (0..count).map(|_| plan_trouble(&mut dice, is_mild)).collect();
        let load_time = Duration::from_millis(*dice.pick(&[0, 0, 300, 3000]).unwrap());
        let mut world = Self {
            dice,
            new_client,
            troubles,
            is_mild,
            load_time,
            server: None,
            server_returns_at: Duration::ZERO,
            links: Vec::new(),
            pages: Vec::new(),
            now: Duration::ZERO,
        };
        for player in 0..PLAYERS {
            let mut link = Link::default();
            link.up.delay = Duration::from_millis(world.dice.range(0..300));
            link.down.delay = link.up.delay;
            world.links.push(link);
            let page = world.load_page(player);
            world.pages.push(page);
        }
        world
    }

    pub(super) fn run(mut self, totals: &mut Totals) -> ServiceResult {
        let rejoins_before = totals.rejoins;
        totals.troubles += self.troubles.len() as u64;
        let outcome = self.play(totals);
        outcome.map_err(|error| format!("at {:?}, {error}; the troubles were {:?}", self.now, self.troubles))?;
        ensure!(!self.is_mild || totals.rejoins == rejoins_before, "{:?} cost a session", self.troubles);
        let lost_seats = self.server.as_ref().map_or(0, |server| server.game().lost_seats);
        ensure!(!self.is_mild || lost_seats == 0, "{:?} cost a seat", self.troubles);
        Ok(())
    }

    fn play(&mut self, totals: &mut Totals) -> ServiceResult {
        let calm_from = self.troubles.iter().map(|trouble| trouble.end).max().unwrap_or_default();
        while self.now <= calm_from {
            self.step(totals)?;
        }
        // Everyone hears the present and sends some steps, and then has an answer to each step of their session.
        let mut good_steps = 0;
        while good_steps < 40 || !self.pages.iter().all(Page::has_all_echoes) {
            ensure!(self.now < calm_from + RECOVERY_TIME, "a player never got back to the game");
            good_steps = if self.is_everyone_playing() { good_steps + 1 } else { 0 };
            for page in &mut self.pages {
                page.is_resting = good_steps >= 40;
            }
            self.step(totals)?;
        }
        Ok(())
    }

    fn is_everyone_playing(&self) -> bool {
        let Some(server) = &self.server else { return false };
        let is_current = |beat| beat + 3 >= server.game().beats;
        self.pages.iter().all(|page| page.is_open() && page.last_beat.is_some_and(is_current))
    }

    fn step(&mut self, totals: &mut Totals) -> ServiceResult {
        for index in 0..self.troubles.len() {
            if self.troubles[index].start == self.now {
                self.begin(self.troubles[index]);
            }
        }
        self.step_server()?;
        for (page, link) in self.pages.iter_mut().zip(&mut self.links) {
            page.step(link, self.dice.chance(0.5), totals, self.now)?;
        }
        self.now += STEP;
        Ok(())
    }

    fn step_server(&mut self) -> ServiceResult {
        if self.now < self.server_returns_at {
            if self.server.is_none() {
                self.refuse_sockets();
            }
            return Ok(());
        }
        let server = match &mut self.server {
            Some(server) => server,
            None => self.server.insert(Server::boot(self.load_time, self.now)?),
        };
        server.step(&mut self.links, self.dice.chance(0.5), self.now);
        ensure_eq!(server.game().mistakes, [""; 0]);
        Ok(())
    }

    fn refuse_sockets(&mut self) {
        for link in &mut self.links {
            for socket in &mut link.sockets {
                if !socket.up.deliver(&link.up, self.now).is_empty() {
                    socket.down.push(Packet::Close, self.now);
                }
            }
        }
    }

    fn begin(&mut self, Trouble { kind, player, start, end }: Trouble) {
        let link = &mut self.links[player];
        match kind {
            Kind::Stall => {
                link.up.stalled_until = link.up.stalled_until.max(end);
                link.down.stalled_until = link.down.stalled_until.max(end);
                for socket in &mut link.sockets {
                    let recovery = end + (end - start).mul_f64(self.dice.range(0.0..1.0));
                    socket.up.frozen_until = socket.up.frozen_until.max(recovery);
                    socket.down.frozen_until = socket.down.frozen_until.max(recovery);
                }
            }
            Kind::StallUp => link.up.stalled_until = link.up.stalled_until.max(end),
            Kind::StallDown => link.down.stalled_until = link.down.stalled_until.max(end),
            Kind::Cut => {
                for socket in &mut link.sockets {
                    socket.cut(self.dice.chance(0.5), self.dice.chance(0.5), start);
                }
            }
            Kind::SlowLink => {
                for conditions in [&mut link.up, &mut link.down] {
                    conditions.slow_until = end;
                    conditions.slow_bytes_per_second = *self.dice.pick(&[60, 200, 5000]).unwrap();
                }
            }
            Kind::PagePause => self.pages[player].paused_until = end,
            Kind::ServerPause => self.server_returns_at = end,
            Kind::LargeFact => {
                let bytes = self.dice.range(10_000..90_000);
                if let Some(server) = &mut self.server {
                    server.kernel.with(|cx: &mut Cx<Game>| cx.padding = bytes);
                }
            }
            Kind::Reload => {
                link.close(start);
                self.pages[player] = self.load_page(player);
            }
            Kind::Restart | Kind::Crash => self.stop_server(kind, end),
        }
    }

    fn stop_server(&mut self, kind: Kind, until: Duration) {
        if let (Some(mut server), Kind::Restart) = (self.server.take(), kind) {
            server.stop(&mut self.links, self.now);
        }
        for socket in self.links.iter_mut().flat_map(|link| &mut link.sockets) {
            if socket.connection.take().is_some() {
                socket.cut(self.dice.chance(0.5), false, self.now);
            }
        }
        self.server_returns_at = until;
    }

    fn load_page(&mut self, player: usize) -> Page {
        let secret = format!("the secret of player {player}");
        Page::new((self.new_client)(&secret, self.dice.range(0..1 << 32), self.now), self.now)
    }
}

fn plan_trouble(dice: &mut Dice, is_mild: bool) -> Trouble {
    let kinds = if is_mild || dice.chance(0.6) { MILD } else { HARSH };
    let longest = if is_mild || dice.chance(0.7) { MILD_SECONDS } else { 60 };
    let start = STEP * dice.range(0..TROUBLE_TIME.div_duration_f32(STEP) as u32);
    let length = Duration::from_millis(dice.range(0..longest * 1000));
    Trouble { kind: *dice.pick(kinds).unwrap(), player: dice.range(0..PLAYERS), start, end: start + length }
}
