//! The first and last phases of a tick, where infrastructure takes input and sends output.

use playkernel_bus::Label;

use super::tick::{Tickers, add_handler, run_handlers};
use crate::host::Bus;
use crate::{Connection, Cx, Outcome, Tick};

#[derive(Clone, Copy)]
pub(crate) enum Edge {
    Input,
    Output,
}

/// Each list has a place for every service, in boot order.
#[derive(Default)]
struct EdgeHandlers {
    input: Vec<Tickers>,
    output: Vec<Tickers>,
}

impl EdgeHandlers {
    fn of(&mut self, edge: Edge) -> &mut Vec<Tickers> {
        match edge {
            Edge::Input => &mut self.input,
            Edge::Output => &mut self.output,
        }
    }
}

impl Edge {
    fn label(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
        }
    }

    #[track_caller]
    pub(crate) fn add_handler<S: 'static, R: Outcome>(
        self,
        cx: &mut Cx<'_, S>,
        handler: impl Fn(&mut Cx<'_, S>, &Tick) -> R + 'static,
    ) -> Connection {
        let services = cx.turn.host().services.len();
        let service = cx.instance.index as usize;
        cx.turn.host().schedule.has_edges = true;
        cx.turn.hub().extension_or_default::<EdgeHandlers>().of(self).resize_with(services, Tickers::default);
        add_handler(cx, self.label(), handler, move |hub| {
            &mut hub.extension_or_default::<EdgeHandlers>().of(self)[service]
        })
    }

    #[inline(never)]
    pub(super) fn run(self, bus: &mut Bus, tick: &Tick) {
        let services = bus.host().services.len();
        for step in 0..services {
            let service = match self {
                Self::Input => step,
                Self::Output => services - 1 - step,
            };
            let handlers = bus.hub().extension_or_default::<EdgeHandlers>().of(self);
            if let Some(tickers) = handlers.get_mut(service)
                && !tickers.is_empty()
            {
                let plan = tickers.plan();
                run_handlers(bus, &plan, &Label(self.label()), tick);
            }
        }
    }
}

/// Whether any service has a handler in either phase.
pub(super) fn has_handlers(bus: &mut Bus) -> bool {
    let Some(handlers) = bus.hub().extension::<EdgeHandlers>() else { return false };
    handlers.input.iter().chain(&handlers.output).any(|tickers| !tickers.is_empty())
}
