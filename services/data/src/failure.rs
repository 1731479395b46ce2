//! What the caller of an HTTP route should make of each error.

use playkernel::ext::{Failure, FailureKind};

use crate::{DataError, TransactionError};

impl Failure for DataError {
    fn kind(&self) -> FailureKind {
        match self {
            Self::BadKey(_) | Self::NoSuchPlayer(_) | Self::BadAddress(_) | Self::BadAccount(_) => FailureKind::Invalid,
            Self::AccountTaken(_) => FailureKind::Denied,
            // A payment's provider must call again, even if it takes a mended server to accept it.
            _ => FailureKind::Unavailable,
        }
    }
}

impl Failure for TransactionError {
    fn kind(&self) -> FailureKind {
        match self {
            Self::Denied(_) => FailureKind::Denied,
            Self::AlreadyDone => FailureKind::AlreadyDone,
            Self::Failed => FailureKind::Fault,
            Self::Data(error) => error.kind(),
        }
    }
}
