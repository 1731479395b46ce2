//! Honest players, who fight, chat, queue, reload and leave.
//!
//! A player's name is a counter. The game confirms each rename, so a lower one at any later time is a lost write.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use arena::facts::{Career, Choice, Door, ReadWeek, Rename, Say, Seated, Steer};
use playkernel::{ServiceResult, Topic};
use playkernel_bridge::client::{Client, Login, Notice};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

/// A player who waits longer than this to play, or for an answer, has been left outside.
const PATIENCE: Duration = Duration::from_secs(30);
const STEERS_IN_A_LINE: u32 = 30;
/// Longer than the queue's own patience, so that a match is made.
const STEERS_IN_A_QUEUE: u32 = 300;

#[derive(Default)]
pub struct Totals {
    visits: u64,
    reloads: u64,
    ranked_seats: u64,
    rejoins: u64,
    confirmed: u64,
    scores_checked: u64,
    longest_wait: Duration,
    failures: u64,
    pub last_heard_both: Option<Instant>,
}

impl Totals {
    /// Prints them, and says whether all went well.
    pub fn report(&self) -> bool {
        let Self { visits, reloads, ranked_seats, rejoins, confirmed, scores_checked, longest_wait, failures, .. } =
            self;
        println!("{visits} visits, {reloads} reloads, {ranked_seats} ranked seats, and {rejoins} moves or rejoins");
        println!("{confirmed} confirmed writes, and {scores_checked} scores checked against careers");
        println!("the longest wait to play was {longest_wait:.1?}, and {failures} visits failed");
        *failures == 0 && [reloads, ranked_seats, confirmed, scores_checked].iter().all(|&&count| count > 0)
    }

    fn note(&mut self, player: &Player, outcome: ServiceResult) {
        if let Err(error) = outcome {
            eprintln!("the visit of {} failed: {error}", player.id);
            self.failures += 1;
        }
    }
}

pub struct Player {
    secret: String,
    id: String,
    first_week: u64,
    last_name: u64,
    confirmed_name: u64,
}

impl Player {
    fn new() -> Self {
        let secret = format!("{:032x}", fastrand::u128(..));
        Self { secret, id: "a newcomer".into(), first_week: week(), last_name: 0, confirmed_name: 0 }
    }
}

/// Weeks begin on Monday, and 1970 began three days into one.
fn week() -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400 + 3) / 7
}

#[derive(Deserialize)]
struct CareerTotals {
    career: Career,
}

#[derive(Deserialize)]
struct Seat {
    is_ranked: bool,
}

/// What a page has been told in its present session.
#[derive(Default)]
struct Screen {
    career: Option<Career>,
    is_seated: bool,
    has_state: bool,
    doors: BTreeSet<u16>,
    /// The intents whose answers are awaited.
    rename: Option<u64>,
    queue: Option<u64>,
}

struct Page<'a> {
    client: Client,
    screen: Screen,
    player: &'a mut Player,
    totals: &'a RefCell<Totals>,
}

impl<'a> Page<'a> {
    /// Joins one server, or else the other, and waits until there is a game on the screen.
    async fn open(
        urls: &[String; 2],
        server: usize,
        player: &'a mut Player,
        totals: &'a RefCell<Totals>,
    ) -> ServiceResult<Self> {
        let began = Instant::now();
        let mut login = Login::guest(&player.secret);
        login.fallbacks = vec![urls[1 - server].clone()];
        login.state = true;
        let client =
            timeout(PATIENCE, Client::connect(&urls[server], login)).await.map_err(|_| "it was kept out")??;
        player.id = client.player().to_owned();
        let mut page = Self { client, screen: Screen::default(), player, totals };
        page.wait_to_play().await?;
        let longest_wait = &mut totals.borrow_mut().longest_wait;
        *longest_wait = began.elapsed().max(*longest_wait);
        Ok(page)
    }

    async fn wait_to_play(&mut self) -> ServiceResult {
        self.wait_for("its game", |screen| screen.career.is_some() && screen.is_seated && screen.has_state).await
    }

    async fn wait_for(&mut self, what: &str, has_come: impl Fn(&Screen) -> bool) -> ServiceResult {
        let deadline = Instant::now() + PATIENCE;
        while !has_come(&self.screen) {
            if !self.read_before(deadline).await? {
                return Err(format!("{what} did not come from {}", self.client.address()).into());
            }
        }
        Ok(())
    }

    /// Takes one notice. Returns false if none came in time.
    async fn read_before(&mut self, deadline: Instant) -> ServiceResult<bool> {
        let Ok(notice) = tokio::time::timeout_at(deadline.into(), self.client.next()).await else { return Ok(false) };
        self.take(notice?)?;
        Ok(true)
    }

