//! What the services, and the page, tell each other.

use std::collections::BTreeMap;

use playkernel::prelude::*;
use playkernel_bridge::TypeScript;
use playkernel_bridge::prelude::*;
use playkernel_cluster::Cluster;
use playkernel_data::Part;
use playkernel_matchmaking::{JoinFailed, Status};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// What a player or a bot wants its fighter to do in one tick.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, TS, Command)]
#[command("Arena.Steer", per_second = 40, validate = Self::check)]
pub struct Steer {
    /// The way to walk, from -1 to 1.
    pub x: f64,
    pub y: f64,
    /// Radians.
    pub aim: f64,
    pub fire: bool,
    /// The server's time that the page last drew, in milliseconds. Without it, a shot is judged in the present.
    pub seen_at: Option<f64>,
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

/// It is answered, so that a page knows which of its lines was refused.
#[derive(Debug, Serialize, Deserialize, TS, Query)]
#[query("Chat.Say", answer = (), per_second = 2, validate = Self::check)]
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

/// For a match's kill feed. It gives seats and no place, since those who hear it may see neither fighter.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Kill")]
pub struct Kill {
    #[scope]
    #[ts(type = "string")]
    pub room: ScopeId,
    pub killer: usize,
    pub victim: usize,
}

/// Something that counts towards a player's quests and career. It stays on the server.
#[derive(Debug, Serialize, Topic)]
#[topic("Arena.Feat")]
pub struct Feat {
    #[session]
    pub session: SessionId,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Deed {
    Kill,
    Coin,
    Win,
}

/// How far a player is with each of today's quests.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Quest.Progress")]
pub struct QuestProgress {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub quests: Vec<QuestRow>,
}

#[derive(Debug, Serialize, TS)]
pub struct QuestRow {
    pub name: &'static str,
    pub done: u32,
    pub goal: u32,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Quest.Finished")]
pub struct QuestFinished {
    #[session]
    pub session: SessionId,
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

impl Career {
    pub const TOP_RATING: u32 = 100;

    /// What the queue goes by. A game with more at stake would keep an Elo rating here.
    pub fn rating(&self) -> i32 {
        self.wins.min(Self::TOP_RATING) as i32
    }

    /// The name that they chose, or else one that is made from the end of their id.
    pub fn name_for(&self, player: &PlayerId) -> String {
        if let Some(name) = &self.name {
            return name.clone();
        }
        let id = player.as_str();
        let start = id.floor_char_boundary(id.len().saturating_sub(4));
        format!("Guest {}", &id[start..])
    }
}

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Career.Totals")]
pub struct Totals {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub career: Career,
}

/// A page is now in a match: its first, or one that it has been matched into.
#[derive(Debug, Serialize, Topic, TS)]
#[topic("Arena.Seated")]
pub struct Seated {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub is_ranked: bool,
}

#[derive(Debug, Serialize, Deserialize, TS, Query)]
#[query("Lobby.Choose", answer = (), per_second = 4)]
pub enum Choice {
    CreateParty,
    JoinParty(String),
    LeaveParty,
    Queue,
    LeaveQueue,
}

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Party.Names")]
pub struct PartyNames {
    #[scope]
    #[ts(type = "string")]
    pub party: ScopeId,
    /// By seat.
    pub names: BTreeMap<usize, String>,
}

#[derive(Debug, Serialize, Topic, TS)]
#[topic("Lobby.Notice")]
pub struct LobbyNotice {
    #[session]
    #[ts(type = "string")]
    pub session: SessionId,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, TS, Query)]
#[query("Week.Read", answer = Vec<WeekRow>, per_second = 2)]
pub struct ReadWeek;

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct WeekRow {
    pub rank: u32,
    pub name: String,
    pub kills: u32,
    pub is_mine: bool,
}

/// Every fact and intent that crosses the network, and in which direction.
pub fn network() -> Bridge<TypeScript> {
    Bridge::typed()
        .forward::<Kill>()
        .forward_public::<Line>()
        .forward_public::<Door>()
        .forward_to(|progress: &QuestProgress| progress.session)
        .forward_to(|totals: &Totals| totals.session)
        .forward_to(|seated: &Seated| seated.session)
        .relay_to(|status: &Status| status.session)
        .relay_to(|failed: &JoinFailed| failed.session)
        .forward_to(|notice: &LobbyNotice| notice.session)
        .forward::<PartyNames>()
        .intent::<Steer>()
        .query::<Choice>()
        .query::<ReadWeek>()
        .query::<Rename>()
        .query::<Say>()
}

/// Everything that crosses between servers.
pub fn cluster() -> Cluster {
    Cluster::default().share::<Line>().share::<Door>()
}
