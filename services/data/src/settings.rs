//! The `data` section of the settings.

use std::path::PathBuf;
use std::time::Duration;

use playkernel::Section;
use playkernel::settings::{Secret, seconds};
use serde::Deserialize;

/// Where profiles are kept, and how long things may take.
#[derive(Clone, Debug, Deserialize, Section)]
#[section("data")]
#[serde(default)]
pub struct DataSettings {
    /// The SQLite file. The default is `profiles.sqlite`, in the working folder.
    #[env]
    pub file: PathBuf,
    /// A PostgreSQL URL, to use in place of the file. `PLAYKERNEL_DATA_URL` overrides it.
    #[env]
    pub url: Secret,
    /// A PEM file of authorities to trust for PostgreSQL's certificate, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Where changes are kept while the database lacks them. The default is `unsaved-profiles`.
    #[env]
    pub unsaved_folder: PathBuf,
    /// How long a silent server keeps its players. The default is 20 seconds, and the least is 1.
    #[serde(deserialize_with = "lease")]
    pub lease: Duration,
    /// How long play goes on with the database down. The default is 60 seconds.
    #[serde(deserialize_with = "seconds")]
    pub outage_limit: Duration,
    /// How long the shutdown tries the database. The default is 10 seconds.
    #[serde(deserialize_with = "seconds")]
    pub shutdown_patience: Duration,
    /// How long a once-only key is remembered. The default is 30 days.
    #[serde(deserialize_with = "seconds")]
    pub key_lifetime: Duration,
}

impl Default for DataSettings {
    fn default() -> Self {
        Self {
            file: "profiles.sqlite".into(),
            url: Secret::default(),
            ca_file: None,
            unsaved_folder: "unsaved-profiles".into(),
            lease: Duration::from_secs(20),
            outage_limit: Duration::from_secs(60),
            shutdown_patience: Duration::from_secs(10),
            key_lifetime: Duration::from_hours(30 * 24),
        }
    }
}

pub(crate) fn check_lease(lease: Duration) -> Result<Duration, &'static str> {
    if lease < Duration::from_secs(1) {
        return Err("`lease` is under a second, so healthy servers would lose players");
    }
    Ok(lease)
}

fn lease<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    check_lease(seconds(deserializer)?).map_err(serde::de::Error::custom)
}
