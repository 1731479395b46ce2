//! Copies each match into its replicated state, and says who sees what. What is behind cover never reaches a page.

use std::time::Duration;

use playkernel::prelude::*;
use playkernel_state::prelude::*;

use crate::entities::{Coin, Fighter, Round, Shot};
use crate::map::{self, SIGHT};
use crate::room::{Match, matches};

pub struct ViewService;

impl ViewService {
    fn show(&mut self, io: &mut Io, _: &Tick) -> ServiceResult {
        let now = io.now();
        for room in matches(io) {
            let state = io.state(room)?;
            let game = io.scopes.room::<Match>(room)?;
            copy(game, &state, now);
            for (seat, contender) in game.contenders.iter().enumerate() {
                if let Some(player) = &contender.fighter.player {
                    hide_from(player, seat, game, &state);
                }
            }
        }
        Ok(())
    }
}

fn copy(game: &mut Match, state: &State, now: Duration) {
    let seconds_until = |time: Duration| time.saturating_sub(now).as_secs_f64().ceil() as u32;
    for (seat, contender) in game.contenders.iter_mut().enumerate() {
        contender.fighter.back_in = seconds_until(contender.spawns_at);
        state.set(seat, &contender.fighter);
        state.set(seat, &contender.standing);
    }
    state.sync(game.shots.iter().map(|(id, flight)| (id, &flight.shot)));
    state.sync(&game.coins);
    let seconds_left = seconds_until(game.ends_at);
    state.set(0, &Round { match_number: game.number, number: game.round, is_over: game.is_over, seconds_left });
}

fn hide_from(player: &PlayerId, seat: usize, game: &Match, state: &State) {
    let eye = game.contenders[seat].fighter.at();
    state.sight(player, [eye.x as f32, eye.y as f32], SIGHT.into());
    for (other, contender) in game.contenders.iter().enumerate() {
        let is_exposed = map::is_exposed(eye, contender.fighter.at());
        state.set_visibility::<Fighter>(other, player, hidden_unless(is_exposed));
    }
    for (id, flight) in &game.shots {
        // A page draws its own shots as it fires them, long before these could come back.
        let is_shown = flight.shooter() != seat && map::is_clear(eye, flight.at());
        state.set_visibility::<Shot>(id, player, hidden_unless(is_shown));
    }
    // A coin that vanished behind cover would say where someone stands.
    for (id, coin) in &game.coins {
        state.set_visibility::<Coin>(id, player, hidden_unless(map::is_clear(eye, coin.at())));
    }
}

/// `Usual` leaves it to the player's sight, which hides what is too far away.
fn hidden_unless(is_in_view: bool) -> Visibility {
    if is_in_view { Visibility::Usual } else { Visibility::Hidden }
}

impl Service for ViewService {
    fn needs(needs: &mut Needs) {
        needs.service::<Replication>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.server_state()?.set(0, &map::layout());
        cx.on_tick(Self::show);
        Ok(())
    }
}
