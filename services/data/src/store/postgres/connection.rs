//! One connection. Statements are sent in pipelines, so that a far database costs one round trip for each.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::maybe_done;
use tokio::task::JoinHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::errors::{classify, table_locked, unreachable};
use crate::StoreError;
use crate::store::StoreResult;

/// A statement's argument. Naming its type saves the round trip that would ask for it.
pub(super) trait Argument: ToSql + Send + Sync {
    const TYPE: Type;
}

macro_rules! arguments {
    ($($rust:ty => $sql:ident,)*) => {$(
        impl Argument for $rust {
            const TYPE: Type = Type::$sql;
        }
    )*};
}

arguments! {
    i64 => INT8,
    f64 => FLOAT8,
    Option<f64> => FLOAT8,
    &str => TEXT,
    &[u8] => BYTEA,
    Vec<i64> => INT8_ARRAY,
    Vec<&str> => TEXT_ARRAY,
    Option<&[String]> => TEXT_ARRAY,
    Vec<&[u8]> => BYTEA_ARRAY,
}

pub(super) struct Statement<'a> {
    sql: &'a str,
    /// With none, it is a script: any number of statements, whose rows are dropped.
    arguments: Option<Vec<(Box<dyn ToSql + Send + Sync + 'a>, Type)>>,
}

impl<'a> Statement<'a> {
    pub(super) fn new(sql: &'a str) -> Self {
        Self { sql, arguments: Some(Vec::new()) }
    }

    pub(super) fn script(sql: &'a str) -> Self {
        Self { sql, arguments: None }
    }

    pub(super) fn bind<A: Argument + 'a>(mut self, argument: A) -> Self {
        self.arguments.get_or_insert_default().push((Box::new(argument), A::TYPE));
        self
    }
}

#[derive(Default)]
pub(super) struct Output {
    pub(super) rows: Vec<Row>,
    pub(super) changed: usize,
}

pub(crate) struct Connection {
    client: Client,
    socket: JoinHandle<Result<(), Error>>,
    is_abandoned: AtomicBool,
    patience: Duration,
    /// Begins a transaction, with the settings that each of ours has.
    pub(super) begin: String,
}

impl Connection {
    pub(super) fn new(
        client: Client,
        socket: impl Future<Output = Result<(), Error>> + Send + 'static,
        patience: Duration,
    ) -> Self {
        // A paused server must not keep rows locked, and a confirmed write must be on disk whatever the default.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {};
            SET LOCAL idle_in_transaction_session_timeout = {};
            SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
            patience.as_millis(),
            patience.as_millis() / 2,
        );
        Self { client, socket: tokio::spawn(socket), is_abandoned: AtomicBool::new(false), patience, begin }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.client.is_closed() && !self.is_abandoned.load(Ordering::Relaxed)
    }

    /// Sends all the statements at once, with no other between them, and gives the outcome of each.
    pub(super) async fn pipeline(&self, statements: Vec<Statement<'_>>) -> StoreResult<Vec<StoreResult<Output>>> {
        let mut running: Vec<_> = statements.into_iter().map(|it| Box::pin(maybe_done(self.run(it)))).collect();
        // Each is sent by its first poll. A general join may yield between those, and let another pipeline in.
        let all_done = poll_fn(|context| {
            let mut progress = Poll::Ready(());
            for statement in &mut running {
                if statement.as_mut().poll(context).is_pending() {
                    progress = Poll::Pending;
                }
            }
            progress
        });
        if tokio::time::timeout(self.patience, all_done).await.is_err() {
            self.abandon();
            return Err(unreachable(format_args!("no answer in {:?}", self.patience)));
        }
        let outcomes: Vec<_> = running.iter_mut().filter_map(|statement| statement.as_mut().take_output()).collect();
        // The next connection may find another server, if this one has become a standby.
        if outcomes.iter().any(|outcome| matches!(outcome, Err(StoreError::Unreachable(_)))) {
            self.abandon();
        }
        Ok(outcomes)
    }

    /// Runs a pipeline, and gives the rows of its last statement, or its first error.
    pub(super) async fn run_all(&self, statements: Vec<Statement<'_>>) -> StoreResult<Vec<Row>> {
        let mut outputs = self.pipeline(statements).await?.into_iter().collect::<StoreResult<Vec<_>>>()?;
        Ok(outputs.pop().unwrap_or_default().rows)
    }

    /// Runs a statement that writes nothing.
    pub(super) async fn query(&self, statement: Statement<'_>) -> StoreResult<Vec<Row>> {
        self.run_all(vec![statement]).await
    }

    /// Runs a statement in a transaction of its own, and gives its rows.
    pub(super) async fn write(&self, statement: Statement<'_>) -> StoreResult<Vec<Row>> {
        self.transaction(vec![statement]).await
    }

    /// Runs a statement that can be left for later, and so does not wait long for a lock while saves wait behind it.
    pub(super) async fn unless_locked(&self, statement: Statement<'_>) -> StoreResult<Vec<Row>> {
        self.transaction(vec![Statement::script("SET LOCAL lock_timeout = 100"), statement]).await.map_err(table_locked)
    }

    /// Runs a statement that reads a few rows of a large table, which the planner must not scan or sort whole.
    ///
    /// A new period's list is in no statistics. Like `unless_locked`, it does not wait long for a lock.
    pub(super) async fn in_index_order(&self, statement: Statement<'_>) -> StoreResult<Vec<Row>> {
        let settings =
            "SET LOCAL lock_timeout = 100; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
            SET LOCAL enable_sort = off; SET LOCAL jit = off";
        self.transaction(vec![Statement::script(settings), statement]).await.map_err(table_locked)
    }

    async fn transaction(&self, mut statements: Vec<Statement<'_>>) -> StoreResult<Vec<Row>> {
        let last = statements.len();
        statements.insert(0, Statement::script(&self.begin));
        statements.push(Statement::script("COMMIT"));
        let mut outputs = self.pipeline(statements).await?.into_iter().collect::<StoreResult<Vec<_>>>()?;
        Ok(outputs.swap_remove(last).rows)
    }

    async fn run(&self, statement: Statement<'_>) -> StoreResult<Output> {
        let Some(arguments) = statement.arguments else {
            self.client.batch_execute(statement.sql).await.map_err(classify)?;
            return Ok(Output::default());
        };
        let mut stream = pin!(self.client.query_typed_raw(statement.sql, arguments).await.map_err(classify)?);
        let mut rows = Vec::new();
        while let Some(row) = stream.try_next().await.map_err(classify)? {
            rows.push(row);
        }
        Ok(Output { rows, changed: stream.rows_affected().unwrap_or(0) as usize })
    }

    /// Closing the socket rolls back whatever had begun.
    fn abandon(&self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        self.socket.abort();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.abandon();
    }
}
