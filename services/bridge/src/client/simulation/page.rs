//! A game's page around one client. It plays at a steady pace, and checks all that it is told.

use std::time::Duration;

use playkernel::prelude::*;

use super::clients::{Client, Effect, Event};
use super::game::{Beat, Echo};
use super::network::{Link, Packet};
use super::world::Totals;

const TIME_BETWEEN_STEPS: Duration = Duration::from_millis(200);
const TIME_TO_NOTICE_A_STALL: Duration = Duration::from_secs(2);

pub(super) struct Page {
    client: Box<dyn Client>,
    pub(super) paused_until: Duration,
    /// While this is set it sends nothing, so that its last echo can come.
    pub(super) is_resting: bool,
    next_step: Duration,
    next_timer: Duration,
    heard_at: Duration,
    is_open: bool,
    /// These three are of the present session.
    pub(super) last_beat: Option<u64>,
    steps: u64,
    echoes: u64,
}

impl Page {
    pub(super) fn new(client: Box<dyn Client>, now: Duration) -> Self {
        Self {
            client,
            paused_until: now,
            is_resting: false,
            next_step: now,
            next_timer: now,
            heard_at: now,
            is_open: false,
            last_beat: None,
            steps: 0,
            echoes: 0,
        }
    }

    pub(super) fn has_all_echoes(&self) -> bool {
        self.is_open && self.echoes > 0 && self.echoes == self.steps
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    /// After a pause, a real page may come to its timers or to its socket first.
    pub(super) fn step(
        &mut self,
        link: &mut Link,
        timers_come_first: bool,
        totals: &mut Totals,
        now: Duration,
    ) -> ServiceResult {
        if now < self.paused_until {
            return Ok(());
        }
        let mut events: Vec<_> = link.receive(now).into_iter().map(event_of).collect();
        if events.iter().any(|event| matches!(event, Event::Frame(_))) {
            self.heard_at = now;
        }
        if now >= self.next_timer {
            events.insert(if timers_come_first { 0 } else { events.len() }, Event::Timers);
        }
        if now >= self.next_step && !self.is_resting {
            self.next_step = now + TIME_BETWEEN_STEPS;
            events.push(Event::Step);
        }
        if !events.is_empty() {
            let reaction = self.client.handle(events, now);
            totals.stalls += u64::from(self.is_open && !reaction.is_open);
            self.is_open = reaction.is_open;
            self.next_timer = Duration::from_millis(reaction.next_timer_ms);
            for effect in reaction.effects {
                self.apply(effect, link, totals, now)?;
            }
        }
        let silence = now - self.heard_at.max(self.paused_until);
        ensure!(!self.is_open || silence < TIME_TO_NOTICE_A_STALL, "a stall of {silence:?} went unnoticed");
        Ok(())
    }

    fn apply(&mut self, effect: Effect, link: &mut Link, totals: &mut Totals, now: Duration) -> ServiceResult {
        match effect {
            Effect::Connect => link.open(now),
            Effect::Send(frame) => {
                totals.resumes += u64::from(frame.contains("\"resume\":\""));
                link.send(Packet::Frame(frame.into()), now);
            }
            Effect::Disconnect => link.close(now),
            Effect::Stepped => self.steps += 1,
            Effect::Fact { topic, number } => {
                totals.facts += 1;
                self.check_fact(&topic, number)?;
            }
            Effect::Reset => {
                totals.rejoins += 1;
                self.last_beat = None;
                self.steps = 0;
                self.echoes = 0;
            }
            Effect::Trouble(trouble) => return Err(format!("the client said: {trouble}").into()),
        }
        Ok(())
    }

    fn check_fact(&mut self, topic: &str, number: u64) -> ServiceResult {
        match topic {
            Beat::NAME => {
                ensure_eq!(number, self.last_beat.map_or(number, |last| last + 1));
                self.last_beat = Some(number);
            }
            Echo::NAME => {
                ensure_eq!(number, self.echoes + 1);
                self.echoes = number;
            }
            _ => return Err(format!("`{topic}` is not the game's").into()),
        }
        Ok(())
    }
}

fn event_of(packet: Packet) -> Event {
    match packet {
        Packet::Upgrade => Event::Open,
        Packet::Frame(frame) => Event::Frame(String::from_utf8(frame).expect("JSON is text")),
        Packet::Close => Event::Close,
    }
}
