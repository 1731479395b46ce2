//! Runs specs, and names the one that fails.

use std::cell::RefCell;

use playkernel_bus::{ServiceResult, catch};

thread_local! {
    /// While a spec runs: how it has fared apart from what it returns.
    static RUNNING: RefCell<Option<Result<(), String>>> = const { RefCell::new(None) };
}

/// One named check.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// What it claims.
    pub name: &'static str,
    /// The check.
    pub check: fn() -> ServiceResult,
}

/// A spec that did not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the spec `{suite}::{spec}` failed: {cause}; mend the code that it checks, or the spec")]
pub struct SpecFailure {
    /// The service or part that it belongs to.
    pub suite: &'static str,
    /// Its name.
    pub spec: &'static str,
    /// Its error or panic.
    pub cause: String,
}

/// Runs specs in order, up to the first that fails.
pub fn run(suite: &'static str, specs: &[Spec]) -> Result<(), SpecFailure> {
    for spec in specs {
        check(spec).map_err(|cause| SpecFailure { suite, spec: spec.name, cause })?;
    }
    Ok(())
}

fn check(spec: &Spec) -> Result<(), String> {
    let outer = RUNNING.replace(Some(Ok(())));
    let result = catch(|| (spec.check)().map_err(|error| error.to_string())).flatten();
    let aside = RUNNING.replace(outer).unwrap_or(Ok(()));
    match (result, aside) {
        // What went wrong aside is usually why the spec's own check failed, so both are shown.
        (Err(cause), Err(aside)) => Err(format!("{cause}, after {aside}")),
        (result, aside) => result.and(aside),
    }
}

/// Whether the caller is inside a spec. A kernel booted there runs no specs, or a spec would boot itself for ever.
pub fn is_running() -> bool {
    RUNNING.with_borrow(Option::is_some)
}

/// Fails the running spec from a place that cannot return an error, such as a `Drop`. Returns false if none is running.
pub fn fail_running(cause: &str) -> bool {
    RUNNING.with_borrow_mut(|running| {
        let Some(aside) = running else { return false };
        *aside = Err(cause.to_owned());
        true
    })
}

/// Makes a `Vec` of [`Spec`]s from functions, each under its own name.
#[macro_export]
macro_rules! specs {
    ($($check:path),* $(,)?) => {
        ::std::vec![$($crate::Spec { name: ::std::stringify!($check), check: $check }),*]
    };
}

/// Returns an error, with the source line, unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr $(,)?) => {
        $crate::ensure!($condition, "`{}` does not hold", ::std::stringify!($condition));
    };
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            let message = ::std::format!($($message)+);
            return Err(::std::format!("{message} ({}:{})", ::std::file!(), ::std::line!()).into());
        }
    };
}

/// Returns an error that shows both values, unless they are equal.
#[macro_export]
macro_rules! ensure_eq {
    ($found:expr, $expected:expr $(,)?) => {
        match (&$found, &$expected) {
            (found, expected) => {
                let text = ::std::stringify!($found);
                $crate::ensure!(*found == *expected, "`{text}` is {found:?}, not {expected:?}");
            }
        }
    };
}
