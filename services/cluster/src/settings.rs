//! The `cluster` section of the settings.

use std::path::PathBuf;
use std::time::Duration;

use playkernel::settings::{Secret, seconds};
use playkernel::{Config, Section, ServiceResult, ensure};
use serde::Deserialize;

/// Which broker, and who this server is.
#[derive(Clone, Debug, Deserialize, Section)]
#[section("cluster")]
#[serde(default)]
pub struct ClusterSettings {
    /// Only servers with the same one hear each other. It has no default. `PLAYKERNEL_CLUSTER_NAMESPACE` overrides it.
    #[env]
    pub namespace: String,
    /// This server's name. The default is a random one. `PLAYKERNEL_CLUSTER_NAME` overrides it.
    #[env]
    pub name: String,
    /// NATS URLs, joined by commas. The first may hold `user:password@` or `token@`. The default is
    /// `nats://127.0.0.1:4222`. `PLAYKERNEL_CLUSTER_URL` overrides it.
    #[env]
    pub url: Secret,
    /// A NATS `.creds` file.
    pub credentials_file: Option<PathBuf>,
    /// A PEM file of authorities to trust for the broker's certificate, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate chain to show the broker.
    pub certificate_file: Option<PathBuf>,
    /// The PEM private key of `certificate_file`.
    pub key_file: Option<PathBuf>,
    /// Lets a broker on another machine do without TLS.
    pub allow_plaintext: bool,
    /// The most that may wait to be sent, and to be heard. The default is 64 MiB each way.
    pub max_waiting_bytes: usize,
    /// How long a drain waits for sessions to end. Unless it is left at its default, it sets the kernel's own.
    #[serde(deserialize_with = "seconds")]
    pub drain_limit: Duration,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            namespace: String::new(),
            name: format!("server-{:08x}", crate::random::random() as u32),
            url: "nats://127.0.0.1:4222".into(),
            credentials_file: None,
            ca_file: None,
            certificate_file: None,
            key_file: None,
            allow_plaintext: false,
            max_waiting_bytes: 64 << 20,
            drain_limit: Config::default().drain_limit,
        }
    }
}

impl ClusterSettings {
    /// The drain limit that this section gives the kernel, if it gives one.
    pub(crate) fn own_drain_limit(&self, kernel: &Config) -> ServiceResult<Option<Duration>> {
        let default = Config::default().drain_limit;
        if self.drain_limit == default {
            return Ok(None);
        }
        ensure!(
            kernel.drain_limit == default || kernel.drain_limit == self.drain_limit,
            "the `kernel` and `cluster` sections each have a `drain_limit`; remove the one in `cluster`"
        );
        Ok(Some(self.drain_limit))
    }
}
