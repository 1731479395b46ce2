//! The rules: move, shoot, pick up coins, and have the best score when the round ends.

use std::cmp::Reverse;
use std::time::Duration;

use playkernel::Dice;
use playkernel::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::{Coin, Fighter, Standing};
use crate::facts::{Deed, Feat, Kill, Steer};
use crate::map::{self, Point, RADIUS};
use crate::room::{Match, News, ROUND, SEATS, matches};
use crate::{movement, shots};

const PAUSE: Duration = Duration::from_secs(8);
const SHIELD: Duration = Duration::from_secs(3);
const FULL_HEALTH: u8 = 3;
const COINS: usize = 20;
const COIN_REACH: f64 = RADIUS + 12.0;

pub struct RuleService;

impl RuleService {
    fn play(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        let now = io.now();
        for room in matches(io) {
            take_inputs(io, room)?;
            let state = io.state(room)?;
            let game = io.scopes.room::<Match>(room)?;
            keep_time(game, now);
            spawn_fighters(game, &state, io.dice, now);
            move_fighters(game, now);
            shots::fly(game, &state, now);
            collect_coins(game, io.dice);
            announce(io, room)?;
        }
        Ok(())
    }
}

fn take_inputs(io: &mut Io, room: ScopeId) -> ServiceResult {
    let players: Vec<_> = io.scopes.seats(room)?.filter_map(|seat| Some((seat.number, seat.session?))).collect();
    for (seat, session) in players {
        let input = io.next_input::<Steer>(session);
        io.scopes.room::<Match>(room)?.contenders[seat].input = input;
    }
    Ok(())
}

fn keep_time(game: &mut Match, now: Duration) {
    if now < game.ends_at {
        return;
    }
    if game.is_over {
        begin_round(game, now);
    } else {
        end_round(game, now);
    }
}

fn end_round(game: &mut Match, now: Duration) {
    game.is_over = true;
    game.ends_at = now + PAUSE;
    // A tie goes to the lowest seat, as in the page's standings.
    let best = (0..SEATS).min_by_key(|&seat| Reverse(game.contenders[seat].standing.score));
    if let Some(winner) = best
        && game.contenders[winner].standing.score > 0
    {
        game.score(winner, Deed::Win);
    }
}

fn begin_round(game: &mut Match, now: Duration) {
    game.round += 1;
    game.is_over = false;
    game.ends_at = now + ROUND;
    game.shots.clear();
    for contender in &mut game.contenders {
        contender.standing = Standing { score: 0, kills: 0, deaths: 0, ..contender.standing.clone() };
        contender.fighter.health = 0;
        contender.spawns_at = now;
    }
}

fn spawn_fighters(game: &mut Match, state: &State, dice: &mut Dice, now: Duration) {
    for seat in 0..SEATS {
        if game.contenders[seat].fighter.health == 0 && now >= game.contenders[seat].spawns_at {
            let place = quiet_spawn(game, dice);
            let contender = &mut game.contenders[seat];
            contender.fighter.x = place.x;
            contender.fighter.y = place.y;
            contender.fighter.health = FULL_HEALTH;
            contender.shielded_until = now + SHIELD;
            state.teleport::<Fighter>(seat);
        }
    }
}

/// One of the three that are farthest from any fighter. The very farthest would be easy to guess.
fn quiet_spawn(game: &Match, dice: &mut Dice) -> Point {
    let room_around = |place: Point| {
        let living = game.contenders.iter().filter(|contender| contender.fighter.health > 0);
        living.map(|contender| contender.fighter.at().distance_to(place)).fold(f64::INFINITY, f64::min)
    };
    let mut places: Vec<_> = map::spawns().collect();
    places.sort_by(|&a, &b| room_around(b).total_cmp(&room_around(a)));
    places[dice.range(0..3)]
}

fn move_fighters(game: &mut Match, now: Duration) {
    for seat in 0..SEATS {
        // With no input a fighter stays as it is, since its page has predicted no step either.
        if let Some(steer) = game.contenders[seat].input.take() {
            let has_fired = movement::step(&mut game.contenders[seat].fighter, &steer);
            if has_fired {
                game.contenders[seat].shielded_until = now;
                shots::fire(game, seat, &steer, now);
            }
        }
        let contender = &mut game.contenders[seat];
        contender.fighter.is_shielded = now < contender.shielded_until;
    }
}

fn collect_coins(game: &mut Match, dice: &mut Dice) {
    if game.is_over {
        return;
    }
    for seat in 0..SEATS {
        let fighter = &mut game.contenders[seat].fighter;
        if fighter.health == 0 {
            continue;
        }
        let touched = game.coins.iter().find(|(_, coin)| coin.at().distance_to(fighter.at()) < COIN_REACH);
        if let Some((&id, _)) = touched {
            fighter.health = FULL_HEALTH.min(fighter.health + 1);
            game.coins.remove(&id);
            game.score(seat, Deed::Coin);
        }
    }
    while game.coins.len() < COINS {
        let Point { x, y } = map::random_place(dice);
        let id = game.next_id();
        game.coins.insert(id, Coin { x, y });
    }
}

fn announce(io: &mut Io, room: ScopeId) -> ServiceResult {
    let game = io.scopes.room::<Match>(room)?;
    for news in game.news.drain(..) {
        match news {
            News::Kill { killer, victim } => io.out.post_remote(Kill { room, killer, victim }),
            News::Feat { seat, deed } => {
                // A bot has no career, and a player who is between two sessions has none loaded.
                let player = game.contenders[seat].fighter.player.as_ref();
                if let Some(session) = player.and_then(|player| io.sessions.of_player(player))
                    && io.sessions.is_ready(session)
                {
                    io.out.post(Feat { session, deed });
                }
            }
        }
    }
    Ok(())
}

impl Service for RuleService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.queue_inputs::<Steer>();
        cx.on_tick(Self::play);
        Ok(())
    }
}
