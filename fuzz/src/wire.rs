//! Clients' frames, and the cluster's packets.

use crate::{Body, encoding, packet, protocol, walk};

pub fn frames(bytes: &[u8]) {
    for format in encoding::Format::ALL {
        if let Some(intent) = format.split_intent(bytes) {
            read_body(format, intent.body);
        }
        if let Ok(protocol::Incoming::Intent(..)) = format.read(bytes)
            && let Some(body) = format.items(bytes).unwrap_or_default().last()
        {
            read_body(format, body);
        }
    }
}

fn read_body(format: encoding::Format, body: &[u8]) {
    _ = format.read::<serde_json::Value>(body);
    if let Ok(body) = format.read::<Body>(body) {
        _ = walk::check_finite(&body);
    }
}

pub fn envelopes(bytes: &[u8]) {
    let read = packet::Packet::read(bytes);
    if let Ok(packet) = &read {
        assert_eq!(packet::Packet::read(&packet.write()), read);
    }
    let mut body = read.as_ref().map_or(bytes, |packet| &packet.body);
    while let Some((_, payload)) = packet::pop_fact(&mut body) {
        _ = packet::decode::<Body>(payload);
        _ = packet::decode::<rmpv::Value>(payload);
    }
}
