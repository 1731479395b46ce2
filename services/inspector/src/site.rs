//! A service's line of code. There are only so many, so tables keyed by these cannot grow with play.

use std::hash::{Hash, Hasher};
use std::panic::Location;

use playkernel::Caller;
use serde::{Serialize, Serializer};

/// What stands for code outside any service: the kernel's own, and the program's around it.
pub(crate) const OUTSIDE: &str = "(kernel)";

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Site {
    pub(crate) service: &'static str,
    #[serde(serialize_with = "file_and_line")]
    pub(crate) location: Option<&'static Location<'static>>,
}

fn file_and_line<S: Serializer>(location: &Option<&Location<'_>>, serializer: S) -> Result<S::Ok, S::Error> {
    location.map(|at| format!("{}:{}", at.file(), at.line())).serialize(serializer)
}

impl Site {
    pub(crate) fn new(service: Option<&'static str>, location: Option<&'static Location<'static>>) -> Self {
        Self { service: service.unwrap_or(OUTSIDE), location }
    }

    pub(crate) fn of<'a>(caller: impl Into<Option<&'a Caller>>) -> Self {
        let caller = caller.into();
        Self::new(caller.and_then(Caller::service), caller.map(Caller::location))
    }

    fn line(&self) -> Option<(u32, u32)> {
        self.location.map(|at| (at.line(), at.column()))
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        let is_same_location = match (self.location, other.location) {
            // Comparing addresses first spares comparing the files' names.
            (Some(own), Some(other)) => std::ptr::eq(own, other) || own == other,
            (own, other) => own == other,
        };
        is_same_location && self.service == other.service
    }
}

impl Eq for Site {}

// Hashing the names too would cost each handler more than the rare clash does.
impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.line().hash(state);
    }
}
