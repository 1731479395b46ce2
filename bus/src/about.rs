//! What a running handler is handling. A frame holds it in the two words that a name alone would take, so that a fault
//! can show the fact, and dispatch pays nothing for that.

use crate::{Caller, Event, Hub, Payload, SigContext};

/// The name of a hook, a Signal or a kind of work. Write `&Label("timer")`, which is a constant.
pub struct Label<'a>(pub &'a str);

/// A piece of a service's work that is a whole turn, such as a timer.
pub(crate) struct Work<'a> {
    pub(crate) label: &'a Label<'a>,
    pub(crate) caller: &'a Caller,
}

pub(crate) trait About {
    /// A typed fact has none here. Its route has it.
    fn name(&self) -> Option<&str> {
        None
    }

    fn payload(&self) -> Option<&dyn Payload> {
        None
    }

    fn worker(&self) -> Option<&Caller> {
        None
    }
}

impl<P: Payload> About for P {
    fn payload(&self) -> Option<&dyn Payload> {
        Some(self)
    }
}

impl About for Event<'_> {
    fn name(&self) -> Option<&str> {
        Some(self.topic)
    }

    fn payload(&self) -> Option<&dyn Payload> {
        Some(self.payload)
    }
}

impl About for SigContext<'_> {
    fn name(&self) -> Option<&str> {
        Some(self.name)
    }
}

impl About for Label<'_> {
    fn name(&self) -> Option<&str> {
        Some(self.0)
    }
}

impl About for Work<'_> {
    fn name(&self) -> Option<&str> {
        Some(self.label.0)
    }

    fn worker(&self) -> Option<&Caller> {
        Some(self.caller)
    }
}

impl<H: 'static> Hub<H> {
    pub(crate) fn name_of<'a>(&self, about: &'a dyn About) -> &'a str {
        about.name().or_else(|| self.routes.name_of(about.payload()?)).unwrap_or_default()
    }
}
