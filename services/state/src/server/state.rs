//! What a game calls.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use playkernel::Counter;
use playkernel::{Cx, Io, PlayerId, ScopeError, ScopeId, Scopes, SessionId};

use super::grid::{Point, Sight};
use super::table::Table;
use super::world::{SharedWorld, World};
use crate::entity::{AsEntity, EntityId, Replicate};

/// How many mistakes are kept for one tick's faults.
const MAX_MISTAKES: usize = 64;

/// Why state could not be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The service is not running.
    #[error("this kernel replicates no state; add `.service(Replication::default())` to it")]
    NoService,
    /// The room has ended.
    #[error(transparent)]
    Scope(#[from] ScopeError),
}

/// Whether one player sees one entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// As its type says: if they are in its room, if it is in their sight, or never if it is private.
    Usual,
    /// They see it, even if it is private or out of their sight.
    Shown,
    /// They do not see it, unless they own it.
    Hidden,
}

/// A mistake of the game's, which becomes a fault at the end of the tick.
pub(super) struct Mistake {
    pub(super) topic: &'static str,
    pub(super) message: String,
}

/// What the game's handles share with the service. It lives in the server's data.
#[derive(Default)]
pub(super) struct Hub {
    pub(super) awake: RefCell<Vec<SharedWorld>>,
    /// Scopes that have come to have state since the last tick.
    pub(super) new_scopes: RefCell<Vec<ScopeId>>,
    pub(super) server: SharedWorld,
    pub(super) mistakes: RefCell<Vec<Mistake>>,
    /// The game time of the last tick's frames.
    pub(super) now: Cell<Duration>,
    /// Each session whose input has been used up since the last whole commit, and that input's id.
    pub(super) applied: RefCell<Vec<(SessionId, u64)>>,
    /// By the name of each type.
    pub(super) sent_bytes: BTreeMap<&'static str, Counter>,
    pub(super) step: Duration,
    pub(super) max_rewind: Duration,
}

impl Hub {
    pub(super) fn of(scopes: &mut Scopes) -> Result<Rc<Self>, StateError> {
        scopes.server_data().find::<Rc<Self>>().cloned().ok_or(StateError::NoService)
    }

    /// Lists a world for the end of the tick, if it has anything to send.
    #[inline]
    pub(super) fn wake(&self, shared: &SharedWorld, world: &mut World) {
        if !world.is_awake && world.has_work() {
            world.is_awake = true;
            self.awake.borrow_mut().push(shared.clone());
        }
    }

    #[cold]
    fn report(&self, topic: &'static str, message: &str, location: &Location<'_>) {
        self.add_mistake(topic, format!("{message} ({location})"));
    }

    pub(super) fn add_mistake(&self, topic: &'static str, message: String) {
        let mut mistakes = self.mistakes.borrow_mut();
        if mistakes.len() < MAX_MISTAKES {
            mistakes.push(Mistake { topic, message });
        }
    }
}

/// Reaches replicated state, from `io` in a method or `cx` in a closure.
pub trait States {
    /// The state of a room, or of any scope. Its members see it, and it ends with the room.
    ///
    /// ```
    /// use playkernel::prelude::*;
    /// use playkernel_bridge::prelude::*;
    /// use playkernel_state::prelude::*;
    ///
    /// #[derive(Debug, PartialEq, Replicate)]
    /// #[replicate("Door")]
    /// struct Door {
    ///     is_open: bool,
    /// }
    ///
    /// let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Replication::default());
    /// let mut game = TestKernel::boot(builder)?;
    /// let red = game.join("red")?;
    /// let room = game.create_scope()?;
    /// game.scopes().join(room, red)?;
    /// game.probe(|cx| cx.state(room))?.set(1, &Door { is_open: true });
    /// assert_eq!(game.mirror::<Door>(red)?[&1], Door { is_open: true });
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The room has ended, or the kernel has no [`Replication`](crate::Replication).
    fn state(&mut self, room: ScopeId) -> Result<State, StateError>;

    /// The state that belongs to no room, which every player on this server sees.
    ///
    /// # Errors
    ///
    /// The kernel has no [`Replication`](crate::Replication).
    fn server_state(&mut self) -> Result<State, StateError>;
}

impl States for Io<'_> {
    fn state(&mut self, room: ScopeId) -> Result<State, StateError> {
        if let Some(RoomState(state)) = self.scopes.data(room)?.find() {
            return Ok(state.clone());
        }
        let state = State { hub: Hub::of(self.scopes)?, world: SharedWorld::default(), has_ended: Rc::default() };
        state.hub.new_scopes.borrow_mut().push(room);
        self.scopes.data_mut(room)?.insert(RoomState(state.clone()));
        Ok(state)
    }

    fn server_state(&mut self) -> Result<State, StateError> {
        let hub = Hub::of(self.scopes)?;
        Ok(State { world: hub.server.clone(), hub, has_ended: Rc::default() })
    }
}

