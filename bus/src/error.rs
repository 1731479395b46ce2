//! What handlers return, and how their panics are caught.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Denied;

type AnyError = Box<dyn Error + Send + Sync>;

/// The result of a handler or a lifecycle step.
pub type ServiceResult<T = ()> = Result<T, ServiceError>;

/// Any error, or a passed-on [`Denied`]. `?` makes one from an error, and `.into()` from a string.
pub struct ServiceError(Cause);

enum Cause {
    // Unboxed, since refusing is normal play and must not allocate.
    Denied(Denied),
    Failed(AnyError),
}

impl ServiceError {
    /// Tells a refusal from a failure.
    pub fn into_denied(self) -> Result<Denied, Self> {
        match self.0 {
            Cause::Denied(denied) => Ok(denied),
            Cause::Failed(_) => Err(self),
        }
    }

    /// The error inside, to downcast or to walk its sources.
    pub fn inner(&self) -> &(dyn Error + Send + Sync + 'static) {
        match &self.0 {
            Cause::Denied(denied) => denied,
            Cause::Failed(error) => &**error,
        }
    }
}

impl<E: Into<AnyError> + 'static> From<E> for ServiceError {
    fn from(error: E) -> Self {
        // Only through `Any` can generic code move a value out as the type that it turns out to be.
        let mut slot = Some(error);
        if let Some(refusal) = (&mut slot as &mut dyn Any).downcast_mut::<Option<Denied>>()
            && let Some(denied) = refusal.take()
        {
            return Self(Cause::Denied(denied));
        }
        Self(Cause::Failed(slot.expect("only a refusal is taken from the slot").into()))
    }
}

impl fmt::Display for ServiceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.inner())?;
        let mut next = self.inner().source();
        while let Some(source) = next {
            write!(f, ": {source}")?;
            next = source.source();
        }
        Ok(())
    }
}

// `main` prints its error with `Debug`, and should print the message.
impl fmt::Debug for ServiceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a handler may return.
#[diagnostic::on_unimplemented(
    message = "a handler returns `()` or `ServiceResult`, not `{Self}`",
    note = "end the handler's last expression with `;`, or with `?;` and then `Ok(())`"
)]
pub trait Outcome {
    /// The outcome as a result.
    fn into_result(self) -> ServiceResult;
}

impl Outcome for () {
    #[inline(always)]
    fn into_result(self) -> ServiceResult {
        Ok(())
    }
}

impl Outcome for ServiceResult {
    #[inline(always)]
    fn into_result(self) -> ServiceResult {
        self
    }
}

/// Names `!`, so that a handler of only `todo!()` compiles.
pub trait Returns {
    type Output;
}

impl<R> Returns for fn() -> R {
    type Output = R;
}

impl Outcome for <fn() -> ! as Returns>::Output {
    fn into_result(self) -> ServiceResult {
        self
    }
}

/// Runs `work`, and gives the message of its panic if it panics.
#[inline(always)]
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(describe_panic)
}

#[cold]
fn describe_panic(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    let message = format!("panicked: {}", text.unwrap_or("(not with a message)"));
    // The value that was thrown may panic again when it is dropped.
    if let Err(again) = catch_unwind(AssertUnwindSafe(|| drop(panic))) {
        std::mem::forget(again);
    }
    message
}
