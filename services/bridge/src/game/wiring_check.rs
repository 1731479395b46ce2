//! Compares the handlers that services add as they start with each other, and with the whitelist.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use playkernel::Wire;

thread_local! {
    /// The check of the bridge that is booting on this thread. A service cannot reach the bridge through its `Cx`
    /// without needing it, and a game's services must also boot with no bridge.
    static BOOTING: RefCell<Weak<RefCell<Known>>> = const { RefCell::new(Weak::new()) };
}

struct Listed {
    name: &'static str,
    is_query: bool,
}

struct Known {
    whitelist: Vec<Listed>,
    handlers: Vec<Rc<Wire>>,
}

/// Handlers are checked for as long as this lives.
pub(crate) struct WiringCheck(#[expect(dead_code, reason = "it keeps the thread's pointer alive")] Rc<RefCell<Known>>);

impl WiringCheck {
    /// `whitelist` has each command's name, and whether it is listed as a query.
    pub(crate) fn begin(whitelist: impl Iterator<Item = (&'static str, bool)>) -> Self {
        let whitelist = whitelist.map(|(name, is_query)| Listed { name, is_query }).collect();
        let known = Rc::new(RefCell::new(Known { whitelist, handlers: Vec::new() }));
        BOOTING.set(Rc::downgrade(&known));
        Self(known)
    }
}

pub(super) fn is_booting() -> bool {
    BOOTING.with_borrow(|known| known.strong_count() > 0)
}

/// Checks a handler that has just been added. `connected` is every listener of its command.
pub(super) fn check_handler(handler: &Rc<Wire>, answers: bool, connected: &[Rc<Wire>]) -> Result<(), String> {
    let Some(known) = BOOTING.with_borrow(Weak::upgrade) else { return Ok(()) };
    let mut known = known.borrow_mut();
    let name = handler.pattern();
    let here = handler.caller().location();
    let Some(listed) = known.whitelist.iter().find(|listed| listed.name == name) else {
        let verb = if answers { "query" } else { "intent" };
        return Err(format!(
            "`{name}` has a handler at {here}, but no client could send it; list it with `Bridge::{verb}`"
        ));
    };
    if listed.is_query && !answers {
        return Err(unanswerable(name, here));
    }
    for earlier in &known.handlers {
        let is_connected = connected.iter().any(|wire| Rc::ptr_eq(wire, earlier));
        let has_same_senders =
            earlier.terms().scope == handler.terms().scope && earlier.terms().session == handler.terms().session;
        if is_connected && has_same_senders {
            return Err(two_handlers(name, earlier.caller().location(), here));
        }
    }
    known.handlers.push(handler.clone());
    Ok(())
}

pub(super) fn unanswerable(name: &str, handler: &std::panic::Location<'_>) -> String {
    format!("`{name}` is a query, but its handler at {handler} gives no answer; use `on_query` or `subscribe_query`")
}

pub(super) fn two_handlers(name: &str, first: &std::panic::Location<'_>, second: &std::panic::Location<'_>) -> String {
    format!("`{name}` has two handlers, at {first} and {second}; keep one, and have the other listen with `cx.on`")
}
