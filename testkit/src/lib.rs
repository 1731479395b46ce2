//! Real servers on loopback, for tests and benchmarks. A missing program is a panic that says what to install.

mod postgres;
mod proxy;

pub use postgres::Postgres;
pub use proxy::Proxy;
