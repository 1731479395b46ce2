//! Begins and ends the runs, and stands where audio and effects would: in the presentation band.

use std::time::Duration;

use playkernel::prelude::*;

use crate::facts::{RunBegin, RunOver};
use crate::names;

pub struct DirectorService {
    seeds: std::vec::IntoIter<u64>,
    fired: [u32; names::ALL.len()],
}

impl DirectorService {
    pub fn new(seeds: Vec<u64>) -> Self {
        Self { seeds: seeds.into_iter(), fired: Default::default() }
    }
}

impl Service for DirectorService {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.after(Duration::ZERO, next_run);
        Ok(())
    }
}

fn next_run(cx: &mut Cx<DirectorService>) -> ServiceResult {
    cx.sig().clear();
    cx.fired = Default::default();
    let Some(seed) = cx.seeds.next() else {
        cx.request_shutdown();
        return Ok(());
    };
    for (index, name) in names::ALL.into_iter().enumerate() {
        cx.sig().on(name, move |cx, _| cx.fired[index] += 1, Priority::PRESENTATION);
    }
    let (run, began) = (cx.create_scope()?, cx.now());
    cx.once().subscribe(move |cx, over: &RunOver| {
        let (ending, seconds) = (if over.survived { "survived" } else { "fell after" }, (cx.now() - began).as_secs());
        println!("seed {seed}: {ending} {seconds} s, at level {}", over.level);
        names::ALL.iter().zip(cx.fired).for_each(|(name, count)| println!("{count:7} {name}"));
        println!("{:7} dropped at the depth cap", cx.sig().dropped());
        cx.end_scope(run);
        cx.after(Duration::from_secs(1), next_run);
    });
    cx.post(RunBegin { run, seed });
    Ok(())
}
