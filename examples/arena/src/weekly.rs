//! The week's kills, on one board for every server.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_data::{Board, Leaderboards};

use crate::facts::{Career, Deed, Feat, ReadWeek, WeekRow};

const KILLS: Board = Board::total("kills").weekly();
const TOP: usize = 5;

pub fn leaderboards() -> Leaderboards {
    Leaderboards::default().board(KILLS)
}

pub struct WeeklyService;

impl WeeklyService {
    fn count_kill(&mut self, io: &mut Io, feat: &Feat) -> ServiceResult {
        if feat.deed == Deed::Kill {
            let player = io.sessions.player(feat.session)?.clone();
            let name = io.sessions.part::<Career>(feat.session)?.name_for(&player);
            io.sessions.score(feat.session, KILLS, 1, &name)?;
        }
        Ok(())
    }

    /// The best few, and then the player's own row if it is further down.
    fn read(&mut self, io: &mut Io, read: &Intent<ReadWeek>) -> ServiceResult<Vec<WeekRow>> {
        let player = io.sessions.player(read.session)?.clone();
        let board = io.board(KILLS)?;
        let mut standings = board.top(TOP);
        if standings.iter().all(|standing| standing.player != player) {
            standings.extend(board.standing(&player));
        }
        let mut rows = Vec::new();
        for standing in standings {
            rows.push(WeekRow {
                rank: standing.rank,
                name: standing.label,
                kills: standing.score as u32,
                is_mine: standing.player == player,
            });
        }
        Ok(rows)
    }
}

impl Service for WeeklyService {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>().service::<Leaderboards>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(Self::count_kill);
        cx.on_query(Self::read);
        Ok(())
    }
}
