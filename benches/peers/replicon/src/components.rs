//! A script's values as components. Fields that change together share one, since each component sent costs a byte.

use bevy::ecs::component::Mutable;
use bevy::prelude::*;
use bevy_replicon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::script::{Coin, Fighter, Point, Round, Shot, Standing, Walker};

/// One of a script's types.
pub trait Record: Sized {
    fn register(app: &mut App);
    fn components(&self) -> impl Bundle;
    /// `entities` is by id.
    fn write(world: &mut World, entities: &[Entity], changed: &[(u32, Self)]);
    fn is_on(&self, entity: EntityRef) -> bool;
}

/// Marks a component as changed only if it has.
fn write<R, C>(world: &mut World, entities: &[Entity], changed: &[(u32, R)], component: impl Fn(&R) -> C)
where
    C: Component<Mutability = Mutable> + PartialEq,
{
    let mut state = world.query::<&mut C>();
    let mut query = state.query_mut(world);
    for (id, record) in changed {
        query.get_mut(entities[*id as usize]).unwrap().set_if_neq(component(record));
    }
}

/// Always two bytes, where postcard would give a `u16` above 16,383 three.
#[derive(PartialEq, Serialize, Deserialize)]
struct Short(#[serde(with = "postcard::fixint::le")] u16);

impl From<u16> for Short {
    fn from(number: u16) -> Self {
        Self(number)
    }
}

impl From<u32> for Short {
    fn from(number: u32) -> Self {
        Self(number.try_into().expect("a script for the peers fits in 16 bits"))
    }
}

/// Declares the components that a record's fields are shared among.
macro_rules! record {
    ($record:ty: $($component:ident { $($field:ident: $type:ty),+ }),+) => {
        $(
            #[derive(Component, PartialEq, Serialize, Deserialize)]
            struct $component {
                $($field: $type),+
            }

            impl $component {
                fn of(record: &$record) -> Self {
                    Self { $($field: record.$field.clone().into()),+ }
                }
            }
        )+

        impl Record for $record {
            fn register(app: &mut App) {
                $(app.replicate::<$component>();)+
            }

            fn components(&self) -> impl Bundle {
                ($($component::of(self),)+)
            }

            fn write(world: &mut World, entities: &[Entity], changed: &[(u32, Self)]) {
                $(write(world, entities, changed, $component::of);)+
            }

            fn is_on(&self, entity: EntityRef) -> bool {
                $(entity.get() == Some(&$component::of(self)))&&+
            }
        }
    };
}

record!(Walker: Pose { x: Short, y: Short, heading: u8 }, Health { health: u8 });
record!(Point: Position { x: Short, y: Short });
record!(Fighter:
    Stance { x: u16, y: u16 },
    Aim { aim: u8 },
    Condition { health: u8, is_shielded: bool },
    Owner { player: String },
    Reload { reload: u8 },
    Fired { fired: u16 },
    BackIn { back_in: u8 }
);
record!(Standing:
    Contender { name: String, is_bot: bool, is_away: bool },
    Score { score: u8, kills: u8, deaths: u8 }
);
record!(Shot: Flight { x: u16, y: u16 }, Course { heading: u8, by: u8 });
record!(Coin: Spot { x: u16, y: u16 });
record!(Round: Stage { match_number: u8, number: u8, is_over: bool }, Countdown { seconds_left: u8 });

pub fn register_all(app: &mut App) {
    Walker::register(app);
    Point::register(app);
    Fighter::register(app);
    Standing::register(app);
    Shot::register(app);
    Coin::register(app);
    Round::register(app);
}
