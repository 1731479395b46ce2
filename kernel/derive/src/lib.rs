//! The derives of `playkernel`, `playkernel-bridge`, `playkernel-data` and `playkernel-state`. Use them through those crates.
#![forbid(unsafe_code)]

mod command;
mod declaration;
mod fact;
mod fields;
mod replicate;
mod replicated_fields;
mod room;
mod section;
mod stored;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, Result};

/// Makes a type a fact: `#[topic("Combat.Kill")]`.
///
/// A field marked `#[scope]` names its scope, and one marked `#[session]` says whom it is about.
#[proc_macro_derive(Topic, attributes(topic, scope, session))]
pub fn derive_topic(input: TokenStream) -> TokenStream {
    expand(input, fact::topic)
}

/// Makes a type a question: `#[hook("Shop.MayBuy")]`.
///
/// With `#[hook("Admin.MayBan", required)]` it is refused while it has no guard. With `shown`, the inspector prints it.
/// A field marked `#[scope]` names its scope, and one marked `#[session]` says whom it is about.
#[proc_macro_derive(Hook, attributes(hook, scope, session))]
pub fn derive_hook(input: TokenStream) -> TokenStream {
    expand(input, fact::hook)
}

/// Makes a type a once-per-session fact, and so a topic too: `#[milestone("Combat.FirstBlood")]`.
///
/// Its session is the field marked `#[session]`, or else its only `SessionId`.
#[proc_macro_derive(Milestone, attributes(milestone, session, scope))]
pub fn derive_milestone(input: TokenStream) -> TokenStream {
    expand(input, fact::milestone)
}

/// Makes a type the state of a kind of room: `#[room("Duel", seats = 2)]`.
///
/// With `hold = 30`, a seat waits 30 seconds for a player who is away, in place of 60. With `keep_empty`, a room goes
/// on with nobody in it.
#[proc_macro_derive(Room, attributes(room))]
pub fn derive_room(input: TokenStream) -> TokenStream {
    expand(input, room::room)
}

/// Makes a struct a section of the settings: `#[section("shop")]`.
///
/// The environment overrides each field marked `#[env]`: `PLAYKERNEL_SHOP_API_KEY` for `api_key`. Such a field
/// implements `FromStr`, or is an `Option` of a type that does.
#[proc_macro_derive(Section, attributes(section, env))]
pub fn derive_section(input: TokenStream) -> TokenStream {
    expand(input, section::section)
}

/// Makes a type a saved part of a player's profile: `#[part("wallet")]`.
///
/// Once its shape has changed, name the steps from each old version: `#[part("wallet", migrations = STEPS)]`, where
/// `STEPS` is a `&[Migration]`.
#[proc_macro_derive(Part, attributes(part))]
pub fn derive_part(input: TokenStream) -> TokenStream {
    expand(input, stored::part)
}

/// Makes a type a letter for a player who may be offline: `#[letter("gift")]`.
///
/// Once its shape has changed, name the steps from each old version: `#[letter("gift", migrations = STEPS)]`, where
/// `STEPS` is a `&[Migration]`.
#[proc_macro_derive(Letter, attributes(letter))]
pub fn derive_letter(input: TokenStream) -> TokenStream {
    expand(input, stored::letter)
}

/// Makes a type a saved record that players share, and that is found by a key: `#[record("guild")]`.
///
/// Once its shape has changed, name the steps from each old version: `#[record("guild", migrations = STEPS)]`, where
/// `STEPS` is a constant slice of `Migration`.
#[proc_macro_derive(Record, attributes(record))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    expand(input, stored::record)
}

/// Makes a type something that a client may send: `#[command("Shop.Buy")]`.
///
/// The options are `per_second = 5`, `max_bytes = 256` and `validate = Self::check`, where `check` is a
/// `fn(&self) -> Result<(), &'static str>`.
#[proc_macro_derive(Command, attributes(command))]
pub fn derive_command(input: TokenStream) -> TokenStream {
    expand(input, command::command)
}

/// Makes a type a command that is answered: `#[query("Shop.Price", answer = u32)]`. Do not also derive `Command`.
///
/// The other options are `per_second = 5`, `max_bytes = 256` and `validate = Self::check`, where `check` is a
/// `fn(&self) -> Result<(), &'static str>`.
#[proc_macro_derive(Query, attributes(query))]
pub fn derive_query(input: TokenStream) -> TokenStream {
    expand(input, command::query)
}

/// Makes a struct a type of entity that clients mirror, with `#[replicate("Fighter")]`, or without that a field of one.
///
/// After the name, `private` shows an entity only to its owner, and `rewind` keeps its recent past.
///
/// | On a field | Meaning |
/// | --- | --- |
/// | `#[step(0.01)]` | Its floats are rounded to this. Each float needs a step or an angle |
/// | `#[angle]`, `#[angle(steps = 1024, degrees)]` | Its floats are angles: by default radians, in 256 steps |
/// | `#[range(0..=100)]` | A number outside this is a fault |
/// | `#[player]` | It names the entity's owner, and only they are sent it. With `#[player(public)]`, all who see the entity are |
/// | `#[owner]` | Only the owner is sent it |
/// | `#[position]` | It is where the entity is, and only those whose sight reaches that see it |
/// | `#[skip]` | It is never sent |
#[proc_macro_derive(Replicate, attributes(replicate, step, angle, range, player, owner, position, skip))]
pub fn derive_replicate(input: TokenStream) -> TokenStream {
    expand(input, replicate::replicate)
}

fn expand(input: TokenStream, derive: fn(&DeriveInput) -> Result<proc_macro2::TokenStream>) -> TokenStream {
    syn::parse(input).and_then(|input| derive(&input)).unwrap_or_else(Error::into_compile_error).into()
}
