//! Which facts cross, and how they leave and enter the Bus.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel::{Origin, Payload, ReceiveError, name};

use crate::packet::{self, Packet};
use crate::{Cluster, Untyped};

/// Gives `None` for a payload of another type.
type Recipient = Box<dyn Fn(&dyn Payload) -> Option<PlayerId>>;

pub(crate) struct Mark {
    pub(crate) accept: fn(&mut Cx<Cluster>),
    /// With none, it goes to every server.
    pub(crate) recipient: Option<Recipient>,
}

#[derive(Default)]
pub(crate) struct Marks {
    pub(crate) topics: BTreeMap<&'static str, Mark>,
    pub(crate) patterns: name::Patterns,
    encoded: Vec<u8>,
}

pub(crate) fn share(cx: &mut Cx<Cluster>, event: &Event) -> ServiceResult {
    let (Cluster { marks, link, .. }, io) = cx.split();
    let (topic, mark) = (event.topic(), marks.topics.get(event.topic()));
    // A scope lives on one server. Elsewhere its private fact could pass for a public one.
    if event.scope().is_some() || (mark.is_none() && !marks.patterns.matches(topic)) {
        return Ok(());
    }
    ensure!(!topic.contains('>'), "{topic:?} is not shared: `>` is a wildcard to NATS, so rename it");
    let player = match mark.and_then(|mark| mark.recipient.as_ref()) {
        Some(recipient) => Some(recipient(event.payload()).ok_or("it is marked for another type, so it was not sent")?),
        None => None,
    };
    if let Some(player) = &player {
        ensure!(player.is_valid(), "no player can have that id, so it was not sent");
        if io.sessions.of_player(player).is_some() {
            return Ok(());
        }
    }
    packet::encode(&mut marks.encoded, event.payload())?;
    link.iter().for_each(|link| link.share(player.as_ref(), topic, &marks.encoded));
    Ok(())
}

/// One that cannot be published is a fault, and costs only itself.
pub(crate) fn publish_facts(cx: &mut Cx<Cluster>, packet: &Packet) {
    let mut body = &packet.body[..];
    while !body.is_empty() {
        let Some((topic, payload)) = packet::pop_fact(&mut body) else {
            return cx.report("Cluster", format!("a packet from {:?} is cut short", packet.server));
        };
        if let Err(error) = publish(cx, topic, Origin { bridge: "cluster", peer: packet.server.clone() }, payload) {
            cx.report(name::shortened(topic), format!("from {:?}: {error}", packet.server));
        }
    }
}

fn publish(cx: &mut Cx<Cluster>, topic: &str, origin: Origin, payload: &[u8]) -> ServiceResult {
    if cx.marks.topics.contains_key(topic) {
        cx.receive(topic, origin, &mut packet::reader(payload))?;
    } else if cx.marks.patterns.matches(topic) {
        match cx.receive(topic, origin.clone(), &mut packet::reader(payload)) {
            Err(ReceiveError::NotAccepted { .. }) => cx.receive_named(topic, origin, &packet::decode::<Untyped>(payload)?),
            received => received,
        }?;
    }
    Ok(())
}
