//! Finds the server that takes writes, and connects again whenever the connection is lost.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::{Connection, Statement};
use super::errors::{classify, unreachable};
use super::targets::{self, Target};
use crate::store::StoreResult;
use crate::{DataSettings, StoreError};

/// How long a server has to answer when there is another to try, unless the URL has a `connect_timeout`.
const FAILOVER_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Postgres {
    targets: Arc<[Target]>,
    tls: MakeRustlsConnect,
    /// How long one round trip may take: half the lease, so that a dead link is replaced before that runs out.
    patience: Duration,
    current: Arc<Mutex<Current>>,
}

#[derive(Default)]
struct Current {
    connection: Option<Arc<Connection>>,
    /// The target that worked last, which is tried first.
    target: usize,
}

impl Postgres {
    pub(crate) fn new(url: &str, settings: &DataSettings) -> StoreResult<Self> {
        let (targets, tls) = targets::read(url, settings.ca_file.as_deref())
            .map_err(|error| StoreError::Postgres(format!("the `url` is wrong: {error}")))?;
        let patience = (settings.lease / 2).clamp(Duration::from_secs(2), Duration::from_secs(60));
        Ok(Self { targets: targets.into(), tls, patience, current: Arc::default() })
    }

    pub(crate) fn place(&self) -> String {
        let mut places = Vec::new();
        for Target { name, config } in self.targets.iter() {
            places.push(format!("{name}/{}", config.get_dbname().or(config.get_user()).unwrap_or_default()));
        }
        places.sort();
        format!("PostgreSQL at {}", places.join(", "))
    }

    pub(crate) fn reconnected(&self) -> Self {
        let target = self.current.try_lock().map_or(0, |current| current.target);
        Self { current: Arc::new(Mutex::new(Current { connection: None, target })), ..self.clone() }
    }

    pub(crate) async fn connection(&self) -> StoreResult<Arc<Connection>> {
        let mut current = self.current.lock().await;
        if let Some(connection) = current.connection.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        current.connection = None;
        let mut errors = Vec::new();
        for index in (current.target..self.targets.len()).chain(0..current.target) {
            match self.connect_to(&self.targets[index]).await {
                Ok(connection) => {
                    current.target = index;
                    return Ok(current.connection.insert(connection.into()).clone());
                }
                Err(error) => errors.push((&self.targets[index].name, error)),
            }
        }
        Err(combine(errors))
    }

    async fn connect_to(&self, target: &Target) -> StoreResult<Connection> {
        let usual = if self.targets.len() > 1 { FAILOVER_TIME } else { self.patience };
        let limit = target.config.get_connect_timeout().copied().unwrap_or(usual);
        let attempt = async {
            let (client, socket) = target.config.connect(self.tls.clone()).await.map_err(classify)?;
            let connection = Connection::new(client, socket, self.patience);
            let read_only = connection.query(Statement::new("SELECT current_setting('transaction_read_only')")).await?;
            if read_only.first().is_some_and(|row| row.get::<_, &str>(0) == "on") {
                return Err(StoreError::Postgres("it is a standby, or read-only; name the primary in `url`".into()));
            }
            Ok(connection)
        };
        timeout(limit, attempt).await.unwrap_or_else(|_| Err(unreachable(format_args!("no answer in {limit:?}"))))
    }
}

/// It is worth trying again if any of the servers may yet answer.
fn combine(errors: Vec<(&String, StoreError)>) -> StoreError {
    let mut causes = Vec::new();
    let mut may_pass = false;
    for (name, error) in errors {
        may_pass |= matches!(error, StoreError::Unreachable(_));
        causes.push(format!("{name}: {}", error.to_string().trim_start_matches("PostgreSQL: ")));
    }
    if may_pass { unreachable(causes.join("; ")) } else { StoreError::Postgres(causes.join("; ")) }
}
