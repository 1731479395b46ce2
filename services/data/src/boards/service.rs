//! The service that keeps a ranking for each period that anyone may ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::{Scopes, UtcTime};

use super::periods::Closer;
use super::scoring::Scores;
use super::{Board, Ranking};
use crate::{DataDriver, DataError, Saves};

const MAX_BOARDS: usize = 1000;
const MAX_NAME_BYTES: usize = 64;
/// How long a period's scores stay in the database after it has ended.
const RETENTION: Duration = Duration::from_hours(35 * 24);
const BETWEEN_CHECKS: Duration = Duration::from_millis(250);

/// Ranks the boards that it is given. It needs the [`DataDriver`].
///
/// ```
/// use playkernel::prelude::*;
/// use playkernel_data::prelude::*;
/// use playkernel_data::{Board, Leaderboards};
///
/// const KILLS: Board = Board::total("kills").weekly();
///
/// let boards = Leaderboards::default().board(KILLS);
/// let mut game = TestKernel::boot(Kernel::builder().service(DataDriver::in_memory()).service(boards))?;
/// let red = game.start_session("red")?;
/// game.sessions().score(red, KILLS, 3, "Red")?;
/// game.advance(std::time::Duration::from_secs(1));
/// assert_eq!(game.board(KILLS)?.top(10)[0].score, 3);
/// # Ok::<(), ServiceError>(())
/// ```
#[derive(Default)]
pub struct Leaderboards {
    pub(super) boards: Vec<Board>,
    pub(super) closers: BTreeMap<Board, Closer>,
    /// The listener that fills the ranking of each period, by its start.
    followers: BTreeMap<(Board, UtcTime), Connection>,
    last_check: Option<UtcTime>,
}

/// Kept in the server's data, where any handler can reach it.
#[derive(Default)]
struct Rankings(BTreeMap<Board, BTreeMap<UtcTime, Ranking>>);

impl Leaderboards {
    /// Adds a board. Its name is 1 to 64 bytes, with no `@`, and is never changed.
    #[must_use]
    pub fn board(mut self, board: Board) -> Self {
        self.boards.push(board);
        self
    }

    fn check_boards(&self) -> Result<(), DataError> {
        let mut keys = BTreeSet::new();
        for board in &self.boards {
            let name = board.name();
            let is_odd = |letter: char| letter == '@' || letter.is_control();
            let cause = if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(is_odd) {
                format!("a board's name is 1 to {MAX_NAME_BYTES} bytes, with no `@` or control character")
            } else if !keys.insert(board.key()) {
                "another board has that name and period; rename one".to_owned()
            } else if keys.len() > MAX_BOARDS {
                format!("there may be {MAX_BOARDS} boards")
            } else {
                continue;
            };
            return Err(DataError::Declaration { name, cause });
        }
        Ok(())
    }
}

impl Service for Leaderboards {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        cx.check_boards()?;
        cx.declare::<Scores>()?;
        let boards = cx.boards.clone();
        cx.with(|data: &mut Cx<DataDriver>| data.pending.borrow_mut().boards = boards)?;
        check(cx)
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_input(|cx, _| check(cx));
        Ok(())
    }
}

fn check(cx: &mut Cx<Leaderboards>) -> ServiceResult {
    let now = cx.utc_now();
    if cx.last_check.is_some_and(|last| (last..last + BETWEEN_CHECKS).contains(&now)) {
        return Ok(());
    }
    cx.last_check = Some(now);
    for board in cx.boards.clone() {
        let open = cx.closers.get(&board).and_then(|closer| closer.open);
        let start = board.start_of(now);
        // The next period is followed already, so that it is there in the very tick in which it begins.
        let periods = [start - board.period(), start, start + board.period()].into_iter().chain(open).collect();
        follow_only(cx, board, &periods)?;
        retire_old_periods(cx, board)?;
        super::periods::close_if_due(cx, board)?;
    }
    Ok(())
}

fn follow_only(cx: &mut Cx<Leaderboards>, board: Board, periods: &BTreeSet<UtcTime>) -> ServiceResult {
    let unwanted: Vec<_> = rankings(cx, board).extract_if(.., |start, _| !periods.contains(start)).collect();
    for (start, ranking) in unwanted {
        cx.with(|data: &mut Cx<DataDriver>| data.unfollow(&board.list(start)))?;
        if let Some(follower) = cx.followers.remove(&(board, start)) {
            cx.disconnect(follower);
        }
        ranking.clear();
    }
    for &start in periods {
        if !cx.followers.contains_key(&(board, start)) {
            let ranking = Ranking::new(board, start);
            rankings(cx, board).insert(start, ranking.clone());
            let pages = cx.with(|data: &mut Cx<DataDriver>| data.follow(board.list(start)))?;
            let follower = cx.connect(&pages, move |_, page| ranking.apply(page));
            cx.followers.insert((board, start), follower);
        }
    }
    Ok(())
}

fn rankings<'a>(cx: &'a mut Cx<Leaderboards>, board: Board) -> &'a mut BTreeMap<UtcTime, Ranking> {
    cx.scopes().server_data().get::<Rankings>().0.entry(board).or_default()
}

/// A period that still waits to be closed is kept, however old it is.
fn retire_old_periods(cx: &mut Cx<Leaderboards>, board: Board) -> ServiceResult {
    if board.period().is_zero() {
        return Ok(());
    }
    let oldest_open = cx.closers.get(&board).map(|closer| closer.open.unwrap_or_default());
    cx.with(|data: &mut Cx<DataDriver>| {
        let oldest_recent = board.start_of(data.lists_complete_as_of() - RETENTION);
        let oldest_kept = oldest_open.map_or(oldest_recent, |open| open.min(oldest_recent));
        data.retire(board.list(UtcTime::default()), board.list(oldest_kept));
    })?;
    Ok(())
}

/// Reading boards, on `Io`, `Cx` and a kernel.
pub trait Boards {
    /// The present period of a board.
    ///
    /// # Errors
    ///
    /// The board was not given to the [`Leaderboards`] service.
    fn board(&mut self, board: Board) -> Result<Ranking, DataError>;

    /// The period of a board that ended last. For a board that is never reset, it is the present one.
    fn previous_board(&mut self, board: Board) -> Result<Ranking, DataError>;
}

macro_rules! boards {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $scopes:expr;)*) => {$(
        impl<$($generics)*> Boards for $type {
            fn board(&mut self, board: Board) -> Result<Ranking, DataError> {
                let now = self.utc_now();
                let $this = self;
                ranking_at($scopes, board, now)
            }

            fn previous_board(&mut self, board: Board) -> Result<Ranking, DataError> {
                let now = self.utc_now();
                let $this = self;
                ranking_at($scopes, board, now - board.period())
            }
        }
    )*};
}

boards! {
    [] Io<'_>, |io| io.scopes;
    [S: 'static] Cx<'_, S>, |cx| cx.scopes();
    [] Kernel, |kernel| kernel.scopes();
}

pub(super) fn ranking_at(scopes: &mut Scopes, board: Board, time: UtcTime) -> Result<Ranking, DataError> {
    let periods = scopes.server_data().find::<Rankings>().and_then(|rankings| rankings.0.get(&board));
    let periods = periods.ok_or(DataError::UnknownBoard(board.name()))?;
    let start = board.start_of(time);
    // It is missing only in the tick in which the clock has jumped by more than a period.
    Ok(periods.get(&start).cloned().unwrap_or_else(|| Ranking::new(board, start)))
}
