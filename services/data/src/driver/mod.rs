//! The service: a state machine on the kernel's thread. Each module uses only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `state`, with `loads`, `metrics`, `reply` and `schedule` | What the driver knows |
//! | `mail` | Letters, from the database to their handlers |
//! | `sessions` | A profile's stay on this server, from the join to the release |
//! | `arrivals` | From a profile's bytes to its session |
//! | `staging` | From a change to a batch |
//! | `outage` | What happens while the database does not answer |
//! | `saving` | From a batch's outcome to those who wait for it |
//! | `rounds` | When to go to the database, and what for |
//! | `boot`, `shutdown` and `service` | The lifecycle |

mod arrivals;
mod boot;
mod loads;
mod mail;
mod metrics;
mod outage;
mod reply;
mod rounds;
mod saving;
mod schedule;
mod service;
mod sessions;
mod shutdown;
mod staging;
mod state;

pub(crate) use service::confirm;
pub use state::DataDriver;
pub(crate) use state::{Confirmation, Delivery};
