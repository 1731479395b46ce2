//! What carries matchmaking between servers. The cluster is built on this, and so is the tests' unreliable network.

use std::sync::Arc;

use playkernel::ext::DatabaseId;
use playkernel::{Io, ServiceResult, Topic, ensure};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::MatchError;
use crate::message::{Message, Server, ServerId};
use crate::state::with_state;

/// A packet is closed once its messages may take this many bytes.
const PACKET_BYTES: usize = 32 << 10;

/// Messages from one server's matchmaking to another's.
#[derive(Clone, Debug, Serialize, Deserialize, Topic)]
#[topic("Matchmaker.Packet")]
pub struct Packet {
    from: Server,
    /// A server that has restarted under the same name must not take its predecessor's messages.
    to: Option<ServerId>,
    messages: Vec<Message>,
}

/// A packet, and where it goes.
pub struct Outgoing {
    /// A server's name. With none, it is for every other server.
    pub to: Option<Arc<str>>,
    /// What to give [`receive`] there.
    pub packet: Packet,
}

/// Makes this server one of many, under a name that no other has. Call it during the boot.
pub fn open(io: &mut Io<'_>, name: &str) -> ServiceResult {
    let started_at = io.utc_now().unix_millis();
    let database = io.scopes.server_data().find::<DatabaseId>().copied();
    with_state(io, |state, _| {
        let own = &mut state.servers.own;
        ensure!(
            own.address.starts_with("ws://") || own.address.starts_with("wss://"),
            "players are sent from server to server, so each needs a URL of its own, such as \
             \"wss://eu-2.game.example/ws\"; set `address` in the `matchmaking` section"
        );
        own.id = ServerId(SipHasher13::new_with_keys(started_at, 0).hash(name.as_bytes()));
        own.name = name.into();
        own.database = database;
        own.started_at = started_at;
        state.is_linked = true;
        state.elect();
        Ok(())
    })?
}

/// Acts on a packet from another server.
pub fn receive(io: &mut Io<'_>, packet: Packet) -> Result<(), MatchError> {
    with_state(io, |state, io| {
        if packet.from.id != state.id() && packet.to.is_none_or(|to| to == state.id()) {
            state.receive(io, packet.from, packet.messages);
        }
    })
}

/// Lets the others take over at once. Take the outgoing packets once more after this.
pub fn close(io: &mut Io<'_>) -> Result<(), MatchError> {
    with_state(io, |state, _| {
        state.mail.to_one.clear();
        state.broadcast(Message::Goodbye);
    })
}

/// Takes all that waits to be sent.
pub fn take_outgoing(io: &mut Io<'_>) -> Result<Vec<Outgoing>, MatchError> {
    with_state(io, |state, _| {
        let mut outgoing = Vec::new();
        if let Some(messages) = state.mail.to_all.take() {
            pack(&mut outgoing, &state.servers.own, None, messages);
        }
        for (id, messages) in std::mem::take(&mut state.mail.to_one) {
            if let Some(server) = state.servers.get(id) {
                pack(&mut outgoing, &state.servers.own, Some(server), messages);
            }
        }
        outgoing
    })
}

/// Adds at least one packet, even for no messages.
fn pack(outgoing: &mut Vec<Outgoing>, from: &Server, to: Option<&Server>, messages: Vec<Message>) {
    let empty = || Outgoing {
        to: to.map(|server| server.name.clone()),
        packet: Packet { from: from.clone(), to: to.map(|server| server.id), messages: Vec::new() },
    };
    let mut open = empty();
    let mut bytes = 0;
    for message in messages {
        if bytes >= PACKET_BYTES {
            outgoing.push(std::mem::replace(&mut open, empty()));
            bytes = 0;
        }
        bytes += message.weight();
        open.packet.messages.push(message);
    }
    outgoing.push(open);
}
