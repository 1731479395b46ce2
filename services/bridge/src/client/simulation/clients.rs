//! What the simulation asks of a client, and the Rust client behind that.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::game::Step;
use crate::client::machine::{Action, Machine};
use crate::client::{Login, Notice, Status};

/// What happens to a client.
#[derive(Serialize)]
pub(super) enum Event {
    Open,
    Frame(String),
    Close,
    /// Its timers that are due may run.
    Timers,
    /// The page sends its next step.
    Step,
}

/// What a client does.
#[derive(Debug, Deserialize)]
pub(super) enum Effect {
    Connect,
    Send(String),
    Disconnect,
    /// It has taken a step to send.
    Stepped,
    Fact {
        topic: String,
        number: u64,
    },
    /// It has joined afresh.
    Reset,
    /// It was refused, or has given up.
    Trouble(String),
}

#[derive(Default, Deserialize)]
pub(super) struct Reaction {
    pub(super) effects: Vec<Effect>,
    pub(super) is_open: bool,
    pub(super) next_timer_ms: u64,
}

pub(super) trait Client {
    fn handle(&mut self, events: Vec<Event>, now: Duration) -> Reaction;
}

/// Makes a client from a guest's secret, a seed and the time.
pub(super) type NewClient<'a> = &'a dyn Fn(&str, u64, Duration) -> Box<dyn Client>;

struct Rust {
    machine: Machine,
    born_at: Duration,
    steps: u64,
}

pub(super) fn rust(secret: &str, seed: u64, now: Duration) -> Box<dyn Client> {
    let mut login = Login::guest(secret);
    login.patience = Duration::from_mins(10);
    Box::new(Rust { machine: Machine::new("ws://game/ws".into(), login, seed), born_at: now, steps: 0 })
}

#[derive(Deserialize)]
struct Numbered {
    number: u64,
}

impl Rust {
    /// Returns whether it has given up its socket.
    fn collect(&mut self, effects: &mut Vec<Effect>) -> bool {
        let mut has_disconnected = false;
        for notice in self.machine.notices.drain(..) {
            effects.push(match notice {
                Notice::Fact { topic, payload } => {
                    Effect::Fact { topic, number: payload.read::<Numbered>().unwrap().number }
                }
                Notice::Reset => {
                    self.steps = 0;
                    Effect::Reset
                }
                other => Effect::Trouble(format!("{other:?}")),
            });
        }
        while let Some(action) = self.machine.poll_action() {
            has_disconnected |= !matches!(action, Action::Send(_));
            effects.push(match action {
                Action::Connect(_) => Effect::Connect,
                Action::Send(frame) => Effect::Send(String::from_utf8(frame.into()).unwrap()),
                Action::Disconnect => Effect::Disconnect,
            });
        }
        has_disconnected
    }
}

impl Client for Rust {
    fn handle(&mut self, events: Vec<Event>, now: Duration) -> Reaction {
        let time = now - self.born_at;
        let mut effects = Vec::new();
        let mut has_disconnected = false;
        for event in events {
            match event {
                Event::Open | Event::Frame(_) | Event::Close if has_disconnected => {}
                Event::Open => self.machine.handle_open(time),
                Event::Frame(frame) => self.machine.handle_frame(&frame.into(), time),
                Event::Close => self.machine.handle_close("it was cut".into(), true, time),
                Event::Timers => self.machine.handle_timeout(time),
                Event::Step => {
                    if let Ok(Some(_)) = self.machine.send(&Step(self.steps + 1), time) {
                        self.steps += 1;
                        effects.push(Effect::Stepped);
                    }
                }
            }
            has_disconnected |= self.collect(&mut effects);
        }
        if let Err(error) = self.machine.check_is_live() {
            effects.push(Effect::Trouble(error.to_string()));
        }
        let next_timer = self.born_at + self.machine.next_timeout().unwrap_or_default();
        Reaction {
            effects,
            is_open: self.machine.status() == Status::Open,
            next_timer_ms: next_timer.as_millis() as u64,
        }
    }
}
