//! Records each scene's script, and has each side replay it, once in a run however many rows use it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use super::programs::{self, Measurement, Side, work_folder};
use crate::javascript;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scene {
    Dungeon,
    World,
    Arena,
    Movement,
}

pub fn movement_file() -> Option<OsString> {
    std::env::var_os("MOVEMENT").filter(|path| !path.is_empty())
}

impl Scene {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn script(self) -> PathBuf {
        static RECORDED: Mutex<BTreeSet<Scene>> = Mutex::new(BTreeSet::new());
        let path = work_folder().join(format!("{}.json", self.name()));
        if RECORDED.lock().unwrap().insert(self) {
            let mut record = programs::ours("record");
            record.arg(self.name()).stdout(File::create(&path).unwrap());
            if self == Self::Movement {
                record.args(movement_file());
            }
            // The recorder has said why, and a panic would bury that.
            if !record.status().unwrap().success() {
                std::process::exit(2);
            }
        }
        path
    }

    /// Where the frames that a side last sent to the first viewer are kept.
    fn frames(self, side: Side) -> PathBuf {
        work_folder().join(format!("{}-{side}-frames.json", self.name()))
    }

    pub fn replay(self, side: Side) -> Measurement {
        static MEASURED: Mutex<BTreeMap<(Scene, Side), Measurement>> = Mutex::new(BTreeMap::new());
        *MEASURED.lock().unwrap().entry((self, side)).or_insert_with(|| {
            let files = [self.script(), self.frames(side)];
            match side {
                Side::Playkernel => programs::measure(programs::ours("replay").args(files)),
                Side::Colyseus => programs::measure(javascript("node", "state/replay.js").args(files)),
                Side::Replicon => programs::measure(programs::replicon().arg(self.script())),
            }
        })
    }

    /// Has a side's JavaScript client read the frames of its replay.
    pub fn decode(self, side: Side) -> Measurement {
        self.replay(side);
        let file = format!("state/decode-{side}.js").to_lowercase();
        programs::measure(javascript("node", &file).arg(self.script()).arg(self.frames(side)))
    }
}
