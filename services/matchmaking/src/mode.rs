//! A queue's rules, and the room that it fills.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use playkernel::rooms::{Room, RoomError};
use playkernel::{Io, PlayerId, ScopeError, ScopeId, Scopes, ServiceResult, ensure};
use serde::{Deserialize, Serialize};

/// The search keeps a bit for each number of players that could join one ticket.
const MOST_PLAYERS: usize = u128::BITS as usize;

type Create = Box<dyn Fn(&mut Io<'_>, &Lineup) -> Result<ScopeId, ScopeError>>;
type Reserve = fn(&mut Io<'_>, ScopeId, &[PlayerId], Duration) -> Result<(), RoomError>;

/// One queue: how many play, how near their ratings must be, and the room that they get.
///
/// ```
/// use std::time::Duration;
///
/// use playkernel::rooms::Room;
/// use playkernel_matchmaking::Mode;
///
/// #[derive(Room)]
/// #[room("Battle", seats = 8)]
/// struct Battle {
///     team_size: usize,
/// }
///
/// let mode = Mode::new("teams", 4..=8, |_, lineup| Battle { team_size: lineup.players().count() / 2 })
///     .multiple_of(2)
///     .rating_range(50..=400, Duration::from_secs(30));
/// ```
pub struct Mode {
    pub(crate) name: Arc<str>,
    pub(crate) rules: Rules,
    pub(crate) is_open_to_seated: bool,
    pub(crate) create: Create,
    pub(crate) reserve: Reserve,
    pub(crate) room_of: fn(&Scopes, &PlayerId) -> Option<ScopeId>,
    room_name: &'static str,
    seats: usize,
}

/// Which tickets may play together.
pub(crate) struct Rules {
    sizes: RangeInclusive<usize>,
    multiple: usize,
    patience: Duration,
    rating_range: RangeInclusive<u32>,
    widening: Duration,
}

/// Who plays in a match. Seats are given in this order, so a party sits together.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lineup {
    /// The mode's name.
    pub mode: Arc<str>,
    /// Each party, and each lone player.
    pub groups: Vec<Group>,
}

/// A party or a lone player, who queued on one ticket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// A lone player, or a party's members.
    pub players: Vec<PlayerId>,
    /// The rating that they queued with.
    pub rating: i32,
}

impl Lineup {
    /// Every player of the match, in the order of their seats.
    pub fn players(&self) -> impl Iterator<Item = &PlayerId> {
        self.groups.iter().flat_map(|group| &group.players)
    }
}

impl Mode {
    /// A queue called `name`, for matches whose number of players is in `sizes`.
    ///
    /// `room` gives the state of each match's room, on the server that will have it.
    pub fn new<R: Room>(
        name: &str,
        sizes: RangeInclusive<usize>,
        room: impl Fn(&mut Io<'_>, &Lineup) -> R + 'static,
    ) -> Self {
        let rules = Rules {
            sizes,
            multiple: 1,
            patience: Duration::from_secs(10),
            rating_range: 100..=1000,
            widening: Duration::from_secs(60),
        };
        Self {
            name: name.into(),
            rules,
            is_open_to_seated: false,
            create: Box::new(move |io, lineup| {
                let state = room(io, lineup);
                io.create_room(state)
            }),
            reserve: |io, room, players, expiry| io.reserve::<R>(room, players, expiry),
            room_of: |scopes, player| scopes.room_of::<R>(player),
            room_name: R::NAME,
            seats: R::SEATS,
        }
    }

    /// Allows only the sizes that are a multiple of this, as two teams need.
    #[must_use]
    pub fn multiple_of(mut self, multiple: usize) -> Self {
        self.rules.multiple = multiple;
        self
    }

    /// How long a ticket holds out for the largest match, before it takes a smaller one. The default is 10 seconds.
    #[must_use]
    pub fn patience(mut self, patience: Duration) -> Self {
        self.rules.patience = patience;
        self
    }

    /// How far from its own rating a ticket looks: the start of `range` at first, and its end after `widening`.
    ///
    /// It grows steadily in between. The default is `100..=1000` over a minute, which suits Elo ratings.
    #[must_use]
    pub fn rating_range(mut self, range: RangeInclusive<u32>, widening: Duration) -> Self {
        self.rules.rating_range = range;
        self.rules.widening = widening;
        self
    }

    /// Lets players queue from a room of this mode's kind, as from a warm-up. They leave it when they are matched.
    #[must_use]
    pub fn open_to_seated(mut self) -> Self {
        self.is_open_to_seated = true;
        self
    }

    pub(crate) fn check(&self) -> ServiceResult {
        let Self { name, rules, room_name, seats, .. } = self;
        let Rules { sizes, multiple, rating_range, .. } = rules;
        ensure!((1..=64).contains(&name.len()), "the name of the mode {name:?} must have 1 to 64 bytes");
        ensure!(
            *sizes.start() >= 1 && *sizes.end() <= MOST_PLAYERS,
            "the sizes of the mode {name:?} are {sizes:?}; keep them within 1..={MOST_PLAYERS}"
        );
        ensure!(
            *multiple >= 1 && rules.largest() >= *sizes.start(),
            "the mode {name:?} allows no size, since none in {sizes:?} is a multiple of {multiple}; change either"
        );
        ensure!(
            rules.largest() <= *seats,
            "the mode {name:?} matches up to {} players, and a `{room_name}` has {seats} seats; give it more seats",
            rules.largest()
        );
        ensure!(!rating_range.is_empty(), "the rating range of the mode {name:?} narrows; put the smaller end first");
        Ok(())
    }

    /// Whether a seat that this player has keeps them out of the queue.
    pub(crate) fn is_playing(&self, scopes: &Scopes, player: &PlayerId) -> bool {
        !self.is_open_to_seated && (self.room_of)(scopes, player).is_some()
    }
}

impl Rules {
    pub(crate) fn largest(&self) -> usize {
        self.sizes.end() - self.sizes.end() % self.multiple
    }

    /// The sizes of match that a ticket takes after this wait, largest first.
    pub(crate) fn sizes_after(&self, waited: Duration) -> impl Iterator<Item = usize> {
        let smallest = if waited >= self.patience { *self.sizes.start() } else { self.largest() };
        (smallest..=self.largest()).rev().step_by(self.multiple)
    }

    /// How far from its own rating a ticket looks after this wait.
    pub(crate) fn range_after(&self, waited: Duration) -> u32 {
        let first = *self.rating_range.start();
        let last = *self.rating_range.end();
        if waited >= self.widening {
            return last;
        }
        let grown = u128::from(last - first) * waited.as_nanos() / self.widening.as_nanos();
        first + grown as u32
    }
}
