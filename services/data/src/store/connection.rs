//! One connection to PostgreSQL: made when needed, dropped after any failure, and never waited on for ever.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use playkernel::ServiceError;
use playkernel_tls::Trust;
use tokio::task::JoinSet;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::StoreResult;
use crate::{DataSettings, StoreError};

pub(super) type Arguments<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(crate) struct Postgres {
    config: Arc<Config>,
    tls: MakeRustlsConnect,
    /// How long one statement may take: half the lease, so that a dead link is replaced before that runs out.
    patience: Duration,
    idle: Arc<Mutex<Option<Link>>>,
}

/// Dropping it closes the socket, which rolls back whatever it had begun.
pub(super) struct Link {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    patience: Duration,
    _socket: JoinSet<Result<(), tokio_postgres::Error>>,
}

fn failed(error: impl Into<ServiceError>) -> StoreError {
    StoreError::Postgres(error.into().to_string())
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> StoreResult<T> {
    tokio::time::timeout(patience, work)
        .await
        .map_err(|_| failed(format!("no answer in {patience:?}")))?
        .map_err(failed)
}

impl Postgres {
    pub(super) fn new(url: &str, settings: &DataSettings) -> StoreResult<Self> {
        // The certificate and the name are always checked, so these two mean no more than `require`.
        let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config =
            url.parse().map_err(|error| failed(format!("the `url` is wrong: {}", ServiceError::from(error))))?;
        // `prefer`, the usual default, would let anyone on the path switch TLS off.
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_local =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
            config.ssl_mode(if is_local { SslMode::Disable } else { SslMode::Require });
        }
        let trust = match &settings.ca_file {
            Some(file) => Trust::File(file),
            None if config.get_ssl_mode() == SslMode::Disable => Trust::Nobody,
            None => Trust::System,
        };
        let tls = playkernel_tls::client(trust, None).map_err(failed)?;
        let patience = (settings.lease / 2).clamp(Duration::from_secs(2), Duration::from_secs(60));
        Ok(Self { config: config.into(), tls: MakeRustlsConnect::new(tls), patience, idle: Arc::default() })
    }

    /// The connection. Give it back with [`keep`](Self::keep) only after a success.
    pub(super) async fn link(&self) -> StoreResult<Link> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(link) = idle.filter(|link| !link.client.is_closed()) {
            return Ok(link);
        }
        let (client, connection) = within(self.patience, self.config.connect(self.tls.clone())).await?;
        let mut socket = JoinSet::new();
        socket.spawn(connection);
        let link = Link { client, statements: HashMap::new(), patience: self.patience, _socket: socket };
        // A paused server must not keep rows locked, and a confirmed write must be on disk whatever the default.
        let (statement, idle) = (self.patience.as_millis(), self.patience.as_millis() / 2);
        let session = format!(
            "SET statement_timeout = {statement}; SET idle_in_transaction_session_timeout = {idle};
            SET default_transaction_isolation = 'read committed';
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        );
        link.script(&session).await.map(|()| link)
    }

    pub(super) fn keep(&self, link: Link) {
        *self.idle.lock().unwrap_or_else(PoisonError::into_inner) = Some(link);
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => playkernel::settings::is_local(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl Link {
    pub(super) async fn script(&self, sql: &str) -> StoreResult<()> {
        within(self.patience, self.client.batch_execute(sql)).await
    }

    pub(super) async fn query(&mut self, sql: &'static str, arguments: Arguments<'_>) -> StoreResult<Vec<Row>> {
        let statement = self.prepared(sql).await?;
        within(self.patience, self.client.query(&statement, arguments)).await
    }

    /// Gives the number of rows changed.
    pub(super) async fn execute(&mut self, sql: &'static str, arguments: Arguments<'_>) -> StoreResult<u64> {
        let statement = self.prepared(sql).await?;
        within(self.patience, self.client.execute(&statement, arguments)).await
    }

    async fn prepared(&mut self, sql: &'static str) -> StoreResult<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = within(self.patience, self.client.prepare(sql)).await?;
        Ok(self.statements.entry(sql).or_insert(statement).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_for_any_other_machine_unless_the_url_turns_it_off() {
        for (url, mode) in [
            ("postgres://db.example/game", SslMode::Require),
            ("postgres://db.example/game?sslmode=prefer", SslMode::Require),
            ("postgres://localhost,db.example/game", SslMode::Require),
            ("postgres://localhost/game?sslmode=verify-full", SslMode::Require),
            ("postgres://db.example/game?sslmode=disable", SslMode::Disable),
            ("postgres://127.0.0.1/game", SslMode::Disable),
        ] {
            assert_eq!(Postgres::new(url, &DataSettings::default()).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }
}
