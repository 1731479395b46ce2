//! Which facts cross, and how they leave and enter the Bus.

use foldhash::HashMap;
use playkernel::ext::Infrastructure;
use playkernel::ext::catch;
use playkernel::prelude::*;
use playkernel::{Origin, Payload, ReceiveError, name};
use serde::de::DeserializeOwned;

use crate::packet::{self, Packet};
use crate::{Cluster, EncodeError, Untyped};

type Receive = fn(&mut Cx<Cluster>, &str, Origin, &[u8]) -> ServiceResult;
/// Gives `None` for a payload of another type.
type Recipient = Box<dyn Fn(&dyn Payload) -> Option<PlayerId>>;

/// A type's own encoder and decoder are about three times as quick as those that work for any.
pub(crate) struct Mark {
    encode: fn(&mut Vec<u8>, &dyn Payload) -> Result<(), EncodeError>,
    receive: Receive,
    /// With none, it goes to every server.
    pub(crate) recipient: Option<Recipient>,
}

impl Mark {
    pub(crate) fn of<T: Topic + DeserializeOwned>(recipient: Option<fn(&T) -> &PlayerId>) -> Self {
        Self {
            encode: |bytes, payload| match payload.downcast_ref::<T>() {
                Some(fact) => packet::encode(bytes, fact),
                None => packet::encode(bytes, payload),
            },
            receive: |cx, _, origin, payload| match T::deserialize(&mut packet::reader(payload)) {
                Ok(fact) => {
                    cx.receive_decoded(origin, fact);
                    Ok(())
                }
                Err(error) => Err(ReceiveError::Undecodable { topic: T::NAME, cause: error.to_string() }.into()),
            },
            recipient: recipient.map(|of| Box::new(move |it: &dyn Payload| it.downcast_ref().map(of).cloned()) as _),
        }
    }
}

#[derive(Default)]
pub(crate) struct Marks {
    pub(crate) topics: HashMap<&'static str, Mark>,
    pub(crate) patterns: name::Patterns,
    encoded: Vec<u8>,
}

pub(crate) fn check_name(topic: &str) -> ServiceResult {
    ensure!(!topic.contains('>'), "{topic:?} cannot be shared: `>` is a wildcard to NATS, so rename it");
    Ok(())
}

pub(crate) fn share(cx: &mut Cx<Cluster>, event: &Event) -> ServiceResult {
    let (Cluster { marks, link, .. }, io) = cx.split();
    let (topic, mark) = (event.topic(), marks.topics.get(event.topic()));
    // A scope lives on one server. Elsewhere its private fact could pass for a public one.
    if event.scope().is_some() || (mark.is_none() && !marks.patterns.matches(topic)) {
        return Ok(());
    }
    let player = match mark.and_then(|mark| mark.recipient.as_ref()) {
        Some(of) => Some(of(event.payload()).ok_or("it is marked for another type, so it was not sent")?),
        None => None,
    };
    if let Some(player) = &player {
        ensure!(player.is_valid(), "no player can have that id, so it was not sent");
        if io.sessions.of_player(player).is_some() {
            return Ok(());
        }
    }
    match mark {
        Some(mark) => (mark.encode)(&mut marks.encoded, event.payload())?,
        None => {
            check_name(topic)?;
            packet::encode(&mut marks.encoded, event.payload())?;
        }
    }
    if let Some(link) = link {
        link.share(player.as_ref(), topic, &marks.encoded)?;
    }
    Ok(())
}

/// One that cannot be published is a fault, and costs only itself.
pub(crate) fn publish_facts(cx: &mut Cx<Cluster>, packet: &Packet) {
    let (mut body, origin) = (&packet.body[..], Origin { bridge: "cluster", peer: (*packet.server).into() });
    // Facts come in runs of one topic.
    let mut last: (&str, Receive) = ("", |_, _, _, _| Ok(()));
    while !body.is_empty() {
        let Some((topic, payload)) = packet::pop_fact(&mut body, last.0) else {
            return cx.report("Cluster", format!("a packet from {:?} is cut short", packet.server));
        };
        if !std::ptr::eq(topic, last.0) {
            last = (topic, cx.marks.topics.get(topic).map_or(receive_by_name, |mark| mark.receive));
        }
        if let Err(error) = catch(|| last.1(cx, topic, origin.clone(), payload)).unwrap_or_else(|it| Err(it.into())) {
            cx.report(name::shortened(topic), format!("from {:?}: {error}", packet.server));
        }
    }
}

fn receive_by_name(cx: &mut Cx<Cluster>, topic: &str, origin: Origin, payload: &[u8]) -> ServiceResult {
    if !cx.marks.patterns.matches(topic) {
        return Ok(());
    }
    Ok(match cx.receive(topic, origin.clone(), &mut packet::reader(payload)) {
        Err(ReceiveError::NotAccepted { .. }) => cx.receive_named(topic, origin, &packet::decode::<Untyped>(payload)?),
        received => received,
    }?)
}