    fn take(&mut self, notice: Notice) -> ServiceResult {
        let mut totals = self.totals.borrow_mut();
        match notice {
            Notice::Fact { topic, payload } if topic == arena::facts::Totals::NAME => {
                let career = payload.read::<CareerTotals>()?.career;
                let stored: u64 = career.name.as_deref().map_or(Ok(0), str::parse)?;
                let confirmed = self.player.confirmed_name;
                if stored < confirmed {
                    return Err(format!("a write is LOST: the name is {stored}, and {confirmed} was confirmed").into());
                }
                self.screen.career = Some(career);
            }
            Notice::Fact { topic, payload } if topic == Seated::NAME => {
                self.screen.is_seated = true;
                totals.ranked_seats += u64::from(payload.read::<Seat>()?.is_ranked);
            }
            Notice::Fact { topic, payload } if topic == Door::NAME => {
                let is_new = self.screen.doors.insert(payload.read::<Door>()?.port);
                if is_new && self.screen.doors.len() == 2 {
                    totals.last_heard_both = Some(Instant::now());
                }
            }
            Notice::State(_) => self.screen.has_state = true,
            Notice::Reply { id, body } if Some(id) == self.screen.rename => {
                self.player.confirmed_name = body.read::<String>()?.parse()?;
                self.screen.rename = None;
                totals.confirmed += 1;
            }
            // The queue says no to a player who is in it already, and while its server drains.
            Notice::Refused { id, code, .. } if Some(id) == self.screen.queue && code == "denied" => {}
            Notice::Refused { code, reason, .. } => {
                return Err(format!("an intent was refused ({code}): {reason}").into());
            }
            Notice::Reset => {
                self.screen = Screen::default();
                totals.rejoins += 1;
            }
            _ => {}
        }
        Ok(())
    }

    async fn play(&mut self) -> ServiceResult {
        self.client.send(&Say("hello".into())).await?;
        let mut steers = fastrand::u32(20..240);
        if fastrand::u8(..8) == 0 {
            self.screen.queue = Some(self.client.send(&Choice::Queue).await?);
            steers += STEERS_IN_A_QUEUE;
        }
        let mut aim = 0.0;
        for steer in 0..steers {
            if steer % STEERS_IN_A_LINE == 0 {
                aim = fastrand::f64() * std::f64::consts::TAU;
            }
            self.client.send(&Steer { x: aim.cos(), y: aim.sin(), aim, fire: true, seen_at: None }).await?;
            let next_steer = Instant::now() + arena::TICK;
            while self.read_before(next_steer).await? {}
        }
        self.wait_to_play().await?;
        self.player.last_name += 1;
        self.screen.rename = Some(self.client.send(&Rename(self.player.last_name.to_string())).await?);
        // If the player is moved meanwhile, the rename is not confirmed, and so may be stored or not.
        self.wait_for("the answer to a rename", |screen| screen.rename.is_none()).await?;
        self.wait_to_play().await
    }

    /// The board must show each kill that the career has, unless a new week has begun.
    async fn check_score(&mut self) -> ServiceResult {
        let deadline = Instant::now() + PATIENCE;
        while self.player.first_week == week() {
            self.wait_to_play().await?;
            let kills = self.screen.career.as_ref().map_or(0, |career| career.kills);
            // A move to another server cuts the question short, and it is asked again.
            let rows = self.client.ask(&ReadWeek).await;
            let shown = rows.map(|rows| rows.iter().find(|row| row.is_mine).map_or(0, |row| row.kills));
            if shown == Ok(kills) {
                self.totals.borrow_mut().scores_checked += u64::from(kills > 0);
                break;
            }
            if Instant::now() > deadline {
                return Err(format!("the career has {kills} kills, and the board gives {shown:?}").into());
            }
            let next_question = Instant::now() + Duration::from_secs(1);
            while self.read_before(next_question).await? {}
        }
        Ok(())
    }
}

async fn visit(urls: &[String; 2], player: &mut Player, totals: &RefCell<Totals>) -> ServiceResult {
    let server = fastrand::usize(..2);
    loop {
        let mut page = Page::open(urls, server, player, totals).await?;
        page.play().await?;
        // A page that is reloaded or closed says no goodbye. A closed one leaves a session that waits for it.
        match fastrand::u8(..20) {
            0 => return Ok(()),
            1..=4 => totals.borrow_mut().reloads += 1,
            _ => {
                page.client.leave().await;
                return Ok(());
            }
        }
    }
}

/// New and returning players visit one after another. Gives them all back.
pub async fn take_turns(urls: &[String; 2], end: Instant, totals: &RefCell<Totals>) -> Vec<Player> {
    let mut players = Vec::new();
    while Instant::now() < end {
        if players.is_empty() || fastrand::u8(..4) == 0 {
            players.push(Player::new());
        }
        let who = fastrand::usize(players.len().saturating_sub(3)..players.len());
        let outcome = visit(urls, &mut players[who], totals).await;
        let has_failed = outcome.is_err();
        totals.borrow_mut().visits += 1;
        totals.borrow_mut().note(&players[who], outcome);
        if has_failed {
            sleep(Duration::from_secs(1)).await;
        }
    }
    players
}

/// Each player comes once more, so that their last write and their score are checked too.
pub async fn check_each(urls: &[String; 2], players: Vec<Player>, totals: &RefCell<Totals>) {
    for mut player in players {
        let outcome = last_visit(urls, &mut player, totals).await;
        totals.borrow_mut().note(&player, outcome);
    }
}

async fn last_visit(urls: &[String; 2], player: &mut Player, totals: &RefCell<Totals>) -> ServiceResult {
    let mut page = Page::open(urls, fastrand::usize(..2), player, totals).await?;
    page.check_score().await?;
    page.client.leave().await;
    Ok(())
}
