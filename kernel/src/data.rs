//! Typed scratch data, for a session or a scope.

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::rc::Rc;

use crate::SessionError;
use crate::host::Turn;

/// At most one value of each type. It is not saved, and is dropped with its session or scope.
///
/// In a session's data, every method panics for a type that is [reserved](crate::Sessions::reserve).
#[derive(Default)]
pub struct Data {
    values: Vec<Entry>,
    /// A reserved type is never among the values, so this is read only after a search has failed.
    reserved: Option<Reservations>,
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Data").finish_non_exhaustive()
    }
}

struct Entry {
    type_id: TypeId,
    value: Box<dyn Any>,
}

impl Entry {
    fn new<T: 'static>(value: T) -> Self {
        Self { type_id: TypeId::of::<T>(), value: Box::new(value) }
    }

    #[inline]
    fn open<T: 'static>(&mut self) -> &mut T {
        self.value.downcast_mut().expect("a value is kept under its own type")
    }
}

impl Data {
    /// The value of the type `T`, which starts as its default.
    #[inline]
    #[track_caller]
    pub fn get<T: Default + 'static>(&mut self) -> &mut T {
        match self.try_get() {
            Ok(value) => value,
            Err(reserved) => panic!("{reserved}"),
        }
    }

    /// The value of the type `T`, if there is one.
    #[inline]
    #[track_caller]
    pub fn find<T: 'static>(&self) -> Option<&T> {
        self.values[self.checked_index::<T>()?].value.downcast_ref()
    }

    /// The value of the type `T` to change, if there is one.
    #[inline]
    #[track_caller]
    pub fn find_mut<T: 'static>(&mut self) -> Option<&mut T> {
        let index = self.checked_index::<T>()?;
        Some(self.values[index].open())
    }

    /// Keeps a value, and returns the one that it replaces.
    #[track_caller]
    pub fn insert<T: 'static>(&mut self, value: T) -> Option<T> {
        let old = self.remove();
        self.values.push(Entry::new(value));
        old
    }

    /// Takes out the value of the type `T`, if there is one.
    #[track_caller]
    pub fn remove<T: 'static>(&mut self) -> Option<T> {
        let entry = self.values.remove(self.checked_index::<T>()?);
        entry.value.downcast().ok().map(|value| *value)
    }

    pub(crate) fn refusing(self, reserved: Reservations) -> Self {
        Self { values: self.values, reserved: Some(reserved) }
    }

    #[inline]
    pub(crate) fn try_get<T: Default + 'static>(&mut self) -> Result<&mut T, SessionError> {
        let index = self.index_or_default::<T>()?;
        Ok(self.values[index].open())
    }

    /// Two values at once, or `None` if they are of one type.
    pub(crate) fn pair<A: Default + 'static, B: Default + 'static>(
        &mut self,
    ) -> Result<Option<(&mut A, &mut B)>, SessionError> {
        let first = self.index_or_default::<A>()?;
        let second = self.index_or_default::<B>()?;
        let entries = self.values.get_disjoint_mut([first, second]).ok();
        Ok(entries.map(|[first, second]| (first.open(), second.open())))
    }

    /// Drops the values one by one, so that a panic in one is a fault and spares the rest.
    pub(crate) fn discard(self, turn: &mut Turn<'_>, topic: &str) {
        for entry in self.values {
            turn.hub().discard(entry, None, topic);
        }
    }

    #[inline]
    fn index<T: 'static>(&self) -> Option<usize> {
        self.values.iter().position(|entry| entry.type_id == TypeId::of::<T>())
    }

    #[inline]
    #[track_caller]
    fn checked_index<T: 'static>(&self) -> Option<usize> {
        let index = self.index::<T>();
        if index.is_none()
            && let Some(reserved) = &self.reserved
        {
            reserved.assert_free::<T>();
        }
        index
    }

    #[inline]
    fn index_or_default<T: Default + 'static>(&mut self) -> Result<usize, SessionError> {
        match self.index::<T>() {
            Some(index) => Ok(index),
            None => self.add_default::<T>(),
        }
    }

    #[cold]
    fn add_default<T: Default + 'static>(&mut self) -> Result<usize, SessionError> {
        if let Some(reserved) = &self.reserved {
            reserved.check::<T>()?;
        }
        self.values.push(Entry::new(T::default()));
        Ok(self.values.len() - 1)
    }
}

/// A type that may not be a session's scratch data. A derive can enter one in a list that the linker gathers.
#[derive(Clone, Copy)]
pub struct Reservation {
    type_id: TypeId,
    mend: &'static str,
}

inventory::collect!(Reservation);

impl Reservation {
    /// Reserves `T`. `mend` says how to reach it instead.
    pub const fn of<T: 'static>(mend: &'static str) -> Self {
        Self { type_id: TypeId::of::<T>(), mend }
    }
}

/// The reserved types. Every session's data shares one list.
#[derive(Clone)]
pub(crate) struct Reservations(Rc<RefCell<Vec<Reservation>>>);

impl Reservations {
    pub(crate) fn gather() -> Self {
        Self(Rc::new(RefCell::new(inventory::iter::<Reservation>().copied().collect())))
    }

    pub(crate) fn add(&self, reservation: Reservation) {
        self.0.borrow_mut().push(reservation);
    }

    pub(crate) fn check<T: 'static>(&self) -> Result<(), SessionError> {
        match self.0.borrow().iter().find(|reservation| reservation.type_id == TypeId::of::<T>()) {
            Some(reservation) => Err(SessionError::Reserved { type_name: type_name::<T>(), mend: reservation.mend }),
            None => Ok(()),
        }
    }

    #[track_caller]
    pub(crate) fn assert_free<T: 'static>(&self) {
        if let Err(reserved) = self.check::<T>() {
            panic!("{reserved}");
        }
    }
}
