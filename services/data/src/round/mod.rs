//! Trips to the database, off the kernel's thread. A server makes one at a time, so its own steps never race.
//!
//! Saves take turns with everything else, and each trip moves a bounded number of bytes, so neither starves the other.

mod fetch;
mod lists;
mod reads;
mod save;
mod throughput;

pub(crate) use fetch::{Fetch, Fetched};
pub(crate) use lists::{Cursor, FollowLists, FollowedLists, ListPage};
pub(crate) use reads::{Answers, RowQuery, Rows};
pub(crate) use save::{Saved, find_irreversible, resolve, save};
pub(crate) use throughput::Throughput;
