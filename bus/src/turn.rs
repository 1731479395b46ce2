//! The right to run listeners, and the record of which are running.

use crate::about::About;
use crate::{
    Bus, Caller, Fault, FaultKind, Hub, Label, Outbox, Outcome, ServiceError, ServiceResult, Sight, catch, log,
};

/// How deep dispatch is nested. Sig counts apart, in the high half, since it has its own cap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Depth(u32);

impl Depth {
    #[inline(always)]
    pub(crate) fn bus(self) -> u16 {
        self.0 as u16
    }

    #[inline(always)]
    pub(crate) fn sig(self) -> u16 {
        (self.0 >> 16) as u16
    }

    #[inline(always)]
    pub(crate) fn deeper(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline(always)]
    pub(crate) fn deeper_sig(self) -> Self {
        Self(self.0 + (1 << 16))
    }
}

/// One running handler. Frames live on the call stack, so nothing needs undoing after a panic.
pub(crate) struct Frame<'a> {
    pub(crate) parent: Option<&'a Frame<'a>>,
    pub(crate) depth: Depth,
    pub(crate) about: &'a dyn About,
    pub(crate) caller: Option<&'a Caller>,
}

impl<'a> Frame<'a> {
    pub(crate) const ROOT: &'static Frame<'static> = &Frame::root(&Label(""));

    /// The top of a turn that `about` has begun.
    #[inline(always)]
    pub(crate) const fn root(about: &'a dyn About) -> Self {
        Self { parent: None, depth: Depth(0), about, caller: None }
    }
}

/// A borrow of the whole bus during one outermost call. Each listener is lent one.
pub struct Turn<'a, H> {
    pub(crate) bus: &'a mut Bus<H>,
    pub(crate) frame: &'a Frame<'a>,
}

impl<'a, H: 'static> Turn<'a, H> {
    /// The state that listeners share.
    #[inline(always)]
    pub fn host(&mut self) -> &mut H {
        &mut self.bus.host
    }

    /// The state that listeners share, to read.
    #[inline(always)]
    pub fn host_ref(&self) -> &H {
        &self.bus.host
    }

    /// The wiring.
    #[inline(always)]
    pub fn hub(&mut self) -> &mut Hub<H> {
        &mut self.bus.hub
    }

    /// The host and the outbox, as separate borrows.
    #[inline(always)]
    pub fn split(&mut self) -> (&mut H, Outbox<'_, H>) {
        (&mut self.bus.host, Outbox { hub: &mut self.bus.hub, frame: self.frame })
    }

    /// Where to queue work for the end of the turn.
    #[inline(always)]
    pub fn outbox(&mut self) -> Outbox<'_, H> {
        self.split().1
    }

    /// Lends this turn for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Turn<'_, H> {
        Turn { bus: self.bus, frame: self.frame }
    }

    /// Whether one more level of dispatch would be refused.
    pub fn at_nesting_cap(&self) -> bool {
        self.frame.depth.bus() >= self.bus.hub.limits.nesting.into()
    }

    /// Runs `work` in the name of `caller`, at the same depth. Nothing is caught.
    #[inline]
    pub fn acting_as<R>(&mut self, caller: &Caller, label: &Label<'_>, work: impl FnOnce(Turn<'_, H>) -> R) -> R {
        let frame = Frame { parent: Some(self.frame), depth: self.frame.depth, about: label, caller: Some(caller) };
        self.bus.hub.show(|| Sight::WorkStarted { label: label.0, by: caller });
        let result = work(Turn { bus: self.bus, frame: &frame });
        self.bus.hub.show(|| Sight::WorkFinished);
        result
    }

    /// Runs `work` in the name of `caller`. Its error or panic is a fault.
    #[inline]
    pub fn isolate<R: Outcome>(
        &mut self,
        caller: &Caller,
        label: &Label<'_>,
        work: impl FnOnce(&mut Turn<'_, H>) -> R,
    ) {
        if let Err(panic) = catch(|| self.acting_as(caller, label, |turn| turn.handle(work))) {
            self.reborrow().work_panicked(caller, label, panic);
        }
    }

    #[cold]
    fn work_panicked(self, caller: &Caller, label: &Label<'_>, panic: String) {
        let frame = Frame { parent: Some(self.frame), depth: self.frame.depth, about: label, caller: Some(caller) };
        self.bus.hub.raise_in(&frame, Fault::new(FaultKind::Panic, Some(caller), label.0, panic));
        self.bus.hub.show(|| Sight::WorkFinished);
    }

    /// Runs the body of a listener. Its error is a fault, unless it is a refusal, which is only traced.
    #[inline(always)]
    pub fn handle<R: Outcome>(mut self, body: impl FnOnce(&mut Self) -> R) {
        let result: ServiceResult = body(&mut self).into_result();
        if let Err(error) = result {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(mut self, error: ServiceError) {
        let topic = self.bus.hub.name_of(self.frame.about);
        let by = self.frame.caller;
        match error.into_denied() {
            Ok(denied) => {
                log::trace_refusal(topic, by, &denied);
                self.bus.hub.show_rare(|| Sight::Refused { topic, by, denied: &denied });
            }
            Err(error) => self.outbox().fault(FaultKind::Error, topic, error.to_string()),
        }
    }
}
