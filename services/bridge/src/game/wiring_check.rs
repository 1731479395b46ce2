//! Compares each handler with the whitelist, and those that services add as they start with each other.

use std::panic::Location;
use std::rc::Rc;

use foldhash::HashMap;
use playkernel::ext::{Infrastructure, Owner};
use playkernel::{Connection, Cx, ScopeId, ServiceResult, Wire};

/// Each command's name, and whether it is listed as a query.
type Whitelist = HashMap<&'static str, bool>;

/// A command, and the scope and the session that a handler of it is bound to.
type Senders = (&'static str, Option<ScopeId>, Option<Owner>);

/// The kernel keeps this, since a service cannot reach the bridge without needing it.
#[derive(Default)]
struct Known {
    /// A kernel with no bridge has none, and its handlers are not checked.
    whitelist: Option<Whitelist>,
    added_at_boot: HashMap<Senders, Connection>,
}

/// Checks every handler from now on. `whitelist` has each command's name, and whether it is listed as a query.
pub(crate) fn check_handlers_against<S: 'static>(
    cx: &mut Cx<'_, S>,
    whitelist: impl Iterator<Item = (&'static str, bool)>,
) {
    cx.extension::<Known>().whitelist = Some(whitelist.collect());
}

/// Checks a handler that has just been added. A mistake stops the boot, and after the boot is a fault.
#[track_caller]
pub(super) fn check_handler<S: 'static>(cx: &mut Cx<'_, S>, name: &'static str, handler: Connection, answers: bool) {
    let Some(handler) = cx.wire(handler) else { return };
    let Some(whitelist) = &cx.extension::<Known>().whitelist else { return };
    let here = handler.caller().location();
    let mistake = match whitelist.get(name).copied() {
        None => unlisted(name, here, answers),
        // From here on, the other mistakes are found when an intent comes.
        Some(_) if !cx.is_booting() => return,
        Some(true) if !answers => unanswerable(name, here),
        Some(_) => match replace_earlier(cx, name, &handler) {
            Some(earlier) => two_handlers(name, earlier.caller().location(), here),
            None => return,
        },
    };
    if cx.is_booting() {
        // Adding a handler returns no error, and this is how anything else fails the `start` that is running.
        cx.must_finish("checking its handlers", std::future::ready(mistake), |_, mistake| {
            ServiceResult::Err(mistake.into())
        });
    } else {
        cx.report_as(handler.caller(), name, mistake);
    }
}

/// Records a handler, and gives an earlier one that is still connected and hears the same senders.
fn replace_earlier<S: 'static>(cx: &mut Cx<'_, S>, name: &'static str, handler: &Wire) -> Option<Rc<Wire>> {
    let senders = (name, handler.terms().scope, handler.terms().session);
    let earlier = cx.extension::<Known>().added_at_boot.insert(senders, handler.connection())?;
    cx.wire(earlier)
}

fn unlisted(name: &str, handler: &Location<'_>, answers: bool) -> String {
    let verb = if answers { "query" } else { "intent" };
    format!("`{name}` has a handler at {handler}, but no client could send it; list it with `Bridge::{verb}`")
}

pub(super) fn unanswerable(name: &str, handler: &Location<'_>) -> String {
    format!("`{name}` is a query, but its handler at {handler} gives no answer; use `on_query` or `subscribe_query`")
}

pub(super) fn two_handlers(name: &str, first: &Location<'_>, second: &Location<'_>) -> String {
    format!("`{name}` has two handlers, at {first} and {second}; keep one, and have the other listen with `cx.on`")
}
