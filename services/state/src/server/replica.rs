//! A table with the views of all who watch it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;
use playkernel::Counter;
use playkernel::{PlayerId, SessionId, Sessions};

use super::commit::Moment;
use super::grid::{Grid, Sight};
use super::owned::OwnedView;
use super::service::Viewers;
use super::state::Hub;
use super::table::Table;
use super::view::{Onlooker, Scene, Scratch, View};
use super::viewer::{BUDGET, Viewer};
use crate::entity::Audience;
use crate::wire::bits::BitWriter;
use crate::wire::{MISSED, OWNED};

/// A viewer may be without a sight for this long, as between joining and spawning. Any longer is a fault.
const SIGHT_GRACE: Duration = Duration::from_secs(5);

/// What every table needs to send its part of a tick.
pub(super) struct Delivery<'a> {
    pub(super) moment: Moment,
    pub(super) hub: &'a Hub,
    pub(super) sessions: &'a Sessions,
    pub(super) viewers: &'a mut Viewers,
    pub(super) scratch: &'a mut Scratch,
}

/// One client's place at a table.
struct Watch {
    /// There once the client has been told of the table. Until it sees an entity, even the type is kept from it.
    handle: Option<u64>,
    /// `None` while it is the common one.
    view: Option<View>,
    owned: OwnedView,
    /// Since when the table has had entities that only a sight would show, and this client has had none.
    sightless_since: Option<Duration>,
}

impl Watch {
    fn begin_section<'a>(&mut self, viewer: &'a mut Viewer, table: &Table, kind: u64) -> &'a mut BitWriter {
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
        sight: Option<&Sight>,
        scratch: &mut Scratch,
    ) -> bool {
        let table = scene.table;
        if scene.has_new_rows {
            viewer.check_for_twin(table.name);
        }
        let personal = table.personal.get(&viewer.player);
        let mut is_complete = true;
        if let Some(view) = &mut self.view {
            let onlooker = Onlooker { personal, sight, budget: &mut viewer.budget };
            let update = view.update(scene, onlooker, scratch);
            is_complete = view.is_complete;
            if table.audience == Audience::Everyone && !view.had_rules && view.is_in_step && common.view.is_in_step {
                self.view = None;
            }
            if update.has_missed {
                self.begin_section(viewer, table, MISSED);
            }
            if let Some(kind) = update.kind {
                scratch.move_section_to(kind, self.begin_section(viewer, table, kind));
            }
        } else if let Some(kind) = common.kind {
            self.begin_section(viewer, table, kind).append(&common.section);
        }
        if self.owned.update(scene, personal, self.view.as_ref().unwrap_or(&common.view), scratch) {
            scratch.owned.move_to(self.begin_section(viewer, table, OWNED));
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
    kind: Option<u64>,
    section: BitWriter,
}

impl Common {
    fn update(&mut self, scene: &Scene<'_>, scratch: &mut Scratch) {
        let mut budget = BUDGET;
        let onlooker = Onlooker { personal: None, sight: None, budget: &mut budget };
        self.kind = self.view.update(scene, onlooker, scratch).kind;
        self.section.clear();
        if let Some(kind) = self.kind {
            scratch.move_section_to(kind, &mut self.section);
        }
    }
}

pub(super) struct Replica {
    pub(super) table: Table,
    grid: Grid,
    common: Common,
    watches: BTreeMap<SessionId, Watch>,
    /// In a private table: those who lack something. The others are left alone until a commit concerns them.
    behind: BTreeSet<SessionId>,
    /// Whether it has entities that need a sight, and has yet to report a viewer who has none.
    checks_sights: bool,
    sent_bytes: Counter,
    /// Sent, but short of a byte that could be counted.
    uncounted_bits: usize,
}

impl Replica {
    pub(super) fn new(table: Table, sent_bytes: Counter) -> Self {
        Self {
            checks_sights: table.audience == Audience::Near,
            table,
            grid: Grid::default(),
            common: Common::default(),
            watches: BTreeMap::new(),
            behind: BTreeSet::new(),
            sent_bytes,
            uncounted_bits: 0,
        }
    }

    pub(super) fn add_watcher(&mut self, session: SessionId) {
        let watch =
            Watch { handle: None, view: Some(View::default()), owned: OwnedView::default(), sightless_since: None };
        self.watches.insert(session, watch);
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
    pub(super) fn send(&mut self, sights: &HashMap<PlayerId, Sight>, delivery: &mut Delivery<'_>) {
        let Delivery { viewers, scratch, .. } = delivery;
        let moment = delivery.moment;
        let audience = self.table.audience;
        let has_new_rows = self.table.has_new_rows;
        let has_lost_rows = self.table.has_lost_rows;
        if audience == Audience::Nobody {
            self.wake_concerned(delivery.sessions);
        }
        self.table.commit(moment);
        match audience {
            Audience::Everyone => self.part_from_common(viewers),
            Audience::Near if !self.watches.is_empty() => self.grid.rebuild(&self.table, self.watches.len()),
            Audience::Near | Audience::Nobody => {}
        }
        let scene = Scene { table: &self.table, grid: &self.grid, moment, has_new_rows, has_lost_rows };
        let mut is_complete = true;
        if audience == Audience::Everyone {
            self.common.update(&scene, scratch);
            is_complete = self.common.view.is_complete;
        }
        if audience == Audience::Nobody {
            self.behind.retain(|session| {
                let (Some(watch), Some(viewer)) = (self.watches.get_mut(session), viewers.list(*session)) else {
                    return true;
                };
                let bits_before = viewer.frame_bits();
                let is_up_to_date = watch.update(viewer, &scene, &self.common, None, scratch);
                self.uncounted_bits += viewer.frame_bits() - bits_before;
                is_complete &= is_up_to_date;
                !is_up_to_date
            });
        } else {
            for (&session, watch) in &mut self.watches {
                let Some(viewer) = viewers.list(session) else { continue };
                let sight = if audience == Audience::Near { sights.get(&viewer.player) } else { None };
                let bits_before = viewer.frame_bits();
                is_complete &= watch.update(viewer, &scene, &self.common, sight, scratch);
                self.uncounted_bits += viewer.frame_bits() - bits_before;
                if sight.is_some() || !self.checks_sights || self.table.is_empty() {
                    watch.sightless_since = None;
                } else if moment.now < *watch.sightless_since.get_or_insert(moment.now) + SIGHT_GRACE {
                    // This keeps the table awake until the time is up.
                    is_complete = false;
                } else {
                    self.checks_sights = false;
                    report_missing_sight(delivery.hub, self.table.name, &viewer.player);
                }
            }
        }
        self.table.needs_review |= !is_complete;
        self.sent_bytes.add((self.uncounted_bits / 8) as u64);
        self.uncounted_bits %= 8;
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

#[cold]
fn report_missing_sight(hub: &Hub, name: &'static str, player: &PlayerId) {
    let cause = format!("`{player}` has had no sight for {SIGHT_GRACE:?}, so is not sent the `{name}`s around them");
    let mend = "call `sight` on the state that has those, with a radius of 0 if they should see none";
    hub.add_mistake(name, format!("{cause}; {mend}"));
}
