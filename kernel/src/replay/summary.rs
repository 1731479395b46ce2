//! What a replay found.

use std::fmt;
use std::time::Duration;

/// The outcome of a whole replay, from [`Replay::finish`](super::Replay::finish). It prints as a report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "a replay that went astray is an error only once `check` is called"]
pub struct Summary {
    /// How many ticks were replayed.
    pub ticks: u64,
    /// How much game time they took.
    pub time: Duration,
    /// How many facts were published.
    pub facts: u64,
    /// How many faults the replay had, repeats included.
    pub faults: u64,
    /// How many faults the live server had.
    pub recorded_faults: u64,
    /// A digest of every fact. The live server logs its own as it stops.
    pub checksum: u64,
    /// The first difference from the live server, if there was one.
    pub astray: Option<Astray>,
    /// The inputs of the live server that the replay did not get.
    pub gaps: Vec<Gap>,
    /// Why the recording ends before the shutdown, if it does.
    pub cut_short: Option<String>,
    /// Whether a different executable made the recording.
    pub is_other_build: bool,
}

/// An input that a recording could not hold, or that a replay could not use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// What it was.
    pub what: String,
    /// The tick in or after which it first came.
    pub first_tick: u64,
    /// How often it came.
    pub count: u64,
}

/// The first difference between a replay and its recording.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Astray {
    /// The tick in or after which it came. The boot is tick 0.
    pub tick: u64,
    /// The name of the fact that the live server published there, if it published one.
    pub recorded: Option<String>,
    /// The name of the fact that the replay published there, if it published one.
    pub replayed: Option<String>,
    /// The difference, in words.
    pub difference: String,
    /// The last facts that matched, and what is known to be unlike the live server, such as the build.
    pub hints: Vec<String>,
}

impl Summary {
    /// Checks that the replay published the same facts as the live server, in the same ticks.
    ///
    /// # Errors
    ///
    /// It went astray. The error names the first fact that differs.
    pub fn check(&self) -> Result<(), Box<Astray>> {
        match &self.astray {
            Some(astray) => Err(Box::new(astray.clone())),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "ticks: {} ({:.1} s of play)", self.ticks, self.time.as_secs_f64())?;
        writeln!(f, "facts: {}", self.facts)?;
        writeln!(f, "faults: {} (the live server had {})", self.faults, self.recorded_faults)?;
        writeln!(f, "checksum: {:016x}", self.checksum)?;
        if self.is_other_build {
            writeln!(f, "Another build made this recording.")?;
        }
        if let Some(reason) = &self.cut_short {
            writeln!(f, "The recording ends before the shutdown: {reason}.")?;
        }
        for gap in &self.gaps {
            writeln!(f, "Not replayed: {gap}.")?;
        }
        match &self.astray {
            Some(astray) => write!(f, "The replay went astray in tick {}.", astray.tick),
            None => f.write_str("Every tick matches the recording."),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "{} (once, in tick {})", self.what, self.first_tick),
            count => write!(f, "{} ({count} times, from tick {})", self.what, self.first_tick),
        }
    }
}

impl fmt::Display for Astray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the replay went astray in tick {}: {}.", self.tick, self.difference)?;
        for hint in &self.hints {
            write!(f, " {hint}.")?;
        }
        f.write_str(
            " Unless the code was changed to do this, the usual causes are walking a `HashMap` or `HashSet` (use a `BTreeMap`), reading the system's clock \
             (use `now` or `utc_now`), random numbers that are not the kernel's `dice`, a content file that has \
             changed, and state that another thread changes",
        )
    }
}

impl std::error::Error for Astray {}
