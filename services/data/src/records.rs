//! The verbs for records, on the `Cx` of a service that needs the `DataDriver`.

use playkernel::{Cx, Outcome, PlayerId, Signal};

use crate::driver;
use crate::part::open_in_row;
use crate::profile::Profile;
use crate::round::{RowQuery, Rows};
use crate::row_id::{kind_and_key, record_id, record_prefix};
use crate::store::Range;
use crate::verbs::when_told;
use crate::{DataDriver, DataError, Part, Plan, Record};

/// The most records on one page of [`Records::list_records`].
pub const MAX_PAGE: usize = 100;

/// Some records, in the order of their keys' bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Page<R> {
    /// Each record, with its key.
    pub records: Vec<(String, R)>,
    /// If there may be more, the `after` that gives the next page.
    pub next: Option<String>,
}

/// Changing and reading what no session here owns. Each answer comes in a later turn, through a closure.
pub trait Records<'a, S> {
    /// Begins a transaction that may have records and a once-only key, beside any parts and letters.
    ///
    /// ```
    /// use playkernel::prelude::*;
    /// use playkernel_data::Record;
    /// use playkernel_data::prelude::*;
    ///
    /// #[derive(Default, serde::Serialize, serde::Deserialize, Record)]
    /// #[record("boss")]
    /// struct Boss {
    ///     wounds: u64,
    /// }
    ///
    /// fn wound<S: 'static>(cx: &mut Cx<S>) -> ServiceResult {
    ///     cx.transaction().record::<Boss>("dragon").run(
    ///         |_, transaction, _| {
    ///             let boss = transaction.record::<Boss>("dragon")?.get_or_insert_default();
    ///             boss.wounds += 1;
    ///             Ok(boss.wounds)
    ///         },
    ///         |_, wounds| println!("it has {wounds:?} wounds"),
    ///     )?;
    ///     Ok(())
    /// }
    /// ```
    fn transaction(&mut self) -> Plan<'_, 'a, S>;

    /// Reads a record as it is stored, and gives `None` if there is none. It does not disturb the server that has it.
    fn read_record<R: Record, O: Outcome>(
        &mut self,
        key: impl AsRef<str>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Option<R>, DataError>) -> O + 'static,
    ) -> Result<(), DataError>;

    /// Reads a page of the records whose keys begin with `prefix`, and come after the key `after`.
    fn list_records<R: Record, O: Outcome>(
        &mut self,
        prefix: &str,
        after: Option<&str>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Page<R>, DataError>) -> O + 'static,
    ) -> Result<(), DataError>;

    /// Reads a part of any player's profile, and gives `None` if nobody with that id has ever logged in.
    ///
    /// For a player who is on another server, it may be a second old.
    fn read_part<P: Part, O: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Option<P>, DataError>) -> O + 'static,
    ) -> Result<(), DataError>;
}

impl<'a, S: 'static> Records<'a, S> for Cx<'a, S> {
    fn transaction(&mut self) -> Plan<'_, 'a, S> {
        Plan::new(self)
    }

    #[track_caller]
    fn read_record<R: Record, O: Outcome>(
        &mut self,
        key: impl AsRef<str>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Option<R>, DataError>) -> O + 'static,
    ) -> Result<(), DataError> {
        let range = record_id(R::NAME, key.as_ref()).ok().map(|id| Range::only(&id));
        let decode = |_: &mut Cx<'_, S>, found: &Rows| Ok(decode_page(found)?.records.pop().map(|(_, record)| record));
        read(self, range, decode, then)
    }

    #[track_caller]
    fn list_records<R: Record, O: Outcome>(
        &mut self,
        prefix: &str,
        after: Option<&str>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Page<R>, DataError>) -> O + 'static,
    ) -> Result<(), DataError> {
        let could_begin_a_key = |text: &str| text.is_empty() || PlayerId::from(text).is_valid();
        let mut range = None;
        if could_begin_a_key(prefix) && after.is_none_or(could_begin_a_key) {
            let after = after.map(|key| record_prefix(R::NAME, key));
            range = Some(Range::with_prefix(record_prefix(R::NAME, prefix), after.as_deref(), MAX_PAGE));
        }
        read(self, range, |_, found| decode_page(found), then)
    }

    #[track_caller]
    fn read_part<P: Part, O: Outcome>(
        &mut self,
        player: impl Into<PlayerId>,
        then: impl FnOnce(&mut Cx<'_, S>, Result<Option<P>, DataError>) -> O + 'static,
    ) -> Result<(), DataError> {
        let player = self.with(|data: &mut Cx<DataDriver>| data.accounts.resolve(player.into()))?;
        let range = if player.is_valid() { Some(Range::only(&player)) } else { None };
        let decode = move |cx: &mut Cx<'_, S>, found: &Rows| {
            // A player who is here may have changes that are not stored yet.
            if let Some(session) = cx.sessions().of_player(&player)
                && let Ok(part) = Profile::of(cx.sessions(), session).and_then(Profile::part::<P>)
            {
                return Ok(Some(part.clone()));
            }
            let Some((_, data)) = found.rows.first() else { return Ok(None) };
            Ok(Some(open_in_row(P::NAME, P::MIGRATIONS, data)?.unwrap_or_default()))
        };
        read(self, range, decode, then)
    }
}

/// With no range, the name is one that nothing can have, and so nothing is found.
#[track_caller]
fn read<S: 'static, T, O: Outcome>(
    cx: &mut Cx<'_, S>,
    range: Option<Range>,
    decode: impl FnOnce(&mut Cx<'_, S>, &Rows) -> Result<T, DataError> + 'static,
    then: impl FnOnce(&mut Cx<'_, S>, Result<T, DataError>) -> O + 'static,
) -> Result<(), DataError> {
    let done = Signal::new("read");
    cx.with(|data| match range {
        Some(range) => driver::read(data, RowQuery { range, wants_data: true }, done.clone()),
        None => {
            driver::tell_soon(data, done.clone(), Ok(Rows::default()));
            Ok(())
        }
    })??;
    when_told(cx, &done, |cx, found| {
        let decoded = found.as_ref().map_err(Clone::clone).and_then(|found| decode(cx, found));
        if let Err(error @ (DataError::Load(_) | DataError::Unread(_))) = &decoded {
            cx.report("read", error.clone());
        }
        then(cx, decoded)
    });
    Ok(())
}

fn decode_page<R: Record>(found: &Rows) -> Result<Page<R>, DataError> {
    let key_of = |id| kind_and_key(id).map(|(_, key)| key.to_owned());
    let mut records = Vec::new();
    for (id, data) in &found.rows {
        let record = open_in_row(R::NAME, R::MIGRATIONS, data)?;
        records.extend(key_of(id).zip(record));
    }
    Ok(Page { records, next: found.last.as_ref().and_then(key_of) })
}
