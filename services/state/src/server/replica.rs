//! A table with the views of all who watch it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use playkernel::{PlayerId, SessionId, Sessions};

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

    /// Gives its viewer the sections of a commit. Returns whether that leaves nothing more to send.
    #[inline]
    fn update(
        &mut self,
        viewer: &mut Viewer,
        scene: &Scene<'_>,
        common: &Common,
        sights: &HashMap<PlayerId, Sight>,
        scratch: &mut Scratch,
    ) -> bool {
        let table = scene.table;
        if scene.has_new_rows {
            viewer.check_for_twin(table.name);
        }
        let personal = table.personal.get(&viewer.player);
        let mut is_complete = true;
        if let Some(view) = &mut self.view {
            let onlooker = Onlooker { personal, sight: sights.get(&viewer.player), budget: &mut viewer.budget };
            let has_section = view.update(scene, onlooker, scratch);
            is_complete = view.is_complete;
            if table.audience == Audience::Everyone && !view.had_rules && view.is_in_step && common.view.is_in_step {
                self.view = None;
            }
            if has_section {
                scratch.section.write_to(self.begin_section(viewer, table, CHANGES));
            }
        } else if !common.section.is_empty() {
            self.begin_section(viewer, table, CHANGES).extend_from_slice(&common.section);
        }
        if self.owned.update(scene, personal, self.view.as_ref().unwrap_or(&common.view), scratch) {
            scratch.section.write_to(self.begin_section(viewer, table, OWNED));
        }
        is_complete
    }

    fn skip_to(&mut self, commit: u64) {
        self.owned.skip_to(commit);
        if let Some(view) = &mut self.view {
            view.skip_to(commit);
        }
    }
}

/// The view of all who see every entity and have missed nothing. Its section is made once, and copied.
#[derive(Default)]
struct Common {
    view: View,
    section: Vec<u8>,
}

pub(super) struct Replica {
    pub(super) table: Table,
    grid: Grid,
    common: Common,
    watches: BTreeMap<SessionId, Watch>,
    /// In a private table: those who lack something. The others are left alone until a commit concerns them.
    behind: BTreeSet<SessionId>,
}

impl Replica {
    pub(super) fn new(table: Table) -> Self {
        Self {
            table,
            grid: Grid::default(),
            common: Common::default(),
            watches: BTreeMap::new(),
            behind: BTreeSet::new(),
        }
    }

    pub(super) fn add_watcher(&mut self, session: SessionId) {
        self.watches.insert(session, Watch { handle: None, view: Some(View::default()), owned: OwnedView::default() });
        if self.table.audience == Audience::Nobody {
            self.behind.insert(session);
        }
        self.table.needs_review = true;
        self.table.has_new_viewers = true;
    }

    /// Gives the handle that the client had for the table.
    pub(super) fn remove_watcher(&mut self, session: SessionId) -> Option<u64> {
        self.behind.remove(&session);
        self.watches.remove(&session)?.handle
    }

    /// Commits the table, and gives each viewer its sections.
    pub(super) fn send(
        &mut self,
        moment: Moment,
        sights: &HashMap<PlayerId, Sight>,
        sessions: &Sessions,
        viewers: &mut Viewers,
        scratch: &mut Scratch,
    ) {
        let audience = self.table.audience;
        let has_new_rows = self.table.has_new_rows;
        if audience == Audience::Nobody {
            self.wake_concerned(sessions);
        }
        self.table.commit(moment);
        match audience {
            Audience::Everyone => self.part_from_common(viewers),
            Audience::Near if !self.watches.is_empty() => self.grid.rebuild(&self.table),
            Audience::Near | Audience::Nobody => {}
        }
        let scene = Scene { table: &self.table, grid: &self.grid, moment, has_new_rows };
        let mut is_complete = true;
        self.common.section.clear();
        if audience == Audience::Everyone {
            let mut budget = BUDGET;
            let onlooker = Onlooker { personal: None, sight: None, budget: &mut budget };
            if self.common.view.update(&scene, onlooker, scratch) {
                scratch.section.write_to(&mut self.common.section);
            }
            is_complete = self.common.view.is_complete;
        }
        if audience == Audience::Nobody {
            self.behind.retain(|session| {
                let (Some(watch), Some(viewer)) = (self.watches.get_mut(session), viewers.list(*session)) else {
                    return true;
                };
                let is_up_to_date = watch.update(viewer, &scene, &self.common, sights, scratch);
                is_complete &= is_up_to_date;
                !is_up_to_date
            });
        } else {
            for (&session, watch) in &mut self.watches {
                let Some(viewer) = viewers.list(session) else { continue };
                is_complete &= watch.update(viewer, &scene, &self.common, sights, scratch);
            }
        }
        self.table.needs_review |= !is_complete;
    }

    /// Adds to `behind` those whom the next commit of a private table may concern.
    fn wake_concerned(&mut self, sessions: &Sessions) {
        self.table.find_concerned();
        for player in self.table.concerned.drain(..) {
            let Some(session) = sessions.of_player(&player) else { continue };
            if let Some(watch) = self.watches.get_mut(&session)
                && self.behind.insert(session)
            {
                watch.skip_to(self.table.commits);
            }
        }
    }

    /// Gives a view of their own to each who will miss this frame, or has come to have a rule.
    fn part_from_common(&mut self, viewers: &Viewers) {
        for (&session, watch) in &mut self.watches {
            let (None, Some(viewer)) = (&watch.view, viewers.get(session)) else { continue };
            let personal = self.table.personal.get(&viewer.player);
            if viewer.is_paused || personal.is_some_and(|personal| !personal.rules.is_empty()) {
                watch.view = Some(self.common.view.clone());
            }
        }
    }
}
