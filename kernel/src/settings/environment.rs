//! Overrides from the environment, so that secrets stay out of the file.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::{SettingsError, kubernetes};

const PREFIX: &str = "PLAYKERNEL_";

/// The `PLAYKERNEL_<SECTION>_<KEY>` variables.
pub struct Environment {
    unused: BTreeMap<String, OsString>,
    offered: Vec<String>,
    pub(super) section: &'static str,
}

impl Environment {
    pub(crate) fn of_process() -> Self {
        // A browser has no environment, and asking for it panics.
        if cfg!(all(target_family = "wasm", target_os = "unknown")) {
            return Self::new(std::iter::empty());
        }
        Self::new(std::env::vars_os())
    }

    pub(crate) fn new(variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let named = variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        Self { unused: named.filter(|(name, _)| name.starts_with(PREFIX)).collect(), offered: Vec::new(), section: "" }
    }

    /// Replaces `field` if the variable for `key` is set.
    pub fn set<T: FromStr<Err: fmt::Display>>(&mut self, key: &str, field: &mut T) -> Result<(), SettingsError> {
        if let Some(value) = self.get(key)? {
            *field = value;
        }
        Ok(())
    }

    /// The value of the variable for `key`, if it is set.
    pub fn get<T: FromStr<Err: fmt::Display>>(&mut self, key: &str) -> Result<Option<T>, SettingsError> {
        let name = format!("{PREFIX}{}_{key}", self.section).to_uppercase();
        self.offered.push(name.clone());
        let Some(value) = self.unused.remove(&name) else { return Ok(None) };
        // A key called `port` shares its variable with a Kubernetes Service that is named after the section.
        if let Some(service) = kubernetes::service_of_port(&name, &value)
            && self.unused.contains_key(&format!("{service}_SERVICE_HOST"))
        {
            return Ok(None);
        }
        // An empty one is nearly always a secret that failed to arrive, and the file's value may be a test's.
        let parsed = match value.to_str().map(|text| text.trim_end_matches(['\r', '\n'])) {
            None => Err("is not UTF-8".to_owned()),
            Some("") => Err("is empty; give it a value, or unset it".to_owned()),
            Some(text) => text.parse().map_err(|error| format!("has a bad value: {error}")),
        };
        parsed.map(Some).map_err(|cause| SettingsError::Variable { name, cause })
    }

    /// A misspelt variable would leave a default in force. Those of other programs' sections are let be, and
    /// so are Kubernetes' own.
    pub(super) fn refuse_unused(self, sections: &[&str]) -> Result<(), SettingsError> {
        let is_ours = |name: &String| {
            sections.iter().any(|section| name.starts_with(&format!("{PREFIX}{section}_").to_uppercase()))
        };
        for (name, value) in self.unused {
            if is_ours(&name) && !kubernetes::is_service_variable(&name, &value) {
                let cause = format!("overrides nothing; those that can be set are: [{}]", self.offered.join(", "));
                return Err(SettingsError::Variable { name, cause });
            }
        }
        Ok(())
    }
}

/// Text that is never printed. If it has 16 bytes or more, a recording masks it wherever it turns up.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    /// The text, or `None` if it was not set.
    pub fn reveal(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        playkernel_bus::secrets::remember_secret(&text);
        Self(text)
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}
