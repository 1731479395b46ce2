//! What clients may ask for. These traits need no server, so a game's shared types can implement them.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Something that a client may send, once the bridge lists it with `Bridge::intent`.
///
/// ```
/// use playkernel_bridge::Command;
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize, Command)]
/// #[command("Chat.Say", per_second = 2)]
/// struct Say(String);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a command",
    note = "add `#[derive(Debug, Serialize, Deserialize, Command)]` and `#[command(\"Family.Name\")]`"
)]
pub trait Command: Debug + Serialize + DeserializeOwned + Send + 'static {
    /// The topic of its `Intent`, and the name of its `MayIntend` hook.
    const NAME: &'static str;
    /// The largest frame that may carry it.
    const MAX_BYTES: usize = 1024;
    /// How often one client may send it, with bursts of two seconds' worth.
    const PER_SECOND: u32 = 60;
    /// Set by the `Query` derive, so that a query is known as one however it is listed or handled.
    #[doc(hidden)]
    const IS_QUERY: bool = false;

    /// Checks what its type cannot, such as a range. Every float is finite by now.
    ///
    /// # Errors
    ///
    /// The reason that the client is given.
    fn validate(&self) -> Result<(), &'static str> {
        Ok(())
    }
}

/// A command that is answered. List it with `Bridge::query`, and handle it with `cx.on_query`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a query",
    note = "derive `Query` to give it a reply, or treat it as an intent, which has none"
)]
pub trait Query: Command {
    /// The answer.
    type Reply: Serialize + DeserializeOwned;
}
