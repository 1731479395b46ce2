//! The rules: move, shoot, pick up coins, and have the best score when the round ends.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;

use crate::facts::*;

const ROUND: Duration = Duration::from_secs(120);
const BOTS: [&str; 4] = ["Bolt (bot)", "Cog (bot)", "Rivet (bot)", "Spark (bot)"];
const RADIUS: f32 = 16.0;
const FULL_HEALTH: u8 = 3;

type Point = (f32, f32);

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

fn anywhere(dice: &mut Rng) -> Point {
    (RADIUS + dice.f32() * (WIDTH - 2.0 * RADIUS), RADIUS + dice.f32() * (HEIGHT - 2.0 * RADIUS))
}

fn touches(fighter: &Fighter, point: Point) -> bool {
    fighter.health > 0 && (fighter.at.0 - point.0).hypot(fighter.at.1 - point.1) < RADIUS + 7.0
}

impl Fighter {
    fn score(&mut self, io: &mut Io, fighter: FighterId, deed: Deed, points: u32) {
        self.score += points;
        io.out.post_remote(Feat { fighter, deed, session: self.session });
    }
}

impl FieldService {
    fn add(&mut self, io: &mut Io, session: Option<SessionId>, name: Option<&str>) -> FighterId {
        self.last_id += 1;
        let (fighter, at) = (self.last_id, anywhere(&mut self.dice));
        self.fighters.insert(fighter, Fighter { session, at, health: FULL_HEALTH, ..Fighter::default() });
        self.name(io, fighter, name);
        fighter
    }

    fn name(&mut self, io: &mut Io, id: FighterId, name: Option<&str>) {
        let name = Some(name.map_or(format!("Guest {id}"), str::to_owned));
        if let Some(fighter) = self.fighters.get_mut(&id).filter(|fighter| fighter.name != name) {
            fighter.name = name.clone();
            io.out.post_remote(Named { fighter: id, name });
        }
    }

    /// A player takes the field once their career is known.
    fn seat(&mut self, io: &mut Io, &Totals { session, ref career }: &Totals) -> ServiceResult {
        if let Some(&fighter) = io.sessions.data(session)?.find::<FighterId>() {
            self.name(io, fighter, career.name.as_deref());
        } else {
            let fighter = self.add(io, Some(session), career.name.as_deref());
            io.sessions.data_mut(session)?.insert(fighter);
            io.out.post_remote(Seat { session, fighter });
        }
        Ok(())
    }

    fn unseat(&mut self, io: &mut Io, end: &SessionEnd) -> ServiceResult {
        if let Some(fighter) = io.sessions.data_mut(end.session)?.remove() {
            self.fighters.remove(&fighter);
            io.out.post_remote(Named { fighter, name: None });
        }
        Ok(())
    }

    fn steer(&mut self, fighter: FighterId, steer: Steer) {
        self.fighters.entry(fighter).and_modify(|fighter| fighter.steer = steer);
    }

    fn move_fighters(&mut self, io: &mut Io, tick: &Tick) {
        let seconds = tick.delta.as_secs_f32();
        self.coins.resize_with(6, || anywhere(&mut self.dice));
        for (&id, fighter) in &mut self.fighters {
            fighter.wait -= seconds;
            if fighter.health == 0 {
                if fighter.wait <= 0.0 {
                    (fighter.at, fighter.health) = (anywhere(&mut self.dice), FULL_HEALTH);
                }
                continue;
            }
            let Steer { x, y, aim, fire } = fighter.steer;
            let stride = 230.0 * seconds / x.hypot(y).max(1.0);
            fighter.at.0 = (fighter.at.0 + x * stride).clamp(RADIUS, WIDTH - RADIUS);
            fighter.at.1 = (fighter.at.1 + y * stride).clamp(RADIUS, HEIGHT - RADIUS);
            if fire && fighter.wait <= 0.0 {
                fighter.wait = 0.3;
                self.shots.push(Shot { by: id, at: fighter.at, aim });
            }
            if let Some(coin) = self.coins.iter().position(|&coin| touches(fighter, coin)) {
                self.coins.swap_remove(coin);
                fighter.health = FULL_HEALTH.min(fighter.health + 1);
                fighter.score(io, id, Deed::Coin, 1);
            }
        }
    }

    fn move_shots(&mut self, io: &mut Io, tick: &Tick) {
        let stride = 560.0 * tick.delta.as_secs_f32();
        self.shots.retain_mut(|shot| {
            shot.at = (shot.at.0 + shot.aim.cos() * stride, shot.at.1 + shot.aim.sin() * stride);
            let Some((&id, victim)) = self.fighters.iter_mut().find(|(id, it)| **id != shot.by && touches(it, shot.at))
            else {
                return (0.0..WIDTH).contains(&shot.at.0) && (0.0..HEIGHT).contains(&shot.at.1);
            };
            victim.health -= 1;
            if victim.health == 0 {
                victim.wait = 2.0;
                self.fighters.entry(shot.by).and_modify(|killer| killer.score(io, shot.by, Deed::Kill(id), 5));
            }
            false
        });
    }

    fn end_round(&mut self, io: &mut Io) {
        if let Some((&id, winner)) = self.fighters.iter_mut().max_by_key(|(_, fighter)| fighter.score) {
            winner.score(io, id, Deed::Win, 0);
        }
        self.shots.clear();
        self.fighters.values_mut().for_each(|fighter| (fighter.score, fighter.health, fighter.wait) = (0, 0, 3.0));
    }

    fn show(&mut self, io: &mut Io) {
        let pixel = |(x, y): Point| (x as i16, y as i16);
        let see = |(&id, it): (&FighterId, &Fighter)| {
            let (x, y) = pixel(it.at);
            Seen { id, x, y, aim: it.steer.aim, health: it.health, score: it.score, is_bot: it.session.is_none() }
        };
        self.frames += 1;
        let seconds_left = (ROUND.as_secs() - io.now().as_secs() % ROUND.as_secs()) as u32;
        io.out.post_remote(Frame {
            number: self.frames,
            seconds_left,
            fighters: self.fighters.iter().map(see).collect(),
            shots: self.shots.iter().map(|shot| pixel(shot.at)).collect(),
            coins: self.coins.iter().copied().map(pixel).collect(),
        });
    }
}

impl Service for FieldService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::seat);
        cx.on(Self::unseat);
        cx.on(|field, _, &BotSteer(fighter, steer): &BotSteer| field.steer(fighter, steer));
        cx.on(|field, io, steer: &Intent<Steer>| {
            io.sessions.data(steer.session)?.find().into_iter().for_each(|&fighter| field.steer(fighter, steer.body));
            Ok(())
        });
        cx.on_tick(Self::move_fighters);
        cx.on_tick(Self::move_shots);
        for (period, work) in
            [(Duration::from_millis(50), Self::show as fn(&mut Self, &mut Io)), (ROUND, Self::end_round)]
        {
            cx.every(period, move |cx, _| {
                let (field, mut io) = cx.split();
                work(field, &mut io);
            });
        }
        let (field, mut io) = cx.split();
        BOTS.iter().for_each(|name| _ = field.add(&mut io, None, Some(name)));
        Ok(())
    }
}
