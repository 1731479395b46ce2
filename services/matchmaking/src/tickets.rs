//! A server as the home of its players' tickets.
//!
//! A ticket is granted to one host at a time, and goes back to the queue only when that host says so. If the host says
//! nothing, the ticket ends. That is why none is placed twice, whatever the matchmakers and the broker do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use playkernel::ext::PlayerMap;
use playkernel::rooms::Room;
use playkernel::{Io, PlayerId, ScopeId, name};

use crate::message::{Claim, Grant, Message, ServerId, TicketKey, Verdict};
use crate::state::State;
use crate::{Group, MatchError, Party, TicketEnd, TicketEnded};

/// How many beats pass between the repeats of an offer.
pub(crate) const RENEWAL_BEATS: u64 = 10;
/// How many beats a granted ticket waits for its verdict.
const VERDICT_BEATS: u64 = 20;
/// The effort of reviewing one player of a ticket.
const REVIEW_EFFORT: usize = 8;

pub(crate) struct Ticket {
    pub(crate) queue: usize,
    pub(crate) group: Group,
    pub(crate) queued_at: Duration,
    party: Option<ScopeId>,
    phase: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    /// One of its players cannot be matched just now.
    Paused {
        since: Duration,
    },
    Offered {
        matchmaker: ServerId,
    },
    /// `ending` is why it ends if the host releases it.
    Granted {
        host: ServerId,
        proposal: u64,
        beat: u64,
        ending: Option<TicketEnd>,
    },
}

#[derive(Default)]
pub(crate) struct Tickets {
    by_number: BTreeMap<u64, Ticket>,
    by_player: PlayerMap<u64>,
    /// Those that are paused or granted. Each is reviewed in each beat.
    watched: BTreeSet<u64>,
    /// The next number to review, in a sweep of all the tickets and in one of the watched.
    sweep: Option<u64>,
    watched_sweep: Option<u64>,
    last_number: u64,
}

impl Tickets {
    pub(crate) fn len(&self) -> usize {
        self.by_number.len()
    }

    pub(crate) fn of(&self, player: &PlayerId) -> Option<&Ticket> {
        self.by_number.get(self.by_player.get(player)?)
    }

    /// Whether a host is deciding on the player's ticket.
    pub(crate) fn is_granted(&self, player: &PlayerId) -> bool {
        self.of(player).is_some_and(|ticket| matches!(ticket.phase, Phase::Granted { .. }))
    }

    pub(crate) fn restart_sweep(&mut self) {
        self.sweep = Some(0);
    }

    pub(crate) fn begin_sweeps(&mut self, beat: u64, is_linked: bool) {
        self.watched_sweep.get_or_insert(0);
        // A lone server loses no message, so it has nothing to repeat.
        if is_linked && beat.is_multiple_of(RENEWAL_BEATS) {
            self.sweep.get_or_insert(0);
        }
    }

    fn next_watched(&mut self) -> Option<u64> {
        let number = *self.watched.range(self.watched_sweep.take()?..).next()?;
        self.watched_sweep = Some(number + 1);
        Some(number)
    }

    fn next_in_sweep(&mut self) -> Option<u64> {
        let (&number, _) = self.by_number.range(self.sweep.take()?..).next()?;
        self.sweep = Some(number + 1);
        Some(number)
    }

    fn set_phase(&mut self, number: u64, phase: Phase) {
        let Some(ticket) = self.by_number.get_mut(&number) else { return };
        ticket.phase = phase;
        if matches!(phase, Phase::Offered { .. }) {
            self.watched.remove(&number);
        } else {
            self.watched.insert(number);
        }
    }
}

impl State {
    pub(crate) fn queue(
        &mut self,
        io: &mut Io<'_>,
        player: &PlayerId,
        mode: &str,
        rating: i32,
    ) -> Result<(), MatchError> {
        let queue = self.queue_named(mode).ok_or_else(|| MatchError::NoSuchMode(name::shortened(mode).to_owned()))?;
        let party = io.scopes.room_of::<Party>(player);
        let mut players = vec![player.clone()];
        if let Some(party) = party {
            if io.scopes.room::<Party>(party)?.leader() != player {
                return Err(MatchError::NotLeader);
            }
            players = io.scopes.seats(party)?.map(|seat| seat.player.clone()).collect();
        }
        self.check_may_queue(io, queue, &players)?;

        self.tickets.last_number += 1;
        let number = self.tickets.last_number;
        for player in &players {
            self.tickets.by_player.insert(player.clone(), number);
            self.changed.push(player.clone());
        }
        let now = io.now();
        let group = Group { players, rating };
        let ticket = Ticket { queue, group, queued_at: now, party, phase: Phase::Paused { since: now } };
        self.tickets.by_number.insert(number, ticket);
        self.review(io, number);
        Ok(())
    }

