//! A guild bank, and the ways in which tests use one.

use std::cell::RefCell;
use std::rc::Rc;

pub use playkernel::Out;
pub use playkernel_data::TransactionError;
use playkernel_data::{Page, Record};

use crate::support::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Record)]
#[record("guild")]
pub struct Guild {
    pub gold: u64,
}

/// Where a callback leaves its result.
pub struct Later<T>(Rc<RefCell<Option<T>>>);

pub type Done<T = ()> = Later<Result<T, TransactionError>>;

impl<T: 'static> Later<T> {
    /// Calls a verb with a callback that fills this in.
    pub fn of<S: Service>(
        server: &mut Server,
        verb: impl FnOnce(&mut Cx<S>, Box<dyn FnOnce(&mut Cx<S>, T)>) -> Result<(), DataError>,
    ) -> Self {
        let slot = Rc::new(RefCell::new(None));
        let later = Self(slot.clone());
        let then = Box::new(move |_: &mut Cx<S>, result| *slot.borrow_mut() = Some(result));
        server.kernel.with(|cx| verb(cx, then)).unwrap().unwrap();
        later
    }

    pub fn has_come(&self) -> bool {
        self.0.borrow().is_some()
    }

    #[track_caller]
    pub fn wait<const N: usize>(self, servers: [&mut Server; N]) -> T {
        until(servers, |_| self.has_come());
        self.0.take().unwrap()
    }
}

impl Server {
    /// Adds gold to a guild, making it if need be, and gives its total.
    pub fn donate(&mut self, guild: &str, gold: u64) -> Done<u64> {
        let key = guild.to_owned();
        Later::of(self, |cx: &mut Cx<Game>, then| {
            let work = move |_: &mut Game, transaction: &mut Transaction, _: &mut Out| {
                let guild = transaction.record::<Guild>(key)?.get_or_insert_default();
                guild.gold += gold;
                Ok(guild.gold)
            };
            cx.transaction().record::<Guild>(guild).run(work, then)
        })
    }

    /// Moves gold from a guild to a member.
    pub fn withdraw(&mut self, guild: &'static str, member: SessionId, gold: u64) -> Done {
        Later::of(self, |cx: &mut Cx<Game>, then| {
            let work = move |_: &mut Game, transaction: &mut Transaction, _: &mut Out| {
                transaction.part::<Wallet>(member)?.gold += gold;
                let Some(guild) = transaction.record::<Guild>(guild)? else { return deny("no such guild") };
                let Some(left) = guild.gold.checked_sub(gold) else { return deny("too poor") };
                guild.gold = left;
                Ok(())
            };
            cx.transaction().record::<Guild>(guild).run(work, then)
        })
    }

    /// Sends a gift, once for each order.
    pub fn pay_order(&mut self, order: &str, player: &'static str, gold: u64) -> Done {
        Later::of(self, |cx: &mut Cx<Game>, then| {
            let plan = cx.transaction().once(order).recipient(player);
            plan.run(move |_, transaction, _| Ok(transaction.send_letter(player, &Gift(gold))?), then)
        })
    }

    /// The gold that is stored for a guild.
    pub fn guild_gold(&mut self, guild: &str) -> Result<Option<u64>, DataError> {
        let read = Later::of(self, |cx: &mut Cx<Game>, then| cx.read_record::<Guild, _>(guild, then));
        Ok(read.wait([self])?.map(|guild| guild.gold))
    }

    pub fn guilds(&mut self, prefix: &str, after: Option<&str>) -> Result<Page<Guild>, DataError> {
        Later::of(self, |cx: &mut Cx<Game>, then| cx.list_records(prefix, after, then)).wait([self])
    }
}
