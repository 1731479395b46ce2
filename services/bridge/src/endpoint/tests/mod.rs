//! The endpoint alone, with the time passed in.

mod feeds;
mod limits;
mod sessions;

use std::net::Ipv4Addr;
use std::time::Duration;

use playkernel::{EndReason, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Admitted, Arrival, ConnectionId, Disconnect, Endpoint, Frame, Listing, Output, Rules, Transmit};
use crate::command::Command;
use crate::encoding::Format;
use crate::protocol::Refusal;

const SECRET: &str = "sixteen characters or more";

#[derive(Debug, Serialize, Deserialize)]
struct Steer;

impl Command for Steer {
    const NAME: &'static str = "Steer";
}

/// An endpoint, its clock, and what it has told the kernel.
struct Rig {
    endpoint: Endpoint<ConnectionId>,
    now: Duration,
    /// All but intents that passed and round trips.
    told: Vec<String>,
    passed: usize,
    round_trip: Option<Duration>,
    sessions: u32,
}

/// A client that has been welcomed.
struct Guest {
    id: ConnectionId,
    session: SessionId,
    key: Value,
    last_intent: u64,
}

impl Rig {
    fn new() -> Self {
        let mut endpoint = Endpoint::new(Rules { takes_guests: true, ..Rules::default() });
        endpoint.list(Listing::of::<Steer>());
        Self { endpoint, now: Duration::ZERO, told: Vec::new(), passed: 0, round_trip: None, sessions: 0 }
    }

    fn connect(&mut self) -> ConnectionId {
        self.endpoint.connect(Format::Json, Ipv4Addr::LOCALHOST.into(), self.now, |id| id)
    }

    fn send(&mut self, id: ConnectionId, message: &Value) {
        self.endpoint.handle_frame(id, message.to_string().as_bytes(), self.now);
    }

    /// Has a client say hello, and gives the kernel's yes.
    fn ask_to_join(&mut self, hello: &Value) -> (ConnectionId, Output) {
        let id = self.connect();
        self.send(id, &json!(["hello", hello]));
        let Some(Arrival::Join(request)) = self.endpoint.arrivals().pop() else { panic!("it did not ask to join") };
        self.sessions += 1;
        let session = format!("{}-1", self.sessions).parse().unwrap();
        let admitted = Admitted { session, player: request.player };
        (id, Output { admissions: vec![(id, Ok(admitted))], ready: vec![session], ..Output::default() })
    }

    fn welcome(&mut self, id: ConnectionId, yes: Output) -> Guest {
        let session = yes.ready[0];
        self.endpoint.handle_output(yes, self.now);
        let key = self.answer(id)[0][1]["key"].clone();
        Guest { id, session, key, last_intent: 0 }
    }

    fn join(&mut self) -> Guest {
        let (id, yes) = self.ask_to_join(&json!({ "guest": SECRET }));
        self.welcome(id, yes)
    }

    /// All that waits for a connection.
    fn read(&mut self, id: ConnectionId) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut read = |frame: &[u8]| messages.extend(serde_json::from_slice::<Vec<Value>>(frame).unwrap());
        while self.endpoint.transmit(id, || self.now, &mut read) == Transmit::Frame {}
        messages
    }

    /// Reads, answers each ping, and gives the other messages.
    fn answer(&mut self, id: ConnectionId) -> Vec<Value> {
        let (pings, others): (Vec<_>, _) = self.read(id).into_iter().partition(|message| message[0] == "ping");
        for _ in pings {
            self.send(id, &json!(["ack", 0]));
        }
        self.take_arrivals();
        others
    }

    fn steer(&mut self, guest: &mut Guest, times: usize) {
        for _ in 0..times {
            guest.last_intent += 1;
            self.send(guest.id, &json!(["intent", guest.last_intent, "Steer", null]));
        }
        self.take_arrivals();
    }

    fn resume(&mut self, guest: &mut Guest, received: u64) -> Vec<Value> {
        guest.id = self.connect();
        self.send(guest.id, &json!(["hello", { "resume": guest.key, "received": received }]));
        self.take_arrivals();
        self.read(guest.id)
    }

    fn broadcast(&mut self, payload: &str) {
        self.endpoint.handle_output(broadcast(payload), self.now);
    }

    /// Moves the clock, and runs each timeout when it is due.
    fn wait(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while let Some(due) = self.endpoint.next_timeout().filter(|&due| due <= end) {
            self.now = self.now.max(due);
            self.endpoint.handle_timeout(self.now);
            self.take_arrivals();
        }
        self.now = end;
    }

    fn take_arrivals(&mut self) {
        for arrival in self.endpoint.arrivals().drain(..) {
            match arrival {
                Arrival::Intent(_) => self.passed += 1,
                Arrival::RoundTrip { time, .. } => self.round_trip = Some(time),
                Arrival::Presence { is_away: true, .. } => self.told.push("away".into()),
                Arrival::Presence { is_away: false, .. } => self.told.push("back".into()),
                Arrival::Refused(refused) => self.told.push(refused.refusal.code.into()),
                Arrival::Left { reason: EndReason::Lost(_), .. } => self.told.push("lost".into()),
                Arrival::Left { reason, .. } => self.told.push(format!("{reason:?}")),
                Arrival::Feed { event, .. } => self.told.push(format!("{event:?}")),
                Arrival::Join(_) => self.told.push("join".into()),
            }
        }
    }
}

fn broadcast(payload: &str) -> Output {
    let bytes = json!([["fact", "News", payload]]).to_string().as_bytes().into();
    Output { broadcast: [Some(Frame { count: 1, bytes, is_retained: false }), None], ..Output::default() }
}
