//! Typed scratch data, for a session or a scope.

use std::any::{Any, TypeId};

use crate::host::Turn;

/// At most one value of each type. It is not saved, and is dropped with its session or scope.
#[derive(Default)]
pub struct Data(Vec<(TypeId, Box<dyn Any>)>);

impl Data {
    /// The `T`, which starts as its default.
    #[inline]
    pub fn get<T: Default + 'static>(&mut self) -> &mut T {
        let place = self.place_or_default::<T>();
        Self::open(&mut self.0[place])
    }

    /// The `T`, if there is one.
    #[inline]
    pub fn find<T: 'static>(&self) -> Option<&T> {
        self.0[self.place::<T>()?].1.downcast_ref()
    }

    /// The same, to change.
    #[inline]
    pub fn find_mut<T: 'static>(&mut self) -> Option<&mut T> {
        self.place::<T>().map(|place| Self::open(&mut self.0[place]))
    }

    /// Keeps a value, and returns the one that it replaces.
    pub fn insert<T: 'static>(&mut self, value: T) -> Option<T> {
        let old = self.remove();
        self.0.push((TypeId::of::<T>(), Box::new(value)));
        old
    }

    /// Takes the `T` out.
    pub fn remove<T: 'static>(&mut self) -> Option<T> {
        self.0.remove(self.place::<T>()?).1.downcast().ok().map(|value| *value)
    }

    /// Two different types at once.
    pub(crate) fn pair<A: Default + 'static, B: Default + 'static>(&mut self) -> Option<(&mut A, &mut B)> {
        let places = [self.place_or_default::<A>(), self.place_or_default::<B>()];
        let [a, b] = self.0.get_disjoint_mut(places).ok()?;
        Some((Self::open(a), Self::open(b)))
    }

    /// Drops the values one by one, so that a panic in one is a fault and spares the rest.
    pub(crate) fn discard(self, turn: &mut Turn<'_>, topic: &str) {
        self.0.into_iter().for_each(|value| turn.hub().discard(value, None, topic));
    }

    #[inline]
    fn place<T: 'static>(&self) -> Option<usize> {
        self.0.iter().position(|(type_id, _)| *type_id == TypeId::of::<T>())
    }

    #[inline]
    fn place_or_default<T: Default + 'static>(&mut self) -> usize {
        self.place::<T>().unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::<T>::default()));
            self.0.len() - 1
        })
    }

    #[inline]
    fn open<T: 'static>((_, value): &mut (TypeId, Box<dyn Any>)) -> &mut T {
        value.downcast_mut().expect("a value is kept under its own type")
    }
}
