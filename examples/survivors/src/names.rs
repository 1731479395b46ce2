//! The Sig names that the services and the affix file share.

pub const ENEMY_KILL: &str = "enemy_kill";
pub const BOSS_KILL: &str = "boss_kill";
pub const BOSS_BODY_KILL: &str = "boss_body_kill";
pub const TAGGED_KILL: &str = "tagged_kill";
pub const DAMAGE_DEALT: &str = "damage_dealt";
pub const PLAYER_HIT: &str = "player_hit";
pub const PLAYER_HEALED: &str = "player_healed";
pub const WEAPON_FIRE: &str = "weapon_fire";
pub const CRATE_BREAK: &str = "crate_break";
pub const EVENT_COMPLETE: &str = "event_complete";
pub const LEVEL_UP: &str = "level_up";

pub const ALL: [&str; 11] = [
    ENEMY_KILL,
    BOSS_KILL,
    BOSS_BODY_KILL,
    TAGGED_KILL,
    DAMAGE_DEALT,
    PLAYER_HIT,
    PLAYER_HEALED,
    WEAPON_FIRE,
    CRATE_BREAK,
    EVENT_COMPLETE,
    LEVEL_UP,
];
