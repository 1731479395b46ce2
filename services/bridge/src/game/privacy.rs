//! Keeps a fact that looks private from a wider audience than it was meant for.

use std::any::type_name;

use playkernel::rooms::KindName;
use playkernel::{PlayerId, ScopeId, Topic};
use serde::Serialize;

use crate::walk::{Search, Stop, Walk, Walked};

const ABOUT_ONE_SESSION: &str = "it is about one session, so it was not sent to others; mark it with `forward_to`, or if \
                                 all may see it with `forward_public` or `retain_public`";
const STRAY_SCOPE: &str = "it has a `ScopeId` that is not its scope, so it was not sent to everyone; put `#[scope]` on \
                           that field, or if all may see it mark it with `forward_public` or `retain_public`";
const NO_SCOPE: &str = "it has no scope in a game that has rooms, so it was not sent to everyone; give it its room in a \
                        `#[scope]` field, or if every player may see it mark it with `forward_public`, \
                        `forward_public_named` or `retain_public`";
const NAMES_SOMEONE: &str = "it has a `SessionId` or a `PlayerId`, so it was not sent to its whole scope; if it is for \
                             that player mark it with `forward_to` or `forward_to_player`, and otherwise name them by \
                             their seat, or mark it with `forward_public` or `retain_public`";

/// How a fact that is for a scope, or for everyone, is checked.
#[derive(Clone, Copy)]
pub(crate) enum Privacy {
    /// The game has said that all may see it.
    Public,
    /// In a game with no rooms, it goes to everyone unless it looks private.
    Checked,
    /// In a game with rooms, such as this kind, it must have a scope and name nobody.
    Scoped { room: &'static str },
}

impl Privacy {
    /// For a fact that the game has not called public.
    pub(crate) fn usual() -> Self {
        match KindName::any() {
            Some(room) => Self::Scoped { room },
            None => Self::Checked,
        }
    }

    /// Fails if no `T` could ever be sent.
    pub(super) fn check_type<T: Topic>(self) -> Result<(), String> {
        match self {
            Self::Scoped { room } if T::NEVER_SCOPED => Err(format!(
                "`{}` has no `#[scope]`, so it would reach every player, in a game that has rooms such as `{room}`; \
                 give it a `#[scope] room: ScopeId` field, or mark it with `forward_to`, or if every player may see \
                 it with `forward_public` or `retain_public`",
                T::NAME
            )),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check<T: Serialize + ?Sized>(
        self,
        fact: &T,
        names_session: bool,
        scope: Option<ScopeId>,
    ) -> Result<(), &'static str> {
        match (self, scope) {
            (Self::Public, _) => Ok(()),
            _ if names_session => Err(ABOUT_ONE_SESSION),
            (Self::Checked, None) if Id::Scope.is_in(fact) => Err(STRAY_SCOPE),
            (Self::Scoped { .. }, None) => Err(NO_SCOPE),
            (Self::Scoped { .. }, Some(_)) if Id::Person.is_in(fact) => Err(NAMES_SOMEONE),
            _ => Ok(()),
        }
    }
}

/// Finds an id in a field, at any depth. It does not look in lists: a list of ids is no audience.
#[derive(Clone, Copy, PartialEq)]
enum Id {
    Scope,
    /// A session's or a player's.
    Person,
}

impl Id {
    #[inline]
    fn is_in<T: Serialize + ?Sized>(self, fact: &T) -> bool {
        fact.serialize(Walk(self)) == Err(Stop::Found)
    }
}

impl Search for Id {
    const ENTERS_LISTS: bool = false;

    #[inline]
    fn visit<T: Serialize + ?Sized>(self, value: &T) -> Walked {
        // A player's id tells serde only that it is text.
        if self == Self::Person && type_name::<T>() == type_name::<PlayerId>() {
            return Err(Stop::Found);
        }
        match value.serialize(Walk(self)) {
            Err(Stop::Found) => Err(Stop::Found),
            _ => Ok(()),
        }
    }

    #[inline]
    fn visit_newtype<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Walked {
        match (self, name) {
            (Self::Scope, "ScopeId") | (Self::Person, "SessionId") => Err(Stop::Found),
            _ => self.visit(value),
        }
    }
}
