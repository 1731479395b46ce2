//! From the settings to a NATS client, which from then on reconnects by itself.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use playkernel::ServiceResult;
use playkernel::files::read_text;
use playkernel::settings::is_local;
use playkernel_tls::{Identity, Trust};

use super::Link;
use super::outage::explain;
use crate::ClusterSettings;

/// A broker that is silent for three of these is taken to be down.
const PING_INTERVAL: Duration = Duration::from_secs(2);

/// A wrong login or certificate is an error. A broker that is away is only an outage.
pub(crate) async fn connect(link: Arc<Link>, settings: ClusterSettings) -> ServiceResult<Client> {
    let urls = urls(&settings)?;
    match report_to(&link, options(&settings, &urls)?).connect(&urls).await {
        Err(error) if is_outage(&error) => {
            link.go_down(explain(error.to_string()));
            Ok(report_to(&link, options(&settings, &urls)?).retry_on_initial_connect().connect(&urls).await?)
        }
        connected => connected.map_err(|error| {
            let mend = "check the login, `ca_file` and `allow_plaintext` in the `cluster` section";
            format!("{error}; {mend}").into()
        }),
    }
}

pub(super) fn urls(settings: &ClusterSettings) -> ServiceResult<Vec<ServerAddr>> {
    let urls = settings.url.reveal().unwrap_or_default().split(',').map(|url| url.trim().parse());
    let urls = urls.collect::<Result<Vec<ServerAddr>, _>>();
    // The parser's error could quote a password.
    urls.map_err(|_| "the cluster's `url` is not a list of URLs like nats://user:password@host:4222".into())
}

fn report_to(link: &Arc<Link>, options: ConnectOptions) -> ConnectOptions {
    let link = Arc::downgrade(link);
    options.event_callback(move |event| {
        if let Some(link) = link.upgrade() {
            link.notice(event);
        }
        async {}
    })
}

fn is_outage(error: &ConnectError) -> bool {
    // A failed TLS handshake comes as an I/O error of this kind.
    let is_tls =
        error.source().and_then(|it| it.downcast_ref()).map(io::Error::kind) == Some(io::ErrorKind::InvalidData);
    !is_tls && matches!(error.kind(), ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut)
}

pub(super) fn options(settings: &ClusterSettings, urls: &[ServerAddr]) -> ServiceResult<ConnectOptions> {
    let may_be_plain =
        settings.ca_file.is_none() && (settings.allow_plaintext || urls.iter().all(|url| is_local(url.host())));
    let mut options = ConnectOptions::new()
        .name(&settings.name)
        .no_echo()
        .require_tls(!may_be_plain)
        .ping_interval(PING_INTERVAL)
        // Whatever waits here is sent late after an outage, so the real queue is ours.
        .client_capacity(32)
        .reconnect_delay_callback(|tries| {
            Duration::from_millis(fastrand::u64(50..100) * tries.saturating_sub(1).min(20) as u64)
        });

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
