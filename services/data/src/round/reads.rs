//! The step of a fetch that reads rows without taking them.

use bytes::Bytes;
use playkernel::PlayerId;
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::store::{Range, Store, StoreResult};

/// A page ends with the row that takes it past this.
const PAGE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct RowQuery {
    pub(crate) range: Range,
    /// Without it, the rows come with no bytes.
    pub(crate) wants_data: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Rows {
    pub(crate) rows: Vec<(PlayerId, Bytes)>,
    /// If the page is full, the id that the next one comes after.
    pub(crate) last: Option<PlayerId>,
}

/// Each query's rows, or why the database refuses them.
pub(crate) type Answers = Vec<Result<Rows, String>>;

/// Answers the first of the queries: as many as fit in the budget, and at least one.
pub(crate) async fn read_rows(store: &Store, queries: &[RowQuery], budget: usize) -> StoreResult<Answers> {
    let found = store.find_each(queries.iter().map(|query| query.range.clone()).collect()).await?;
    let mut pages = Vec::new();
    let mut wanted = Vec::new();
    let mut spent = 0;
    for (query, found) in queries.iter().zip(found) {
        if spent > budget {
            break;
        }
        let page = found.map(|found| cut_page(query, found, &mut spent));
        if let Ok(page) = &page
            && query.wants_data
        {
            wanted.extend(page.rows.iter().map(|(id, _)| id.clone()));
        }
        pages.push(page);
    }

    let mut read = store.read_each(wanted).await?.into_iter();
    let mut answers = Vec::new();
    for (query, page) in queries.iter().zip(pages) {
        let outcome = match page {
            Ok(page) if query.wants_data => {
                let data = read.by_ref().take(page.rows.len()).collect();
                fill_page(page, data)
            }
            page => page,
        };
        answers.push(match outcome {
            Err(StoreError::Refused(cause)) => Err(cause),
            outcome => Ok(outcome?),
        });
    }
    Ok(answers)
}

fn cut_page(query: &RowQuery, found: Vec<(PlayerId, usize)>, spent: &mut usize) -> Rows {
    let mut page = Rows::default();
    let mut bytes = 0;
    for (id, size) in found {
        page.rows.push((id.clone(), Bytes::new()));
        if query.wants_data {
            bytes += size;
        }
        if bytes >= PAGE_BYTES || page.rows.len() == query.range.limit {
            page.last = Some(id);
            break;
        }
    }
    *spent += bytes;
    page
}

fn fill_page(page: Rows, read: Vec<StoreResult<Option<Vec<u8>>>>) -> StoreResult<Rows> {
    let mut rows = Vec::new();
    for ((id, _), data) in page.rows.into_iter().zip(read) {
        // It may have been deleted meanwhile.
        if let Some(data) = data? {
            rows.push((id, data.into()));
        }
    }
    Ok(Rows { rows, last: page.last })
}
