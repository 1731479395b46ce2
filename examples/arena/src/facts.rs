//! All that the services, and the page, know of each other.

use playkernel::prelude::*;
use playkernel_bridge::TypeScript;
use playkernel_bridge::prelude::*;
use playkernel_cluster::Cluster;
use playkernel_data::Part;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub const WIDTH: f32 = 960.0;
pub const HEIGHT: f32 = 640.0;

pub type FighterId = u32;

/// What a player or a bot wants its fighter to do.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, TS, Command)]
#[command("Arena.Steer", validate = Self::check)]
pub struct Steer {
    pub x: f32,
    pub y: f32,
    /// Radians.
    pub aim: f32,
    pub fire: bool,
}

impl Steer {
    fn check(&self) -> Result<(), &'static str> {
        let is_sane = self.x.abs() <= 1.0 && self.y.abs() <= 1.0 && self.aim.abs() <= 7.0;
        if !is_sane {
            return Err("x and y run from -1 to 1, and aim is in radians");
        }
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize, TS, Query)]
#[query("Arena.Rename", answer = String, per_second = 2, validate = Self::check)]
pub struct Rename(pub String);

impl Rename {
    fn check(&self) -> Result<(), &'static str> {
        if !is_line(&self.0, 16) {
            return Err("a name has 1 to 16 characters");
        }
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize, TS, Command)]
#[command("Chat.Say", per_second = 2, validate = Self::check)]
pub struct Say(pub String);

impl Say {
    fn check(&self) -> Result<(), &'static str> {
        if !is_line(&self.0, 80) {
            return Err("a line has 1 to 80 characters");
        }
        Ok(())
    }
}

fn is_line(text: &str, longest: usize) -> bool {
    let length = text.trim().chars().count();
    (1..=longest).contains(&length) && !text.contains(char::is_control)
}

/// With no speaker, it is an announcement.
#[derive(Debug, Serialize, Deserialize, Topic, TS)]
#[topic("Chat.Line")]
pub struct Line {
    pub speaker: Option<String>,
    pub text: String,
}

/// Each server says this once a second, so that pages can offer a move to it.
#[derive(Debug, Serialize, Deserialize, Topic, TS)]
#[topic("Arena.Door")]
pub struct Door {
    pub port: u16,
    pub players: usize,
    pub is_open: bool,
}

/// The whole field, 20 times a second.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Frame")]
pub struct Frame {
    pub number: u32,
    pub seconds_left: u32,
    pub fighters: Vec<Seen>,
    pub shots: Vec<(i16, i16)>,
    pub coins: Vec<(i16, i16)>,
}

#[derive(Clone, Copy, Debug, Serialize, TS)]
pub struct Seen {
    pub id: FighterId,
    pub x: i16,
    pub y: i16,
    pub aim: f32,
    pub health: u8,
    pub score: u32,
    pub is_bot: bool,
}

/// Tells a player which fighter is theirs.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Seat")]
pub struct Seat {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub fighter: FighterId,
}

/// With no name, the fighter has left.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Named")]
pub struct Named {
    pub fighter: FighterId,
    pub name: Option<String>,
}

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Feat")]
pub struct Feat {
    pub fighter: FighterId,
    pub deed: Deed,
    #[session]
    #[serde(skip)]
    pub session: Option<SessionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub enum Deed {
    Kill(FighterId),
    Coin,
    Win,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Bot.Steer")]
pub struct BotSteer(pub FighterId, pub Steer);

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Quest.Progress")]
pub struct QuestProgress {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub quest: &'static str,
    pub done: u32,
    pub goal: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, Part)]
#[part("career")]
pub struct Career {
    pub name: Option<String>,
    pub visits: u32,
    pub kills: u32,
    pub wins: u32,
    pub quests: u32,
}

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Career.Totals")]
pub struct Totals {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub career: Career,
}

/// Everything that crosses the network, and in which direction.
pub fn network() -> Bridge<TypeScript> {
    Bridge::typed()
        .forward::<Frame>()
        .forward_public::<Feat>()
        .forward::<Line>()
        .forward::<Door>()
        .retain(|named: &Named| match named.name {
            Some(_) => Keep::Latest(named.fighter.to_string()),
            None => Keep::Forget(named.fighter.to_string()),
        })
        .forward_to(|seat: &Seat| seat.session)
        .forward_to(|progress: &QuestProgress| progress.session)
        .forward_to(|totals: &Totals| totals.session)
        .intent::<Steer>()
        .query::<Rename>()
        .intent::<Say>()
}

/// Everything that crosses between servers.
pub fn cluster() -> Cluster {
    Cluster::default().share::<Line>().share::<Door>()
}
