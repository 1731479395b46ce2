//! Settings: one RON file with a section for each service, and the environment for secrets.

mod environment;
mod kubernetes;
mod merge;
mod parse;

use std::any::{Any, type_name};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

pub use environment::{Environment, Secret};

use crate::files::{FileError, read_text};
use crate::{Cx, KernelBuilder, Needs};

/// One section of the settings file. Give the type `#[serde(default)]`, so that any key may be left out.
///
/// ```
/// use playkernel::Section;
/// use playkernel::settings::Secret;
///
/// #[derive(Default, serde::Deserialize, Section)]
/// #[section("shop")]
/// #[serde(default)]
/// struct ShopSettings {
///     tax: u8,
///     #[env] // PLAYKERNEL_SHOP_API_KEY
///     api_key: Secret,
/// }
/// ```
pub trait Section: DeserializeOwned + Default + 'static {
    /// Its key in the file, in `snake_case`.
    const NAME: &'static str;

    /// Names the fields that the environment may override: `environment.set("url", &mut self.url)`.
    fn overrides(&mut self, _environment: &mut Environment) -> Result<(), SettingsError> {
        Ok(())
    }
}

/// Why the settings could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The file is unreadable or wrong.
    #[error(transparent)]
    File(#[from] FileError),
    /// An environment variable is wrong. Its value is not shown, since it may be a secret.
    #[error("the environment variable {name} {cause}")]
    Variable {
        /// Its name.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A service asked for a section that none declared.
    #[error("the settings section `{0}` was not declared; add `needs.settings::<…>()` to the service's `needs`")]
    Undeclared(&'static str),
    /// A section was given in code, and no service reads it.
    #[error(
        "the section `{name}` was given as a `{type_name}`, which no service declares; register the service that \
         reads it, add `needs.settings::<…>()` to that service's `needs`, or remove the `.section(…)`"
    )]
    Unused {
        /// Its key.
        name: &'static str,
        /// Its type.
        type_name: &'static str,
    },
    /// A section is given both in code and in the file, and its type cannot take one key at a time.
    #[error(
        "the file's section `{0}` cannot be laid over the one given in code; give it in one place only, or make it a \
         struct that derives `Deserialize`, with no `flatten`, `from` or `transparent`, and with at least one field \
         that has no `deserialize_with`"
    )]
    Unmergeable(&'static str),
}

/// The text of a settings file. It is checked at the boot, when the sections are known.
#[derive(Clone)]
pub struct Settings {
    path: PathBuf,
    text: String,
}

impl Settings {
    /// Reads a settings file, which is written in RON.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Ok(Self::from_text(&path, read_text(&path)?))
    }

    /// Takes text that is already in hand. `path` is only for errors.
    pub fn from_text(path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        Self { path: path.as_ref().to_owned(), text: text.into() }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

/// Where sections come from. Each later source wins: the default, the code, the file, the environment.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) file: Option<Settings>,
    in_code: Vec<GivenSection>,
    pub(crate) environment: Option<Environment>,
}

/// A section that was given in code.
struct GivenSection {
    name: &'static str,
    type_name: &'static str,
    value: Box<dyn Any>,
}

/// A section that a service has declared.
#[derive(Clone, Copy)]
pub(crate) struct Declared {
    name: &'static str,
    read: fn(&mut Sources, &[&str], &mut anymap3::AnyMap) -> Result<(), SettingsError>,
}

impl Declared {
    pub(crate) fn of<T: Section>() -> Self {
        Self { name: T::NAME, read: read_section::<T> }
    }
}

impl Sources {
    /// Reads every declared section, each as an `Rc` under its type.
    pub(crate) fn read(mut self, declared: &[Declared]) -> Result<anymap3::AnyMap, SettingsError> {
        let names: Vec<_> = declared.iter().map(|section| section.name).collect();
        let mut sections = anymap3::AnyMap::new();
        for section in declared {
            (section.read)(&mut self, &names, &mut sections)?;
        }
        if let Some(unused) = self.in_code.first() {
            return Err(SettingsError::Unused { name: unused.name, type_name: unused.type_name });
        }
        if let Some(environment) = self.environment {
            environment.refuse_unused(&names)?;
        }
        Ok(sections)
    }

    fn take_given<T: Section>(&mut self) -> Option<Box<T>> {
        let index = self.in_code.iter().position(|given| given.value.is::<T>())?;
        self.in_code.remove(index).value.downcast().ok()
    }
}

fn read_section<T: Section>(
    sources: &mut Sources,
    known: &[&str],
    sections: &mut anymap3::AnyMap,
) -> Result<(), SettingsError> {
    if sections.contains::<Rc<T>>() {
        return Ok(());
    }
    let in_file = sources.file.as_ref().map(|file| parse::section::<T>(file, known)).transpose()?.flatten();
    let in_code = sources.take_given::<T>();
    let mut section = match (in_code, &sources.file) {
        (Some(mut section), Some(file)) if in_file.is_some() => {
            merge::merge::<T>(file, &mut section)?;
            *section
        }
        (Some(section), _) => *section,
        (None, _) => in_file.unwrap_or_default(),
    };
    if let Some(environment) = &mut sources.environment {
        environment.section = T::NAME;
        section.overrides(environment)?;
    }
    sections.insert(Rc::new(section));
    Ok(())
}

impl KernelBuilder {
    /// Takes the settings file. An unknown section, an unknown key or a bad value stops the boot.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.sources.file = Some(settings);
        self
    }

    /// Gives one section in code. If the file has that section too, it overrides only the keys that it names.
    ///
    /// A section that no service declares stops the boot.
    pub fn section<T: Section>(mut self, section: T) -> Self {
        self.sources.take_given::<T>();
        let given = GivenSection { name: T::NAME, type_name: type_name::<T>(), value: Box::new(section) };
        self.sources.in_code.push(given);
        self
    }

    /// Uses these variables in place of the process's. Test kernels read none unless given some.
    pub fn environment(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into().into(), value.into().into()));
        self.sources.environment = Some(Environment::new(variables));
        self
    }
}

impl Needs {
    /// Declares a section of the settings, so that it is checked before anything runs.
    pub fn settings<T: Section>(&mut self) -> &mut Self {
        self.sections.push(Declared::of::<T>());
        self
    }
}

impl<S: 'static> Cx<'_, S> {
    /// A section that was declared with [`Needs::settings`].
    pub fn settings<T: Section>(&self) -> Result<Rc<T>, SettingsError> {
        self.turn.host_ref().sections.get().cloned().ok_or(SettingsError::Undeclared(T::NAME))
    }
}

/// Reads a `Duration` from a number of seconds, for `#[serde(deserialize_with = "playkernel::settings::seconds")]`.
pub fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?)
        .map_err(|_| D::Error::custom("expected seconds, from 0 up"))
}

/// Whether a host's name or address, with no port or brackets, means this machine. Several safe defaults rest on this.
pub fn is_local(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
