//! From the settings to the options of a NATS client, and from its errors to their mends.

use std::error::Error;
use std::io;
use std::time::Duration;

use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use playkernel::ServiceResult;
use playkernel::files::read_text;
use playkernel::settings::is_local;
use playkernel_tls::{Identity, Trust};

use crate::settings::ClusterSettings;

/// A broker that is silent for three of these is taken to be down.
const PING_INTERVAL: Duration = Duration::from_secs(2);

pub(super) fn urls(settings: &ClusterSettings) -> ServiceResult<Vec<ServerAddr>> {
    let urls = settings.url.reveal().unwrap_or_default().split(',').map(|url| url.trim().parse());
    let urls = urls.collect::<Result<Vec<ServerAddr>, _>>();
    // The parser's error could quote a password.
    urls.map_err(|_| "the cluster's `url` is not a list of URLs like nats://user:password@host:4222".into())
}

/// Whether the broker is only away, as against refusing this server.
pub(super) fn is_outage(error: &ConnectError) -> bool {
    let io_error = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    // A failed TLS handshake comes as an I/O error of this kind.
    let is_tls = io_error.is_some_and(|error| error.kind() == io::ErrorKind::InvalidData);
    !is_tls && matches!(error.kind(), ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut)
}

/// Adds the mend. Of a failed attempt to reconnect, async-nats passes on only the text of its kind.
pub(super) fn explain(cause: &str) -> String {
    let is = |kind: ConnectErrorKind| cause.contains(&kind.to_string());
    let mend = if is(ConnectErrorKind::AuthorizationViolation) || is(ConnectErrorKind::Authentication) {
        "check the login in the `cluster` section's `url` or `credentials_file`"
    } else if is(ConnectErrorKind::Tls) {
        "check `ca_file` and `allow_plaintext` in the `cluster` section"
    } else {
        "check that the broker runs at the `cluster` section's `url`, and any certificates"
    };
    format!("{cause}; {mend}")
}

/// The first try is at once. The delay then grows to a second or two, with jitter so that servers come back apart.
fn reconnect_delay(tries: usize) -> Duration {
    let steps = tries.saturating_sub(1).min(20) as u64;
    Duration::from_millis(fastrand::u64(50..100) * steps)
}

pub(super) fn options(settings: &ClusterSettings, urls: &[ServerAddr]) -> ServiceResult<ConnectOptions> {
    let is_all_local = urls.iter().all(|url| is_local(url.host()));
    let may_be_plain = settings.ca_file.is_none() && (settings.allow_plaintext || is_all_local);
    let mut options = ConnectOptions::new()
        .name(&settings.name)
        .no_echo()
        .require_tls(!may_be_plain)
        .ping_interval(PING_INTERVAL)
        // Whatever waits here is sent late after an outage, so the real queue is ours.
        .client_capacity(32)
        .reconnect_delay_callback(reconnect_delay);

    // The library parses a login in a URL, but does not use it.
    let text = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    options = match (urls[0].username(), urls[0].password()) {
        (Some(user), Some(password)) => options.user_and_password(text(user), text(password)),
        (Some(token), None) => options.token(text(token)),
        _ => options,
    };
    if let Some(path) = &settings.credentials_file {
        options = options.credentials(&read_text(path)?).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    if may_be_plain {
        options = options.tls_optional();
    }
    let identity = Identity::read(settings.certificate_file.as_deref(), settings.key_file.as_deref())?;
    let trust = settings.ca_file.as_deref().map_or(Trust::System, Trust::File);
    Ok(options.tls_client_config(playkernel_tls::client(trust, identity)?))
}
