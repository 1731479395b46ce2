//! The types for the TypeScript client, written from the Rust ones.

use std::any::type_name;
use std::collections::BTreeMap;
use std::fmt;

use ts_rs::{Config, TS, TypeVisitor};

use crate::bridge::Bridge;
use crate::types::{Describe, Role, Untyped};

/// The type that the module declares for itself.
const GAME: &str = "Game";
/// The client gives an integer past 2⁵³ as a `bigint`.
const LARGE_INTEGER: &str = "number | bigint";

/// Why a bridge's types cannot be written as TypeScript.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TypeScriptError {
    /// Two Rust types would have one name.
    #[error("`{first}` and `{second}` would both be `{name}` in TypeScript; give one `#[ts(rename = \"…\")]`")]
    SameName {
        /// The name in TypeScript.
        name: String,
        /// The Rust type that was listed first.
        first: &'static str,
        /// The other.
        second: &'static str,
    },
    /// A Rust type would have the name of the module's own type.
    #[error("`{0}` would be `Game` in TypeScript, which lists the facts and intents; give it `#[ts(rename = \"…\")]`")]
    CalledGame(&'static str),
}

struct Declaration {
    rust_type: &'static str,
    text: String,
}

struct Row {
    role: Role,
    name: &'static str,
    type_name: String,
}

/// What a bridge from [`Bridge::typed`] records of its types.
#[derive(Default)]
pub struct TypeScript {
    /// By their names in TypeScript.
    declarations: BTreeMap<String, Declaration>,
    rows: Vec<Row>,
    error: Option<TypeScriptError>,
}

fn config() -> Config {
    Config::new().with_large_int(LARGE_INTEGER)
}

impl Bridge<TypeScript> {
    /// Begins a bridge whose types all derive `ts_rs::TS`, so that one list gives both it and the client's types.
    ///
    /// Mark an id field `#[ts(type = "string")]`. A 64- or 128-bit integer becomes `number | bigint`, and is a
    /// `bigint` only past 2⁵³.
    pub fn typed() -> Self {
        Bridge::default().with_types(TypeScript::default())
    }

    /// Writes a module that exports `Game`, for `connect<Game>`.
    ///
    /// # Errors
    ///
    /// Two types would have one name, or one would be called `Game`.
    pub fn typescript(&self) -> Result<String, TypeScriptError> {
        match &self.types.error {
            Some(error) => Err(error.clone()),
            None => Ok(self.types.module()),
        }
    }

    /// Gives the bridge to boot, which has no more need of the types.
    pub fn into_service(self) -> Bridge {
        self.with_types(Untyped)
    }
}

impl TypeScript {
    fn module(&self) -> String {
        let mut module = Module(self).to_string();
        // A `bigint` cannot be a key. The client gives such a key as its digits.
        for key in self.names_for(LARGE_INTEGER) {
            module = module.replace(&format!("[key in {key}]"), "[key in string]");
        }
        module
    }

    /// A type, and each newtype that stands for it.
    fn names_for<'a>(&'a self, type_name: &'a str) -> Vec<&'a str> {
        let mut names = vec![type_name];
        for (name, declaration) in &self.declarations {
            if name != type_name && declaration.text == format!("type {name} = {type_name};") {
                names.extend(self.names_for(name));
            }
        }
        names
    }
}

impl<T: TS + 'static> Describe<T> for TypeScript {
    fn describe(&mut self, role: Role, name: &'static str) {
        Declarer(self).visit::<T>();
        self.rows.push(Row { role, name, type_name: T::name(&config()) });
    }
}

/// Declares a type, and those that it uses.
struct Declarer<'a>(&'a mut TypeScript);

impl Declarer<'_> {
    /// Returns whether it is new.
    fn declare<T: TS + ?Sized>(&mut self) -> Result<bool, TypeScriptError> {
        let name = T::ident(&config());
        let rust_type = type_name::<T::WithoutGenerics>();
        if name == GAME {
            return Err(TypeScriptError::CalledGame(rust_type));
        }
        let without_arguments = |path: &'static str| path.split('<').next();
        match self.0.declarations.get(&name) {
            Some(first) if without_arguments(first.rust_type) == without_arguments(rust_type) => Ok(false),
            Some(first) => Err(TypeScriptError::SameName { name, first: first.rust_type, second: rust_type }),
            None => {
                self.0.declarations.insert(name, Declaration { rust_type, text: T::decl(&config()) });
                Ok(true)
            }
        }
    }
}

impl TypeVisitor for Declarer<'_> {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only derived types have a path, and a declaration.
        if T::output_path().is_some() {
            match self.declare::<T>() {
                Ok(true) => T::visit_dependencies(self),
                Ok(false) => {}
                Err(error) => {
                    self.0.error.get_or_insert(error);
                }
            }
        }
        T::visit_generics(self);
    }
}

struct Module<'a>(&'a TypeScript);

impl fmt::Display for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "// Generated from the game's Rust types. Do not edit.\n")?;
        for declaration in self.0.declarations.values() {
            writeln!(f, "export {}", declaration.text)?;
        }
        writeln!(f, "\nexport type {GAME} = {{")?;
        for (role, table) in [(Role::Fact, "facts"), (Role::Intent, "intents"), (Role::Reply, "replies")] {
            writeln!(f, "  {table}: {{")?;
            for row in self.0.rows.iter().filter(|row| row.role == role) {
                writeln!(f, "    {}: {};", serde_json::Value::from(row.name), row.type_name)?;
            }
            writeln!(f, "  }};")?;
        }
        writeln!(f, "}};")
    }
}
