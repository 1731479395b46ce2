//! A type whose values are entities: each has an id, and is seen or not as a whole.

use std::sync::LazyLock;

use playkernel::{PlayerId, ScopeId, SessionId};

use crate::cursor::{Slots, Values};
use crate::schema::Schema;

/// A type of entity. Derive it, and name it with `#[replicate("Fighter")]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type of replicated entity",
    note = "add `#[derive(Replicate)]` and `#[replicate(\"Name\")]`"
)]
pub trait Replicate: Sized + 'static {
    /// What clients call it.
    const NAME: &'static str;
    #[doc(hidden)]
    const AUDIENCE: Audience;
    #[doc(hidden)]
    const REWINDS: bool;
    #[doc(hidden)]
    const HAS_OWNER: bool;

    #[doc(hidden)]
    fn schema() -> Schema;
    /// Which of its numbers are its position.
    #[doc(hidden)]
    fn position() -> Vec<usize>;
    #[doc(hidden)]
    fn owner(&self) -> Option<&PlayerId>;
    #[doc(hidden)]
    fn store(&self, fields: &mut Slots<'_>, owned: &mut Slots<'_>);
    /// With no `owned`, the owner's fields have their defaults.
    #[doc(hidden)]
    fn load(fields: &mut Values<'_>, owned: Option<&mut Values<'_>>) -> Self;
}

/// An entity's value, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type of replicated entity",
    note = "add `#[derive(Replicate)]` and `#[replicate(\"Name\")]`"
)]
pub trait AsEntity {
    #[doc(hidden)]
    type Entity: Replicate;
    #[doc(hidden)]
    fn as_entity(&self) -> &Self::Entity;
}

impl<T: Replicate> AsEntity for &T {
    type Entity = T;

    #[inline(always)]
    fn as_entity(&self) -> &T {
        self
    }
}

/// Who sees an entity, besides its owner and those to whom it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// All who are in its room.
    Everyone,
    /// Those whose sight reaches it.
    Near,
    /// Nobody.
    Nobody,
}

/// The type of a `#[player]` field.
#[diagnostic::on_unimplemented(
    message = "a `#[player]` field cannot be a `{Self}`",
    note = "use `PlayerId` or `Option<PlayerId>`; unlike a session, that outlasts a reload"
)]
pub trait Owner {
    /// The player, if there is one.
    fn player(&self) -> Option<&PlayerId>;

    /// What a client that is not the owner has in its place.
    fn hidden() -> Self;
}

impl Owner for PlayerId {
    #[inline]
    fn player(&self) -> Option<&PlayerId> {
        Some(self)
    }

    fn hidden() -> Self {
        "".into()
    }
}

impl Owner for Option<PlayerId> {
    #[inline]
    fn player(&self) -> Option<&PlayerId> {
        self.as_ref()
    }

    fn hidden() -> Self {
        None
    }
}

/// What tells one entity from the others of its type: an integer, such as hecs's `entity.to_bits()`, a session or a scope.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an entity's id",
    note = "use an integer of up to 64 bits, a `SessionId` or a `ScopeId`"
)]
pub trait EntityId: Copy {
    /// The id as clients get it.
    fn to_u64(self) -> u64;
}

macro_rules! entity_ids {
    ($($integer:ty)*) => {$(
        impl EntityId for $integer {
            #[inline]
            fn to_u64(self) -> u64 {
                self as u64
            }
        }
    )*};
}

// `i32` is what a bare literal is taken for.
entity_ids!(u8 u16 u32 u64 usize i32);

impl EntityId for std::num::NonZeroU64 {
    #[inline]
    fn to_u64(self) -> u64 {
        self.get()
    }
}

impl EntityId for SessionId {
    #[inline]
    fn to_u64(self) -> u64 {
        self.owner().number()
    }
}

impl EntityId for ScopeId {
    #[inline]
    fn to_u64(self) -> u64 {
        self.owner().number()
    }
}

impl<T: EntityId> EntityId for &T {
    #[inline]
    fn to_u64(self) -> u64 {
        T::to_u64(*self)
    }
}

/// The derive's entry for one type, in a list that the linker gathers.
pub struct Registration(pub fn() -> Schema);

inventory::collect!(Registration);

/// The name of each replicated type in the program, in order.
pub(crate) fn type_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut names: Vec<_> = inventory::iter::<Registration>().map(|registration| registration.0().name).collect();
        names.sort();
        names
    });
    &NAMES
}
