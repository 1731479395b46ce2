//! The last stages of an intent: its guards, its handler, and seeing that a query is answered.

use std::any::Any;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::{Caller, Cx, ServiceResult, SessionId};

use super::intent::{Answered, Intent, MayIntend};
use super::listeners::Listeners;
use super::replies::{denial, failure, reject, reject_visibly, send_refusal};
use crate::command::Command;
use crate::endpoint::{CheckedIntent, RefusedIntent};
use crate::protocol::Refusal;

/// How long a query's ticket may be kept. Clients give up after 45 seconds.
const ANSWER_TIME: Duration = Duration::from_secs(40);

/// Asks the guards and publishes. It gives a query that has had no answer yet.
type CarryOut<S> = fn(&mut Route<S>, &mut Cx<S>, CheckedIntent) -> Result<Option<OpenQuery>, Unheard>;

/// Why no handler heard an intent.
enum Unheard {
    Guarded(Refusal),
    Unhandled(Refusal),
}

/// A command on the whitelist, as the kernel's thread knows it.
pub(crate) struct Route<S> {
    pub(crate) name: &'static str,
    pub(crate) is_query: bool,
    carry_out: CarryOut<S>,
    listeners: Listeners,
}

impl<S: 'static> Route<S> {
    pub(crate) fn of<T: Command>(is_query: bool) -> Self {
        Self { name: T::NAME, is_query, carry_out: Self::carry_out::<T>, listeners: Listeners::default() }
    }

    /// Carries out an intent. If it is a query that still needs an answer, it gives that to watch.
    #[inline]
    pub(super) fn dispatch(&mut self, cx: &mut Cx<S>, intent: CheckedIntent) -> ServiceResult<Option<OpenQuery>> {
        let CheckedIntent { session, id, .. } = intent;
        let name = self.name;
        let refused = |refusal| RefusedIntent { session, id, name: name.to_owned(), refusal };
        match (self.carry_out)(self, cx, intent) {
            Ok(open_query) => return Ok(open_query),
            Err(Unheard::Guarded(refusal)) => reject(&mut cx.io(), refused(refusal)),
            Err(Unheard::Unhandled(refusal)) => reject_visibly(&mut cx.io(), refused(refusal))?,
        }
        Ok(None)
    }

    fn carry_out<T: Command>(&mut self, cx: &mut Cx<S>, checked: CheckedIntent) -> Result<Option<OpenQuery>, Unheard> {
        let CheckedIntent { session, id, body, .. } = checked;
        let body: Box<dyn Any> = body;
        let body = *body.downcast::<T>().expect("a command is run as it was decoded");
        let allowed =
            cx.ask_from(session, MayIntend { session, body }).map_err(|denied| Unheard::Guarded(denial(&denied)))?;
        let intent = Intent::new(session, id, allowed.body, self.is_query);
        let first_listener = self.listeners.publish(cx, &intent).map_err(Unheard::Unhandled)?;
        if !intent.is_query.get() {
            return Ok(None);
        }
        let answered = intent.answered.into_inner().unwrap_or_default();
        if answered.get() {
            return Ok(None);
        }
        let handler = intent.handler.into_inner().unwrap_or(first_listener);
        Ok(Some(OpenQuery { session, id, name: self.name, handler, answered, deadline: cx.now() + ANSWER_TIME }))
    }
}

/// A query whose handler has returned without an answer.
pub(super) struct OpenQuery {
    session: SessionId,
    id: u64,
    name: &'static str,
    /// Who owes the answer: its handler, or else its first listener.
    handler: Caller,
    answered: Answered,
    deadline: Duration,
}

impl OpenQuery {
    /// Refuses it if its answer is late, or can never come. Returns whether it is still open.
    pub(super) fn watch<S: 'static>(&self, cx: &mut Cx<S>) -> bool {
        if self.answered.get() || !cx.sessions().contains(self.session) {
            return false;
        }
        let mistake = if !self.answered.has_tickets() {
            "the query was dropped with no answer; give its ticket to `sessions.reply` or `sessions.refuse`".to_owned()
        } else if cx.now() >= self.deadline {
            format!("the query had no answer within {ANSWER_TIME:?}; answer sooner, or send the result as a fact")
        } else {
            return true;
        };
        self.answered.set();
        send_refusal(cx.sessions(), self.session, self.id, &failure());
        cx.report_as(&self.handler, self.name, mistake);
        false
    }
}
