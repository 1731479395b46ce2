//! The usual way for two servers to change one value: lock its row, in a transaction for each change.
//!
//! Statements are prepared, and those that need no answer first are pipelined, so a change takes two round trips.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Barrier;
use std::time::Instant;

use futures_util::future::{join_all, try_join};
use tokio_postgres::{Client, NoTls, Statement};

use super::records::{CONTENDED_FOR, MANY_IN_FLIGHT, Run};
use crate::data::Bag;
use crate::run_local;

/// With one row, more connections only make a longer queue for its lock.
const POOL_SIZES: [usize; 3] = [1, 2, 8];

struct Connection {
    client: Client,
    begin: Statement,
    select: Statement,
    update: Statement,
    commit: Statement,
}

pub(super) async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

impl Connection {
    async fn open(url: &str) -> Self {
        let client = connect(url).await;
        Self {
            begin: client.prepare("BEGIN").await.unwrap(),
            select: client.prepare("SELECT data FROM guilds WHERE id = 1 FOR UPDATE").await.unwrap(),
            update: client.prepare("UPDATE guilds SET data = $1 WHERE id = 1").await.unwrap(),
            commit: client.prepare("COMMIT").await.unwrap(),
            client,
        }
    }

    async fn change(&self) {
        let Self { client, begin, select, update, commit } = self;
        let (_, row) = try_join(client.execute(begin, &[]), client.query_one(select, &[])).await.unwrap();
        let mut bag: Bag = rmp_serde::from_slice(row.get(0)).unwrap();
        bag.changes += 1;
        let data = rmp_serde::to_vec_named(&bag).unwrap();
        try_join(client.execute(update, &[&data]), client.execute(commit, &[])).await.unwrap();
    }
}

/// One server, whose changes wait their turn for a connection.
async fn serve(url: &str, pool_size: usize, start: &Barrier) -> Run {
    let pool = join_all((0..pool_size).map(|_| Connection::open(url))).await;
    start.wait();
    let began = Instant::now();
    let waiting = RefCell::new(VecDeque::from([began; MANY_IN_FLIGHT]));
    let run = RefCell::new(Run::default());
    let work = async |connection: &Connection| {
        loop {
            let Some(asked) = waiting.borrow_mut().pop_front() else { return };
            connection.change().await;
            run.borrow_mut().note_durable(asked, began);
            if began.elapsed() < CONTENDED_FOR {
                waiting.borrow_mut().push_back(Instant::now());
            }
        }
    };
    join_all(pool.iter().map(&work)).await;
    run.into_inner()
}

fn run(url: &str, bag: &Bag, pool_size: usize) -> Run {
    run_local(async {
        let client = connect(url).await;
        // The table is laid out as ours is.
        let table = "DROP TABLE IF EXISTS guilds; CREATE TABLE guilds (id int PRIMARY KEY, data bytea NOT NULL)
            WITH (fillfactor = 50, toast_tuple_target = 8160)";
        client.batch_execute(table).await.unwrap();
        let data = rmp_serde::to_vec_named(bag).unwrap();
        client.execute("INSERT INTO guilds VALUES (1, $1)", &[&data]).await.unwrap();
    });
    let run = Run::on_two_servers(|_, start| run_local(serve(url, pool_size, start)));
    let row = run_local(async { connect(url).await.query_one("SELECT data FROM guilds", &[]).await.unwrap() });
    assert_eq!(rmp_serde::from_slice::<Bag>(row.get(0)).unwrap().changes, run.waits.len() as u64);
    run
}

/// The size of pool that does best, and its run.
pub fn quickest(url: &str, bag: &Bag) -> (usize, Run) {
    let runs = POOL_SIZES.map(|size| (size, run(url, bag, size)));
    runs.into_iter().max_by(|(_, a), (_, b)| a.rate().total_cmp(&b.rate())).unwrap()
}