    fn check_may_queue(&self, io: &Io<'_>, queue: usize, players: &[PlayerId]) -> Result<(), MatchError> {
        let queue = &self.queues[queue];
        for player in players {
            if self.tickets.by_player.contains_key(player) {
                return Err(MatchError::AlreadyQueued);
            }
            if self.knocking.contains_key(player) {
                return Err(MatchError::Busy);
            }
            if queue.mode.is_playing(io.scopes, player) {
                return Err(MatchError::InMatch);
            }
        }
        if players.len() > queue.mode.rules.largest() {
            return Err(MatchError::PartyTooLarge);
        }
        if queue.matchmaker.is_none() {
            return Err(MatchError::Closing);
        }
        if self.tickets.len() >= self.settings.max_tickets {
            self.meters.max_tickets.hit();
            return Err(MatchError::Full);
        }
        Ok(())
    }

    /// Ends a player's ticket. One that is granted is the host's to decide, and ends only if it is released.
    pub(crate) fn end_ticket_of(&mut self, io: &mut Io<'_>, player: &PlayerId, reason: TicketEnd) {
        let Some(&number) = self.tickets.by_player.get(player) else { return };
        match self.tickets.by_number.get_mut(&number).map(|ticket| &mut ticket.phase) {
            Some(Phase::Granted { ending, .. }) => *ending = ending.or(Some(reason)),
            _ => self.end_ticket(io, number, reason),
        }
    }

    pub(crate) fn review_ticket_of(&mut self, io: &mut Io<'_>, player: &PlayerId) {
        if let Some(&number) = self.tickets.by_player.get(player) {
            self.review(io, number);
        }
    }

    /// Goes on with both sweeps, for half of a tick's effort.
    pub(crate) fn review_tickets(&mut self, io: &mut Io<'_>) {
        for next in [Tickets::next_watched, Tickets::next_in_sweep] {
            let mut spent = 0;
            while spent < self.effort / 4
                && let Some(number) = next(&mut self.tickets)
            {
                spent += REVIEW_EFFORT * self.tickets.by_number[&number].group.players.len();
                self.review(io, number);
            }
        }
    }

    /// Brings a ticket into line with its players and with the servers: it is offered, paused or ended.
    fn review(&mut self, io: &mut Io<'_>, number: u64) {
        let Some(ticket) = self.tickets.by_number.get(&number) else { return };
        if let Phase::Granted { host, proposal, beat, .. } = ticket.phase {
            if self.beat - beat > VERDICT_BEATS {
                // Any other reason would promise that no room has a seat for them.
                self.end_ticket(io, number, TicketEnd::Lost);
            } else if self.beat > beat {
                self.send_grant(io, host, Claim { proposal, ticket: number });
            }
        } else if let Some(reason) = self.reason_to_end(io, ticket) {
            self.end_ticket(io, number, reason);
        } else if self.is_ready(io, ticket) {
            self.offer(io, number);
        } else {
            self.pause(io, number);
        }
    }

    fn reason_to_end(&self, io: &Io<'_>, ticket: &Ticket) -> Option<TicketEnd> {
        let queue = &self.queues[ticket.queue];
        let players = &ticket.group.players;
        let is_same_party = match ticket.party {
            Some(party) => io.scopes.seats(party).is_ok_and(|seats| seats.map(|seat| &seat.player).eq(players)),
            None => io.scopes.room_of::<Party>(&players[0]).is_none(),
        };
        // A party's members are timed by their seats.
        let has_waited_out = ticket.party.is_none()
            && matches!(ticket.phase, Phase::Paused { since } if io.now() >= since + Party::HOLD);
        if !is_same_party {
            Some(TicketEnd::PartyChanged)
        } else if has_waited_out && io.sessions.of_player(&players[0]).is_none() {
            Some(TicketEnd::Gone)
        } else if players.iter().any(|player| queue.mode.is_playing(io.scopes, player)) {
            Some(TicketEnd::Seated)
        } else if queue.matchmaker.is_none() {
            Some(TicketEnd::Closing)
        } else {
            None
        }
    }

    fn is_ready(&self, io: &Io<'_>, ticket: &Ticket) -> bool {
        ticket.group.players.iter().all(|player| self.is_at_hand(io, player))
    }

