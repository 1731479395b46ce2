//! The `inspector` section of the settings.

use std::net::SocketAddr;
use std::time::Duration;

use playkernel::Section;
use playkernel::settings::{Secret, seconds};
use serde::Deserialize;

/// Where the inspector listens, and who may look.
#[derive(Clone, Debug, Deserialize, Section)]
#[section("inspector")]
#[serde(default)]
pub struct InspectorSettings {
    /// In place of loopback and the port given in code. `PLAYKERNEL_INSPECTOR_ADDRESS` overrides it.
    #[env]
    pub address: Option<SocketAddr>,
    /// 16 characters or more. Any address but loopback needs one. `PLAYKERNEL_INSPECTOR_TOKEN` overrides it.
    #[env]
    pub token: Secret,
    /// How long the kernel may go without a tick before the health checks fail. The default is 5 seconds.
    #[serde(deserialize_with = "seconds")]
    pub stuck_after: Duration,
    /// Whether each handler is followed even while nobody looks at the page. By default it is, in a debug build only.
    #[env]
    pub always_watch: bool,
}

impl Default for InspectorSettings {
    fn default() -> Self {
        Self {
            address: None,
            token: Secret::default(),
            stuck_after: Duration::from_secs(5),
            always_watch: cfg!(debug_assertions),
        }
    }
}
