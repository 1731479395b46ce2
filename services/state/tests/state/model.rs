//! Through random changes, joins, stalls and resumes, each client's mirror is what a plain model says that it may see.

use std::collections::BTreeSet;

use playkernel::Dice;

use crate::support::*;

const PLAYERS: [&str; 4] = ["red", "green", "blue", "gold"];

trait Specimen: Replicate + Clone + std::fmt::Debug + PartialEq {
    fn new(body: Body) -> Self;
    /// Whether a player with this sight sees it, if they neither own it nor have a rule.
    fn is_usually_seen(body: &Body, sight: Option<&Sight>) -> bool;
}

#[derive(Clone, Debug, Default)]
struct Body {
    at: [f32; 2],
    speed: f32,
    tags: Vec<u8>,
    player: Option<PlayerId>,
    secret: Vec<u8>,
}

struct Sight([f32; 2], f32);

macro_rules! specimen {
    ($name:ident, $attribute:meta, [$($position:meta)?], $rule:expr) => {
        #[derive(Clone, Debug, PartialEq, Replicate)]
        #[$attribute]
        struct $name {
            $(#[$position])?
            #[step(0.5)]
            at: [f32; 2],
            tags: Vec<u8>,
            #[player]
            player: Option<PlayerId>,
            #[owner]
            secret: Vec<u8>,
        }

        impl Specimen for $name {
            fn new(Body { at, tags, player, secret, .. }: Body) -> Self {
                Self { at, tags, player, secret }
            }

            fn is_usually_seen(body: &Body, sight: Option<&Sight>) -> bool {
                let rule: fn(&Body, Option<&Sight>) -> bool = $rule;
                rule(body, sight)
            }
        }
    };
}

specimen!(Public, replicate("Public"), [], |_, _| true);
specimen!(Private, replicate("Private", private), [], |_, _| false);
specimen!(Placed, replicate("Placed"), [position], |body, sight| {
    sight.is_some_and(|Sight([x, y], radius)| (body.at[0] - x).powi(2) + (body.at[1] - y).powi(2) <= radius * radius)
});

#[derive(Default)]
struct Kind {
    bodies: BTreeMap<u64, Body>,
    rules: BTreeMap<(u64, usize), Visibility>,
}

struct Room {
    scope: ScopeId,
    state: State,
    /// Each room has its own ids, since a mirror merges them.
    first_id: u64,
    kinds: [Kind; 3],
    sights: BTreeMap<usize, Sight>,
}

struct Player {
    session: SessionId,
    mirror: Mirror,
    /// What its events have said that it has.
    told: BTreeSet<(String, u64)>,
    rooms: BTreeSet<usize>,
    /// The tick until which it is out of reach.
    returns_at: Option<u32>,
}

struct Model {
    game: TestKernel,
    dice: Dice,
    rooms: Vec<Room>,
    players: Vec<Player>,
    checks: u32,
    /// All that the players have been sent.
    frames: Vec<Vec<u8>>,
}

impl Kind {
    fn disturb<T: Specimen>(&mut self, state: &State, first_id: u64, dice: &mut Dice) {
        for (&id, body) in &mut self.bodies {
            if dice.chance(0.1) {
                body.speed = dice.range(-1..=1) as f32;
            }
            body.at[0] = (body.at[0] + body.speed).clamp(0.0, 30.0);
            state.set(id, &T::new(body.clone()));
        }
        for _ in 0..dice.range(0..3) {
            let id = first_id + dice.range(0..12) * 1000;
            let who = dice.range(0..PLAYERS.len());
            let body = self.bodies.entry(id).or_default();
            match dice.range(0..8) {
                0 => body.at = [dice.range(0..30) as f32, dice.range(0..30) as f32],
                1 => body.tags = vec![dice.range(0..2); dice.range(0..3)],
                2 => body.player = Some(player(PLAYERS[who])).filter(|_| dice.chance(0.7)),
                3 => body.secret.push(dice.range(0..9)),
                _ => {}
            }
            state.set(id, &T::new(body.clone()));
            match dice.range(0..8) {
                0 | 1 => {
                    state.remove::<T>(id);
                    self.bodies.remove(&id);
                    self.rules.retain(|&(ruled, _), _| ruled != id);
                }
                2 => _ = state.teleport::<T>(id),
                3 => {
                    let visibility = *dice.pick(&[Visibility::Usual, Visibility::Shown, Visibility::Hidden]).unwrap();
                    state.set_visibility::<T>(id, &player(PLAYERS[who]), visibility);
                    self.rules.insert((id, who), visibility);
                }
                _ => {}
            }
        }
    }

    fn seen_by<T: Specimen>(&self, who: usize, sight: Option<&Sight>) -> impl Iterator<Item = (u64, T)> {
        self.bodies.iter().filter_map(move |(&id, body)| {
            if body.player == Some(player(PLAYERS[who])) {
                return Some((id, T::new(body.clone())));
            }
            let is_seen = match self.rules.get(&(id, who)) {
                Some(Visibility::Shown) => true,
                Some(Visibility::Hidden) => false,
                Some(Visibility::Usual) | None => T::is_usually_seen(body, sight),
            };
            if is_seen { Some((id, T::new(Body { player: None, secret: Vec::new(), ..body.clone() }))) } else { None }
        })
    }
}

impl Model {
    fn new(seed: u64, every: u32) -> ServiceResult<Self> {
        let (mut game, _) = game_with(Replication::default().every(every));
        let mut rooms = Vec::new();
        for first_id in 0..2 {
            let scope = game.create_scope()?;
            let state = game.probe(|cx| cx.state(scope))?;
            rooms.push(Room { scope, state, first_id, kinds: Default::default(), sights: BTreeMap::new() });
        }
        let mut model = Self { game, dice: Dice::new(seed), rooms, players: Vec::new(), checks: 0, frames: Vec::new() };
        for who in 0..PLAYERS.len() {
            let joined = model.join(who)?;
            model.players.push(joined);
        }
        Ok(model)
    }

    fn join(&mut self, who: usize) -> ServiceResult<Player> {
        let session = self.game.join(PLAYERS[who])?;
        Ok(Player {
            session,
            mirror: Mirror::default(),
            told: BTreeSet::new(),
            rooms: BTreeSet::new(),
            returns_at: None,
        })
    }

    fn disturb_rooms(&mut self) {
        for Room { state, first_id, kinds: [public, private, placed], .. } in &mut self.rooms {
            // Some ticks leave a room alone, so that it falls asleep.
            if self.dice.chance(0.8) {
                public.disturb::<Public>(state, *first_id, &mut self.dice);
                private.disturb::<Private>(state, *first_id, &mut self.dice);
                placed.disturb::<Placed>(state, *first_id, &mut self.dice);
            }
        }
    }

    fn disturb_player(&mut self, who: usize, tick: u32) -> ServiceResult {
        let Player { session, returns_at, .. } = self.players[who];
        let index = self.dice.range(0..self.rooms.len());
        let scope = self.rooms[index].scope;
        match (returns_at, self.dice.range(0..100)) {
            (Some(due), _) if due == tick => {
                self.game.resume(session)?;
                self.players[who].returns_at = None;
            }
            (_, 0..8) if self.players[who].rooms.insert(index) => {
                self.game.scopes().join(scope, session)?;
                self.look(who, index);
            }
            (_, 8..10) => {
                self.game.scopes().leave(scope, session);
                self.players[who].rooms.remove(&index);
            }
            (_, 10..25) => self.look(who, index),
            (_, 25) => self.players[who] = self.join(who)?,
            (None, kind @ 26..29) => {
                if kind == 26 { self.game.cut(session) } else { self.game.stall(session) }?;
                self.players[who].returns_at = Some(tick + self.dice.range(1..70));
            }
            _ => {}
        }
        Ok(())
    }

    fn look(&mut self, who: usize, room: usize) {
        let center = [self.dice.range(0..30) as f32, self.dice.range(0..10) as f32];
        let radius = *self.dice.pick(&[0.0, 5.0, 15.0, f32::INFINITY]).unwrap();
        self.rooms[room].state.sight(&player(PLAYERS[who]), center, radius);
        self.rooms[room].sights.insert(who, Sight(center, radius));
    }

    fn read_frames(&mut self, who: usize) -> ServiceResult {
        let Player { session, mirror, told, .. } = &mut self.players[who];
        for frame in take_frames(&mut self.game, *session)? {
            for event in mirror.apply(&frame, self.game.now())? {
                let key = (event.name.to_string(), event.id);
                let makes_sense = match event.change {
                    Change::Added => told.insert(key),
                    Change::Changed => told.contains(&key),
                    Change::Removed => told.remove(&key),
                };
                ensure!(makes_sense, "{event:?} does not follow from the events before it");
            }
            self.frames.push(frame);
        }
        Ok(())
    }

    fn check<T: Specimen>(&mut self, who: usize, kind: usize) -> ServiceResult {
        let Player { mirror, told, rooms, .. } = &self.players[who];
        let rooms = rooms.iter().map(|&index| &self.rooms[index]);
        let expected: BTreeMap<_, T> =
            rooms.flat_map(|room| room.kinds[kind].seen_by(who, room.sights.get(&who))).collect();
        ensure_eq!(mirror.all::<T>()?, expected);
        ensure!(told.iter().filter(|(name, _)| name == T::NAME).map(|(_, id)| id).eq(expected.keys()));
        self.checks += expected.len() as u32;
        Ok(())
    }

    fn run(&mut self, every: u32) -> ServiceResult {
        for tick in 1..=300 {
            self.disturb_rooms();
            for who in 0..PLAYERS.len() {
                self.disturb_player(who, tick)?;
            }
            self.game.advance(STEP);
            for who in 0..PLAYERS.len() {
                self.read_frames(who)?;
                if tick % every == 0 && self.players[who].returns_at.is_none() {
                    self.check::<Public>(who, 0)?;
                    self.check::<Private>(who, 1)?;
                    self.check::<Placed>(who, 2)?;
                }
            }
        }
        Ok(())
    }
}

#[test]
fn each_mirror_is_always_what_its_player_may_see() -> ServiceResult {
    let runs = std::env::var("MODEL_RUNS").map_or(Ok(30), |runs| runs.parse())?;
    for seed in 0..runs {
        let every = 1 + (seed % 3) as u32;
        let mut model = Model::new(seed, every)?;
        model.run(every).map_err(|error| format!("seed {seed}, at {:?}: {error}", model.game.now()))?;
        assert!(model.checks > 500, "seed {seed} saw too little to prove anything");
        model.game.finish()?;
    }
    Ok(())
}

/// Each hash map has a seed of its own, so two runs would differ if the order of one mattered.
#[test]
fn the_same_calls_give_the_same_frames() -> ServiceResult {
    let play = |seed| -> ServiceResult<Vec<Vec<u8>>> {
        let mut model = Model::new(seed, 2)?;
        model.run(2)?;
        Ok(model.frames)
    };
    for seed in 0..3 {
        let frames = play(seed)?;
        assert!(frames.len() > 100);
        assert!(frames == play(seed)?, "seed {seed}");
    }
    Ok(())
}
