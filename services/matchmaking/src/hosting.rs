//! A server as the host of a match. It makes the room only once every ticket's home has granted it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use playkernel::ext::catch;
use playkernel::rooms::LeaveReason;
use playkernel::{Io, PlayerId, ScopeId, ServiceResult};

use crate::message::{Claim, Grant, Message, ServerId, TicketKey, Verdict};
use crate::state::State;
use crate::{Lineup, Matched, TicketEnd};

/// How long a host waits for its claims to be answered. Its own pauses count, since the homes will not wait for ever.
const CLAIM_TIME: Duration = Duration::from_secs(2);
/// How many verdicts are kept for homes that missed them. A home that asks for an older one gets no answer.
const MOST_VERDICTS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Hosting {
    proposals: BTreeMap<u64, Proposal>,
    /// The proposals that have all their grants, and wait for the next tick's clock.
    complete: Vec<u64>,
    verdicts: BTreeMap<u64, Verdict>,
    last_proposal: u64,
}

struct Proposal {
    queue: usize,
    deadline: Duration,
    tickets: Vec<(TicketKey, Option<Grant>)>,
}

/// Marks a room that matchmaking has filled, in its scope's data.
struct Matchmade;

impl State {
    pub(crate) fn claim_tickets(&mut self, io: &Io<'_>, mode: &str, tickets: Vec<TicketKey>) {
        let Some(queue) = self.queue_named(mode) else { return };
        self.hosting.last_proposal += 1;
        let proposal = self.hosting.last_proposal;
        let ungranted = tickets.iter().map(|&key| (key, None)).collect();
        self.hosting
            .proposals
            .insert(proposal, Proposal { queue, deadline: io.now() + CLAIM_TIME, tickets: ungranted });
        if self.servers.own.is_draining {
            return self.abandon(proposal);
        }
        for key in tickets {
            self.send(key.home, Message::Claim(Claim { proposal, ticket: key.number }));
        }
    }

    pub(crate) fn take_grant(&mut self, io: &mut Io<'_>, home: ServerId, claim: Claim, grant: Grant) {
        if let Some(&verdict) = self.hosting.verdicts.get(&claim.proposal) {
            return self.send(home, Message::Verdict(claim, verdict));
        }
        let Some(proposal) = self.hosting.proposals.get_mut(&claim.proposal) else { return };
        let mut tickets = proposal.tickets.iter_mut();
        if let Some((_, granted)) = tickets.find(|(key, _)| key.home == home && key.number == claim.ticket) {
            *granted = Some(grant);
        }
        if proposal.tickets.iter().any(|(_, grant)| grant.is_none()) {
            return;
        }
        if home == self.id() {
            self.decide(io, claim.proposal);
        } else {
            self.hosting.complete.push(claim.proposal);
        }
    }

    /// Gives up on a match, and sends its tickets back to the queue.
    pub(crate) fn abandon(&mut self, number: u64) {
        if let Some(proposal) = self.hosting.proposals.remove(&number) {
            self.announce(number, &proposal, Verdict::Released);
        }
    }

    pub(crate) fn settle_proposals(&mut self, io: &mut Io<'_>) {
        while let Some((&number, oldest)) = self.hosting.proposals.first_key_value()
            && io.now() > oldest.deadline
        {
            self.abandon(number);
        }
        for number in std::mem::take(&mut self.hosting.complete) {
            self.decide(io, number);
        }
    }

    /// The rooms that matchmaking has made here, in which the player has a seat.
    pub(crate) fn matches_of(&self, io: &Io<'_>, player: &PlayerId) -> Vec<ScopeId> {
        let rooms = self.queues.iter().filter_map(|queue| (queue.mode.room_of)(io.scopes, player));
        rooms.filter(|&room| io.scopes.data(room).is_ok_and(|data| data.find::<Matchmade>().is_some())).collect()
    }

    fn decide(&mut self, io: &mut Io<'_>, number: u64) {
        let Some(proposal) = self.hosting.proposals.remove(&number) else { return };
        let mut verdict = Verdict::Released;
        if let Some(key) = proposal.find_duplicate() {
            let claim = Claim { proposal: number, ticket: key.number };
            self.send(key.home, Message::Verdict(claim, Verdict::Duplicate));
        } else if !self.servers.own.is_draining {
            verdict = Verdict::Placed;
            if let Err(fault) = self.open_room(io, &proposal) {
                self.faults.push(fault);
                verdict = Verdict::Failed;
            }
        }
        self.announce(number, &proposal, verdict);
    }

    fn announce(&mut self, number: u64, proposal: &Proposal, verdict: Verdict) {
        for (key, _) in &proposal.tickets {
            self.send(key.home, Message::Verdict(Claim { proposal: number, ticket: key.number }, verdict));
        }
        if proposal.tickets.iter().any(|(key, _)| key.home != self.id()) {
            self.hosting.verdicts.insert(number, verdict);
        }
        if self.hosting.verdicts.len() > MOST_VERDICTS {
            self.hosting.verdicts.pop_first();
        }
    }

    fn open_room(&mut self, io: &mut Io<'_>, proposal: &Proposal) -> ServiceResult {
        let mode = &self.queues[proposal.queue].mode;
        let groups = proposal.grants().map(|(_, grant)| grant.group.clone()).collect();
        let lineup = Lineup { mode: mode.name.clone(), groups };
        let players: Vec<_> = lineup.players().cloned().collect();

        let created = catch(|| (mode.create)(io, &lineup));
        let room = created.map_err(|panic| format!("the mode {:?} could not make its room: {panic}", mode.name))??;
        io.scopes.data_mut(room)?.insert(Matchmade);
        for player in &players {
            if let Some(former) = (mode.room_of)(io.scopes, player) {
                io.unseat(former, player, LeaveReason::Quit)?;
            }
        }
        if let Err(error) = (mode.reserve)(io, room, &players, self.settings.arrival_time) {
            io.end_scope(room);
            return Err(error.into());
        }

        let own_id = self.id();
        for (_, grant) in proposal.grants().filter(|(key, _)| key.home != own_id) {
            for player in &grant.group.players {
                self.end_ticket_of(io, player, TicketEnd::Gone);
            }
            if let Err(fault) = self.expect_party(io, grant) {
                self.faults.push(fault.into());
            }
        }
        self.meters.matches.add(1);
        io.out.post(Matched { room, lineup });
        Ok(())
    }
}

impl Proposal {
    fn grants(&self) -> impl Iterator<Item = (&TicketKey, &Grant)> {
        self.tickets.iter().filter_map(|(key, grant)| Some((key, grant.as_ref()?)))
    }

    /// A ticket with a player who is on an earlier one too, having queued on two servers that were cut off.
    fn find_duplicate(&self) -> Option<TicketKey> {
        let mut seen = BTreeSet::new();
        for (key, grant) in self.grants() {
            for player in &grant.group.players {
                if !seen.insert(player) {
                    return Some(*key);
                }
            }
        }
        None
    }
}
