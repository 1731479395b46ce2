//! One server's matchmaking: its state, its messages and its clock.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use playkernel::{Counter, Gauge, Io, Limit, PlayerId, ServiceError};

use crate::guesses::Guesses;
use crate::hosting::Hosting;
use crate::invites::Knocking;
use crate::message::{Message, Server, ServerId};
use crate::parties::Parties;
use crate::pool::Pool;
use crate::servers::Servers;
use crate::tickets::Tickets;
use crate::{MatchError, MatchmakingSettings, Mode};

/// Waits between servers are counted in beats. A pause of this server is one beat, so it is held against nobody.
pub(crate) const BEAT: Duration = Duration::from_millis(500);

pub(crate) struct State {
    pub(crate) settings: Rc<MatchmakingSettings>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) servers: Servers,
    pub(crate) tickets: Tickets,
    pub(crate) parties: Parties,
    pub(crate) hosting: Hosting,
    /// The players of this server whose invite code is being looked for.
    pub(crate) knocking: BTreeMap<PlayerId, Knocking>,
    pub(crate) guesses: Guesses,
    pub(crate) logins: u64,
    pub(crate) mail: Mail,
    pub(crate) meters: Meters,
    /// The players who are owed a status.
    pub(crate) changed: Vec<PlayerId>,
    /// The game's mistakes, for the service to report.
    pub(crate) faults: Vec<ServiceError>,
    /// Whether there may be other servers.
    pub(crate) is_linked: bool,
    pub(crate) max_sessions: usize,
    /// How much work a tick may do, where looking at one ticket counts as 1.
    pub(crate) effort: usize,
    pub(crate) beat: u64,
    pub(crate) next_beat_at: Duration,
}

/// A mode, and what this server knows of it.
pub(crate) struct Queue {
    pub(crate) mode: Mode,
    /// There is none when every server is draining.
    pub(crate) matchmaker: Option<ServerId>,
    /// The tickets that have been offered to this server.
    pub(crate) pool: Pool,
}

/// Messages that have not been delivered yet.
#[derive(Default)]
pub(crate) struct Mail {
    pub(crate) to_self: VecDeque<Message>,
    pub(crate) to_one: BTreeMap<ServerId, Vec<Message>>,
    /// Even an empty list is sent, as a sign of life.
    pub(crate) to_all: Option<Vec<Message>>,
}

pub(crate) struct Meters {
    pub(crate) tickets: Gauge,
    pub(crate) offers: Gauge,
    pub(crate) searches: Counter,
    pub(crate) matches: Counter,
    pub(crate) max_tickets: Limit,
    pub(crate) max_parties: Limit,
    pub(crate) guesses: Limit,
}

/// How the state waits in the server's data, where a verb on `Io` can reach it.
#[derive(Clone)]
pub(crate) struct Shared(pub(crate) Rc<RefCell<State>>);

/// Runs `work` on the state, and then all that follows from it on this server.
pub(crate) fn with_state<T>(io: &mut Io<'_>, work: impl FnOnce(&mut State, &mut Io<'_>) -> T) -> Result<T, MatchError> {
    let Shared(shared) = io.scopes.server_data().find::<Shared>().ok_or(MatchError::NotRunning)?.clone();
    let mut state = shared.try_borrow_mut().map_err(|_| MatchError::NotRunning)?;
    let result = work(&mut state, io);
    state.deliver_own(io);
    state.post_statuses(io);
    Ok(result)
}

impl State {
    pub(crate) fn id(&self) -> ServerId {
        self.servers.own.id
    }

    pub(crate) fn queue_named(&self, name: &str) -> Option<usize> {
        self.queues.iter().position(|queue| *queue.mode.name == *name)
    }

    pub(crate) fn send(&mut self, to: ServerId, message: Message) {
        if to == self.id() {
            self.mail.to_self.push_back(message);
        } else if self.servers.get(to).is_some() {
            self.mail.to_one.entry(to).or_default().push(message);
        }
    }

    /// Sends to every other server.
    pub(crate) fn broadcast(&mut self, message: Message) {
        if self.is_linked {
            self.mail.to_all.get_or_insert_default().push(message);
        }
    }

    pub(crate) fn deliver_own(&mut self, io: &mut Io<'_>) {
        while let Some(message) = self.mail.to_self.pop_front() {
            self.handle(io, self.id(), message);
        }
    }

