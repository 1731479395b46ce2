//! The rules: move, shoot, pick up coins, and have the best score when the round ends.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;

use crate::facts::*;

const ROUND: Duration = Duration::from_secs(120);
const FRAME: Duration = Duration::from_millis(50);
const BOTS: [&str; 4] = ["Bolt (bot)", "Cog (bot)", "Rivet (bot)", "Spark (bot)"];
const COINS: usize = 6;
const FULL_HEALTH: u8 = 3;

// Lengths are in pixels, and speeds in pixels a second.
const RADIUS: f32 = 16.0;
const REACH: f32 = RADIUS + 7.0;
const FIGHTER_SPEED: f32 = 230.0;
const SHOT_SPEED: f32 = 560.0;

const RELOAD_SECONDS: f32 = 0.3;
const RESPAWN_SECONDS: f32 = 2.0;
const SECONDS_BETWEEN_ROUNDS: f32 = 3.0;

#[derive(Clone, Copy, Default)]
struct Point {
    x: f32,
    y: f32,
}

impl Point {
    fn random(dice: &mut Rng) -> Self {
        let x = RADIUS + dice.f32() * (WIDTH - 2.0 * RADIUS);
        let y = RADIUS + dice.f32() * (HEIGHT - 2.0 * RADIUS);
        Self { x, y }
    }

    fn is_on_field(self) -> bool {
        (0.0..WIDTH).contains(&self.x) && (0.0..HEIGHT).contains(&self.y)
    }

    fn pixel(self) -> (i16, i16) {
        (self.x as i16, self.y as i16)
    }
}

#[derive(Default)]
struct Fighter {
    session: Option<SessionId>,
    name: Option<String>,
    at: Point,
    steer: Steer,
    health: u8,
    score: u32,
    /// Seconds until it can fire, or if it is down, until it is back.
    wait: f32,
}

impl Fighter {
    fn touches(&self, point: Point) -> bool {
        let distance = (self.at.x - point.x).hypot(self.at.y - point.y);
        self.health > 0 && distance < REACH
    }

    fn walk(&mut self, seconds: f32) {
        let Steer { x, y, .. } = self.steer;
        // Walking on a diagonal is no faster.
        let stride = FIGHTER_SPEED * seconds / x.hypot(y).max(1.0);
        self.at.x = (self.at.x + x * stride).clamp(RADIUS, WIDTH - RADIUS);
        self.at.y = (self.at.y + y * stride).clamp(RADIUS, HEIGHT - RADIUS);
    }

    fn score(&mut self, io: &mut Io, id: FighterId, deed: Deed) {
        self.score += match deed {
            Deed::Kill(_) => 5,
            Deed::Coin => 1,
            Deed::Win => 0,
        };
        io.out.post_remote(Feat { fighter: id, deed, session: self.session });
    }

    fn seen(&self, id: FighterId) -> Seen {
        let (x, y) = self.at.pixel();
        Seen { id, x, y, aim: self.steer.aim, health: self.health, score: self.score, is_bot: self.session.is_none() }
    }
}

struct Shot {
    by: FighterId,
    at: Point,
    aim: f32,
}

#[derive(Default)]
pub struct FieldService {
    fighters: BTreeMap<FighterId, Fighter>,
    shots: Vec<Shot>,
    coins: Vec<Point>,
    dice: Rng,
    last_id: FighterId,
    frames: u32,
}

impl FieldService {
    fn add(&mut self, io: &mut Io, session: Option<SessionId>, name: Option<&str>) -> FighterId {
        self.last_id += 1;
        let id = self.last_id;
        let at = Point::random(&mut self.dice);
        self.fighters.insert(id, Fighter { session, at, health: FULL_HEALTH, ..Fighter::default() });
        self.name(io, id, name);
        id
    }

    fn name(&mut self, io: &mut Io, id: FighterId, name: Option<&str>) {
        let Some(fighter) = self.fighters.get_mut(&id) else { return };
        let name = match name {
            Some(name) => name.to_owned(),
            None => format!("Guest {id}"),
        };
        if fighter.name.as_ref() != Some(&name) {
            fighter.name = Some(name.clone());
            io.out.post_remote(Named { fighter: id, name: Some(name) });
        }
    }

    /// A player takes the field once their career is known.
    fn seat(&mut self, io: &mut Io, totals: &Totals) -> ServiceResult {
        let session = totals.session;
        let name = totals.career.name.as_deref();
        if let Some(&fighter) = io.sessions.data(session)?.find::<FighterId>() {
            self.name(io, fighter, name);
        } else {
            let fighter = self.add(io, Some(session), name);
            io.sessions.data_mut(session)?.insert(fighter);
            io.out.post_remote(Seat { session, fighter });
        }
        Ok(())
    }

