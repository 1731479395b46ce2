//! The guards of each hook type.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::rc::Rc;

use playkernel_bus::{Connection, Hub, Role, Roster, ServiceResult, Terms, Turn, name};

use crate::Hook;

pub(crate) type Guard<H, K> = Rc<dyn Fn(Turn<'_, H>, &mut K) -> ServiceResult>;

pub(crate) struct Point<H, K> {
    pub(crate) guards: Roster<Guard<H, K>>,
    /// Another type with the same name. Its guards would not be asked, so both types refuse.
    pub(crate) rival: Option<&'static str>,
}

impl<H, K> Default for Point<H, K> {
    fn default() -> Self {
        Self { guards: Roster::default(), rival: None }
    }
}

struct FirstUser<H> {
    type_id: TypeId,
    type_name: &'static str,
    set_rival: fn(&mut Hub<H>, &'static str),
}

/// The point of `K`, made on first use.
#[cold]
pub(crate) fn open<H: 'static, K: Hook>(hub: &mut Hub<H>) -> &mut Point<H, K> {
    const { name::assert_valid(K::NAME) };
    let set_rival = |hub: &mut Hub<H>, rival| hub.extension_or_default::<Point<H, K>>().rival = Some(rival);
    let names = hub.extension_or_default::<HashMap<&'static str, FirstUser<H>>>();
    let first = names.entry(K::NAME).or_insert(FirstUser {
        type_id: TypeId::of::<K>(),
        type_name: type_name::<K>(),
        set_rival,
    });
    if first.type_id != TypeId::of::<K>() {
        let (first_name, set_first_rival) = (first.type_name, first.set_rival);
        set_first_rival(hub, type_name::<K>());
        set_rival(hub, first_name);
    }
    hub.extension_or_default()
}

/// Adds a guard to `K`.
#[track_caller]
pub fn guard<H: 'static, K: Hook>(
    hub: &mut Hub<H>,
    terms: Terms,
    guard: impl Fn(&mut Turn<'_, H>, &mut K) -> ServiceResult + 'static,
) -> Connection {
    let call = Rc::new(move |mut turn: Turn<'_, H>, request: &mut K| guard(&mut turn, request));
    hub.register(
        terms,
        (Role::Guard, K::NAME.into()),
        call.clone(),
        |hub, wire| open::<H, K>(hub).guards.add(wire, call),
        |hub, wire| open::<H, K>(hub).guards.remove(wire),
    )
}
