//! Answering another server, at once or later.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use playkernel::prelude::*;
use serde::Serialize;

use crate::link::{Link, To};
use crate::packet::{self, Kind, Packet};
use crate::{Cluster, EncodeError, Question};

/// A question has come. Answer it through `responder`, or keep a clone of that to answer later.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Asked<Q> {
    /// What was asked.
    pub question: Q,
    /// The name of the server that asked.
    pub by: Arc<str>,
    /// The way back.
    #[serde(skip)]
    pub responder: Responder<Q>,
}

impl<Q: Question> Topic for Asked<Q> {
    const NAME: &'static str = Q::NAME;
}

/// Takes one answer. If the last clone is dropped without one, the question is refused.
pub struct Responder<Q>(Rc<WayBack>, PhantomData<Q>);

pub(crate) struct WayBack {
    link: Arc<Link>,
    boot: u64,
    id: u64,
    deadline: Option<Instant>,
    is_answered: Cell<bool>,
}

impl WayBack {
    fn send(&self, kind: Kind, body: Vec<u8>) {
        if !self.is_answered.replace(true) {
            self.link.send(To::Asker(self.boot), kind, body);
        }
    }

    fn refuse(&self, reason: &str) {
        let room = self.link.max_body().min(1000);
        let reason = reason[..reason.floor_char_boundary(room)].to_owned();
        self.send(Kind::Refusal { id: self.id, reason }, Vec::new());
    }
}

impl Drop for WayBack {
    fn drop(&mut self) {
        self.refuse("no service answered it");
    }
}

impl<Q: Question> Responder<Q> {
    /// Sends the answer. Only the first answer or refusal counts.
    pub fn answer(&self, answer: &Q::Answer) -> Result<(), EncodeError> {
        let mut body = Vec::new();
        packet::encode(&mut body, answer)?;
        self.0.link.check_size(body.len())?;
        self.0.send(Kind::Answer { id: self.0.id }, body);
        Ok(())
    }

    /// Says no. The reason is cut to 1,000 bytes.
    pub fn refuse(&self, reason: &str) {
        self.0.refuse(reason);
    }

    /// Whether it has no answer yet, and its deadline has not passed.
    pub fn is_waiting(&self) -> bool {
        !self.0.is_answered.get() && self.0.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }
}

impl<Q> Clone for Responder<Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<Q> fmt::Debug for Responder<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Responder")
    }
}

pub(crate) type Publish = fn(&mut Cx<Cluster>, &Packet, WayBack);

pub(crate) fn publish<Q: Question>(cx: &mut Cx<Cluster>, packet: &Packet, back: WayBack) {
    match packet::decode::<Q>(&packet.body) {
        Ok(question) => {
            cx.publish(&Asked { question, by: packet.server.clone(), responder: Responder(back.into(), PhantomData) })
        }
        Err(cause) => {
            let cause =
                format!("the question could not be decoded: {cause}; check that both servers use the same type");
            back.refuse(&cause);
            cx.report(Q::NAME, cause);
        }
    }
}

pub(crate) fn take_question(cx: &mut Cx<Cluster>, packet: &Packet, (id, name, millis): (u64, &str, u64)) {
    let deadline = Instant::now().checked_add(Duration::from_millis(millis));
    let back = WayBack { link: cx.link().clone(), boot: packet.boot, id, deadline, is_answered: Cell::new(false) };
    match cx.questions.get(name) {
        Some(publish) => publish(cx, packet, back),
        None => back.refuse("that server does not list this question in `answers`"),
    }
}