    pub(crate) fn receive(&mut self, io: &mut Io<'_>, from: Server, messages: Vec<Message>) {
        let sender = from.id;
        if from.address == self.servers.own.address && from.name != self.servers.own.name {
            return self.refuse_twin(&from);
        }
        if from.database.zip(self.servers.own.database).is_some_and(|(theirs, ours)| theirs != ours) {
            return self.refuse_stranger(&from);
        }
        if self.servers.hear(from, self.beat) {
            self.show_life();
            self.elect();
        }
        for message in messages {
            self.handle(io, sender, message);
        }
    }

    /// Players could not be sent from one of the two to the other.
    fn refuse_twin(&mut self, twin: &Server) {
        let Server { name, address, .. } = twin;
        let mistake = format!(
            "the server {name:?} has this one's address, {address:?}, so their players do not meet; give each its own \
             `address` in the `matchmaking` section, and not a load balancer's"
        );
        self.faults.push(mistake.into());
    }

    /// A player who was sent from one of the two to the other would find an empty profile there.
    fn refuse_stranger(&mut self, stranger: &Server) {
        let mistake = format!(
            "the server {:?} keeps its players in another database, so their players do not meet; give both the same \
             `url` in the `data` section, or each its own `namespace` in the `cluster` section",
            stranger.name
        );
        self.faults.push(mistake.into());
    }

    pub(crate) fn tick(&mut self, io: &mut Io<'_>) {
        if io.now() >= self.next_beat_at {
            self.next_beat_at = io.now() + BEAT;
            self.beat(io);
        }
        self.settle_proposals(io);
        self.review_tickets(io);
        self.deliver_own(io);
        self.make_matches(io);
    }

    pub(crate) fn begin_draining(&mut self) {
        self.servers.own.is_draining = true;
        self.show_life();
        self.elect();
    }

    /// Chooses each mode's matchmaker, and has the tickets follow a change.
    pub(crate) fn elect(&mut self) {
        for queue in &mut self.queues {
            let matchmaker = self.servers.matchmaker(&queue.mode.name);
            if queue.matchmaker != matchmaker {
                queue.matchmaker = matchmaker;
                self.tickets.restart_sweep();
            }
        }
    }

    fn beat(&mut self, io: &mut Io<'_>) {
        self.beat += 1;
        self.servers.forget_silent(self.beat);
        self.elect();
        self.show_life();
        self.guesses.expire(io.now());
        self.knock_again(io);
        self.tickets.begin_sweeps(self.beat, self.is_linked);
        if self.beat.is_multiple_of(2) {
            for queue in &mut self.queues {
                queue.pool.begin_sweep();
            }
        }
        self.meters.tickets.set(self.tickets.len() as f64);
        self.meters.offers.set(self.queues.iter().map(|queue| queue.pool.len()).sum::<usize>() as f64);
    }

    fn show_life(&mut self) {
        if self.is_linked {
            self.mail.to_all.get_or_insert_default();
        }
    }

    fn handle(&mut self, io: &mut Io<'_>, from: ServerId, message: Message) {
        match message {
            Message::Offer { mode, key, size, waited_millis } => self.take_offer(io, &mode, (size, key), waited_millis),
            Message::Withdraw { mode, key, size } => self.drop_offer(&mode, (size, key)),
            Message::Propose { mode, tickets } => self.claim_tickets(io, &mode, tickets),
            Message::Claim(claim) => self.answer_claim(io, from, claim),
            Message::Grant(claim, grant) => self.take_grant(io, from, claim, grant),
            Message::Refuse(claim) => self.abandon(claim.proposal),
            Message::Verdict(claim, verdict) => self.take_verdict(io, from, claim, verdict),
            Message::Knock { player, code } => self.answer_knock(io, from, player, code),
            Message::Answer { player, code, failure } => self.take_answer(io, from, &player, code, failure),
            Message::Login { player, is_expected: true, .. } => self.let_go(io, &player),
            Message::Login { player, number, is_expected: false } => self.recall(io, from, player, number),
            Message::Recall { player, number } => self.obey_recall(io, from, &player, number),
            Message::Goodbye => {
                self.servers.forget(from);
                self.elect();
            }
        }
    }
}
