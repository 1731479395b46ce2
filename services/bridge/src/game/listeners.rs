//! Gives an intent to those who hear its sender, and refuses one that nobody hears.

use playkernel::ext::Infrastructure;
use playkernel::{Caller, Cx, log};

use super::intent::Intent;
use crate::command::Command;
use crate::protocol::Refusal;

/// The listeners of one command.
#[derive(Default)]
pub(super) struct Listeners {
    has_warned: bool,
}

impl Listeners {
    /// Publishes an intent in all of its sender's scopes, and gives the first handler or listener that heard it.
    #[inline]
    pub(super) fn publish<S: 'static, T: Command>(
        &mut self,
        cx: &mut Cx<S>,
        intent: &Intent<T>,
    ) -> Result<Caller, Refusal> {
        match cx.publish_from(intent.session, intent) {
            Some(first) => Ok(first),
            None => Err(self.refuse(cx, T::NAME)),
        }
    }

    /// It is no fault, since a client may send a room's intent while there is no room.
    #[cold]
    fn refuse<S: 'static>(&mut self, cx: &mut Cx<S>, name: &str) -> Refusal {
        if !self.has_warned && !cx.has_listeners(name) {
            self.has_warned = true;
            let mend = "add a handler with `on_intent` or `on_query`, or take it off the whitelist";
            log::warn(format_args!("a client sent `{name}`, which nothing handles, and was refused; {mend}"));
        }
        Refusal::new("denied", "nothing handles this intent here")
    }
}
