//! A refusal. It lives here, below Hooks, because a listener may pass one on without causing a fault.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;

/// Why a question was answered with no.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Refusal {
    /// A guard said no. Only this kind of reason is written for players to read.
    Guard,
    /// A guard returned an error or panicked.
    GuardFailed,
    /// A guard was muted as a runaway, or the question was nested too deep.
    Runaway,
    /// The hook is `REQUIRED` and has no guard.
    Unguarded,
    /// Guards may be missing: the kernel is booting, or a guard's service has stopped.
    NotRunning,
    /// Two types share the hook's name, so one's guards would miss the other's questions.
    NameClash,
}

/// The answer no: which hook, which service, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Denied {
    hook: &'static str,
    service: Option<&'static str>,
    kind: Refusal,
    reason: Cow<'static, str>,
}

impl Denied {
    /// A refusal that names no hook yet.
    pub fn new(kind: Refusal, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { hook: "", service: None, kind, reason: reason.into() }
    }

    /// Names the hook and the service that refused.
    #[must_use]
    pub fn at(self, hook: &'static str, service: Option<&'static str>) -> Self {
        Self { hook, service, ..self }
    }

    /// The name of the hook that was asked.
    pub fn hook(&self) -> &'static str {
        self.hook
    }

    /// The service whose guard refused, if one did.
    pub fn service(&self) -> Option<&'static str> {
        self.service
    }

    /// Whether a guard chose this, or the chain failed closed.
    pub fn kind(&self) -> Refusal {
        self.kind
    }

    /// The reason, as the guard gave it.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.service, self.hook) {
            (_, "") => write!(f, "refused: {}", self.reason),
            (Some(service), hook) => write!(f, "{service} refused `{hook}`: {}", self.reason),
            (None, hook) => write!(f, "`{hook}` was refused: {}", self.reason),
        }
    }
}

impl std::error::Error for Denied {}
