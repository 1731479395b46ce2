//! This server's questions that have no answer yet.

use std::collections::BTreeMap;
use std::time::Duration;

use playkernel::{Limit, Signal, name};

use crate::broker::{Address, Deadline, NAME_BYTES};
use crate::input::QuestionOutcome;
use crate::packet::{self, Kind};
use crate::question::{AskError, Question, Whom};
use crate::sender::Sender;

/// An encoded answer, or why there is none.
pub(crate) type Reply = Result<Vec<u8>, AskError>;

pub(crate) struct Pending {
    last_id: u64,
    questions: BTreeMap<u64, PendingQuestion>,
    capacity: usize,
    full: Limit,
}

struct PendingQuestion {
    /// The asker listens to it, until it cancels.
    replied: Signal<Reply>,
    /// The question itself, if this server may answer it when no other does.
    fallback: Option<(Kind, Vec<u8>)>,
}

/// A question that is about to be asked.
pub(crate) struct Request<'a, Q> {
    pub(crate) whom: Whom<'a>,
    pub(crate) question: &'a Q,
    pub(crate) deadline: Duration,
    /// Whether this server lists the question too.
    pub(crate) is_answered_here: bool,
}

impl Pending {
    pub(crate) fn new(capacity: usize, full: Limit) -> Self {
        Self { last_id: 0, questions: BTreeMap::new(), capacity, full }
    }

    /// Sends a question, and gives the Signal that its reply will come on.
    pub(crate) fn ask<Q: Question>(
        &mut self,
        sender: &Sender,
        request: &Request<'_, Q>,
    ) -> Result<Signal<Reply>, AskError> {
        let to = match request.whom {
            Whom::Any => Address::Group(name::shortened(Q::NAME)),
            Whom::Server(name) if NAME_BYTES.contains(&name.len()) => Address::Server(name.to_owned()),
            Whom::Server(_) => return Err(AskError::Nobody),
        };
        let mut body = Vec::new();
        packet::encode(&mut body, request.question)?;
        sender.check_size(Q::NAME.len() + body.len())?;
        if self.questions.len() >= self.capacity {
            self.full.hit();
            return Err(AskError::Unavailable);
        }

        self.last_id += 1;
        let id = self.last_id;
        let millis = request.deadline.as_millis().try_into().unwrap_or(u64::MAX);
        let kind = Kind::Question { id, name: Q::NAME.to_owned(), millis };
        let mut fallback = None;
        if matches!(request.whom, Whom::Any) && request.is_answered_here {
            fallback = Some((kind.clone(), body.clone()));
        }
        let replied = Signal::new(Q::NAME);
        self.questions.insert(id, PendingQuestion { replied: replied.clone(), fallback });
        sender.set_deadline(Deadline::Asked(id), request.deadline);
        sender.send(to, kind, body);
        Ok(replied)
    }

    /// Asks this server a question that reached no other. Returns false if it may not.
    pub(crate) fn ask_self(&mut self, sender: &Sender, id: u64) -> bool {
        let Some(question) = self.questions.get_mut(&id) else { return false };
        let Some((kind, body)) = question.fallback.take() else { return false };
        sender.send(sender.own_address(), kind, body);
        true
    }

    /// Ends a question, and gives its Signal. Gives `None` if it has already ended.
    pub(crate) fn finish(&mut self, sender: &Sender, id: u64) -> Option<Signal<Reply>> {
        let question = self.questions.remove(&id)?;
        sender.clear_deadline(Deadline::Asked(id));
        Some(question.replied)
    }

    pub(crate) fn forget_cancelled(&mut self, sender: &Sender) {
        for (id, _) in self.questions.extract_if(.., |_, question| !question.replied.has_listeners()) {
            sender.clear_deadline(Deadline::Asked(id));
        }
    }
}

pub(crate) fn reply_of(outcome: QuestionOutcome) -> Reply {
    match outcome {
        QuestionOutcome::Answered(body) => Ok(body),
        QuestionOutcome::Refused(reason) => Err(AskError::Refused(reason)),
        QuestionOutcome::Unsent => Err(AskError::Unavailable),
        QuestionOutcome::NoResponders => Err(AskError::Nobody),
        QuestionOutcome::TimedOut => Err(AskError::TimedOut),
    }
}
