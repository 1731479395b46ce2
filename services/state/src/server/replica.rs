//! A table with the views of all who watch it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use playkernel::{PlayerId, SessionId};

use super::commit::Moment;
use super::grid::{Grid, Sight};
use super::owned::OwnedView;
use super::service::Viewers;
use super::table::Table;
use super::view::{Onlooker, Scene, Scratch, View};
use super::viewer::{BUDGET, Viewer};
use crate::entity::Audience;
use crate::wire::{CHANGES, OWNED};

/// One client's place at a table.
struct Watch {
    /// There once the client has been told of the table. Until it sees an entity, even the type is kept from it.
    handle: Option<u64>,
    /// `None` while it is the common one.
    view: Option<View>,
    owned: OwnedView,
}

impl Watch {
    fn begin_section<'a>(&mut self, viewer: &'a mut Viewer, table: &Table, kind: u64) -> &'a mut Vec<u8> {
        let handle = *self.handle.get_or_insert_with(|| viewer.open_table(table.name, &table.schema));
        viewer.begin_section(handle, kind)
    }
}

pub(super) struct Replica {
    pub(super) table: Table,
    grid: Grid,
    /// The view of all who see every entity and have missed nothing. Its section is made once, and copied.
    common: View,
    common_section: Vec<u8>,
    watches: BTreeMap<SessionId, Watch>,
}

impl Replica {
    pub(super) fn new(table: Table) -> Self {
        Self {
            table,
            grid: Grid::default(),
            common: View::default(),
            common_section: Vec::new(),
            watches: BTreeMap::new(),
        }
    }

    pub(super) fn add_watcher(&mut self, session: SessionId) {
        self.watches.insert(session, Watch { handle: None, view: Some(View::default()), owned: OwnedView::default() });
        self.table.needs_review = true;
        self.table.has_new_viewers = true;
    }

    /// Gives the handle that the client had for the table.
    pub(super) fn remove_watcher(&mut self, session: SessionId) -> Option<u64> {
        self.watches.remove(&session)?.handle
    }

    /// Commits the table, and gives each viewer its sections.
    pub(super) fn send(
        &mut self,
        moment: Moment,
        sights: &HashMap<PlayerId, Sight>,
        viewers: &mut Viewers,
        scratch: &mut Scratch,
    ) {
        let has_new_rows = self.table.has_new_rows;
        self.table.commit(moment);
        let is_common = self.table.audience == Audience::Everyone;
        if is_common {
            self.part_from_common(viewers);
        }
        if self.table.audience == Audience::Near && !self.watches.is_empty() {
            self.grid.rebuild(&self.table);
        }
        let scene = Scene { table: &self.table, grid: &self.grid, moment, has_new_rows };
        let mut is_complete = true;
        self.common_section.clear();
        if is_common {
            let mut budget = BUDGET;
            let onlooker = Onlooker { personal: None, sight: None, budget: &mut budget };
            if self.common.update(&scene, onlooker, scratch) {
                scratch.section.write_to(&mut self.common_section);
            }
            is_complete = self.common.is_complete;
        }
        for (&session, watch) in &mut self.watches {
            let Some(viewer) = viewers.list(session) else { continue };
            if has_new_rows {
                viewer.check_for_twin(self.table.name);
            }
            let personal = self.table.personal.get(&viewer.player);
            if let Some(view) = &mut watch.view {
                let onlooker = Onlooker { personal, sight: sights.get(&viewer.player), budget: &mut viewer.budget };
                let has_section = view.update(&scene, onlooker, scratch);
                is_complete &= view.is_complete;
                if is_common && !view.had_rules && view.is_in_step && self.common.is_in_step {
                    watch.view = None;
                }
                if has_section {
                    scratch.section.write_to(watch.begin_section(viewer, &self.table, CHANGES));
                }
            } else if !self.common_section.is_empty() {
                watch.begin_section(viewer, &self.table, CHANGES).extend_from_slice(&self.common_section);
            }
            if watch.owned.update(&self.table, personal, watch.view.as_ref().unwrap_or(&self.common), scratch) {
                scratch.section.write_to(watch.begin_section(viewer, &self.table, OWNED));
            }
        }
        self.table.needs_review |= !is_complete;
    }

    /// Gives a view of their own to each who will miss this frame, or has come to have a rule.
    fn part_from_common(&mut self, viewers: &Viewers) {
        for (&session, watch) in &mut self.watches {
            let (None, Some(viewer)) = (&watch.view, viewers.get(session)) else { continue };
            let personal = self.table.personal.get(&viewer.player);
            if viewer.is_paused || personal.is_some_and(|personal| !personal.rules.is_empty()) {
                watch.view = Some(self.common.clone());
            }
        }
    }
}
