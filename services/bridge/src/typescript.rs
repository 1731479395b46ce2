//! The types for the TypeScript client, written from the Rust ones.

use std::collections::BTreeMap;
use std::fmt;

use playkernel::{PlayerId, SessionId, Topic};
use ts_rs::{Config, TS, TypeVisitor};

use crate::{Bridge, Command, Keep, Query};

/// Sets up a [`Bridge`] with types that derive `ts_rs::TS`, so that one list gives both it and the client's types.
///
/// Mark an id field `#[ts(type = "string")]`. A 64-bit integer becomes a `number`, which is exact only up to 2⁵³.
#[derive(Default)]
pub struct Typed {
    /// The bridge so far, for the rest of its set-up.
    pub bridge: Bridge,
    types: TypeScript,
}

#[derive(Default)]
struct TypeScript {
    declarations: BTreeMap<String, String>,
    /// Facts, intents and replies.
    tables: [Vec<String>; 3],
}

fn config() -> Config {
    Config::new().with_large_int("number")
}

impl Typed {
    /// As [`Bridge::forward`].
    #[must_use]
    pub fn forward<T: Topic + TS>(self) -> Self {
        Self { bridge: self.bridge.forward::<T>(), types: self.types.row::<T>(0, T::NAME) }
    }

    /// As [`Bridge::forward_to`].
    #[must_use]
    pub fn forward_to<T: Topic + TS>(self, recipient: fn(&T) -> SessionId) -> Self {
        Self { bridge: self.bridge.forward_to(recipient), types: self.types.row::<T>(0, T::NAME) }
    }

    /// As [`Bridge::forward_to_player`].
    #[must_use]
    pub fn forward_to_player<T: Topic + TS>(self, recipient: fn(&T) -> &PlayerId) -> Self {
        Self { bridge: self.bridge.forward_to_player(recipient), types: self.types.row::<T>(0, T::NAME) }
    }

    /// As [`Bridge::retain`].
    #[must_use]
    pub fn retain<T: Topic + TS>(self, keep: fn(&T) -> Keep) -> Self {
        Self { bridge: self.bridge.retain(keep), types: self.types.row::<T>(0, T::NAME) }
    }

    /// As [`Bridge::intent`].
    #[must_use]
    pub fn intent<T: Command + TS>(self) -> Self {
        Self { bridge: self.bridge.intent::<T>(), types: self.types.row::<T>(1, T::NAME) }
    }

    /// The same, with its reply.
    #[must_use]
    pub fn query<T: Query<Reply: TS + 'static> + TS>(self) -> Self {
        let Self { bridge, types } = self.intent::<T>();
        Self { bridge, types: types.row::<T::Reply>(2, T::NAME) }
    }

    /// A module that exports `Game`, for `connect<Game>`.
    pub fn typescript(&self) -> String {
        self.types.to_string()
    }
}

impl TypeScript {
    fn row<T: TS + 'static>(mut self, table: usize, name: &str) -> Self {
        self.visit::<T>();
        self.tables[table].push(format!("    {}: {};\n", serde_json::Value::from(name), T::name(&config())));
        self
    }
}

impl TypeVisitor for TypeScript {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only derived types have a path, and a declaration.
        if T::output_path().is_some() && self.declarations.insert(T::ident(&config()), T::decl(&config())).is_none() {
            T::visit_dependencies(self);
        }
        T::visit_generics(self);
    }
}

impl fmt::Display for TypeScript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "// Generated from the game's Rust types. Do not edit.\n")?;
        self.declarations.values().try_for_each(|declaration| writeln!(f, "export {declaration}"))?;
        writeln!(f, "\nexport type Game = {{")?;
        for (table, rows) in ["facts", "intents", "replies"].into_iter().zip(&self.tables) {
            writeln!(f, "  {table}: {{\n{}  }};", rows.concat())?;
        }
        writeln!(f, "}};")
    }
}
