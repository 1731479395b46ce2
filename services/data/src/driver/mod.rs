//! The service: a state machine on the kernel's thread. Each module uses only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `state`, with `loads`, `metrics`, `reply`, `schedule` and `shared` | What the driver knows |
//! | `records` | A record's stay on this server, from the first transaction that wants it to the release |
//! | `transactions` | Transactions on records, from the queue to the batch |
//! | `reads` and `lists` | What is read with no lease |
//! | `mail` | Letters, from the database to their handlers |
//! | `sessions` | A profile's stay on this server, from the join to the release |
//! | `arrivals` | From a profile's bytes to its session |
//! | `staging` | From a change to a batch |
//! | `spill` | The copy on disk of what the database lacks |
//! | `outage` | What happens while the database does not answer |
//! | `saving` | From a batch's outcome to those who wait for it |
//! | `rounds` | When to go to the database, and what for |
//! | `boot`, `shutdown` and `service` | The lifecycle |

mod accounts;
mod arrivals;
mod boot;
mod lists;
mod loads;
mod mail;
mod metrics;
mod outage;
mod reads;
mod recording;
mod records;
mod reply;
mod rounds;
mod saving;
mod schedule;
mod service;
mod sessions;
mod shared;
mod shutdown;
mod spill;
mod staging;
mod state;
mod transactions;

pub(crate) use service::{confirm, read, transact, watch};
pub(crate) use shared::{Attempt, Confirmation, Planned};
pub use state::DataDriver;
pub(crate) use state::{Delivery, tell_soon};
