//! One suite, on every store. With the `test-postgres` feature it starts a real PostgreSQL.

mod accounts;
mod admin;
mod boards;
#[cfg(feature = "test-postgres")]
mod connecting;
mod fixture;
mod guilds;
mod isolation;
mod leases;
mod letters;
mod limits;
mod once;
mod periods;
#[cfg(feature = "test-postgres")]
mod postgres;
mod profiles;
mod records;
mod rescue;
mod sqlite;
mod support;
mod turns;
mod upgrade;

use libtest_mimic::{Arguments, Trial};
use playkernel::ServiceResult;

use support::{Backend, World};

type Case = (&'static str, fn(&World) -> ServiceResult);

#[macro_export]
#[doc(hidden)]
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub const CASES: &[$crate::Case] = &[$((stringify!($name), $name)),*];
    };
}

fn main() {
    let shared = [records::CASES, once::CASES, accounts::CASES, boards::CASES, periods::CASES].concat();
    let shared_and_durable =
        [records::DURABLE, once::DURABLE, accounts::DURABLE, boards::DURABLE, periods::DURABLE].concat();
    let everywhere = [profiles::CASES, letters::CASES, turns::CASES, &shared].concat();
    let operated = [admin::CASES, upgrade::CASES, fixture::CASES, limits::CASES].concat();
    let durable =
        [&everywhere, &shared_and_durable, isolation::CASES, leases::CASES, rescue::CASES, &operated].concat();
    #[cfg(feature = "test-postgres")]
    let server = std::sync::Arc::new(std::sync::OnceLock::new());
    let suites = [
        ("memory", Backend::Memory, [&everywhere, turns::IN_GAME_TIME, limits::IN_MEMORY].concat()),
        #[cfg(feature = "test-postgres")]
        (
            "postgres",
            Backend::Postgres(server),
            [&durable, postgres::CASES, connecting::CASES, upgrade::ON_POSTGRES].concat(),
        ),
        ("sqlite", Backend::Sqlite, [&durable, sqlite::CASES, limits::ON_SQLITE].concat()),
    ];
    let trials = suites.into_iter().flat_map(|(store, backend, cases)| {
        cases.into_iter().map(move |(name, case)| {
            let backend = backend.clone();
            Trial::test(format!("{store}::{name}"), move || Ok(case(&World::new(backend))?))
        })
    });
    // These tests mostly wait for leases, so many can run at once.
    let arguments = Arguments::from_args();
    let arguments = Arguments { test_threads: arguments.test_threads.or(Some(6)), ..arguments };
    libtest_mimic::run(&arguments, trials.collect()).exit();
}
