//! The state of one room, or of the whole server.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use playkernel::{PlayerId, SessionId};

use super::grid::Sight;
use super::replica::{Delivery, Replica};
use super::state::Hub;
use super::table::Table;
use crate::entity::{Audience, Replicate};

pub(super) type SharedWorld = Rc<RefCell<World>>;

#[derive(Default)]
pub(super) struct World {
    replicas: Vec<(TypeId, Replica)>,
    sights: HashMap<PlayerId, Sight>,
    watchers: BTreeSet<SessionId>,
    /// Whether it is in the service's list of worlds to send. One that is not costs a tick nothing.
    pub(super) is_awake: bool,
}

impl World {
    #[inline]
    pub(super) fn find<T: Replicate>(&mut self) -> Option<&mut Table> {
        let (_, replica) = self.replicas.iter_mut().find(|(type_id, _)| *type_id == TypeId::of::<T>())?;
        Some(&mut replica.table)
    }

    #[cold]
    pub(super) fn add_table<T: Replicate>(&mut self, hub: &Hub) -> &mut Table {
        let sent_bytes = hub.sent_bytes.get(T::NAME).cloned().unwrap_or_default();
        let mut replica = Replica::new(Table::new::<T>(), sent_bytes);
        for &session in &self.watchers {
            replica.add_watcher(session);
        }
        &mut self.replicas.push_mut((TypeId::of::<T>(), replica)).1.table
    }

    /// The name and the id of an entity that both worlds have.
    pub(super) fn clash_with(&self, other: &Self) -> Option<(&'static str, u64)> {
        self.replicas.iter().find_map(|(type_id, replica)| {
            let (_, twin) = other.replicas.iter().find(|(other_type, _)| other_type == type_id)?;
            Some((replica.table.name, replica.table.shared_id(&twin.table)?))
        })
    }

    pub(super) fn has_work(&self) -> bool {
        self.replicas.iter().any(|(_, replica)| replica.table.has_work())
    }

    pub(super) fn set_sight(&mut self, player: &PlayerId, sight: Sight) {
        match self.sights.get_mut(player) {
            Some(present) if *present == sight => return,
            Some(present) => *present = sight,
            None => _ = self.sights.insert(player.clone(), sight),
        }
        for (_, replica) in &mut self.replicas {
            replica.table.needs_review |= replica.table.audience == Audience::Near;
        }
    }

    pub(super) fn forget_sight(&mut self, player: &PlayerId) {
        self.sights.remove(player);
    }

    pub(super) fn add_watcher(&mut self, session: SessionId) {
        self.watchers.insert(session);
        for (_, replica) in &mut self.replicas {
            replica.add_watcher(session);
        }
    }

    /// Gives the handles that its client had.
    pub(super) fn remove_watcher(&mut self, session: SessionId) -> Vec<u64> {
        self.watchers.remove(&session);
        self.replicas.iter_mut().filter_map(|(_, replica)| replica.remove_watcher(session)).collect()
    }

    /// Has every table looked at, for a viewer who has been left out for a while.
    pub(super) fn review(&mut self) {
        for (_, replica) in &mut self.replicas {
            replica.table.needs_review = true;
            replica.table.has_new_viewers = true;
        }
    }

    pub(super) fn send(&mut self, delivery: &mut Delivery<'_>) {
        for (_, replica) in &mut self.replicas {
            let table = &replica.table;
            if table.has_new_rows || table.has_new_viewers || (delivery.moment.is_whole && table.has_work()) {
                replica.send(&self.sights, delivery);
            }
        }
    }
}
