//! The `bridge` section of the settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use playkernel::Section;
use playkernel::settings::seconds;
use serde::Deserialize;

/// Where the bridge listens, and its limits.
#[derive(Clone, Debug, Deserialize, Section)]
#[section("bridge")]
#[serde(default)]
pub struct BridgeSettings {
    /// The default is `127.0.0.1:7350`. `PLAYKERNEL_BRIDGE_ADDRESS` overrides it.
    #[env]
    pub address: SocketAddr,
    /// A PEM certificate chain. With it and `key_file`, the bridge speaks only TLS. A renewed pair is picked up.
    pub certificate_file: Option<PathBuf>,
    /// The PEM private key of `certificate_file`.
    pub key_file: Option<PathBuf>,
    /// Lets an address that other machines can reach do without TLS, as behind a proxy or on a LAN.
    /// `PLAYKERNEL_BRIDGE_ALLOW_PLAINTEXT` overrides it.
    #[env]
    pub allow_plaintext: bool,
    /// The proxies whose `X-Forwarded-For` is believed, as addresses or ranges such as `10.0.0.0/8`.
    pub trusted_proxies: Vec<String>,
    /// Other sites whose pages may connect, such as `https://game.example`, or `file://` for pages on disk.
    pub origins: Vec<String>,
    /// Sessions with a client. One more is told `full`. The default is 10,000.
    pub max_connections: u32,
    /// Sockets in use and waiting sessions from one public address. The default is 250.
    pub max_per_address: u32,
    /// Sockets that have not yet said who they are. More wait, or displace silent ones. The default is 1,000.
    pub max_handshakes: u32,
    /// How long a socket has to say who it is. The default is 10 seconds.
    #[serde(deserialize_with = "seconds")]
    pub handshake_time: Duration,
    /// The time between pings. A player who answers none for two of these is away. The default is 1 second.
    #[serde(deserialize_with = "seconds")]
    pub pulse: Duration,
    /// The socket of a client that is silent for two of these is dropped. The default is 5 seconds.
    #[serde(deserialize_with = "seconds")]
    pub heartbeat: Duration,
    /// How long a dropped client has to resume its session. The default is 30 seconds.
    #[serde(deserialize_with = "seconds")]
    pub grace: Duration,
    /// The most that one client may have been sent and not have acknowledged. The default is 4 MiB.
    pub max_backlog_bytes: NonZeroUsize,
    /// The largest frame from a client. The default is 64 KiB.
    pub max_frame_bytes: usize,
    /// Frames of any kind from one client, with bursts of two seconds' worth. The default is 200.
    pub frames_per_second: NonZeroU32,
    /// The largest body of a request to one of the game's routes. The default is 256 KiB.
    pub max_body_bytes: usize,
    /// Requests to one route that wait for their answers. The default is 256.
    pub max_requests: NonZeroU32,
    /// Pages and files of over 64 KiB that are being sent. The default is 1,000.
    pub max_downloads: NonZeroU32,
    /// How long a request's body may take, then its answer, and how long a download may stall. The default is 30
    /// seconds.
    #[serde(deserialize_with = "seconds")]
    pub request_time: Duration,
}

impl Default for BridgeSettings {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 7350).into(),
            certificate_file: None,
            key_file: None,
            allow_plaintext: false,
            trusted_proxies: Vec::new(),
            origins: Vec::new(),
            max_connections: 10_000,
            max_per_address: 250,
            max_handshakes: 1000,
            handshake_time: Duration::from_secs(10),
            pulse: Duration::from_secs(1),
            heartbeat: Duration::from_secs(5),
            grace: Duration::from_secs(30),
            max_backlog_bytes: const { NonZeroUsize::new(4 << 20).unwrap() },
            max_frame_bytes: 64 << 10,
            frames_per_second: const { NonZeroU32::new(200).unwrap() },
            max_body_bytes: 256 << 10,
            max_requests: const { NonZeroU32::new(256).unwrap() },
            max_downloads: const { NonZeroU32::new(1000).unwrap() },
            request_time: Duration::from_secs(30),
        }
    }
}

/// Whether a browser could send this as a page's origin, which has a scheme, and no path or wildcard.
pub(crate) fn is_origin(listed: &str) -> bool {
    match listed.split_once("://") {
        Some(("ws" | "wss", _)) => false,
        Some((_, host)) => !host.trim_end_matches('/').contains(['/', '*', ' ']),
        None => listed == "null",
    }
}
