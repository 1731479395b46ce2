//! What an operator is shown about the database.

use playkernel::ext::Infrastructure;
use playkernel::{Counter, Cx, Gauge, Limit};

#[derive(Default)]
pub(super) struct Metrics {
    pub(super) database_up: Gauge,
    pub(super) loading: Gauge,
    pub(super) unstored: Gauge,
    pub(super) held_back: Gauge,
    pub(super) transactions_waiting: Gauge,
    pub(super) transactions: Counter,
    pub(super) loaded: Counter,
    pub(super) saved: Counter,
    pub(super) load_failures: Counter,
    pub(super) save_failures: Counter,
    pub(super) database_errors: Counter,
    pub(super) outage_limit: Limit,
    pub(super) load_time: Limit,
    pub(super) profile_size: Limit,
}

impl Metrics {
    pub(super) fn new<S: 'static>(cx: &mut Cx<S>) -> Self {
        Self {
            database_up: cx.gauge("database_up", "Whether the profile database takes saves."),
            loading: cx.gauge("profiles_loading", "Players who wait for their profiles."),
            unstored: cx.gauge("profiles_unstored", "Profiles with changes that are not stored yet."),
            held_back: cx.gauge("profiles_held_back", "Profiles whose saves the database is refusing."),
            transactions_waiting: cx.gauge("transactions_waiting", "Transactions that wait for their records."),
            transactions: cx.counter("transactions_total", "Transactions on records that have run and succeeded."),
            loaded: cx.counter("profiles_loaded_total", "Profiles loaded."),
            saved: cx.counter("profiles_saved_total", "Profiles stored."),
            load_failures: cx.counter("profile_load_failures_total", "Profiles that could not be loaded."),
            save_failures: cx.counter("profile_save_failures_total", "Profiles whose last changes were given up."),
            database_errors: cx.counter("database_errors_total", "Trips to the database in which a step failed."),
            outage_limit: cx.limit("outage_limit", "mend the profile database; the log has the cause"),
            load_time: cx.limit("profile_load_time", "check the profile database, and the server that has the player"),
            profile_size: cx.limit("profile_size", "keep less in a profile"),
        }
    }
}
