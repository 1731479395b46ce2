//! Answering another server, at once or later.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use playkernel::prelude::*;
use serde::Serialize;

use crate::broker::{Address, Deadline};
use crate::input::IncomingQuestion;
use crate::packet::{self, EncodeError, Kind};
use crate::question::Question;
use crate::sender::Sender;

const MAX_REASON_BYTES: usize = 1000;

/// A question has come. Answer it through `responder`, or keep a clone of that to answer later.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Asked<Q> {
    /// What was asked.
    pub question: Q,
    /// The name of the server that asked.
    pub by: Arc<str>,
    /// Sends the answer to that server.
    #[serde(skip)]
    pub responder: Responder<Q>,
}

impl<Q: Question> Topic for Asked<Q> {
    const NAME: &'static str = Q::NAME;
}

/// Takes one answer to a question. If the last clone is dropped without one, the question is refused.
pub struct Responder<Q> {
    reply_to: Rc<ReplyTo>,
    question: PhantomData<Q>,
}

impl<Q: Question> Responder<Q> {
    /// Sends the answer. Only the first answer or refusal counts.
    ///
    /// # Errors
    ///
    /// The answer cannot be encoded, or is too large. The question can then still be answered or refused.
    pub fn answer(&self, answer: &Q::Answer) -> Result<(), EncodeError> {
        let mut body = Vec::new();
        packet::encode(&mut body, answer)?;
        self.reply_to.sender.check_size(body.len())?;
        self.reply_to.send(Kind::Answer { id: self.reply_to.id }, body);
        Ok(())
    }

    /// Refuses the question. The reason is cut to 1,000 bytes.
    pub fn refuse(&self, reason: &str) {
        self.reply_to.refuse(reason);
    }

    /// Whether the question has no answer yet, and its deadline has not passed.
    pub fn is_waiting(&self) -> bool {
        self.reply_to.is_waiting()
    }
}

impl<Q> Clone for Responder<Q> {
    fn clone(&self) -> Self {
        Self { reply_to: self.reply_to.clone(), question: PhantomData }
    }
}

impl<Q> fmt::Debug for Responder<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Responder")
    }
}

/// Where the one reply to a question goes.
pub(crate) struct ReplyTo {
    sender: Rc<Sender>,
    boot: u64,
    id: u64,
    is_answered: Cell<bool>,
    is_expired: Cell<bool>,
}

impl ReplyTo {
    pub(crate) fn new(sender: Rc<Sender>, question: &IncomingQuestion) -> Rc<Self> {
        Rc::new(Self {
            sender,
            boot: question.boot,
            id: question.id,
            is_answered: Cell::new(false),
            is_expired: Cell::new(false),
        })
    }

    pub(crate) fn refuse(&self, reason: &str) {
        let room = self.sender.max_body().min(MAX_REASON_BYTES);
        let reason = reason[..reason.floor_char_boundary(room)].to_owned();
        self.send(Kind::Refusal { id: self.id, reason }, Vec::new());
    }

    fn is_waiting(&self) -> bool {
        !self.is_answered.get() && !self.is_expired.get()
    }

    fn send(&self, kind: Kind, body: Vec<u8>) {
        if self.is_answered.get() {
            return;
        }
        self.is_answered.set(true);
        self.sender.send(Address::Boot(self.boot), kind, body);
    }
}

impl Drop for ReplyTo {
    fn drop(&mut self) {
        if !self.is_answered.get() {
            self.refuse("no service answered it");
        }
    }
}

/// [`publish`], for one type of question.
pub(crate) type Publish<S> = fn(&mut Cx<'_, S>, &IncomingQuestion, &Rc<ReplyTo>);

pub(crate) fn publish<S: 'static, Q: Question>(
    cx: &mut Cx<'_, S>,
    incoming: &IncomingQuestion,
    reply_to: &Rc<ReplyTo>,
) {
    match packet::decode::<Q>(&incoming.body) {
        Ok(question) => {
            let responder = Responder { reply_to: reply_to.clone(), question: PhantomData };
            cx.publish(&Asked { question, by: incoming.server.clone(), responder });
        }
        Err(cause) => {
            let cause =
                format!("the question could not be decoded: {cause}; check that both servers use the same type");
            reply_to.refuse(&cause);
            cx.report(Q::NAME, cause);
        }
    }
}

/// The questions whose responders the game has kept, so that each can learn of its deadline.
#[derive(Default)]
pub(crate) struct Held {
    last_id: u64,
    questions: BTreeMap<u64, Weak<ReplyTo>>,
}

impl Held {
    /// Follows a question that has been published, if a listener kept it unanswered.
    pub(crate) fn follow(&mut self, reply_to: &Rc<ReplyTo>, time_left: Duration) {
        let is_kept = Rc::strong_count(reply_to) > 1;
        if is_kept && reply_to.is_waiting() {
            self.last_id += 1;
            self.questions.insert(self.last_id, Rc::downgrade(reply_to));
            reply_to.sender.set_deadline(Deadline::Held(self.last_id), time_left);
        }
    }

    pub(crate) fn expire(&mut self, id: u64) {
        let question = self.questions.remove(&id);
        if let Some(reply_to) = question.as_ref().and_then(Weak::upgrade) {
            reply_to.is_expired.set(true);
        }
    }

    pub(crate) fn forget_answered(&mut self, sender: &Sender) {
        let is_waiting = |question: &Weak<ReplyTo>| question.upgrade().is_some_and(|reply_to| reply_to.is_waiting());
        for (id, _) in self.questions.extract_if(.., |_, question| !is_waiting(question)) {
            sender.clear_deadline(Deadline::Held(id));
        }
    }
}