impl<S: 'static> States for Cx<'_, S> {
    fn state(&mut self, room: ScopeId) -> Result<State, StateError> {
        self.io().state(room)
    }

    fn server_state(&mut self) -> Result<State, StateError> {
        self.io().server_state()
    }
}

/// Kept in a room's data, and so dropped as the room ends.
pub(super) struct RoomState(pub(super) State);

impl Drop for RoomState {
    fn drop(&mut self) {
        self.0.has_ended.set(true);
    }
}

/// A handle to one room's entities, or the server's. It borrows nothing, so it can be kept, or used in a loop over the room.
///
/// Only what has changed is sent, so it is fine to set everything in each tick.
#[derive(Clone)]
pub struct State {
    hub: Rc<Hub>,
    pub(super) world: SharedWorld,
    has_ended: Rc<Cell<bool>>,
}

impl State {
    /// Adds an entity, or gives it a new value.
    ///
    /// A field that is NaN or out of its range is a fault, and keeps its last good value. A new entity is not added.
    /// Setting an entity of a room that has ended is a fault too.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// # let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Replication::default());
    /// # let mut game = TestKernel::boot(builder)?;
    /// # let red = game.join("red")?;
    /// #[derive(Replicate)]
    /// #[replicate("Coin")]
    /// struct Coin {
    ///     worth: u32,
    /// }
    ///
    /// let state = game.probe(|cx| cx.server_state())?;
    /// state.set(1, &Coin { worth: 5 });
    /// assert_eq!(game.mirror::<Coin>(red)?[&1].worth, 5);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn set<T: Replicate>(&self, id: impl EntityId, value: &T) {
        if self.has_ended.get() {
            return self.report_ended(T::NAME);
        }
        if let Some(mistake) = self.change::<T, _>(|table| table.set(id.to_u64(), value)) {
            self.hub.report(T::NAME, &mistake, Location::caller());
        }
    }

    /// Makes these the only entities of their type: it sets each, and removes the rest.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// # let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Replication::default());
    /// # let mut game = TestKernel::boot(builder)?;
    /// # let red = game.join("red")?;
    /// # #[derive(Replicate)]
    /// # #[replicate("Gem")]
    /// # struct Gem {
    /// #     worth: u32,
    /// # }
    /// # let state = game.probe(|cx| cx.server_state())?;
    /// let mut gems = std::collections::BTreeMap::from([(1, Gem { worth: 5 }), (2, Gem { worth: 10 })]);
    /// state.sync(&gems);
    /// assert_eq!(game.mirror::<Gem>(red)?.len(), 2);
    ///
    /// gems.remove(&1);
    /// state.sync(&gems);
    /// assert_eq!(game.mirror::<Gem>(red)?.len(), 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// The iterator itself uses this state.
    #[track_caller]
    pub fn sync<E: AsEntity>(&self, entities: impl IntoIterator<Item = (impl EntityId, E)>) {
        if self.has_ended.get() {
            return self.report_ended(E::Entity::NAME);
        }
        let location = Location::caller();
        self.change::<E::Entity, _>(|table| {
            table.begin_sync();
            for (id, value) in entities {
                if let Some(mistake) = table.set(id.to_u64(), value.as_entity()) {
                    self.hub.report(E::Entity::NAME, &mistake, location);
                }
            }
            table.end_sync();
        });
    }

    /// Removes an entity. Returns false if there was none. If its id is set again, clients see a new entity come.
    pub fn remove<T: Replicate>(&self, id: impl EntityId) -> bool {
        self.change::<T, _>(|table| table.remove(id.to_u64()))
    }

    /// Has clients show an entity at its next value at once, and not glide there. Returns false if there is none.
    pub fn teleport<T: Replicate>(&self, id: impl EntityId) -> bool {
        self.change::<T, _>(|table| table.teleport(id.to_u64()))
    }

    /// Lets a player see the entities whose `#[position]` is within `radius` of `center`, which has two or three numbers.
    ///
    /// It holds until it is set again, or the player's session leaves the room. Without it, they see none but their own,
    /// and five seconds of that is a fault. For a player who should see none, give a radius of 0.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// # let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Replication::default());
    /// # let mut game = TestKernel::boot(builder)?;
    /// # let red = game.join("red")?;
    /// # let state = game.probe(|cx| cx.server_state())?;
    /// #[derive(Replicate)]
    /// #[replicate("Wolf")]
    /// struct Wolf {
    ///     #[position]
    ///     #[step(0.1)]
    ///     at: [f32; 2],
    /// }
    ///
    /// state.set(1, &Wolf { at: [3.0, 0.0] });
    /// state.set(2, &Wolf { at: [90.0, 0.0] });
    /// state.sight(&"red".into(), [0.0, 0.0], 10.0);
    /// assert_eq!(game.mirror::<Wolf>(red)?.len(), 1);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn sight<const N: usize>(&self, player: &PlayerId, center: [f32; N], radius: f32) {
        const { assert!(N == 2 || N == 3, "a position has two or three numbers") };
        if !center.iter().all(|coordinate| coordinate.is_finite()) || radius.is_nan() || radius < 0.0 {
            let mistake = format!("a sight of {radius} around {center:?} makes no sense, so the last one stands");
            return self.hub.report("sight", &mistake, Location::caller());
        }
        let mut point = Point::default();
        for (wide, narrow) in point.iter_mut().zip(center) {
            *wide = narrow.into();
        }
        let world = &mut *self.world.borrow_mut();
        world.set_sight(player, Sight { center: point, radius: radius.into() });
        self.hub.wake(&self.world, world);
    }

    /// Shows an entity to one player, or hides it from them, for as long as the entity lasts.
    ///
    /// Set the entity first, in the same tick. If there is none, that is a fault, since it would not be hidden later.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// # let builder = Kernel::builder().service(Bridge::default().in_memory()).service(Replication::default());
    /// # let mut game = TestKernel::boot(builder)?;
    /// # let red = game.join("red")?;
    /// # #[derive(Replicate)]
    /// # #[replicate("Chest")]
    /// # struct Chest {
    /// #     worth: u32,
    /// # }
    /// # let state = game.probe(|cx| cx.server_state())?;
    /// state.set(1, &Chest { worth: 5 });
    /// state.set_visibility::<Chest>(1, &"red".into(), Visibility::Hidden);
    /// assert!(game.mirror::<Chest>(red)?.is_empty());
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn set_visibility<T: Replicate>(&self, id: impl EntityId, player: &PlayerId, visibility: Visibility) {
        let is_shown = match visibility {
            Visibility::Usual => None,
            Visibility::Shown => Some(true),
            Visibility::Hidden => Some(false),
        };
        if !self.change::<T, _>(|table| table.set_rule(id.to_u64(), player, is_shown)) {
            let mistake = format!("there is no `{}` to show or hide; `set` it first, and then its visibility", T::NAME);
            self.hub.report(T::NAME, &mistake, Location::caller());
        }
    }

    /// An entity as a client drew it, when its `seenAt` was `seen_at`. Its type needs `#[replicate("Name", rewind)]`.
    ///
    /// It goes back no further than the service's `max_rewind`, whatever a client claims. Text, lists, maps, enums and
    /// options are as last sent. It gives `None` if the entity has been removed, or had not been sent by then.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_bridge::prelude::*;
    /// # use playkernel_state::prelude::*;
    /// #[derive(Replicate)]
    /// #[replicate("Target", rewind)]
    /// struct Target {
    ///     #[step(0.01)]
    ///     x: f32,
    /// }
    ///
    /// /// `seen_at` comes with the shooter's input.
    /// fn is_hit(state: &State, target: u32, aim: f32, seen_at: f64) -> bool {
    ///     state.rewind::<Target>(target, seen_at).is_some_and(|target| (target.x - aim).abs() < 0.5)
    /// }
    /// ```
    pub fn rewind<T: Replicate>(&self, id: impl EntityId, seen_at: f64) -> Option<T> {
        const { assert!(T::REWINDS, "this type keeps no history; add `rewind` to its `#[replicate(…)]`") };
        let now = self.hub.now.get();
        let claimed = Duration::try_from_secs_f64(seen_at / 1000.0).unwrap_or_default();
        let time = claimed.clamp(now.saturating_sub(self.hub.max_rewind), now);
        self.world.borrow_mut().find::<T>()?.rewind(id.to_u64(), time)
    }

    #[cold]
    #[track_caller]
    fn report_ended(&self, name: &'static str) {
        let mistake =
            format!("nobody will see this `{name}`, since its room has ended; drop the `State` with the room");
        self.hub.report(name, &mistake, Location::caller());
    }

    #[inline(always)]
    fn change<T: Replicate, R>(&self, change: impl FnOnce(&mut Table) -> R) -> R {
        let world = &mut *self.world.borrow_mut();
        let table = match world.find::<T>() {
            Some(table) => table,
            None => world.add_table::<T>(&self.hub),
        };
        let result = change(table);
        self.hub.wake(&self.world, world);
        result
    }
}