    fn offer(&mut self, io: &Io<'_>, number: u64) {
        let ticket = &self.tickets.by_number[&number];
        let queue = &self.queues[ticket.queue];
        let Some(matchmaker) = queue.matchmaker else { return };
        let offer = Message::Offer {
            mode: queue.mode.name.clone(),
            key: TicketKey { rating: ticket.group.rating, number, home: self.id() },
            size: ticket.group.players.len(),
            waited_millis: (io.now() - ticket.queued_at).as_millis() as u64,
        };
        if !matches!(ticket.phase, Phase::Offered { matchmaker: present } if present == matchmaker) {
            self.withdraw(number);
            self.tickets.set_phase(number, Phase::Offered { matchmaker });
        }
        self.send(matchmaker, offer);
    }

    fn pause(&mut self, io: &Io<'_>, number: u64) {
        let since = match self.tickets.by_number[&number].phase {
            Phase::Paused { since } => since,
            _ => io.now(),
        };
        self.withdraw(number);
        self.tickets.set_phase(number, Phase::Paused { since });
    }

    /// Tells the matchmaker that has a ticket, if one does, to forget it.
    fn withdraw(&mut self, number: u64) {
        let Some(ticket) = self.tickets.by_number.get(&number) else { return };
        let Phase::Offered { matchmaker } = ticket.phase else { return };
        let withdrawal = Message::Withdraw {
            mode: self.queues[ticket.queue].mode.name.clone(),
            key: TicketKey { rating: ticket.group.rating, number, home: self.id() },
            size: ticket.group.players.len(),
        };
        self.send(matchmaker, withdrawal);
    }

    fn end_ticket(&mut self, io: &mut Io<'_>, number: u64, reason: TicketEnd) {
        self.withdraw(number);
        let Some(ticket) = self.tickets.by_number.remove(&number) else { return };
        self.tickets.watched.remove(&number);
        for player in &ticket.group.players {
            self.tickets.by_player.remove(player);
            self.changed.push(player.clone());
        }
        let mode = self.queues[ticket.queue].mode.name.clone();
        io.out.post(TicketEnded { mode, players: ticket.group.players, reason });
    }

    pub(crate) fn answer_claim(&mut self, io: &mut Io<'_>, host: ServerId, claim: Claim) {
        let Some(ticket) = self.tickets.by_number.get(&claim.ticket) else {
            return self.send(host, Message::Refuse(claim));
        };
        if ticket.is_granted_to(host, claim) {
            return;
        }
        let is_offered = matches!(ticket.phase, Phase::Offered { .. });
        if !is_offered || !self.is_ready(io, ticket) || self.reason_to_end(io, ticket).is_some() {
            self.send(host, Message::Refuse(claim));
            return self.review(io, claim.ticket);
        }
        // A repeat of its offer may have crossed the match.
        self.withdraw(claim.ticket);
        let granted = Phase::Granted { host, proposal: claim.proposal, beat: self.beat, ending: None };
        self.tickets.set_phase(claim.ticket, granted);
        self.send_grant(io, host, claim);
    }

    fn send_grant(&mut self, io: &mut Io<'_>, host: ServerId, claim: Claim) {
        let ticket = &self.tickets.by_number[&claim.ticket];
        let party = ticket.party.and_then(|party| io.scopes.room::<Party>(party).ok());
        let party = party.map(|party| (party.code(), party.leader().clone()));
        self.send(host, Message::Grant(claim, Grant { group: ticket.group.clone(), party }));
    }

    pub(crate) fn take_verdict(&mut self, io: &mut Io<'_>, host: ServerId, claim: Claim, verdict: Verdict) {
        let number = claim.ticket;
        let Some(ticket) = self.tickets.by_number.get(&number) else { return };
        let ending = match ticket.phase {
            Phase::Granted { ending, .. } if ticket.is_granted_to(host, claim) => ending,
            Phase::Granted { .. } => return,
            // The claim never came, but the matchmaker has let go of the ticket.
            _ => return self.review(io, number),
        };
        match (verdict, ending) {
            (Verdict::Placed, _) => {
                let players = ticket.group.players.clone();
                self.end_ticket(io, number, TicketEnd::Matched);
                for player in &players {
                    self.send_player(io, player, host);
                }
            }
            (_, Some(reason)) => self.end_ticket(io, number, reason),
            (Verdict::Failed, None) => self.end_ticket(io, number, TicketEnd::Lost),
            (Verdict::Duplicate, None) => self.end_ticket(io, number, TicketEnd::Gone),
            (Verdict::Released, None) => {
                self.tickets.set_phase(number, Phase::Paused { since: io.now() });
                self.review(io, number);
            }
        }
    }
}

impl Ticket {
    fn is_granted_to(&self, claimant: ServerId, claim: Claim) -> bool {
        matches!(self.phase, Phase::Granted { host, proposal, .. } if host == claimant && proposal == claim.proposal)
    }
}
