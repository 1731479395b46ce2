//! The kernel's own limits and pace.

use std::num::{NonZeroU8, NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Section;
use crate::settings::seconds;

/// The `kernel` section of the settings.
///
/// Give it in code with [`KernelBuilder::section`](crate::KernelBuilder::section).
#[derive(Clone, Debug, Serialize, Deserialize, Section)]
#[section("kernel")]
#[serde(default)]
pub struct Config {
    /// What the kernel's dice start from. By default it is random, and 0 in a test kernel.
    #[env]
    pub seed: Option<u64>,
    /// Ticks a second. The default is 60.
    pub tick_rate: NonZeroU16,
    /// How much of each step a tick may use, from 1 to 100 percent. The default is 50.
    #[serde(deserialize_with = "percentage")]
    pub budget_percent: u8,
    /// How many late ticks, or late runs of one timer, are made up at once. The default is 5.
    pub max_catch_up: NonZeroU16,
    /// How long the boot waits for work that must finish. The default is 30 seconds.
    #[serde(deserialize_with = "seconds", serialize_with = "as_seconds")]
    pub boot_deadline: Duration,
    /// How long the whole shutdown waits for it. The default is 25 seconds.
    #[serde(deserialize_with = "seconds", serialize_with = "as_seconds")]
    pub shutdown_deadline: Duration,
    /// How long a drain waits for sessions to end. The default is 5 minutes.
    #[serde(deserialize_with = "seconds", serialize_with = "as_seconds")]
    pub drain_limit: Duration,
    /// How deep publishes, asks, Signals and replays may nest. The default is 64.
    pub nesting_cap: NonZeroU8,
    /// How many facts one turn may post. The default is a million.
    pub posts_per_turn: NonZeroUsize,
    /// How many players may have a session at once. The default is a million.
    pub max_sessions: usize,
    /// How many timers may be set at once. The default is ten million.
    pub max_timers: usize,
    /// How many jobs of each urgency may wait. The default is a million.
    pub max_jobs: usize,
    /// How many async tasks may be under way. The default is a million.
    pub max_tasks: usize,
    /// How many calls from other threads may wait. The default is 65,536.
    pub handle_capacity: usize,
    /// The file to [record](crate::replay) the run to. By default there is none.
    #[env]
    pub record: Option<PathBuf>,
    /// The size at which a recording stops. The default is 4 GiB.
    pub max_recording_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        const {
            Self {
                seed: None,
                tick_rate: NonZeroU16::new(60).unwrap(),
                budget_percent: 50,
                max_catch_up: NonZeroU16::new(5).unwrap(),
                boot_deadline: Duration::from_secs(30),
                shutdown_deadline: Duration::from_secs(25),
                drain_limit: Duration::from_secs(300),
                nesting_cap: NonZeroU8::new(64).unwrap(),
                posts_per_turn: NonZeroUsize::new(1_000_000).unwrap(),
                max_sessions: 1_000_000,
                max_timers: 10_000_000,
                max_jobs: 1_000_000,
                max_tasks: 1_000_000,
                handle_capacity: 65_536,
                record: None,
                max_recording_bytes: 4 << 30,
            }
        }
    }
}

impl Config {
    /// The time from one tick to the next.
    pub fn step(&self) -> Duration {
        Duration::from_secs(1) / self.tick_rate.get().into()
    }

    /// How long one tick may take.
    pub fn budget(&self) -> Duration {
        Duration::from_millis(10) * self.budget_percent.into() / self.tick_rate.get().into()
    }
}

fn as_seconds<S: serde::Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    // `Duration::MAX` would round up to a number that cannot be read back.
    serializer.serialize_f64(time.as_secs_f64().min(1e18))
}

fn percentage<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    let percent = u8::deserialize(deserializer)?;
    if !(1..=100).contains(&percent) {
        return Err(serde::de::Error::custom("expected 1 to 100"));
    }
    Ok(percent)
}
