//! The step of a fetch that keeps this server's copy of each list up to date.

use std::collections::VecDeque;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::entry::Change;
use crate::store::{EntryQuery, Mark, Store, StoreResult};

/// How many lists one step reads from.
const LISTS_PER_STEP: usize = 32;

/// How far the copies have got. Once nothing is unread, they hold all that `mark` does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) mark: Mark,
    unread: VecDeque<EntryQuery>,
}

impl Cursor {
    pub(crate) fn is_caught_up(&self) -> bool {
        self.unread.is_empty()
    }
}

/// Some changes to one list. Each gives an entry's latest value, so reading one twice does no harm.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListPage {
    pub(crate) list: String,
    /// Whether the list is being read from its beginning, so that any earlier copy must go.
    pub(crate) is_first: bool,
    pub(crate) changes: Vec<Change>,
}

pub(crate) struct FollowLists {
    pub(crate) cursor: Cursor,
    /// The lists that have a copy, and those to read whole. Both count only if the cursor has caught up.
    pub(crate) known: Vec<String>,
    pub(crate) new: Vec<String>,
    /// The most entries to read.
    pub(crate) limit: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FollowedLists {
    pub(crate) cursor: Cursor,
    pub(crate) pages: Vec<ListPage>,
}

impl FollowLists {
    pub(crate) async fn step(self, store: &Store) -> StoreResult<FollowedLists> {
        let Self { mut cursor, known, new, limit } = self;
        let mut pages = Vec::new();
        if cursor.is_caught_up() {
            let (mark, changed) = store.mark(known, cursor.mark.clone()).await?;
            for list in changed {
                cursor.unread.push_back(EntryQuery::between(list, cursor.mark.clone(), mark.next));
            }
            for list in new {
                pages.push(ListPage { list: list.clone(), is_first: true, changes: Vec::new() });
                cursor.unread.push_back(EntryQuery::whole(list));
            }
            cursor.mark = mark;
        }
        let queries: Vec<_> = cursor.unread.drain(..cursor.unread.len().min(LISTS_PER_STEP)).collect();
        let share = limit.div_ceil(queries.len().max(1));
        let read = try_join_all(queries.iter().map(|query| store.entries(query.clone(), share))).await?;
        for (query, changes) in queries.into_iter().zip(read) {
            let list = query.list.clone();
            if let Some(last) = changes.get(share - 1) {
                cursor.unread.push_back(EntryQuery { after: (last.stamp, last.digest), ..query });
            }
            pages.push(ListPage { list, is_first: false, changes });
        }
        Ok(FollowedLists { cursor, pages })
    }

    /// Steps until the cursor has caught up.
    pub(crate) async fn finish(self, store: &Store) -> StoreResult<FollowedLists> {
        let limit = self.limit;
        let mut all = self.step(store).await?;
        while !all.cursor.is_caught_up() {
            let mut more = Self { cursor: all.cursor, known: Vec::new(), new: Vec::new(), limit }.step(store).await?;
            all.cursor = more.cursor;
            all.pages.append(&mut more.pages);
        }
        Ok(all)
    }
}
