//! Specs: quick checks that run on every boot, release builds too, and again under `cargo test`.
//!
//! A spec is a named `fn() -> ServiceResult`. It fails by returning an error, never by panicking on purpose, so it
//! also works under `panic = "abort"`. It does no I/O.
//!
//! ```
//! use playkernel_bus::ServiceResult;
//! use playkernel_specs::{ensure_eq, run, specs};
//!
//! fn gold_adds_up() -> ServiceResult {
//!     ensure_eq!(2 + 2, 5);
//!     Ok(())
//! }
//!
//! let failure = run("Bank", &specs![gold_adds_up]).unwrap_err();
//! assert_eq!(failure.spec, "gold_adds_up");
//! ```
#![forbid(unsafe_code)]

mod harness;
mod suites;

pub use harness::{Spec, SpecFailure, fail_running, is_running, run};
pub use suites::framework;