    fn unseat(&mut self, io: &mut Io, end: &SessionEnd) -> ServiceResult {
        if let Some(fighter) = io.sessions.data_mut(end.session)?.remove::<FighterId>() {
            self.fighters.remove(&fighter);
            io.out.post_remote(Named { fighter, name: None });
        }
        Ok(())
    }

    fn steer(&mut self, id: FighterId, steer: Steer) {
        if let Some(fighter) = self.fighters.get_mut(&id) {
            fighter.steer = steer;
        }
    }

    fn steer_bot(&mut self, _: &mut Io, &BotSteer(id, steer): &BotSteer) {
        self.steer(id, steer);
    }

    fn steer_player(&mut self, io: &mut Io, steer: &Intent<Steer>) -> ServiceResult {
        if let Some(&id) = io.sessions.data(steer.session)?.find::<FighterId>() {
            self.steer(id, steer.body);
        }
        Ok(())
    }

    fn move_fighters(&mut self, io: &mut Io, tick: &Tick) {
        let seconds = tick.delta.as_secs_f32();
        while self.coins.len() < COINS {
            self.coins.push(Point::random(&mut self.dice));
        }
        for (&id, fighter) in &mut self.fighters {
            fighter.wait -= seconds;
            if fighter.health == 0 {
                if fighter.wait <= 0.0 {
                    fighter.at = Point::random(&mut self.dice);
                    fighter.health = FULL_HEALTH;
                }
                continue;
            }
            fighter.walk(seconds);
            if fighter.steer.fire && fighter.wait <= 0.0 {
                fighter.wait = RELOAD_SECONDS;
                self.shots.push(Shot { by: id, at: fighter.at, aim: fighter.steer.aim });
            }
            if let Some(coin) = self.coins.iter().position(|&coin| fighter.touches(coin)) {
                self.coins.swap_remove(coin);
                fighter.health = FULL_HEALTH.min(fighter.health + 1);
                fighter.score(io, id, Deed::Coin);
            }
        }
    }

    fn move_shots(&mut self, io: &mut Io, tick: &Tick) {
        let stride = SHOT_SPEED * tick.delta.as_secs_f32();
        // Each shot is taken out of the list, and put back if it flies on.
        for mut shot in std::mem::take(&mut self.shots) {
            shot.at.x += shot.aim.cos() * stride;
            shot.at.y += shot.aim.sin() * stride;
            if let Some(victim) = self.victim_of(&shot) {
                self.wound(io, victim, shot.by);
            } else if shot.at.is_on_field() {
                self.shots.push(shot);
            }
        }
    }

    fn victim_of(&self, shot: &Shot) -> Option<FighterId> {
        for (&id, fighter) in &self.fighters {
            if id != shot.by && fighter.touches(shot.at) {
                return Some(id);
            }
        }
        None
    }

    fn wound(&mut self, io: &mut Io, victim_id: FighterId, shooter_id: FighterId) {
        let Some(victim) = self.fighters.get_mut(&victim_id) else { return };
        victim.health -= 1;
        if victim.health > 0 {
            return;
        }
        victim.wait = RESPAWN_SECONDS;
        // The shooter may have left while the shot was in the air.
        if let Some(shooter) = self.fighters.get_mut(&shooter_id) {
            shooter.score(io, shooter_id, Deed::Kill(victim_id));
        }
    }

    fn end_round(&mut self, io: &mut Io) {
        if let Some((&id, winner)) = self.fighters.iter_mut().max_by_key(|(_, fighter)| fighter.score) {
            winner.score(io, id, Deed::Win);
        }
        self.shots.clear();
        for fighter in self.fighters.values_mut() {
            fighter.score = 0;
            fighter.health = 0;
            fighter.wait = SECONDS_BETWEEN_ROUNDS;
        }
    }

    fn show(&mut self, io: &mut Io) {
        self.frames += 1;
        let seconds_played = io.now().as_secs() % ROUND.as_secs();
        io.out.post_remote(Frame {
            number: self.frames,
            seconds_left: (ROUND.as_secs() - seconds_played) as u32,
            fighters: self.fighters.iter().map(|(&id, fighter)| fighter.seen(id)).collect(),
            shots: self.shots.iter().map(|shot| shot.at.pixel()).collect(),
            coins: self.coins.iter().map(|coin| coin.pixel()).collect(),
        });
    }
}

impl Service for FieldService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::seat);
        cx.on(Self::unseat);
        cx.on(Self::steer_bot);
        cx.on_intent(Self::steer_player);
        cx.on_tick(Self::move_fighters);
        cx.on_tick(Self::move_shots);
        cx.every(FRAME, |cx, _| {
            let (field, mut io) = cx.split();
            field.show(&mut io);
        });
        cx.every(ROUND, |cx, _| {
            let (field, mut io) = cx.split();
            field.end_round(&mut io);
        });

        let (field, mut io) = cx.split();
        for name in BOTS {
            field.add(&mut io, None, Some(name));
        }
        Ok(())
    }
}
