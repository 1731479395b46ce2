//! Which players have unstored changes from the same turn, and so must be stored together.

use std::collections::HashMap;

use playkernel::PlayerId;

/// How many players' changes in one turn are stored together.
pub const MAX_PLAYERS_PER_TURN: usize = 32;
/// Groups that share a player merge. One that grows past this is encoded at once, so that it never takes long.
const MAX_WAITING_GROUP: usize = 64;

pub(crate) struct TurnGroups {
    turn_number: Box<dyn Fn() -> u64>,
    turn: u64,
    /// The players changed in that turn.
    changed: Vec<PlayerId>,
    group_of: HashMap<PlayerId, u64>,
    groups: HashMap<u64, Vec<PlayerId>>,
    last_group: u64,
    /// A member of each group that has grown too large to wait.
    pub(crate) overgrown: Vec<PlayerId>,
}

impl TurnGroups {
    pub(crate) fn new(turn_number: impl Fn() -> u64 + 'static) -> Self {
        Self {
            turn_number: Box::new(turn_number),
            turn: 0,
            changed: Vec::new(),
            group_of: HashMap::new(),
            groups: HashMap::new(),
            last_group: 0,
            overgrown: Vec::new(),
        }
    }

    pub(crate) fn note_change(&mut self, player: &PlayerId) {
        let turn = (self.turn_number)();
        if turn != self.turn {
            self.turn = turn;
            self.changed.clear();
        }
        if self.changed.len() == MAX_PLAYERS_PER_TURN || self.changed.contains(player) {
            return;
        }
        if let Some(first) = self.changed.first().cloned() {
            self.join(&first, player);
        }
        self.changed.push(player.clone());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(crate) fn contains(&self, player: &PlayerId) -> bool {
        self.group_of.contains_key(player)
    }

    /// Dissolves a player's group, and gives its members. A player who is in none gives none.
    pub(crate) fn take_group(&mut self, player: &PlayerId) -> Vec<PlayerId> {
        let members = self.group_of.get(player).and_then(|group| self.groups.remove(group)).unwrap_or_default();
        for member in &members {
            self.group_of.remove(member);
        }
        members
    }

    fn join(&mut self, first: &PlayerId, second: &PlayerId) {
        let mut kept = self.group(first);
        let mut merged = self.group(second);
        if kept == merged {
            return;
        }
        if self.groups[&kept].len() < self.groups[&merged].len() {
            std::mem::swap(&mut kept, &mut merged);
        }
        let moved = self.groups.remove(&merged).unwrap_or_default();
        for member in &moved {
            self.group_of.insert(member.clone(), kept);
        }
        let members = self.groups.entry(kept).or_default();
        let could_wait = members.len() <= MAX_WAITING_GROUP;
        members.extend(moved);
        if could_wait && members.len() > MAX_WAITING_GROUP {
            self.overgrown.push(first.clone());
        }
    }

    fn group(&mut self, player: &PlayerId) -> u64 {
        if let Some(&group) = self.group_of.get(player) {
            return group;
        }
        self.last_group += 1;
        self.group_of.insert(player.clone(), self.last_group);
        self.groups.insert(self.last_group, vec![player.clone()]);
        self.last_group
    }
}
