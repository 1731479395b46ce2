//! The types for the TypeScript client, written from the Rust ones.

use std::collections::BTreeMap;
use std::fmt;

use playkernel::Topic;
use ts_rs::{Config, TS, TypeVisitor};

use crate::{Command, Query};

/// Collects types that derive `ts_rs::TS`. Its `Display` is a module that exports `Game`, for `connect<Game>`.
///
/// Mark an id field `#[ts(type = "string")]`. A 64-bit integer becomes a `number`, which is exact only up to 2⁵³.
#[derive(Default)]
pub struct TypeScript {
    declarations: BTreeMap<String, String>,
    /// Facts, intents and replies.
    tables: [Vec<String>; 3],
}

fn config() -> Config {
    Config::new().with_large_int("number")
}

impl TypeScript {
    /// Adds a marked fact.
    #[must_use]
    pub fn fact<T: Topic + TS>(self) -> Self {
        self.row::<T>(0, T::NAME)
    }

    /// Adds a command.
    #[must_use]
    pub fn intent<T: Command + TS>(self) -> Self {
        self.row::<T>(1, T::NAME)
    }

    /// Adds a query, with its reply.
    #[must_use]
    pub fn query<T: Query<Reply: TS + 'static> + TS>(self) -> Self {
        self.intent::<T>().row::<T::Reply>(2, T::NAME)
    }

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
